"""Gamma draws and the log-gamma function in lanes: most of a sweep's work besides its rows."""

import math

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from sumprod.arrays import FloatArray
from sumprod.engine.compiling import entry
from sumprod.engine.elementary import exp, log
from sumprod.engine.lanes import filled, larger, load, n_lanes, smaller, square_root, store, where
from sumprod.engine.streams import fill_uniforms, new_key
from sumprod.engine.workspace import lane_rows

_WORTH_LANES = 512
_LEAST = 1e-300
_LOG_ROOT_2PI = math.log(2 * math.pi) / 2
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(7))


def _in_lanes(x: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return a copy of x as rows of lanes, padded with ones, and a view of it in x's shape."""
    tiles = lane_rows(-(-x.size // n_lanes(float)), dtype=float)
    tiles[-1] = 1
    view = tiles.ravel()[: x.size].reshape(x.shape)
    view[...] = x
    return tiles, view


def log_gamma(x: FloatArray) -> FloatArray:
    """Return log Γ(x) for positive x."""
    if np.size(x) < _WORTH_LANES:
        return gammaln(x)
    tiles, values = _in_lanes(x)
    _log_gammas(tiles)
    return values


@entry
def _log_gammas(tiles: FloatArray) -> None:
    """Stirling's series at x + 8, less log x (x + 1) ... (x + 7)."""
    for row in range(len(tiles)):
        x = load(tiles, row)
        rising = filled(tiles, 1.0)
        for _ in range(8):
            rising *= smaller(x, 1e30)
            x += 1.0
        z, series = 1.0 / x, filled(tiles, _STIRLING[5])
        for n in range(4, -1, -1):
            series = _STIRLING[n] + series * z * z
        store(tiles, row, (x - 0.5) * log(x) - x + _LOG_ROOT_2PI + series * z - log(rising))


def draw_gammas(shape: FloatArray, rng: Generator) -> FloatArray:
    """Draw Gamma(shape, 1), never so small that a sum of draws could be zero."""
    if shape.size < _WORTH_LANES:
        return np.maximum(rng.standard_gamma(shape), _LEAST)
    tiles, draws = _in_lanes(shape)
    _try_gammas(tiles, lane_rows(4, dtype=float), new_key(rng))
    flat = tiles.ravel()
    rejected = np.flatnonzero(flat < 0)
    flat[rejected] = np.maximum(rng.standard_gamma(-flat[rejected]), _LEAST)
    return draws


@entry
def _try_gammas(shapes: FloatArray, uniforms: FloatArray, key: int) -> None:
    """Marsaglia and Tsang (2000), tried once: a shape becomes a draw, or else its negative."""
    for row in range(len(shapes)):
        fill_uniforms(uniforms, key, row)
        angle = (load(uniforms, 0) - 0.5) * math.pi
        sine = filled(shapes, _SINE[6])
        for n in range(5, -1, -1):
            sine = _SINE[n] + sine * angle * angle
        squared = -2.0 * log(load(uniforms, 1))  # The normal is √squared · sin(angle).

        # Below 1, draw for shape + 1 and multiply by u^(1 / shape).
        shape = load(shapes, row)
        d = where(shape < 1.0, shape + 2 / 3, shape - 1 / 3)
        sine *= angle
        v = 1.0 + square_root(squared / (9.0 * d)) * sine
        v = v * v * v
        accepted = load(uniforms, 2) < exp(0.5 * squared * sine * sine + d * (1.0 - v + log(v)))
        draw = d * v * where(shape < 1.0, exp(log(load(uniforms, 3)) / shape), 1.0)
        store(shapes, row, where(accepted, larger(draw, _LEAST), 0.0 - shape))
