"""Gamma draws in lanes, by the method of Marsaglia and Tsang (2000)."""

import math

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.engine.compiling import entry
from sumprod.engine.elementary import exp, log
from sumprod.engine.lanes import filled, larger, load, n_lanes, square_root, store, where
from sumprod.engine.streams import Stream, new_key, restart, uniform
from sumprod.engine.workspace import lane_rows

_WORTH_LANES = 512
_LEAST = 1e-300
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(7))


def draw_gammas(shape: FloatArray, rng: Generator) -> FloatArray:
    """Draw Gamma(shape, 1), never so small that a sum of draws could be zero."""
    if shape.size < _WORTH_LANES:
        return np.maximum(rng.standard_gamma(shape), _LEAST)
    tiles = lane_rows(4 + -(-shape.size // n_lanes(float)), dtype=float)
    flat = tiles[4:].ravel()
    flat[shape.size :] = 1
    draws = flat[: shape.size].reshape(shape.shape)
    draws[...] = shape
    _try_gammas(tiles[4:], tiles[:4], np.empty(1, np.uint64), new_key(rng))
    rejected = np.flatnonzero(flat < 0)
    flat[rejected] = np.maximum(rng.standard_gamma(-flat[rejected]), _LEAST)
    return draws


@entry
def _try_gammas(shapes: FloatArray, uniforms: FloatArray, stream: Stream, key: int) -> None:
    """Replace each shape by a draw, or by its negative in the few cases that are rejected."""
    restart(stream, key, 0)
    for row in range(len(shapes)):
        for i in range(4):
            for lane in range(uniforms.shape[1]):
                uniforms[i, lane] = uniform(stream)
        angle = (load(uniforms, 0) - 0.5) * math.pi
        sine = filled(shapes, _SINE[6])
        for n in range(5, -1, -1):
            sine = _SINE[n] + sine * angle * angle
        normal = square_root(-2.0 * log(load(uniforms, 1))) * sine * angle

        # Below 1, draw for shape + 1 and multiply by u^(1 / shape).
        shape = load(shapes, row)
        d = where(shape < 1.0, shape + 2 / 3, shape - 1 / 3)
        v = 1.0 + normal / square_root(9.0 * d)
        v = v * v * v
        accepted = log(load(uniforms, 2)) < 0.5 * normal * normal + d * (1.0 - v + log(v))
        draw = d * v * where(shape < 1.0, exp(log(load(uniforms, 3)) / shape), 1.0)
        store(shapes, row, where(accepted, larger(draw, _LEAST), 0.0 - shape))
