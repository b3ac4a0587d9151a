"""The infinite mixture of Bayesian sum-product networks as an estimator."""

from functools import partial
from typing import Any, Self

import pandas as pd
from scipy.special import softmax

from sumprod.arrays import FloatArray
from sumprod.bayes.joining import component_shares, over_components
from sumprod.bayes.mixture_fit import fit_mixture, separate_rows
from sumprod.bayes.settings import Settings
from sumprod.checks import require_choice, require_number, require_whole
from sumprod.estimators.bayesian import BayesianSPN, new_task
from sumprod.estimators.sessions import keeping, session
from sumprod.queries.draws import log_joint
from sumprod.queries.evidence import Evidence

MAX_FIRST_COMPONENTS = 64
MAX_MIXTURE_CONCENTRATION = 20


class InfiniteSPNMixture(BayesianSPN):
    """A Dirichlet-process mixture of Bayesian SPNs, by slice sampling (Trapp 2020, 5.5.2).

    The settings not listed here are `BayesianSPN`'s, and describe each component.

    Args:
        structure: "auto" and "tree" give each component a hidden tree of its own; "regions" gives
            each the thesis's region graph, with scopes of its own.
        first_components: Clusters that a chain starts from, before any are merged.
        mixture_concentration: The α of the Dirichlet process; None samples it, from Gamma(1, 1).
    """

    def __init__(
        self,
        structure: str = "auto",
        *,
        effort: float = 1.0,
        first_components: int | None = None,
        mixture_concentration: float | None = None,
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
        block_rows: int | None = None,
        column_types: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        super().__init__(
            structure=structure,
            effort=effort,
            n_sums=n_sums,
            n_leaves=n_leaves,
            n_partitions=n_partitions,
            depth=depth,
            n_states=n_states,
            n_hidden=n_hidden,
            n_chains=n_chains,
            n_sweeps=n_sweeps,
            burn_in=burn_in,
            n_draws=n_draws,
            concentration=concentration,
            scope_concentration=scope_concentration,
            learn_scopes=learn_scopes,
            first_scopes=first_scopes,
            leaf_prior=leaf_prior,
            model_missing=model_missing,
            block_rows=block_rows,
            column_types=column_types,
            random_state=random_state,
            n_jobs=n_jobs,
            progress=progress,
        )
        self.first_components = first_components
        self.mixture_concentration = mixture_concentration

    def _settings(self) -> Settings:
        require_choice("structure", self.structure, ("auto", "regions", "tree"))
        return super()._settings()

    def fit(
        self, X: Any, y: None = None, sample_weight: Any = None, checkpoint: Any = None
    ) -> Self:
        """Learn from a table, a file or a Dask DataFrame, as `BayesianSPN.fit` does."""
        settings = self._settings()
        first, alpha = self.first_components, self.mixture_concentration
        if first is not None:
            first = require_whole("first_components", first, 1, MAX_FIRST_COMPONENTS)
        if alpha is not None:
            alpha = require_number("mixture_concentration", alpha, 1e-6, MAX_MIXTURE_CONCENTRATION)
        with session(self, X, sample_weight, checkpoint) as job:
            training, prior = self._read(
                job.table, job.weights, job.runner.workers, job.column_types
            )
            blocks = job.begin(training, prior, tile=separate_rows)
            with keeping(partial(self._take, training.coding)):
                fit = fit_mixture(new_task(job, training, prior, settings, blocks), first, alpha)
            return self._take(training.coding, fit)

    @property
    def components_(self) -> pd.DataFrame:
        """Each draw's shares of its components, largest first, and of those yet to open."""
        shares = [component_shares(draw) for draw in self._fit.posterior.draws]
        table = pd.DataFrame([pd.Series(own[:-1]) for own in shares]).fillna(0.0)
        table["new"] = [own[-1] for own in shares]
        return table.rename_axis(index="draw", columns="component")

    def responsibilities(self, X: Any, draw: int = 0) -> FloatArray:
        """Return each row's probability of each component of one draw, and last of a new one."""
        prior, draws, _ = self._fit.posterior
        circuit = over_components(draws[require_whole("draw", draw, 0, len(draws) - 1)], prior)
        evidence = Evidence(self._coding.cells(X))
        with self._running("Assigning rows") as runner:
            return softmax(log_joint(circuit, evidence, runner), axis=1)
