"""Taking a fit further: with more rows, with more sweeps, or with some rows left out."""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.advice import advise, climb
from sumprod.bayes.chain import Sampler, finish_chains
from sumprod.bayes.crew import run_chains
from sumprod.bayes.fit import Fit, Task
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.sweep import Moves, State, sweep
from sumprod.circuit.circuit import Circuit
from sumprod.engine.blocks import map_blocks
from sumprod.fitting.rows import FINGERPRINTS, SUBSAMPLE_ROWS, Rows, fingerprint, training_rows
from sumprod.leaves.domain import is_foreign
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, score

_N_FOLDS = 8
_UPDATE_SWEEPS = 12
_WARM_SWEEPS = 40


def update(fit: Fit, cells: FloatArray, weights: FloatArray, rng: Generator, runner: Runner) -> Fit:
    """Return the fit given some more rows.

    A draw's statistics are the posterior given the old rows' induced trees, so they serve as the
    prior under which the new rows' trees are sampled. Old rows, graphs and shares stay as they are.
    """
    prior, draws, shares = fit.posterior
    rows, _ = training_rows(prior, cells, weights, rng)
    n_sweeps = max(round(_UPDATE_SWEEPS * min(SUBSAMPLE_ROWS / rows.copies.size, 1)), 2)
    streams = rng.spawn(len(draws))

    def job(index: int, workers: int, swept: Callable[[], None]) -> State:
        old, added = draws[index], [draws[index].scaled(0)]
        for _ in range(n_sweeps):
            added.append(
                sweep(old.plus(added[-1]), prior, rows, Moves(), streams[index], workers)[0]
            )
            swept()
        kept = added[-(n_sweeps // 2) :]
        return old.plus(reduce(State.plus, kept).scaled(1 / len(kept)))

    posterior = Posterior(prior, run_chains(job, [n_sweeps] * len(draws), runner), shares)
    old, new = fit.fingerprint, fingerprint(cells, weights)
    return fit._replace(posterior=posterior, fingerprint=old and new and (old + new) % FINGERPRINTS)


def resume(fit: Fit, task: Task) -> Fit:
    """Return a fit of the task's rows alone, each chain starting from its last draw."""
    prior, cells, weights, settings, rng, runner, blocks, journal = task
    _, draws, shares = fit.posterior
    rows, _ = training_rows(prior, cells, weights, rng)
    chains = [chain for chain in fit.chains if chain.n_draws]
    last = np.cumsum([chain.n_draws for chain in chains]) - 1
    samplers = [
        Sampler(settings, prior, draws[index], own, chain.sharpness, chain.trace.tolist())
        for chain, index, own in zip(chains, last, rng.spawn(len(chains)), strict=True)
    ]
    for index, sampler in enumerate(samplers):
        sampler.journal, sampler.name = journal, f"chain {index}"
    n_sweeps = settings.n_sweeps or max(round(_WARM_SWEEPS * settings.effort), 16)
    burn_in = min(n_sweeps // 2 if settings.burn_in is None else settings.burn_in, n_sweeps - 1)

    def burn(index: int, workers: int, swept: Callable[[], None]) -> None:
        samplers[index].workers, samplers[index].swept = workers, swept
        samplers[index].burn(rows.first(SUBSAMPLE_ROWS), burn_in)

    run_chains(burn, [burn_in] * len(chains), runner.share(0.5))
    climbing = climb([sampler.trace[len(sampler.trace) - burn_in :] for sampler in samplers])
    lengths = [(n_sweeps - burn_in, chain.n_draws) for chain in chains]
    found = finish_chains(samplers, lengths, blocks or rows, runner.share(0.5))
    return Fit(
        Posterior(prior, [draw for own in found for draw in own], shares),
        [
            chain._replace(held_out=np.nan, trace=np.array(sampler.trace))
            for chain, sampler in zip(chains, samplers, strict=True)
        ],
        advise(climbing, 0.0, cells.shape[1], settings.effort),
        task.fingerprint(),
    )


def held_out_scores(posterior: Posterior, cells: FloatArray, runner: Runner) -> FloatArray:
    """Score each fitted row as if it had been held out."""
    # Rows of weight 0 were not fitted, and may hold values that the model has no room for.
    pairs = zip(posterior.prior.domains, cells.T, strict=True)
    known = np.where(np.column_stack([is_foreign(*pair) for pair in pairs]), np.nan, cells)
    scores, rng = np.empty(len(cells)), np.random.default_rng(0)
    for fold, circuit in _without_folds(posterior, known, rng, runner.workers):
        scores[fold] = score(circuit, Evidence(cells[fold]), runner.share(len(fold) / len(cells)))
    return scores


def _without_folds(
    posterior: Posterior, cells: FloatArray, rng: Generator, workers: int
) -> Iterator[tuple[IntArray, Circuit]]:
    """Yield each fold of the fitted rows, with the predictive from all the other rows' statistics.

    One more Gibbs step, tallied fold by fold, is all it takes: statistics add.
    """
    prior, draws, shares = posterior
    folds = np.array_split(rng.permutation(len(cells)), min(_N_FOLDS, len(cells)))

    def tally(rows: Rows) -> list[State]:
        pairs = list(zip(draws, rng.spawn(len(draws)), strict=True))
        return map_blocks(
            lambda pair: sweep(pair[0], prior, rows, Moves(), pair[1])[0], pairs, workers
        )

    by_fold = [tally(training_rows(prior, cells[f], np.ones(len(f)), rng)[0]) for f in folds]
    totals = [reduce(State.plus, own) for own in zip(*by_fold, strict=True)]
    for fold, own in zip(folds, by_fold, strict=True):
        rest = [total.plus(part.scaled(-1)) for total, part in zip(totals, own, strict=True)]
        yield fold, Posterior(prior, rest, shares).predictive()
