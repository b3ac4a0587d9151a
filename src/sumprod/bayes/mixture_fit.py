"""From a table's cells to draws of the infinite mixture. Chains count equally."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.advice import advise, climb
from sumprod.bayes.chain import sweep_sizes
from sumprod.bayes.crew import chains_on_blocks, spread_chains
from sumprod.bayes.first_components import Search
from sumprod.bayes.fit import Chain, Fit, interrupted_fit, table_affinity
from sumprod.bayes.joining import join
from sumprod.bayes.labelled import LabelledBlocks, LabelledRows
from sumprod.bayes.mixture_chain import MixtureSampler, mixture_entry, recalled_mixture
from sumprod.bayes.planning import Plan, Planner
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.settings import Settings
from sumprod.bayes.shapes import Tree
from sumprod.bayes.sticks import Base, Mixture
from sumprod.bayes.tree_clusters import cluster_rows
from sumprod.fitting.batches import split_rows
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.journal import Entry, Interrupted, Journal, Record, resumed
from sumprod.fitting.rows import SUBSAMPLE_ROWS, Rows, fingerprint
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


def separate_rows(
    prior: LeafPrior, cells: FloatArray, weights: FloatArray, rng: Generator
) -> tuple[Rows, IntArray]:
    """Return `training_rows` with no copies, since each row has one label, as far as room allows.

    Beyond that, the copies that a piece of a heavy row stands for share their label.
    """
    heaviest = max(weights.sum() / max(_MOST_PIECES, 2 * len(cells)), 1)
    return split_rows(prior, cells, weights, heaviest, rng)


def fit_mixture(
    prior: LeafPrior,
    cells: FloatArray,
    weights: FloatArray,
    settings: Settings,
    first_components: int | None,
    alpha: float | None,
    rng: Generator,
    runner: Runner,
    blocks: Blocks | None = None,
    journal: Journal | None = None,
) -> Fit:
    """With `blocks`, the cells are a sample of them. Ctrl-C raises `Interrupted` with a `Fit`."""
    rows, source = separate_rows(prior, cells, weights, rng)
    plan = plan_mixture(settings, first_components, prior, rows)
    if not (blocks or plan.is_worth_threads):
        runner = runner._replace(workers=1)
    sample, component = rows.first(SUBSAMPLE_ROWS), plan.component
    source = source[: sample.size]
    seen, seen_weights = cells[source], sample.weights().ravel()[: len(source)]
    affinity = table_affinity(prior, cells, sample, source, runner.workers)
    ordered = [domain.axis is not None for domain in prior.domains]
    streams, journal = rng.spawn(plan.n_chains), journal or Journal()
    last_sizes = sweep_sizes(
        blocks or rows, component.n_sweeps - component.burn_in, component.n_draws
    )
    own_rows, is_whole = (sample, False) if blocks else (rows, True)

    def search(index: int, swept: Callable[[], None]) -> tuple[Mixture, Generator]:
        own, record = streams[index], Record(journal, f"chain {index} start")
        if entry := record.entry():
            return recalled_mixture(entry), resumed(own, entry.facts["rng"])
        clusters = cluster_rows(
            seen, seen_weights, ordered, affinity, plan.n_clusters, plan.clustering_steps, own
        )
        table = seen, sample, np.arange(len(source)), affinity
        found = Search(component, settings, prior, *table, plan.candidate_sweeps, own, swept)
        first = Mixture.unlabelled(*found.components(clusters), alpha or 1.0)
        record.note(mixture_entry(first, own))
        return first, own

    def finish(index: int, sampler: MixtureSampler) -> None:
        draws = sampler.finish(last_sizes, component.n_draws)
        facts = {"n_components": len(sampler.mixture.sizes), "trace": sampler.trace}
        journal.note({f"chain {index} end": Entry(facts, draws)})

    def begin(index: int, workers: int, swept: Callable[[], None]) -> tuple[Any, Journal]:
        if f"chain {index} end" in journal.entries:
            return None, journal
        first, own = search(index, swept)
        free = settings.learn_scopes and first.components[0].scaffold.has_free_scopes
        beta = settings.scope_concentration if free else None
        base = Base(prior, first.components, beta, learns_concentration=alpha is None)
        table = LabelledRows(own_rows, workers)
        sampler = MixtureSampler(settings, base, first, table.sweep, own, workers, swept)
        sampler.burn(table, sample.size, component.burn_in, Record(journal, f"chain {index} burn"))
        if is_whole:
            finish(index, sampler)
        return (base, sampler.mixture, sampler.rng, sampler.trace), journal

    def end(index: int, workers: int, swept: Callable[[], None]) -> None:
        if blocks and begun[index]:
            base, burnt, own, trace = begun[index]
            first = Mixture.unlabelled(burnt.components, burnt.sizes, burnt.concentration)
            sweep = LabelledBlocks(blocks, workers).sweep
            finish(index, MixtureSampler(settings, base, first, sweep, own, workers, swept, trace))

    n_sweeps = (2 * plan.n_clusters + 3) * plan.candidate_sweeps + component.n_sweeps
    share = 1 if is_whole else 1 / (1 + sum(last_sizes) / n_sweeps / sample.size)
    try:
        found = spread_chains(begin, [n_sweeps] * plan.n_chains, runner.share(share))
        begun = [state for state, _ in found]
        for index, (_, copy) in enumerate(found):
            journal.merge(copy, f"chain {index} ")
        chains_on_blocks(end, [len(last_sizes)] * plan.n_chains, runner.share(1 - share))
    except KeyboardInterrupt:
        _keep(prior, journal, plan.n_chains)
        raise

    ends = [journal.entries[f"chain {index} end"] for index in range(plan.n_chains)]
    draws = [draw for entry in ends for draw in entry.states]
    chains = [
        Chain(
            f"mixture of {facts['n_components']}, each {component.shape}",
            len(own),
            np.nan,
            np.array(facts["trace"]),
            1.0,
        )
        for facts, own, _ in ends
    ]
    climbing = climb([chain.trace[: component.burn_in].tolist() for chain in chains])
    return Fit(
        Posterior(prior, draws, np.full(len(draws), 1 / len(draws))),
        chains,
        advise(climbing, 0.0, cells.shape[1], settings.effort),
        blocks.fingerprint if blocks else fingerprint(cells, weights),
    )


def _keep(prior: LeafPrior, journal: Journal, n_chains: int) -> None:
    """Raise `Interrupted` with each chain's last mixture, if any has one."""
    names = ([f"chain {index} {part}" for part in ("burn", "start")] for index in range(n_chains))
    latest = [found[0] for own in names if (found := [n for n in own if n in journal.entries])]
    if latest:
        mixtures = [recalled_mixture(journal.entries[name]) for name in latest]
        draws = [join(own.components, own.sizes, own.concentration, prior) for own in mixtures]
        chains = [Chain(name, 1, np.nan, np.empty(0), 1.0) for name in latest]
        raise Interrupted(interrupted_fit(prior, draws, chains)) from None
