"""Random streams tied to the work, never to the worker: a key and a tile's number fix each draw."""

import math
from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from sumprod.arrays import FloatArray
from sumprod.engine.compiling import inlined, step
from sumprod.engine.lanes import lane_count

Stream = NDArray[np.uint64]  # (1,) the counter of a SplitMix64 generator
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_FEW_TRIALS = 24


def new_key(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))


def new_stream() -> Stream:
    """Return a counter with a cache line to itself, which other threads would fight over."""
    return np.zeros(32, np.uint64)[16:17]


@inlined
def _scramble(bits: Any) -> Any:
    bits = (bits ^ bits >> uint64(30)) * _MIXERS[0]
    bits = (bits ^ bits >> uint64(27)) * _MIXERS[1]
    return bits ^ bits >> uint64(31)


@inlined
def restart(stream: Stream, key: int, tile: int) -> None:
    stream[0] = _scramble(uint64(key) + uint64(tile) * _GOLDEN)


@inlined
def uniform(stream: Stream) -> float:
    """Return a number in (0, 1)."""
    stream[0] += _GOLDEN
    return (np.int64(_scramble(stream[0]) >> uint64(12)) + 0.5) * 2.0**-52


@inlined
def fill_uniforms(out: FloatArray, key: int, tile: int) -> None:
    """Fill an even number of rows of lanes with numbers in (0, 1), to 31 bits."""
    counter = _scramble(uint64(key) + uint64(tile) * _GOLDEN)
    for row in range(0, len(out), 2):
        for lane in range(uint64(lane_count(out))):
            counter += _GOLDEN
            bits = _scramble(counter)
            out[uint64(row), lane] = (np.int32(bits >> uint64(33)) + 0.5) * 2.0**-31
            out[uint64(row + 1), lane] = (np.int32(bits & uint64(2**31 - 1)) + 0.5) * 2.0**-31


@step
def binomial(stream: Stream, n: int, p: float) -> int:
    """Draw by inversion, walking outwards from the mode."""
    if not 0 < p < 1:
        return n if p >= 1 else 0
    if n <= _FEW_TRIALS:
        hits = 0
        for _ in range(n):
            hits += uniform(stream) < p
        return hits
    mode, odds = min(int((n + 1) * p), n), p / (1 - p)
    log_ways = math.lgamma(n + 1.0) - math.lgamma(mode + 1.0) - math.lgamma(n - mode + 1.0)
    above = below = math.exp(log_ways + mode * math.log(p) + (n - mode) * math.log1p(-p))
    left, high, low = uniform(stream) - above, mode, mode
    while left > 0 and above + below > 0:
        above *= odds * (n - high) / (high + 1)
        high += 1
        left -= above
        if left <= 0:
            return high
        below *= low / (odds * (n - low + 1))
        low -= 1
        left -= below
    return low if left <= 0 else mode
