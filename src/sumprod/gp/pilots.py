"""Tuning and ranking the kernels on a sample of one partition's experts."""

from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.gp.covariance import LENGTHS, MATERN_32, Covariance, log_bounds
from sumprod.gp.expert import Expert
from sumprod.gp.settings import Settings
from sumprod.gp.sites import Sites
from sumprod.gp.structure import Shape, build
from sumprod.gp.threads import map_serial
from sumprod.gp.tuning import Pilot, first_guess, tune_shared
from sumprod.queries.rows import Runner

_PILOT_SIZE = 300  # sites in an expert
_PILOT_SITES, _STEPS = 4000, 25  # at an effort of 1
_FIRST_SHRINKS, _LATER_SHRINKS = 3.0 ** np.arange(6), (1, 2, 5)  # of the lengths, to start from
_ROBUST_LOSS = 1.03  # in squared error, that robust hyperparameters may cost
_FIRST_KERNEL = MATERN_32  # It is seldom far wrong.
_FEWEST_FLAT = 10  # sites in an expert, for equal targets to be more than chance

Scored = tuple[Covariance, float]
_score = itemgetter(1)


class Residuals(NamedTuple):
    """Of the pilot's sites, each left out in turn."""

    inputs: FloatArray
    squares: FloatArray
    variances: FloatArray

    @property
    def score(self) -> float:
        """A mean log-density, up to a constant, that a few outliers cannot swing."""
        return -0.5 * float(np.log(self.squares + self.variances).mean())


def rank_covariances(
    sites: Sites, settings: Settings, rng: Generator, runner: Runner
) -> tuple[Pilot, list[Scored]]:
    """Tune each kernel. Return them best first, with the nats a row that each is behind."""
    size, workers = min(settings.expert_size or _PILOT_SIZE, _PILOT_SIZE), runner.workers
    growth = np.sqrt(settings.effort)
    n_sites, steps = _PILOT_SITES * growth, int(_STEPS * np.clip(growth, 0.3, 8))

    # Splits are made in units of the length scales, so those are learned roughly first.
    guess = first_guess(_FIRST_KERNEL, settings.local_scale, sites.inputs.shape[1])
    small_pilot = _pilot(sites, guess.lengths, max(1, 2 * size // 3), n_sites / 2, rng)
    rough = _rough_covariance(small_pilot, guess, 2 * steps // 3, workers)
    pilot = _pilot(sites, rough.lengths, size, n_sites, rng)

    first, *others = sorted(settings.kernels, key=lambda kernel: abs(kernel - _FIRST_KERNEL))
    tuned = {first: _tune_kernel(pilot, first, rough, steps, workers)}
    if settings.local_scale:
        tuned[first] = _made_robust(pilot, tuned[first], steps, workers)
    runner.advance(2 / (2 + len(others)))
    for kernel in others:
        neighbour, _ = tuned[min(tuned, key=lambda done: abs(done - kernel))]
        tuned[kernel] = _tune_kernel(pilot, kernel, neighbour, steps, workers)
        runner.advance(1 / (2 + len(others)))
    ranked = sorted(tuned.values(), key=_score, reverse=True)
    return pilot, [
        (covariance._replace(own_scale=settings.local_scale), _score(ranked[0]) - value)
        for covariance, value in ranked
    ]


def _rough_covariance(pilot: Pilot, guess: Covariance, steps: int, workers: int) -> Covariance:
    """Tune from the guess, and from shorter lengths too if they look better."""
    shorter = _best_start(pilot, guess, _FIRST_SHRINKS)
    starts = [guess] if np.array_equal(shorter.logs, guess.logs) else [guess, shorter]
    return max((tune_shared(pilot, start, steps, workers) for start in starts), key=_score)[0]


def _tune_kernel(
    pilot: Pilot, kernel: int, neighbour: Covariance, steps: int, workers: int
) -> Scored:
    """Start from the hyperparameters of a kernel that is tuned already."""
    guess = neighbour._replace(kernel=kernel)
    if kernel > neighbour.kernel:  # A smoother kernel needs shorter lengths.
        guess = _best_start(pilot, guess, _LATER_SHRINKS)
    return tune_shared(pilot, guess, steps, workers)


def _made_robust(pilot: Pilot, plain: Scored, steps: int, workers: int) -> Scored:
    """Tune again with a scale for each expert, so that a noisy one cannot outvote the others.

    An expert with no noise then can, so the result is kept only if it predicts about as well.
    """
    robust = tune_shared(pilot, plain[0]._replace(own_scale=True), steps, workers)
    before, after = map_serial(lambda one: left_out(pilot, one[0]), [plain, robust], workers)
    return robust if after.squares.sum() <= _ROBUST_LOSS * before.squares.sum() else plain


def _pilot(sites: Sites, lengths: FloatArray, size: int, n_sites: float, rng: Generator) -> Pilot:
    """Return one partition, and random experts of it with about so many sites in all."""
    structure = build(sites.inputs, [(lengths, Shape(1, 2, size, 1))], rng)
    members, chosen = structure.members(sites.inputs), dict[int, Sites]()
    # Experts whose targets are all equal come last: any noise is too much for them.
    is_flat = [np.ptp(sites.means[rows]) == 0 for rows in members]
    for expert in np.lexsort((rng.random(len(members)), is_flat)).tolist():
        if n_sites <= 0 or (chosen and is_flat[expert] and size >= _FEWEST_FLAT):
            break
        chosen[expert] = sites.take(members[expert])
        n_sites -= len(members[expert])
    return Pilot(structure, chosen)


def _best_start(pilot: Pilot, guess: Covariance, shrinks: Iterable[float]) -> Covariance:
    """Try shorter lengths: from too long ones, the ascent would call every wiggle noise."""
    starts, bounds = [], log_bounds(len(guess.lengths))
    for shrink in shrinks:
        logs = guess.logs.copy()
        logs[LENGTHS] -= np.log(shrink)
        logs = logs.clip(*bounds)
        trial = guess._replace(own_scale=True, logs=logs)  # so that the amplitude hardly counts
        starts.append((logs, sum(Expert(trial, one).log_evidence for one in pilot.sites.values())))
    return guess.at(max(starts, key=_score)[0])


def left_out(pilot: Pilot, covariance: Covariance, n_parts: int = 1) -> Residuals:
    """Predict each site from the rest of its expert, which is first cut into parts."""
    found = []
    for inputs, _, means, _ in pilot.sites.values():
        widest = (inputs.std(axis=0) / covariance.lengths).argmax()
        for rows in filter(len, np.array_split(np.argsort(inputs[:, widest]), n_parts)):
            part = Sites(inputs[rows], np.ones(len(rows)), means[rows], np.zeros(len(rows)))
            expert = Expert(covariance, part)
            mean, signal, noise = expert.leave_one_out(np.arange(len(rows)), part.means)
            found.append((part.inputs, (mean - part.means) ** 2, signal + noise))
    return Residuals(*map(np.concatenate, zip(*found, strict=True)))
