"""From a table's encoded cells to the standardised inputs that experts measure distance in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.engine.blocks import split
from sumprod.gp.gaps import donor_pool, filled
from sumprod.gp.readings import FARTHEST, Reading, read_levels, read_numbers

_ROWS_A_SLOPE = 20  # With fewer, a trend would fit the noise.
_BLOCK_ROWS = 2**13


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
    """Return how to read the columns, and the training inputs. Rare gaps are filled in.

    A column with no levels is a number. `derive` adds unskewed copies and the trend.
    """
    read = [
        read_levels(column, levels, targets, rng) if levels else read_numbers(column, derive)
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
    """Return the slopes of a ridge regression, without a centred copy of all the inputs."""
    centre, gram = inputs.mean(axis=0), np.eye(inputs.shape[1])
    for block in split(len(inputs), _BLOCK_ROWS):
        rows = inputs[block] - centre
        gram += rows.T @ rows
    return np.linalg.solve(gram, (targets - targets.mean()) @ inputs)
