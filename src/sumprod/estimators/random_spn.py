"""A random region graph as an estimator."""

from typing import Any, Self, cast

from sumprod.estimators.families import read_parametric
from sumprod.estimators.network import NetworkModel
from sumprod.estimators.sessions import session
from sumprod.fitting.clustering import clustered_network
from sumprod.toolkit.graphs import random_regions
from sumprod.toolkit.regions import compile_graph


class RandomSPN(NetworkModel):
    """A random region graph (RAT-SPN), learned by EM or gradients (Trapp 2020, 3.2 and 3.3).

    Args:
        depth: Levels of random splits in two.
        n_repetitions: Independent sets of splits under the root.
        n_sums: Sums in each inner region.
        n_leaves: Leaves in each atomic region.
        leaves: "auto", "gaussian", "binomial", "poisson" or "exponential", or a dict by column.
        optimizer: "em", "adam", or "gradient" for plain ascent.
        max_iter: The most epochs.
        batch_size: About so many rows a step, in whole tiles of 64, or "all". None chooses.
        learning_rate: A constant step; for EM, a batch's share of the running statistics.
        parameterisation: How gradients move weights: "softmax", "simplex" or "unnormalised".
        smoothing: Usual rows added at every sum and leaf. None is 0.1; 0 is maximum likelihood.
        tol: Stop when an epoch gains less than this a row; 0 never stops. None is 0.001, or 0.01%
            of the score if that is more.
        validation_fraction: The share of rows held out to find the best epoch. None is 0.1.
        block_rows: A table with more rows is fitted so many at a time. None chooses.
        column_types: A kind for every column, or a dict of kinds by column.
        random_state: A seed. It gives the same model for any `n_jobs`.
        n_jobs: Threads; None is every core that the process may use.
        progress: Whether long work shows a bar; None shows it at a terminal or in a notebook.
    """

    def __init__(
        self,
        depth: int = 2,
        *,
        n_repetitions: int = 8,
        n_sums: int = 10,
        n_leaves: int = 10,
        leaves: Any = "auto",
        optimizer: str = "em",
        max_iter: int = 100,
        batch_size: int | str | None = None,
        learning_rate: float | None = None,
        parameterisation: str = "softmax",
        smoothing: float | None = None,
        tol: float | None = None,
        validation_fraction: float | None = None,
        block_rows: int | None = None,
        column_types: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.depth = depth
        self.n_repetitions = n_repetitions
        self.n_sums = n_sums
        self.n_leaves = n_leaves
        self.leaves = leaves
        self.optimizer = optimizer
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.parameterisation = parameterisation
        self.smoothing = smoothing
        self.tol = tol
        self.validation_fraction = validation_fraction
        self.block_rows = block_rows
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(
        self, X: Any, y: None = None, sample_weight: Any = None, checkpoint: Any = None
    ) -> Self:
        """Learn from a table, a file or a Dask DataFrame, as `BayesianSPN.fit` does."""
        schedule, widths = self._schedule(), (self._width("n_sums"), self._width("n_leaves"))
        with session(self, X, sample_weight, checkpoint) as job:
            training, families = read_parametric(
                job.table, job.weights, job.column_types, self.leaves, job.runner.workers
            )
            root = random_regions(len(families.domains), self.depth, self.n_repetitions, 2, job.rng)
            structure = compile_graph(root, lambda column: cast(int, column), *widths)
            start = clustered_network(
                *structure, families, training.cells, training.weights, job.rng, job.runner.workers
            )
            return self._learn(training, start, schedule, job)
