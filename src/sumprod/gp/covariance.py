"""Stationary covariances with one length scale for each input, and their compiled loops."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.engine.compiling import entry, inlined
from sumprod.engine.elementary import exp
from sumprod.engine.lanes import Lanes, filled, load, n_lanes, smaller, square_root, store, where

KERNELS = ("matern12", "matern32", "matern52", "se")
MATERN_12, MATERN_32, MATERN_52, SQUARED_EXPONENTIAL = range(4)
LANES = n_lanes(np.float64)
_LANE_NUMBERS = np.arange(LANES, dtype=float)[None]
_MOST_REACH = 70.0  # Correlations stop falling near e⁻⁷⁰: products of less are slow denormals.

LENGTHS = slice(3, None)  # of `Covariance.logs`
# Bounds on the logarithms of amplitude, noise, offset and lengths.
_LEAST = np.log([1e-12, 1e-8, 1e-6, 1e-6])
_GREATEST = np.log([1e6, 1e4, 1e4, 1e6])


class Covariance(NamedTuple):
    """cov(y, y′) = s² (ρ(|(x - x′) / lengths|) + offset + noise · [same row]).

    Without `own_level` the offset is 0. With `own_scale`, each expert's s² has an inverse-gamma
    prior around the amplitude; without, it is the amplitude.
    """

    kernel: int  # in KERNELS
    own_level: bool
    own_scale: bool
    logs: FloatArray  # of amplitude, noise, offset, then each length

    @property
    def amplitude(self) -> float:
        return math.exp(self.logs[0])

    @property
    def noise(self) -> float:
        return math.exp(self.logs[1])

    @property
    def offset(self) -> float:
        return math.exp(self.logs[2]) if self.own_level else 0.0

    @property
    def lengths(self) -> FloatArray:
        return np.exp(self.logs[LENGTHS])

    def at(self, logs: FloatArray) -> Self:
        return self._replace(logs=logs)


def for_each_log(values: Sequence[float] | FloatArray, n_inputs: int) -> FloatArray:
    """Lay out values for the amplitude, the noise, the offset and all lengths as `logs` are."""
    return np.repeat(values, [1, 1, 1, n_inputs])


def log_bounds(n_inputs: int) -> tuple[FloatArray, FloatArray]:
    return for_each_log(_LEAST, n_inputs), for_each_log(_GREATEST, n_inputs)


class Points(NamedTuple):
    """Inputs in units of their length scales, by row and again with rows in the lanes."""

    rows: FloatArray  # (n, n_inputs)
    tiles: FloatArray  # (n_tiles, n_inputs, LANES)


def scaled_points(covariance: Covariance, inputs: FloatArray) -> Points:
    n_tiles = -(-len(inputs) // LANES)
    padded = np.zeros((n_tiles * LANES, inputs.shape[1]))
    rows = np.divide(inputs, covariance.lengths, out=padded[: len(inputs)])
    tiles = padded.reshape(n_tiles, LANES, inputs.shape[1]).transpose(0, 2, 1)
    return Points(rows, np.ascontiguousarray(tiles))


def correlations(
    covariance: Covariance, points: Points, others: FloatArray | None = None
) -> FloatArray:
    """Return ρ + offset with a row for each of the scaled `others`; without them, the lower
    triangle among the points. Rows are padded with zeros to whole tiles.
    """
    rows = points.rows if others is None else np.ascontiguousarray(others)
    matrix = np.empty((len(rows), len(points.tiles) * LANES))
    size, is_lower = len(points.rows), others is None
    kernel, offset = covariance.kernel, covariance.offset
    _correlate(kernel, offset, rows, points.tiles, size, is_lower, _LANE_NUMBERS, matrix)
    return matrix


def length_gradient(
    covariance: Covariance, points: Points, precision: FloatArray, pull: FloatArray
) -> FloatArray:
    """Return ½ tr((p pᵀ - A⁻¹) ∂A/∂log ℓ) for each length ℓ, from the padded triangle of A⁻¹."""
    sums, padded = np.zeros((points.rows.shape[1], LANES)), np.zeros(precision.shape[1])
    padded[: len(pull)] = pull
    _differentiate(covariance.kernel, *points, precision, padded, _LANE_NUMBERS, sums)
    return sums.sum(axis=1)


@inlined
def _squared_distance(rows: FloatArray, row: int, tiles: FloatArray, tile: int) -> Lanes:
    n_inputs, total = rows.shape[1], filled(tiles, 0.0)
    for column in range(n_inputs):
        gap = load(tiles, tile * n_inputs + column) - rows[row, column]
        total += gap * gap
    return total


@inlined
def _profile(kernel: int, squared: Lanes) -> tuple[Lanes, Lanes]:
    """Return ρ and -2 ∂ρ/∂r²."""
    if kernel == SQUARED_EXPONENTIAL:
        reach = 0.5 * squared
    else:  # √(2ν) r
        reach = square_root(squared * (2 * kernel + 1))
    reach = smaller(reach, _MOST_REACH)
    decay = exp(0.0 - reach)
    if kernel == MATERN_12:
        return decay, where(reach > 0.0, decay / reach, 0.0)
    if kernel == MATERN_32:
        return decay + reach * decay, 3.0 * decay
    if kernel == MATERN_52:
        return (1.0 + reach + reach * reach * (1 / 3)) * decay, (5 / 3) * (decay + reach * decay)
    return decay, decay


@entry
def _correlate(
    kernel: int,
    offset: float,
    rows: FloatArray,
    tiles: FloatArray,
    size: int,
    is_lower: bool,
    lanes: FloatArray,
    matrix: FloatArray,
) -> None:
    n_tiles = len(tiles)
    for row in range(len(rows)):
        n_whole, rest = divmod(row + 1 if is_lower else size, LANES)
        n_used, first = n_whole + (rest > 0), row * n_tiles
        # Two short loops overlap their work better than one long one.
        for tile in range(n_used):
            store(matrix, first + tile, _squared_distance(rows, row, tiles, tile))
        for tile in range(n_used):
            value, _ = _profile(kernel, load(matrix, first + tile))
            store(matrix, first + tile, value + offset)
        if rest:
            last = first + n_whole
            store(matrix, last, where(load(lanes, 0) < rest, load(matrix, last), 0.0))
        for tile in range(n_used, n_tiles):
            store(matrix, first + tile, 0.0)


@entry
def _differentiate(
    kernel: int,
    rows: FloatArray,
    tiles: FloatArray,
    precision: FloatArray,
    pull: FloatArray,
    lanes: FloatArray,
    sums: FloatArray,
) -> None:
    n_tiles, n_inputs = len(tiles), rows.shape[1]
    for row in range(len(rows)):
        for tile in range((row + LANES - 1) // LANES):
            _, slope = _profile(kernel, _squared_distance(rows, row, tiles, tile))
            weight = pull[row] * load(pull, tile) - load(precision, row * n_tiles + tile)
            weight = where(load(lanes, 0) < row - tile * LANES, weight * slope, 0.0)
            for column in range(n_inputs):
                gap = load(tiles, tile * n_inputs + column) - rows[row, column]
                store(sums, column, load(sums, column) + weight * gap * gap)
