"""From a table's cells to draws and their shares.

With a named structure, chains of one shape count equally. The automatic structure is an ensemble,
not a posterior: scouts try different trees, more chains follow the better ones, and all are
weighted on held-out rows before they finish on the whole table.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.advice import advise, climb, gain_of_doubling
from sumprod.bayes.chain import Sampler, first_state, sweep_sizes
from sumprod.bayes.crew import chains_on_blocks, run_chains, spread_chains
from sumprod.bayes.planning import Plan, Planner
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.settings import Settings
from sumprod.bayes.shapes import Given
from sumprod.bayes.stacking import HeldOut, hold_out
from sumprod.bayes.start import guided
from sumprod.bayes.sweep import State
from sumprod.fitting.affinity import Affinity, measure_affinity
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.journal import Interrupted, Journal
from sumprod.fitting.rows import SUBSAMPLE_ROWS, Rows, fingerprint, training_rows
from sumprod.leaves.prior import LeafPrior
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, score

_LEAST_SHARE = 0.1  # of an even share; a chain with less is not worth its cost in every query
_LONG_SWEEP = 2**17  # rows; a chain on another thread would be slow to heed Ctrl-C


class Chain(NamedTuple):
    """What a person may want to know of one chain."""

    shape: str
    n_draws: int  # how many of the posterior's draws, in order, are its own
    held_out: float  # mean log-score of rows that it had not seen; NaN if none were held out
    trace: FloatArray  # mean log-score of the training rows at each sweep, up to a constant
    sharpness: float


class Fit(NamedTuple):
    posterior: Posterior
    chains: Sequence[Chain]
    advice: str
    fingerprint: int  # of the rows fitted; 0 if they had weights


class _Burnt(NamedTuple):
    plan: Plan
    sampler: Sampler
    log_scores: FloatArray  # of the held-out rows


def table_affinity(
    prior: LeafPrior, cells: FloatArray, rows: Rows, source: IntArray, workers: int
) -> Affinity:
    source = source[: min(SUBSAMPLE_ROWS, rows.copies.size)]
    ordered = [domain.axis is not None for domain in prior.domains]
    return measure_affinity(cells[source], rows.weights().ravel()[: len(source)], ordered, workers)


class _Start(NamedTuple):
    """All that a chain needs to burn in. It may be sent to a cluster."""

    prior: LeafPrior
    settings: Settings
    affinity: Affinity
    sample: Rows
    unseen: Evidence
    guided_cells: FloatArray

    def sampler(self, plan: Plan, rng: Generator) -> Sampler:
        prior, settings, affinity, sample, _, cells = self
        if isinstance(plan.shape, Given):
            state = guided(plan.shape, prior, cells, sample, settings.concentration, rng)
        else:
            state = first_state(plan, settings, prior, affinity, sample, rng)
        return Sampler(settings, prior, state, rng, plan.sharpness)

    def burnt(self, plan: Plan, sampler: Sampler) -> _Burnt:
        automatic = self.settings.structure == "auto"
        n_pooled = min(plan.burn_in // 5 + 1, plan.burn_in) if automatic else 0
        sampler.burn(self.sample, plan.burn_in - n_pooled)
        if not len(self.unseen.cells):
            return _Burnt(plan, sampler, np.empty(0))
        draw = sampler.draw(self.sample, n_pooled) if n_pooled else sampler.state
        circuit = Posterior(self.prior, [draw], np.ones(1)).predictive()
        return _Burnt(plan, sampler, score(circuit, self.unseen, Runner(sampler.workers)))


class _Chains(list[Sampler]):
    """The samplers that have begun, whose work an interrupted fit keeps."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Chains, ()

    def so_far(self, prior: LeafPrior) -> Fit:
        most = max(len(sampler.trace) for sampler in self)
        kept = [sampler for sampler in self if 2 * len(sampler.trace) >= most]
        chains = [Chain(s.name, 1, np.nan, np.array(s.trace), s.sharpness) for s in kept]
        return interrupted_fit(prior, [sampler.state for sampler in kept], chains)


def interrupted_fit(prior: LeafPrior, draws: Sequence[State], chains: Sequence[Chain]) -> Fit:
    advice = "The fit was interrupted, so this model is rough. Fit it again."
    return Fit(Posterior(prior, draws, np.full(len(draws), 1 / len(draws))), chains, advice, 0)


def fit_posterior(
    prior: LeafPrior,
    cells: FloatArray,
    weights: FloatArray,
    settings: Settings,
    rng: Generator,
    runner: Runner,
    blocks: Blocks | None = None,
    journal: Journal | None = None,
) -> Fit:
    """With `blocks`, the cells are a sample of them. Ctrl-C raises `Interrupted` with a `Fit`."""
    begun = _Chains()
    try:
        return _fit(prior, cells, weights, settings, rng, runner, blocks, journal, begun)
    except KeyboardInterrupt:
        if not begun:
            raise
        raise Interrupted(begun.so_far(prior)) from None


def _fit(
    prior: LeafPrior,
    cells: FloatArray,
    weights: FloatArray,
    settings: Settings,
    rng: Generator,
    runner: Runner,
    blocks: Blocks | None,
    journal: Journal | None,
    begun: _Chains,
) -> Fit:
    rows, source = training_rows(prior, cells, weights, rng)
    planner, automatic = Planner(settings, prior, rows), settings.structure == "auto"
    plans = planner.scouts() if automatic else planner.chains()
    if not (blocks or planner.is_worth_threads(plans)):
        runner = runner._replace(workers=1)
    sample, held_out = rows.first(SUBSAMPLE_ROWS), HeldOut(source[:0], np.empty(0))
    if automatic:
        sample, held_out = hold_out(sample, source, rng)
    affinity = table_affinity(prior, cells, sample, source, runner.workers)
    guided_cells = cells if isinstance(settings.structure, Given) else cells[:0]
    start = _Start(prior, settings, affinity, sample, Evidence(cells[held_out.rows]), guided_cells)

    def burn(plans: Sequence[Plan], before: int, runner: Runner) -> list[_Burnt]:
        streams = rng.spawn(len(plans))

        def job(index: int, workers: int, swept: Callable[[], None]) -> tuple[_Burnt, Any]:
            sampler = start.sampler(plans[index], streams[index])
            sampler.workers, sampler.swept = workers, swept
            sampler.journal, sampler.name = journal, f"chain {before + index}"
            begun.append(sampler)
            return start.burnt(plans[index], sampler), journal

        found = spread_chains(job, [plan.burn_in for plan in plans], runner)
        for (_, sampler, _), copy in found:
            if sampler not in begun:  # It has come back from a cluster.
                begun.append(sampler)
                sampler.journal = journal
                if journal:
                    journal.merge(copy, f"{sampler.name} ")
        return [chain for chain, _ in found]

    last_sizes = sweep_sizes(blocks or rows, plans[0].n_sweeps - plans[0].burn_in, plans[0].n_draws)
    burning = 1 / (1 + sum(last_sizes) / max(plans[0].burn_in * sample.size, 1))
    first = len(plans) / planner.n_chains if automatic else 1
    burnt = burn(plans, 0, runner.share(burning * first))
    if automatic:
        shares = held_out.stack(np.array([chain.log_scores for chain in burnt]))
        burnt += burn(planner.followers(shares), len(burnt), runner.share(burning * (1 - first)))

    log_scores = np.array([chain.log_scores for chain in burnt])
    shares = held_out.stack(log_scores)
    climbing = climb([chain.sampler.trace for chain in burnt])
    shares *= shares >= _LEAST_SHARE / len(shares)
    kept = [chain for chain, share in zip(burnt, shares, strict=True) if share]
    lengths = [(plan.n_sweeps - plan.burn_in, plan.n_draws) for plan, _, _ in kept]
    samplers = [chain.sampler for chain in kept]
    found = iter(finish_chains(samplers, lengths, blocks or rows, runner.share(1 - burning)))
    draws = [next(found) if share else [] for share in shares]

    chains = [
        Chain(
            str(plan),
            len(own),
            held_out.score(scores[None], np.ones(1)),
            np.array(sampler.trace),
            plan.sharpness,
        )
        for (plan, sampler, scores), own in zip(burnt, draws, strict=True)
    ]
    n_draws = np.array([chain.n_draws for chain in chains])
    draw_shares = np.repeat(shares / shares.sum() / np.maximum(n_draws, 1), n_draws)
    posterior = Posterior(prior, [draw for own in draws for draw in own], draw_shares)
    doubling = gain_of_doubling(held_out, log_scores[shares > 0], shares[shares > 0])
    advice = advise(climbing, doubling, cells.shape[1], settings.effort)
    return Fit(
        posterior, chains, advice, blocks.fingerprint if blocks else fingerprint(cells, weights)
    )


def finish_chains(
    samplers: Sequence[Sampler],
    lengths: Sequence[tuple[int, int]],
    rows: Rows | Blocks,
    runner: Runner,
) -> list[list[State]]:
    """Return each chain's draws, given its numbers of sweeps and of draws."""

    def job(index: int, workers: int, swept: Callable[[], None]) -> list[State]:
        samplers[index].workers, samplers[index].swept = workers, swept
        return samplers[index].finish(rows, *lengths[index])

    run = chains_on_blocks if isinstance(rows, Blocks) or rows.size > _LONG_SWEEP else run_chains
    return run(job, [len(sweep_sizes(rows, *length)) for length in lengths], runner)
