"""From a table's encoded cells to the standardised inputs that experts measure distance in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.engine.blocks import split
from sumprod.gp.gaps import donor_pool, filled
from sumprod.leaves.axis import Axis, Warp, is_wild
from sumprod.leaves.survey import survey

FARTHEST = 1e9  # standard deviations; distances are squared
_MOST_LEVELS = 16  # The commonest so many get an input each.
_FEWEST_GAPS = 20  # With fewer, too little could be learned of what a gap means.
_FOLDS = 8
_PRIOR_ROWS = 5.0  # at the overall mean, in each level's mean
_ROWS_A_SLOPE = 20
_BLOCK_ROWS = 2**13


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


def tamed(values: FloatArray) -> tuple[FloatArray, Axis]:
    """Return the values with gaps for the wild ones, and the axis of the others."""
    axis = survey(values[~np.isnan(values)], "real")
    return np.where(is_wild(values, *axis.seen), np.nan, values), axis


def _read_column(
    cells: FloatArray, n_levels: int, targets: FloatArray, warp: bool, rng: Generator
) -> tuple[Reading, FloatArray]:
    """Return how to read a column, which has no levels if it is a number, and its inputs."""
    reading = Reading([], [], np.zeros(0), False)
    if not n_levels:
        cells, axis = tamed(cells)
    known = ~np.isnan(cells)
    seen = cells[known]
    if len(seen) and seen.min() < seen.max():
        if n_levels:
            counts = np.bincount(seen.astype(int), minlength=n_levels)
            commonest = np.argsort(-counts, kind="stable")[: 1 if n_levels == 2 else _MOST_LEVELS]
            reading.codes.extend(sorted(commonest[counts[commonest] > 0].tolist()))
        else:
            is_skewed = warp and axis.warp.start < axis.warp.stop
            reading.warps.extend([standardiser(seen), *[axis.warp] * is_skewed])
    if n_levels > _MOST_LEVELS and reading.codes:
        reading = reading._replace(effects=_level_means(seen, targets[known], n_levels))
    n_gaps = len(cells) - len(seen)
    reading = reading._replace(flagged=len(seen) > 0 and n_gaps >= min(_FEWEST_GAPS, len(seen) / 4))
    inputs = reading.apply(cells)
    if len(reading.effects):  # A row's own target must not show in its inputs.
        folds = rng.integers(_FOLDS, size=len(cells))
        for fold in range(_FOLDS):
            own, others = known & (folds == fold), known & (folds != fold)
            means = _level_means(cells[others], targets[others], n_levels)
            inputs[own, len(reading.codes)] = means[cells[own].astype(int)]
    return reading, inputs


def _level_means(codes: FloatArray, targets: FloatArray, n_levels: int) -> FloatArray:
    totals, counts = (np.bincount(codes.astype(int), w, n_levels) for w in (targets, None))
    return totals / (counts + _PRIOR_ROWS)


class Features(NamedTuple):
    """Each column's inputs, then the trend. A table with neither has one input, which is 0.

    The trend is a linear regression's prediction. An expert sees few rows, but with this input it
    knows the direction that all rows agree on.
    """

    readings: list[Reading]
    slopes: FloatArray  # empty if there is no trend

    @property
    def n_read(self) -> int:
        return sum(reading.width for reading in self.readings)

    @property
    def width(self) -> int:
        return max(1, self.n_read + bool(len(self.slopes)))

    def read(self, cells: FloatArray) -> FloatArray:
        """Return inputs without their trend, and with NaN for gaps that have no flag."""
        inputs, start = np.zeros((len(cells), self.width)), 0
        for reading, column in zip(self.readings, cells.T, strict=True):
            inputs[:, start : start + reading.width] = reading.apply(column)
            start += reading.width
        return inputs

    def add_trend(self, inputs: FloatArray) -> FloatArray:
        if len(self.slopes):
            # Not a matrix product, whose rounding depends on a row's place: ties must stay ties.
            trend = np.einsum("ij,j->i", inputs[:, :-1], self.slopes)
            inputs[:, -1] = trend.clip(-FARTHEST, FARTHEST)
        return inputs


def learn_features(
    cells: FloatArray, n_levels: Sequence[int], targets: FloatArray, derive: bool, rng: Generator
) -> tuple[Features, FloatArray]:
    """Return how to read the columns, and the training inputs. Rare gaps are filled in."""
    read = [
        _read_column(column, levels, targets, derive, rng)
        for column, levels in zip(cells.T, n_levels, strict=True)
    ]
    features = Features([reading for reading, _ in read], np.zeros(0))
    n_read = features.n_read
    if derive and 2 <= n_read <= len(cells) / _ROWS_A_SLOPE:
        features = features._replace(slopes=np.zeros(n_read))
    inputs = np.zeros((len(cells), features.width))
    for rows in split(len(cells), _BLOCK_ROWS) if read else ():
        inputs[rows, :n_read] = np.hstack([block[rows] for _, block in read])
    gappy = np.isnan(inputs).any(axis=1)
    if gappy.any():
        pool = np.nan_to_num(donor_pool(inputs, np.ones(len(inputs))))
        inputs[gappy] = filled(inputs[gappy], pool)
    if len(features.slopes):
        features.slopes[:] = _ridge(inputs[:, :-1], targets)
    return features, features.add_trend(inputs)


def _ridge(inputs: FloatArray, targets: FloatArray) -> FloatArray:
    centre, gram = inputs.mean(axis=0), np.eye(inputs.shape[1])
    for block in split(len(inputs), _BLOCK_ROWS):
        rows = inputs[block] - centre
        gram += rows.T @ rows
    return np.linalg.solve(gram, (targets - targets.mean()) @ inputs)
