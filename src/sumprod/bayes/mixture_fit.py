"""From a table's cells to draws of the infinite mixture. Chains count equally."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.advice import advise, climb
from sumprod.bayes.chain import sweep_sizes
from sumprod.bayes.crew import run_chains
from sumprod.bayes.first_components import Search
from sumprod.bayes.fit import Chain, Fit, table_affinity
from sumprod.bayes.joining import join
from sumprod.bayes.planning import Plan, Planner
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.settings import Settings
from sumprod.bayes.shapes import Tree
from sumprod.bayes.slices import LabelledRows, Offer, Statistics
from sumprod.bayes.sticks import Base, Mixture, sweep_mixture
from sumprod.bayes.sweep import Moves, State
from sumprod.bayes.tree_clusters import cluster_rows
from sumprod.fitting.rows import SUBSAMPLE_ROWS, Rows, fingerprint, training_rows
from sumprod.leaves.prior import LeafPrior
from sumprod.queries.rows import Runner

_MOST_PIECES = 100_000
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


@dataclass(eq=False)
class MixtureSampler:
    settings: Settings
    base: Base
    mixture: Mixture
    sweep_rows: Callable[[Offer, int, int], Statistics]  # as `LabelledRows.sweep`
    rng: Generator
    workers: int = 1
    swept: Callable[[], None] = lambda: None
    trace: list[float] = field(default_factory=list)

    def step(self, n_rows: int, move_scopes: bool, learn: bool) -> None:
        base, count = self.base, len(self.trace)
        moves = Moves(
            scope_concentration=base.scope_concentration if move_scopes else None,
            leaf_priors=learn and not base.prior.thesis and count % 3 == 0,
            concentrations=learn and self.settings.concentration is None and count % 2 == 1,
        )

        def sweep_rows(offer: Offer, key: int) -> Statistics:
            return self.sweep_rows(offer, key, n_rows)

        self.mixture, fit = sweep_mixture(
            self.mixture, base, sweep_rows, moves, self.rng, self.workers
        )
        self.trace.append(fit)
        self.swept()

    def draw(self, n_rows: int, n_sweeps: int) -> State:
        """Return the last sweep's components, with statistics averaged since each one opened."""
        totals: list[tuple[State, float, int]] = []
        for count in range(n_sweeps):
            self.step(n_rows, move_scopes=not count, learn=False)
            mixture, before, totals = self.mixture, totals, []
            for state, size, label in zip(
                mixture.components, mixture.sizes, mixture.labels, strict=True
            ):
                total, rows, n = before[label] if label < len(before) else (state.scaled(0), 0, 0)
                totals.append((total.plus(state), rows + size, n + 1))
        components = [total.scaled(1 / n) for total, _, n in totals]
        sizes = np.array([rows / n for _, rows, n in totals])
        order = np.argsort(-sizes, kind="stable")
        sizes *= self.mixture.sizes.sum() / sizes.sum()
        alpha = self.mixture.concentration
        return join([components[k] for k in order], sizes[order], alpha, self.base.prior)

    def run(self, burn_sizes: list[int], last_sizes: list[int], n_draws: int) -> list[State]:
        """Sweep over so many rows at a time, and keep draws from the sweeps over all of them."""
        n_full = last_sizes.count(last_sizes[-1])
        for size in burn_sizes + last_sizes[:-n_full]:
            self.step(size, move_scopes=True, learn=True)
        windows = np.array_split(range(n_full), n_draws)
        return [self.draw(last_sizes[-1], len(window)) for window in windows]


def separate_rows(
    prior: LeafPrior, cells: FloatArray, weights: FloatArray, rng: Generator
) -> tuple[Rows, IntArray]:
    """Return `training_rows` with no copies, since each row has one label, as far as room allows.

    Beyond that, the copies that a piece of a heavy row stands for share their label.
    """
    pieces = np.ceil(weights / max(weights.sum() / max(_MOST_PIECES, 2 * len(cells)), 1))
    if (pieces == 1).all():
        return training_rows(prior, cells, weights, rng, merge=False)
    whole = np.repeat(np.arange(len(cells)), pieces.astype(np.intp))
    rows, source = training_rows(prior, cells[whole], (weights / pieces)[whole], rng, merge=False)
    return rows, whole[source]


def fit_mixture(
    prior: LeafPrior,
    cells: FloatArray,
    weights: FloatArray,
    settings: Settings,
    first_components: int | None,
    alpha: float | None,
    rng: Generator,
    runner: Runner,
) -> Fit:
    rows, source = separate_rows(prior, cells, weights, rng)
    plan = plan_mixture(settings, first_components, prior, rows)
    if not plan.is_worth_threads:
        runner = runner._replace(workers=1)
    sample, component = rows.first(SUBSAMPLE_ROWS), plan.component
    source = source[: sample.copies.size]
    seen, seen_weights = cells[source], sample.weights().ravel()[: len(source)]
    affinity = table_affinity(prior, cells, sample, source, runner.workers)
    ordered = [domain.axis is not None for domain in prior.domains]
    streams = rng.spawn(plan.n_chains)

    def search(index: int, workers: int, swept: Callable[[], None]) -> Mixture:
        own = streams[index]
        clusters = cluster_rows(
            seen, seen_weights, ordered, affinity, plan.n_clusters, plan.clustering_steps, own
        )
        found = Search(
            component,
            settings,
            prior,
            cells,
            sample,
            source,
            affinity,
            plan.candidate_sweeps,
            own,
            swept,
        ).components(clusters)
        return Mixture.unlabelled(*found, alpha or 1.0)

    n_trials = (2 * plan.n_clusters + 3) * plan.candidate_sweeps
    firsts = run_chains(search, [n_trials] * plan.n_chains, runner.share(0.4))
    burn_sizes = [sample.copies.size] * component.burn_in
    last_sizes = sweep_sizes(rows, component.n_sweeps - component.burn_in, component.n_draws)

    def run(index: int, workers: int, swept: Callable[[], None]) -> tuple[list[State], Chain]:
        first = firsts[index]
        free = settings.learn_scopes and first.components[0].scaffold.has_free_scopes
        beta = settings.scope_concentration if free else None
        base = Base(prior, first.components, beta, learns_concentration=alpha is None)
        table = LabelledRows(rows, workers)
        sampler = MixtureSampler(settings, base, first, table.sweep, streams[index], workers, swept)
        draws = sampler.run(burn_sizes, last_sizes, component.n_draws)
        shape = f"mixture of {len(sampler.mixture.sizes)}, each {component.shape}"
        return draws, Chain(shape, len(draws), np.nan, np.array(sampler.trace), 1.0)

    n_sweeps = len(burn_sizes) + len(last_sizes)
    found = run_chains(run, [n_sweeps] * plan.n_chains, runner.share(0.6))
    draws, chains = [draw for own, _ in found for draw in own], [chain for _, chain in found]
    climbing = climb([chain.trace[: component.burn_in].tolist() for chain in chains])
    return Fit(
        Posterior(prior, draws, np.full(len(draws), 1 / len(draws))),
        chains,
        advise(climbing, 0.0, cells.shape[1], settings.effort),
        fingerprint(cells, weights),
    )
