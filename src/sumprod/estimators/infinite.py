"""Infinite sum-product trees and infinite Gaussian mixtures as estimators."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.utils.validation import check_is_fitted

from sumprod.arrays import FloatArray
from sumprod.checks import generator
from sumprod.circuit.circuit import Circuit
from sumprod.estimators.coding import Coding
from sumprod.estimators.density import DensityModel
from sumprod.estimators.large import in_memory
from sumprod.estimators.training import read_training
from sumprod.fitting.rows import fingerprint
from sumprod.nonparametric.fit import Fit, fit_trees
from sumprod.nonparametric.folds import held_out_scores
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.settings import Settings
from sumprod.queries.rows import Runner
from sumprod.storage.archive import Archive
from sumprod.storage.infinite_trees import pack_trees, unpack_trees


class _InfiniteModel(DensityModel):
    _flat: ClassVar[bool]

    def __init__(
        self,
        leaves: str = "normal-inverse-gamma",
        *,
        effort: float = 1.0,
        n_chains: int | None = None,
        n_sweeps: int | None = None,
        burn_in: int | None = None,
        n_draws: int | None = None,
        concentration: float | None = None,
        first_scopes: str = "data",
        leaf_prior: str = "learned",
        model_missing: bool = False,
        column_types: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.leaves = leaves
        self.effort = effort
        self.n_chains = n_chains
        self.n_sweeps = n_sweeps
        self.burn_in = burn_in
        self.n_draws = n_draws
        self.concentration = concentration
        self.first_scopes = first_scopes
        self.leaf_prior = leaf_prior
        self.model_missing = model_missing
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def _settings(self) -> Settings:
        given = {name: getattr(self, name) for name in Settings._fields if name != "flat"}
        return Settings(self._flat, **given).checked()

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn from a table as it is. A weight must be a whole number: the copies of its row."""
        settings, rng = self._settings(), generator(self.random_state)
        plain, thesis = settings.leaf_prior != "learned", settings.leaf_prior == "thesis"
        X = in_memory(X, type(self).__name__)
        with self._running("Fitting") as runner:
            coding, cells, weights, domains = read_training(
                X, sample_weight, self.column_types, self.model_missing, plain, runner.workers
            )
            prior = TreePrior(domains, thesis, settings.leaves == "normal-normal")
            self._take(coding, fit_trees(prior, cells, weights, settings, rng, runner))
        return self

    def _take(self, coding: Coding, fit: Fit) -> None:
        self._adopt(coding, fit.posterior.predictive())
        self._trees = fit

    @property
    def _fit(self) -> Fit:
        check_is_fitted(self, "circuit_")
        return self._trees

    def _pack(self) -> tuple[Any, dict[str, np.ndarray]]:
        return pack_trees(self._fit)

    def _unpack(self, stored: Any, archive: Archive, coding: Coding) -> None:
        self._take(coding, unpack_trees(stored, archive, coding.columns, self._flat))

    @property
    def draws_(self) -> pd.DataFrame:
        """Each kept tree's chain, products at the root, leaves, and concentration at the root."""
        draws, n_chains = self._fit.posterior.draws, len(self._fit.traces)
        columns = {
            "chain": np.arange(len(draws)) * n_chains // len(draws),
            "branches": [draw.n_branches for draw in draws],
            "leaves": [len(draw.leaf_parent) for draw in draws],
            "concentration": [draw.root_concentration for draw in draws],
        }
        return pd.DataFrame(columns).rename_axis("draw")

    @property
    def traces_(self) -> pd.DataFrame:
        """Each sweep's mean log-score of a row given the others, over that of an empty tree."""
        return pd.DataFrame(self._fit.traces.T).rename_axis(index="sweep", columns="chain")

    def _unflattered_scores(
        self, cells: FloatArray, fitted: bool | None, runner: Runner
    ) -> FloatArray:
        if fitted is None:
            known = self._fit.fingerprint
            fitted = known != 0 and known == fingerprint(cells, np.ones(1))
        if fitted and len(cells) > 1:
            return held_out_scores(self._fit.posterior.prior, cells, self._settings(), runner)
        return super()._unflattered_scores(cells, fitted, runner)

    def _one_draw(self, rng: Generator) -> Circuit:
        return self._fit.posterior.sample_circuit(rng)

    def _many_draws(self) -> Circuit:
        return self._fit.posterior.spread_circuit


class InfiniteSPT(_InfiniteModel):
    """A sum-product tree that grows with the data (Trapp et al. 2016; Trapp 2020, section 5.5.1).

    A setting left at None is chosen from the table, never from the clock.

    Args:
        leaves: A number's leaves: "normal-inverse-gamma", each with a variance of its own, or the
            paper's "normal-normal", with one variance for each column.
        effort: Scales the work that the automatic settings choose.
        n_chains: Independent chains.
        n_sweeps: Gibbs sweeps of each chain after its rows are first seated, burn-in included.
        burn_in: Sweeps before any draw is kept.
        n_draws: Trees kept of each chain, evenly spaced after burn-in.
        concentration: One value for every α, β and γ; None resamples them under Gamma priors.
        first_scopes: The first tree's splits: "data" keeps related columns together, and "random"
            draws them from the prior, as in the paper.
        leaf_prior: "learned"; "plain", which is learned too but has no warps or point masses; or
            "thesis", which is plain and fixed.
        model_missing: Also model which cells are missing, for tables where a gap says something.
        column_types: A kind for every column, or a dict of kinds by column.
        random_state: A seed. It gives the same model for any `n_jobs`.
        n_jobs: Threads, one a chain at most; None is every core that the process may use.
        progress: Whether long work shows a bar; None shows it at a terminal or in a notebook.
    """

    _flat = False


class InfiniteGMM(_InfiniteModel):
    """A Dirichlet-process mixture of independent columns: an infinite tree with one level.

    On numbers it is the infinite Gaussian mixture with diagonal covariances, the baseline of Trapp
    et al. (2016). Its parameters are those of `InfiniteSPT`; `first_scopes` has no effect.
    """

    _flat = True
