"""A prequential estimate of the log evidence, for choosing a shape with no validation set.

log p(table) = Σᵢ log p(rowᵢ | rows before it). A chain takes in the rows a block at a time, and
predicts each block from its draws before it sees it. With blocks of one row and ever more sweeps
this converges on the log evidence. Longer blocks and finite sweeps can only lower it on average.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp

from sumprod.arrays import FloatArray
from sumprod.bayes.chain import Sampler
from sumprod.bayes.crew import run_chains
from sumprod.bayes.planning import Planner
from sumprod.bayes.settings import Settings
from sumprod.bayes.start import first_state, table_affinity
from sumprod.fitting.rows import Rows, tiled, training_rows
from sumprod.leaves.prior import LeafPrior
from sumprod.queries.rows import Runner

_GROWTH = 1.25
_SWEEPS_A_BLOCK = 8
_DISCARDED = 0.25


def prequential_evidence(
    prior: LeafPrior, cells: FloatArray, settings: Settings, rng: Generator, runner: Runner
) -> float:
    """Return the estimate on the latent axes, which every shape shares.

    A tree, and first scopes taken from the data, see all the rows, as do the priors' centres.
    """
    rows, source = training_rows(prior, cells, np.ones(len(cells)), rng, merge=False)
    shape = Planner(settings, prior, rows).chains()[0].shape
    affinity = table_affinity(prior, cells, rows, source, runner.workers)
    bounds = [0]
    while bounds[-1] < len(cells):
        bounds.append(min(max(int(bounds[-1] * _GROWTH), bounds[-1] + 1), len(cells)))
    n_sweeps = settings.n_sweeps or max(round(_SWEEPS_A_BLOCK * settings.effort), 4)
    streams = rng.spawn(settings.n_chains or 2)

    def seen(n_seen: int, n_scored: int) -> Rows:
        return tiled(rows.first(n_scored).cells, np.ones(n_seen))

    def job(index: int, workers: int, swept: Callable[[], None]) -> FloatArray:
        blank = first_state(shape, settings, prior, affinity, seen(1, 1), streams[index]).scaled(0)
        sampler = Sampler(settings, prior, blank, streams[index], workers=workers, swept=swept)
        predicted = []
        for start, stop in pairwise(bounds):
            known, n_discarded = seen(start, stop), int(np.ceil(n_sweeps * _DISCARDED))
            sampler.burn(known, n_discarded)
            draws = [
                sampler.step(known, move_scopes=True, learn=True).ravel()[start:stop].astype(float)
                for _ in range(max(n_sweeps - n_discarded, 1))
            ]
            predicted.append(logsumexp(draws, axis=0, b=1 / len(draws)))
        return np.concatenate(predicted)

    by_chain = run_chains(job, [n_sweeps * (len(bounds) - 1)] * len(streams), runner)
    return float(logsumexp(by_chain, axis=0, b=1 / len(by_chain)).sum())
