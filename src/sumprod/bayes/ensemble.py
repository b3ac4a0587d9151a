"""From a table's cells to the draws of a Bayesian SPN, and their shares.

With a named structure, chains of one shape count equally. The automatic structure is an ensemble,
not a posterior: scouts try different trees, more chains follow the better ones, and all are
weighted on held-out rows before they finish on the whole table.
"""

from collections.abc import Sequence

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.bayes.advice import advise, climb, gain_of_doubling
from sumprod.bayes.burn_in import Begun, BurnIn, Burnt
from sumprod.bayes.chain import finish_chains, sweep_sizes
from sumprod.bayes.fit import Chain, Fit, Task, interrupted_fit
from sumprod.bayes.planning import Plan, Planner
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.shapes import Given
from sumprod.bayes.stacking import HeldOut, hold_out
from sumprod.bayes.start import table_affinity
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.journal import Interrupted
from sumprod.fitting.rows import SUBSAMPLE_ROWS, Rows, training_rows
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, score

_LEAST_SHARE = 0.1  # of an even share; a chain with less is not worth its cost in every query


def fit_posterior(task: Task) -> Fit:
    """Ctrl-C raises `Interrupted`, with a `Fit` of the chains that had come furthest."""
    begun = Begun()
    try:
        return _fit(task, begun)
    except KeyboardInterrupt:
        if not begun:
            raise
        most = max(len(sampler.trace) for sampler in begun)
        kept = [sampler for sampler in begun if 2 * len(sampler.trace) >= most]
        chains = [Chain(s.name, 1, np.nan, np.array(s.trace), s.sharpness) for s in kept]
        raise Interrupted(interrupted_fit(task.prior, [s.state for s in kept], chains)) from None


def _fit(task: Task, begun: Begun) -> Fit:
    prior, cells, weights, settings, rng, runner, blocks, journal = task
    rows, source = training_rows(prior, cells, weights, rng)
    planner, automatic = Planner(settings, prior, rows), settings.structure == "auto"
    plans: Sequence[Plan] = planner.scouts() if automatic else planner.chains()
    if not (blocks or planner.is_worth_threads(plans)):
        runner = runner._replace(workers=1)

    sample, held_out = rows.first(SUBSAMPLE_ROWS), HeldOut(source[:0], np.empty(0))
    if automatic:
        sample, held_out = hold_out(sample, source, rng)
    affinity = table_affinity(prior, cells, sample, source, runner.workers)
    guided_cells = cells if isinstance(settings.structure, Given) else cells[:0]
    burn_in = BurnIn(prior, settings, affinity, sample, guided_cells, journal, begun)

    burning = _share_of_burn_in(plans[0], sample, blocks or rows)
    scouting = len(plans) / planner.n_chains if automatic else 1
    burnt = burn_in.run(plans, rng, runner.share(burning * scouting))
    log_scores = _held_out_scores(task, burnt, held_out, runner.workers)
    if automatic:
        plans = planner.followers(held_out.stack(log_scores))
        followers = burn_in.run(plans, rng, runner.share(burning * (1 - scouting)))
        burnt += followers
        more = _held_out_scores(task, followers, held_out, runner.workers)
        log_scores = np.vstack([log_scores, more])
    return _finish(task, burnt, held_out, log_scores, blocks or rows, runner.share(1 - burning))


def _held_out_scores(
    task: Task, burnt: Sequence[Burnt], held_out: HeldOut, workers: int
) -> FloatArray:
    """Return the (n_chains, n_rows) log-scores."""
    if not (burnt and len(held_out.rows)):
        return np.empty((len(burnt), len(held_out.rows)))
    circuits = Posterior.even(task.prior, [chain.draw for chain in burnt]).each_predictive()
    unseen = Evidence(task.cells[held_out.rows])
    return np.array([score(circuit, unseen, Runner(workers)) for circuit in circuits])


def _share_of_burn_in(plan: Plan, sample: Rows, rows: Rows | Blocks) -> float:
    """Return how much of the progress bar the burn-in takes."""
    afterwards = sum(sweep_sizes(rows, plan.n_sweeps - plan.burn_in, plan.n_draws))
    return 1 / (1 + afterwards / max(plan.burn_in * sample.size, 1))


def _finish(
    task: Task,
    burnt: Sequence[Burnt],
    held_out: HeldOut,
    log_scores: FloatArray,
    rows: Rows | Blocks,
    runner: Runner,
) -> Fit:
    """Weight the chains, and take draws from those that are worth keeping."""
    shares = held_out.stack(log_scores)
    shares *= shares >= _LEAST_SHARE / len(shares)
    climbing = climb([chain.sampler.trace for chain in burnt])
    doubling = gain_of_doubling(held_out, log_scores[shares > 0], shares[shares > 0])

    kept = [chain for chain, share in zip(burnt, shares, strict=True) if share]
    lengths = [(plan.n_sweeps - plan.burn_in, plan.n_draws) for plan, _, _ in kept]
    found = finish_chains([chain.sampler for chain in kept], lengths, rows, runner)
    n_draws = np.zeros(len(burnt), int)
    n_draws[shares > 0] = [len(own) for own in found]
    draw_shares = np.repeat(shares / shares.sum() / np.maximum(n_draws, 1), n_draws)

    chains = [
        Chain(str(plan), n, held_out.mean(scores), np.array(sampler.trace), plan.sharpness)
        for (plan, sampler, _), scores, n in zip(burnt, log_scores, n_draws.tolist(), strict=True)
    ]
    return Fit(
        Posterior(task.prior, [draw for own in found for draw in own], draw_shares),
        chains,
        advise(climbing, doubling, task.cells.shape[1], task.settings.effort),
        task.fingerprint(),
    )
