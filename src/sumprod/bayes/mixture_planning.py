"""Choosing the components' shape and the sweeps of an infinite mixture, by counting work."""

from typing import NamedTuple

import numpy as np

from sumprod.bayes.planning import Plan, Planner
from sumprod.bayes.settings import Settings
from sumprod.bayes.shapes import Tree
from sumprod.fitting.rows import Rows
from sumprod.leaves.prior import LeafPrior

_USUAL_CHAINS, _USUAL_SWEEPS, _CANDIDATE_SWEEPS, _CLUSTERING_STEPS = 4, 30, 16, 20
_ROWS_A_ROOT_COMPONENT, _USUAL_COMPONENTS = 25, 8
_STATES = 8  # With many more, one component can stand for several.


class MixturePlan(NamedTuple):
    component: Plan  # its shape, and the sweeps of the whole mixture
    n_chains: int
    n_clusters: int
    clustering_steps: int
    candidate_sweeps: int
    is_worth_threads: bool


def plan_mixture(
    settings: Settings, first_components: int | None, prior: LeafPrior, rows: Rows
) -> MixturePlan:
    """Give the components as many hidden variables as the work allows."""
    effort, planner = settings.effort, Planner(settings, prior, rows)
    n_chains = settings.n_chains or max(round(_USUAL_CHAINS * effort**0.5), 1)
    most = min(np.sqrt(planner.n_rows / _ROWS_A_ROOT_COMPONENT), _USUAL_COMPONENTS) * effort**0.25
    n_clusters = first_components or max(round(most), 2)
    least_sweeps = (settings.burn_in or 0) + (settings.n_draws or 1)
    n_sweeps = settings.n_sweeps or max(round(_USUAL_SWEEPS * effort**0.25), least_sweeps)
    steps, candidate_sweeps = (
        max(round(usual * min(effort, 16) ** 0.25), 2)
        for usual in (_CLUSTERING_STEPS, _CANDIDATE_SWEEPS)
    )
    settings = settings._replace(n_chains=1, n_sweeps=n_sweeps)
    if settings.structure == "regions":
        settings = settings._replace(n_partitions=settings.n_partitions or 2)
    else:
        n_states = settings.n_states or _STATES
        # Scoring a row in one more component takes about a third of a sweep.
        sweeps_each = 3 * (candidate_sweeps + 4) + n_sweeps * (1 + n_clusters / 3)
        allowance, n_hidden = planner.budget / n_chains / sweeps_each, len(prior.domains)
        while n_hidden > 8 and planner.sweep_work(Tree(n_hidden, n_states)) > allowance:
            n_hidden = int(n_hidden * 0.9)
        settings = settings._replace(n_states=n_states, n_hidden=settings.n_hidden or n_hidden)
    (plan,) = Planner(settings, prior, rows).chains()
    threads = planner.is_worth_threads([plan])
    return MixturePlan(plan, n_chains, n_clusters, steps, candidate_sweeps, threads)
