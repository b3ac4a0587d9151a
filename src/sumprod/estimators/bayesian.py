"""The Bayesian sum-product network as an estimator."""

from typing import Any, Self

import numpy as np
from numpy.random import Generator

from sumprod.bayes.fit import Fit, fit_posterior
from sumprod.bayes.settings import Settings
from sumprod.circuit.circuit import Circuit
from sumprod.estimators.coding import Coding
from sumprod.estimators.density import DensityModel, generator
from sumprod.estimators.training import read_training
from sumprod.leaves.prior import LeafPrior


class BayesianSPN(DensityModel):
    """A sum-product network learned by Gibbs sampling (Trapp 2020, sections 5.3 and 5.4)."""

    def __init__(
        self,
        structure: str = "auto",
        *,
        effort: float = 1.0,
        n_sums: int | None = None,
        n_leaves: int | None = None,
        n_partitions: int | None = None,
        depth: int | None = None,
        n_states: int | None = None,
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
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn from a table as it is. A row of weight w counts as w rows."""
        settings = Settings(*(getattr(self, name) for name in Settings._fields))
        rng, thesis = generator(self.random_state), self.leaf_prior == "thesis"
        with self._running("Fitting") as runner:
            training = read_training(
                X, sample_weight, self.column_types, self.model_missing, thesis, runner.workers
            )
            prior = LeafPrior(training.domains, thesis)
            fit = fit_posterior(prior, training.cells, training.weights, settings, rng, runner)
        return self._take(training.coding, fit)

    def _take(self, coding: Coding, fit: Fit) -> Self:
        self._fit = fit
        self._adopt(coding, fit.posterior.predictive())
        return self

    def _one_draw(self, rng: Generator) -> Circuit:
        return self._fit.posterior.sample_circuit(rng)

    def _many_draws(self) -> Circuit:
        cache = self.circuit_.cache
        if "draws" not in cache:  # A fixed seed: a model gives one interval for one question.
            cache["draws"] = self._fit.posterior.spread_circuit(np.random.default_rng(0))
        return cache["draws"]
