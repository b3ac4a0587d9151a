"""The Bayesian sum-product network as an estimator."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.utils.validation import check_is_fitted

from sumprod.arrays import FloatArray
from sumprod.bayes import revising
from sumprod.bayes.ensemble import fit_posterior
from sumprod.bayes.fit import Fit, Task
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.settings import Settings
from sumprod.bayes.shapes import Given
from sumprod.checks import generator
from sumprod.circuit.circuit import Circuit
from sumprod.errors import SumprodError
from sumprod.estimators.coding import Coding
from sumprod.estimators.density import DensityModel
from sumprod.estimators.given_structures import graph_or_circuit, implied_types, laid_over
from sumprod.estimators.ruled_out import allowed_tiling, allowed_training
from sumprod.estimators.sessions import Session, keeping, session
from sumprod.estimators.training import Training, read_more, read_training
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.rows import fingerprint
from sumprod.leaves.prior import LeafPrior
from sumprod.queries.rows import Runner
from sumprod.storage.archive import Archive
from sumprod.storage.posteriors import pack_fit, unpack_fit


class BayesianSPN(DensityModel):
    """A sum-product network learned by Gibbs sampling (Trapp 2020, sections 5.3 and 5.4).

    A setting left at None is chosen from the table, never from the clock.

    Args:
        structure: "auto" weighs a set of different hidden trees on held-out rows. "tree" is a
            hidden Chow-Liu tree, and "regions" the thesis's region graph. A region graph, a node, a
            density model or its circuit is kept as it is, and its parameters sampled (section 5.2).
        effort: Scales the work that the automatic settings choose.
        n_sums: Sums in each inner region of "regions".
        n_leaves: Leaves in each atomic region.
        n_partitions: Ways in which each region is split in two.
        depth: Levels of splitting.
        n_states: States of each hidden variable of a tree.
        n_hidden: Hidden variables of a tree. With fewer than columns, columns share them.
        n_chains: Independent chains.
        n_sweeps: Gibbs sweeps of each chain, burn-in included.
        burn_in: Sweeps before any draw is kept.
        n_draws: Draws kept of each chain. Each averages its share of the sweeps after burn-in.
        concentration: The Dirichlet parameter of every sum weight; None learns it.
        scope_concentration: The Dirichlet parameter β of the scope prior.
        learn_scopes: Whether "regions" samples its scopes.
        first_scopes: "data", or "random" as in the thesis.
        leaf_prior: "learned", or "thesis" for its fixed priors, with no warps or point masses.
        model_missing: Also model which cells are missing, for tables where a gap says something.
        warm_start: Whether `fit` goes on from the last fit's chains.
        block_rows: A table with more rows is fitted so many at a time. None chooses.
        column_types: A kind for every column, or a dict of kinds by column.
        random_state: A seed. It gives the same model for any `n_jobs`.
        n_jobs: Threads; None is every core that the process may use.
        progress: Whether long work shows a bar; None shows it at a terminal or in a notebook.
    """

    def __init__(
        self,
        structure: Any = "auto",
        *,
        effort: float = 1.0,
        n_sums: int | None = None,
        n_leaves: int | None = None,
        n_partitions: int | None = None,
        depth: int | None = None,
        n_states: int | None = None,
        n_hidden: int | None = None,
        n_chains: int | None = None,
        n_sweeps: int | None = None,
        burn_in: int | None = None,
        n_draws: int | None = None,
        concentration: float | None = None,
        scope_concentration: float = 10.0,
        learn_scopes: bool = True,
        first_scopes: str = "data",
        leaf_prior: str = "learned",
        model_missing: bool = False,
        warm_start: bool = False,
        block_rows: int | None = None,
        column_types: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.structure = structure
        self.effort = effort
        self.n_sums = n_sums
        self.n_leaves = n_leaves
        self.n_partitions = n_partitions
        self.depth = depth
        self.n_states = n_states
        self.n_hidden = n_hidden
        self.n_chains = n_chains
        self.n_sweeps = n_sweeps
        self.burn_in = burn_in
        self.n_draws = n_draws
        self.concentration = concentration
        self.scope_concentration = scope_concentration
        self.learn_scopes = learn_scopes
        self.first_scopes = first_scopes
        self.leaf_prior = leaf_prior
        self.model_missing = model_missing
        self.warm_start = warm_start
        self.block_rows = block_rows
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def _settings(self) -> Settings:
        """A structure that the user gives takes the place of "regions", once the table is read."""
        settings = Settings(*(getattr(self, name) for name in Settings._fields))
        named = isinstance(self.structure, str)
        return (settings if named else settings._replace(structure="regions")).checked()

    def _read(
        self, X: Any, sample_weight: Any, workers: int, column_types: Any = None
    ) -> tuple[Training, LeafPrior]:
        thesis, kinds = self.leaf_prior == "thesis", column_types or self.column_types
        training = read_training(X, sample_weight, kinds, self.model_missing, thesis, workers)
        return training, LeafPrior(training.domains, thesis)

    def _read_given(self, job: Session) -> tuple[Training, LeafPrior, Given]:
        if self.model_missing:
            raise SumprodError("model_missing adds columns that a given structure does not have.")
        X, sample_weight = job.table, job.weights
        structure = graph_or_circuit(self.structure, job)
        kinds = implied_types(structure, X, job.column_types)
        training, _ = self._read(X, sample_weight, job.runner.workers, kinds)
        widths = self.n_sums or 10, self.n_leaves or 10
        training, given = laid_over(structure, training, job, widths)
        return training, LeafPrior(training.domains, self.leaf_prior == "thesis"), given

    def fit(
        self, X: Any, y: None = None, sample_weight: Any = None, checkpoint: Any = None
    ) -> Self:
        """Learn from a table as it is, a file or folder of any size, or a Dask DataFrame.

        A row of weight w counts as w rows; `sample_weight` may name a column. With a `checkpoint`
        path, a fit that was stopped goes on from there. Ctrl-C leaves a rough model.
        """
        settings = self._settings()
        with session(self, X, sample_weight, checkpoint) as job:
            if self.warm_start and hasattr(self, "circuit_"):
                return self._resume(job, settings)
            if isinstance(self.structure, str):
                workers = job.runner.workers
                training, prior = self._read(job.table, job.weights, workers, job.column_types)
                blocks = job.begin(training, prior)
            else:
                training, prior, given = self._read_given(job)
                settings = settings._replace(structure=given)
                tile = allowed_tiling(given, training.coding)
                blocks = job.begin(training, prior, *given.arrays(), tile=tile)
            with keeping(partial(self._take, training.coding)):
                fit = fit_posterior(new_task(job, training, prior, settings, blocks))
            return self._take(training.coding, fit)

    def _resume(self, job: Session, settings: Settings) -> Self:
        prior, draws, _ = self._fit.posterior
        training = self._more_rows(job.table, job.weights)
        tile = allowed_tiling(self._kept_structure(), self._coding)
        blocks = job.begin(training, prior, *(draw.counts for draw in draws), tile=tile)
        fit = revising.resume(self._fit, new_task(job, training, prior, settings, blocks))
        return self._take(self._coding, fit)

    def _kept_structure(self) -> Given:
        draw = self._fit.posterior.draws[0]
        return Given(draw.scaffold, draw.placement.scopes)

    def _more_rows(self, X: Any, sample_weight: Any) -> Training:
        coding, domains = self._coding, list(self._fit.posterior.prior.domains)
        training = Training(coding, *read_more(coding, domains, X, sample_weight), domains)
        return allowed_training(self._kept_structure(), training)

    def update(self, X: Any, sample_weight: Any = None) -> Self:
        """Learn from more rows, without the earlier ones. The graphs stay as they are."""
        _, cells, weights, _ = self._more_rows(X, sample_weight)
        with self._running("Updating") as runner:
            fit = revising.update(self._fit, cells, weights, generator(self.random_state), runner)
        return self._take(self._coding, fit)

    def _pack(self) -> tuple[Any, dict[str, np.ndarray]]:
        return pack_fit(self._fit)

    def _unpack(self, stored: Any, archive: Archive, coding: Coding) -> None:
        self._take(coding, unpack_fit(stored, archive, coding.columns))
        if self.structure is None:  # The file has a given structure only as the draws' layers.
            prior, draws, _ = self._fit.posterior
            one_draw = Posterior.even(prior, draws[:1]).predictive()
            self.structure = replace(one_draw, schema=coding.schema)

    @property
    def _fit(self) -> Fit:
        check_is_fitted(self, "circuit_")
        return self._kept_fit

    @property
    def advice_(self) -> str:
        """A plain message if more effort would help; otherwise empty."""
        return self._fit.advice

    @property
    def chains_(self) -> pd.DataFrame:
        """Each chain's shape, sweeps, draws, share of the model and score on held-out rows."""
        chains, shares = self._fit.chains, self._fit.posterior.shares
        owner = np.repeat(np.arange(len(chains)), [chain.n_draws for chain in chains])
        columns = {
            "shape": [chain.shape for chain in chains],
            "sweeps": [len(chain.trace) for chain in chains],
            "draws": [chain.n_draws for chain in chains],
            "share": np.bincount(owner, shares, len(chains)),
            "held_out": [chain.held_out for chain in chains],
        }
        return pd.DataFrame(columns).rename_axis("chain")

    @property
    def traces_(self) -> pd.DataFrame:
        """Each sweep's mean log-score, up to a constant, with a column for each chain."""
        traces = dict(enumerate(pd.Series(chain.trace) for chain in self._fit.chains))
        return pd.DataFrame(traces).rename_axis(index="sweep", columns="chain")

    def _unflattered_scores(
        self, cells: FloatArray, fitted: bool | None, runner: Runner
    ) -> FloatArray:
        if fitted is None:
            fitted = 0 != self._fit.fingerprint == fingerprint(cells, np.ones(1))
        if fitted and len(cells) > 1:
            return revising.held_out_scores(self._fit.posterior, cells, runner)
        return super()._unflattered_scores(cells, fitted, runner)

    def _take(self, coding: Coding, fit: Fit) -> Self:
        self._adopt(coding, fit.posterior.predictive())
        self._kept_fit = fit
        return self

    def _one_draw(self, rng: Generator) -> Circuit:
        return self._fit.posterior.sample_circuit(rng)

    def _many_draws(self) -> Circuit:
        cache = self.circuit_.cache
        if "draws" not in cache:  # A fixed seed: a model gives one interval for one question.
            cache["draws"] = self._fit.posterior.spread_circuit(np.random.default_rng(0))
        return cache["draws"]


def new_task(
    job: Session, training: Training, prior: LeafPrior, settings: Settings, blocks: Blocks | None
) -> Task:
    _, cells, weights, _ = training
    return Task(prior, cells, weights, settings, job.rng, job.runner, blocks, job.journal)
