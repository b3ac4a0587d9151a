"""Two clusters of rows: k-means from the principal direction, then EM of two products of leaves.

Under either, the log-odds of a row's cluster are linear in its features. Gaps count for neither.
"""

import math

import numpy as np

from sumprod.arrays import BoolArray, FloatArray
from sumprod.engine.compiling import entry, inlined, step
from sumprod.engine.streams import Stream, new_stream, restart, uniform
from sumprod.learnspn.sparse import BELL, BIT, DECAY, LEVEL, Features, project_row, tally
from sumprod.leaves.parametric import LEAST_SPREAD

_POWER_STEPS = 3
_LLOYD_AND_EM_STEPS = {"em": (3, 8), "k-means": (20, 0)}
CLUSTERINGS = tuple(_LLOYD_AND_EM_STEPS)
_SETTLED = 0.002  # of the rows change sides


def halve(
    features: Features, weights: FloatArray, whole: FloatArray, how: str, key: int, number: int
) -> tuple[BoolArray, FloatArray]:
    """Return which rows are in the second cluster, and its tallies. `whole` are those of all."""
    share, spare = np.empty(len(weights)), np.empty(len(weights))
    second, direction = np.empty(len(whole)), np.empty(len(whole))
    n_lloyd, n_em = _LLOYD_AND_EM_STEPS[how]
    own = new_stream(), key, number, share, spare, second, direction
    _halve(features, weights, whole, n_lloyd, n_em, *own)
    side = share > 0.5
    if n_em and not 0 < side.sum() < len(side):  # EM has let one cluster swallow the other.
        return halve(features, weights, whole, "k-means", key, number)
    return side, second


@entry
def _halve(
    features: Features,
    weights: FloatArray,
    whole: FloatArray,
    n_lloyd: int,
    n_em: int,
    stream: Stream,
    key: int,
    number: int,
    share: FloatArray,
    spare: FloatArray,
    second: FloatArray,
    direction: FloatArray,
) -> None:
    """`share` is each row's part in the second cluster."""
    restart(stream, key, number)
    total = 0.0
    for row in range(len(weights)):
        share[row] = uniform(stream)
        total += weights[row]
    turn, first_em, n_turns = 0, _POWER_STEPS + n_lloyd, _POWER_STEPS + n_lloyd + n_em
    while True:
        size = 0.0
        for row in range(len(weights)):
            share[row] = share[row] > 0.5 if turn == n_turns else share[row]
            spare[row] = weights[row] * share[row]
            size += spare[row]
        tally(features, spare, second)
        if turn == n_turns or not 0 < size < total:
            return
        offset = _boundary(features, whole, second, turn >= first_em, direction)
        if turn >= first_em:
            offset += math.log(size / (total - size))
        mean = square = moved = 0.0
        for row in range(len(weights)):
            spare[row] = offset + project_row(features, row, direction)
            mean += weights[row] * spare[row] / total
            square += weights[row] * spare[row] ** 2 / total
        reach = 4 * math.sqrt(max(square - mean**2, 1e-300))
        for row in range(len(weights)):
            if turn < _POWER_STEPS:  # A step of the power method, with far rows held back.
                new = min(max(0.5 + (spare[row] - mean) / reach, 0.0), 1.0)
            elif turn < first_em:
                new = 1.0 * (spare[row] > (mean if turn == _POWER_STEPS else 0.0))
            else:
                new = 1 / (1 + math.exp(-spare[row])) if spare[row] > -12 else 0.0
            moved += weights[row] * abs(new - share[row])
            share[row] = new
        if turn > _POWER_STEPS and moved < _SETTLED * total:
            turn = first_em if turn < first_em else n_turns
        else:
            turn += 1


@inlined
def _means(
    whole: float, second: float, n: float, n_second: float, prior: float
) -> tuple[float, float]:
    """Return a feature's mean in either cluster, each with `prior` rows of the overall mean."""
    usual = prior * whole / n
    return (whole - second + usual) / (n - n_second + prior), (second + usual) / (n_second + prior)


@step
def _boundary(
    features: Features, whole: FloatArray, second: FloatArray, em: bool, direction: FloatArray
) -> float:
    """Write the features' coefficients in the second cluster's log-odds; return the constant."""
    offset, prior = 0.0, 1.0 if em else 1e-3
    for j in range(len(features.kind)):
        kind, first, stop = features.kind[j], features.slot_start[j], features.slot_start[j + 1]
        n = n_second = constant = 0.0
        for slot in range(first, stop if kind == LEVEL else first + 1):
            n, n_second = n + whole[slot], n_second + second[slot]
        for slot in range(first, stop):
            direction[slot] = 0
        if n < 1e-9:
            continue
        a, b = _means(whole[first + 1], second[first + 1], n, n_second, prior)
        if kind == LEVEL:
            for slot in range(first, stop):
                if whole[slot] > 1e-9:
                    a, b = _means(whole[slot], second[slot], n, n_second, prior)
                    direction[slot] = math.log(b / a) if em else (b - a) / 2
                    constant += 0.0 if em else (a * a - b * b) / 4
            constant += direction[first]
            for slot in range(first + 1, stop):
                direction[slot] -= direction[first]
        elif kind == BIT and em:
            if 1e-9 < whole[first + 1] < n - 1e-9:
                constant = math.log((1 - b) / (1 - a))
                direction[first + 1] = math.log(b / a) - constant
        elif kind == BELL and em:
            squares = _means(whole[first + 2], second[first + 2], n, n_second, prior)
            u = 1 / max(squares[0] - a * a, LEAST_SPREAD**2)
            v = 1 / max(squares[1] - b * b, LEAST_SPREAD**2)
            direction[first + 1], direction[first + 2] = b * v - a * u, (u - v) / 2
            constant = (a * a * u - b * b * v + math.log(v / u)) / 2
        elif em and kind == DECAY:
            if a > 1e-9 and b > 1e-9:
                direction[first + 1], constant = 1 / a - 1 / b, math.log(a / b)
        elif em:  # A Poisson's odds serve for a binomial too.
            if a > 1e-9 and b > 1e-9:
                direction[first + 1], constant = math.log(b / a), a - b
        else:
            variance, mean = 1.0, whole[first + 1] / n
            if kind == BELL:  # Standardised, a number weighs as much as an even bit.
                variance = 4 * max(whole[first + 2] / n - mean**2, LEAST_SPREAD**2)
            elif kind != BIT:
                variance = (1 + mean) ** 2
            direction[first + 1], constant = (b - a) / variance, (a * a - b * b) / (2 * variance)
        direction[first] = -constant
        offset += constant
    return offset
