"""A structure of the user's choice as an estimator."""

from typing import Any, Self

from sumprod.checks import require_whole
from sumprod.estimators.arguments import generator
from sumprod.estimators.families import read_parametric
from sumprod.estimators.network import NetworkModel
from sumprod.estimators.structures import graph_layers, implied_types
from sumprod.fitting.start import seeded_network
from sumprod.toolkit.regions import MAX_WIDTH


class SPN(NetworkModel):
    """A given structure, learned by EM or gradients. Other parameters are as in `RandomSPN`."""

    def __init__(
        self,
        structure: Any = "chow-liu",
        *,
        n_sums: int = 10,
        n_leaves: int = 10,
        leaves: Any = "auto",
        optimizer: str = "em",
        max_iter: int = 100,
        batch_size: int | str | None = None,
        learning_rate: float | None = None,
        parameterisation: str = "softmax",
        smoothing: float = 0.1,
        tol: float = 1e-3,
        validation_fraction: float = 0.1,
        column_types: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.structure = structure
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
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn the parameters. Columns that the structure lacks are set aside."""
        self._schedule()
        widths = [require_whole(n, getattr(self, n), 1, MAX_WIDTH) for n in ("n_sums", "n_leaves")]
        rng, kinds = (
            generator(self.random_state),
            implied_types(self.structure, X, self.column_types),
        )
        with self._running("Fitting") as runner:
            training, families = read_parametric(
                X, sample_weight, kinds, self.leaves, runner.workers
            )
            layers = graph_layers(self.structure, training.coding.schema, *widths)
            start = seeded_network(*layers, families, training.cells, rng)
            return self._train(training, start, rng, runner)
