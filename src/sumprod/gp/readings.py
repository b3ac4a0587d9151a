"""The inputs that are made of one column: standardised numbers, indicators and mean targets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.leaves.axis import Axis, Warp, is_wild
from sumprod.leaves.survey import survey

FARTHEST = 1e9  # standard deviations; distances are squared
_MOST_LEVELS = 16  # The commonest so many get an input each.
_FEWEST_GAPS = 20  # With fewer, too little could be learned of what a gap means.
_FOLDS = 8  # A training row's level has the mean target of the other folds.
_PRIOR_ROWS = 5.0  # at the overall mean, in each level's mean


class Reading(NamedTuple):
    """The inputs made of one column, in this order."""

    warps: list[Warp]  # a number: standardised, and if it is skewed, also unskewed
    codes: list[int]  # levels with an indicator
    effects: FloatArray  # each level's mean target, if there are more levels than indicators
    flagged: bool  # an indicator of gaps, whose other inputs are 0

    @property
    def width(self) -> int:
        return len(self.warps) + len(self.codes) + bool(len(self.effects)) + self.flagged

    def labels(self, name: object, levels: Sequence[object]) -> list[str]:
        return [
            *[f"{name}", f"{name} (unskewed)"][: len(self.warps)],
            *[f"{name} = {levels[code]}" for code in self.codes],
            *[f"{name} (mean target)"] * bool(len(self.effects)),
            *[f"{name} is missing"] * self.flagged,
        ]

    def apply(self, cells: FloatArray) -> FloatArray:
        gaps = np.isnan(cells)
        inputs = [warp.forward(cells).clip(-FARTHEST, FARTHEST) for warp in self.warps]
        inputs += [cells == code for code in self.codes]
        if len(self.effects):
            inputs.append(self.effects[np.where(gaps, 0, cells).astype(int)])
        block = np.array([*inputs, *[gaps] * self.flagged], float).reshape(self.width, len(cells))
        block[: len(inputs), gaps] = 0 if self.flagged else np.nan
        return block.T


def standardiser(values: FloatArray) -> Warp:
    """Return the straight map to mean 0 and variance 1, without overflow or cancellation."""
    middle = float(np.median(values))
    span = float(abs(values - middle).max())
    if not span:
        return Warp(middle, abs(middle) or 1.0, middle, middle, 0.0, 1.0)
    z = (values - middle) / span
    return Warp(middle, span, middle, middle, float(z.mean()), float(z.std()))


def without_wild(values: FloatArray) -> tuple[FloatArray, Axis]:
    """Return the values with gaps for the wild ones, and the axis of the others."""
    axis = survey(values[~np.isnan(values)], "real")
    return np.where(is_wild(values, *axis.seen), np.nan, values), axis


def read_numbers(cells: FloatArray, unskew: bool) -> tuple[Reading, FloatArray]:
    """Return how to read a column of numbers, and its training inputs."""
    cells, axis = without_wild(cells)
    seen, warps = cells[~np.isnan(cells)], []
    if _varies(seen):
        warps.append(standardiser(seen))
        if unskew and axis.warp.start < axis.warp.stop:
            warps.append(axis.warp)
    reading = Reading(warps, [], np.zeros(0), _has_many_gaps(cells))
    return reading, reading.apply(cells)


def read_levels(
    cells: FloatArray, n_levels: int, targets: FloatArray, rng: Generator
) -> tuple[Reading, FloatArray]:
    """Return how to read a column of levels, and its training inputs."""
    known, codes = ~np.isnan(cells), []
    effects: FloatArray = np.zeros(0)
    if _varies(cells[known]):
        counts = np.bincount(cells[known].astype(int), minlength=n_levels)
        commonest = np.argsort(-counts, kind="stable")[: 1 if n_levels == 2 else _MOST_LEVELS]
        codes = sorted(commonest[counts[commonest] > 0].tolist())
        if n_levels > _MOST_LEVELS:
            effects = _level_means(cells[known], targets[known], n_levels)
    reading = Reading([], codes, effects, _has_many_gaps(cells))
    inputs = reading.apply(cells)
    if len(effects):  # A row's own target must not show in its inputs.
        folds = rng.integers(_FOLDS, size=len(cells))
        for fold in range(_FOLDS):
            own, others = known & (folds == fold), known & (folds != fold)
            means = _level_means(cells[others], targets[others], n_levels)
            inputs[own, len(codes)] = means[cells[own].astype(int)]
    return reading, inputs


def _varies(values: FloatArray) -> bool:
    return len(values) > 0 and bool(values.min() < values.max())


def _has_many_gaps(cells: FloatArray) -> bool:
    n_gaps = int(np.isnan(cells).sum())
    return min(_FEWEST_GAPS, len(cells) / 5) <= n_gaps < len(cells)


def _level_means(codes: FloatArray, targets: FloatArray, n_levels: int) -> FloatArray:
    totals, counts = (np.bincount(codes.astype(int), w, n_levels) for w in (targets, None))
    return totals / (counts + _PRIOR_ROWS)
