"""The log-odds that a row is in the second of two clusters, which are linear in its features.

Under EM a cluster is a product of leaves. Under k-means the odds are half the difference of the
squared distances. A gap counts for neither cluster.
"""

import math

from sumprod.arrays import FloatArray
from sumprod.engine.compiling import inlined, step
from sumprod.learnspn.sparse import BELL, BIT, DECAY, LEVEL, NOTHING, Features
from sumprod.leaves.parametric import LEAST_SPREAD

_PRIOR_ROWS_OF_EM, _PRIOR_ROWS_OF_K_MEANS = 1.0, 1e-3  # at the overall mean, in each cluster

Sizes = tuple[float, float, float]  # a variable's rows in both clusters, in the second, and prior


@step
def fill_direction(
    features: Features, whole: FloatArray, second: FloatArray, em: bool, direction: FloatArray
) -> float:
    """Write the features' coefficients, given the tallies of all rows and of the second cluster.

    Return the constant.
    """
    total, prior = 0.0, _PRIOR_ROWS_OF_EM if em else _PRIOR_ROWS_OF_K_MEANS
    for j in range(len(features.kind)):
        kind, first, stop = features.kind[j], features.slot_start[j], features.slot_start[j + 1]
        n_rows = n_second = 0.0
        for slot in range(first, stop if kind == LEVEL else first + 1):
            n_rows, n_second = n_rows + whole[slot], n_second + second[slot]
        for slot in range(first, stop):
            direction[slot] = 0
        if n_rows < NOTHING:
            continue
        sizes = n_rows, n_second, prior
        if kind == LEVEL:
            constant = _level_odds(whole, second, first, stop, sizes, em, direction)
        elif em:
            constant = _leaf_odds(whole, second, first, kind, sizes, direction)
        else:
            constant = _distance_odds(whole, second, first, kind, sizes, direction)
        direction[first] = -constant  # This slot marks a gap.
        total += constant
    return total


@inlined
def _means(whole: FloatArray, second: FloatArray, slot: int, sizes: Sizes) -> tuple[float, float]:
    """Return a feature's mean in the first cluster and in the second."""
    n_rows, n_second, prior = sizes
    usual = prior * whole[slot] / n_rows
    in_first = (whole[slot] - second[slot] + usual) / (n_rows - n_second + prior)
    return in_first, (second[slot] + usual) / (n_second + prior)


@inlined
def _level_odds(
    whole: FloatArray,
    second: FloatArray,
    first: int,
    stop: int,
    sizes: Sizes,
    em: bool,
    direction: FloatArray,
) -> float:
    """Level 0 has no feature, so its odds are the constant, and the others' are relative to it."""
    constant = 0.0
    for slot in range(first, stop):
        if whole[slot] > NOTHING:
            a, b = _means(whole, second, slot, sizes)
            direction[slot] = math.log(b / a) if em else (b - a) / 2
            constant += 0.0 if em else (a * a - b * b) / 4
    for slot in range(first + 1, stop):
        direction[slot] -= direction[first]
    return constant + direction[first]


@inlined
def _leaf_odds(
    whole: FloatArray,
    second: FloatArray,
    first: int,
    kind: int,
    sizes: Sizes,
    direction: FloatArray,
) -> float:
    """The log of the ratio of two leaves, whose means are a and b."""
    a, b = _means(whole, second, first + 1, sizes)
    constant = 0.0
    if kind == BELL:
        square_a, square_b = _means(whole, second, first + 2, sizes)
        precision_a = 1 / max(square_a - a * a, LEAST_SPREAD**2)
        precision_b = 1 / max(square_b - b * b, LEAST_SPREAD**2)
        direction[first + 1] = b * precision_b - a * precision_a
        direction[first + 2] = (precision_a - precision_b) / 2
        log_ratio = math.log(precision_b / precision_a)
        constant = (a * a * precision_a - b * b * precision_b + log_ratio) / 2
    elif kind == BIT:
        if NOTHING < whole[first + 1] < sizes[0] - NOTHING:
            constant = math.log((1 - b) / (1 - a))
            direction[first + 1] = math.log(b / a) - constant
    elif min(a, b) > NOTHING:
        if kind == DECAY:
            direction[first + 1], constant = 1 / a - 1 / b, math.log(a / b)
        else:  # A Poisson's odds serve for a binomial too.
            direction[first + 1], constant = math.log(b / a), a - b
    return constant


@inlined
def _distance_odds(
    whole: FloatArray,
    second: FloatArray,
    first: int,
    kind: int,
    sizes: Sizes,
    direction: FloatArray,
) -> float:
    """((x - a)² - (x - b)²) / 2, in a unit that makes a number weigh as much as an even bit."""
    a, b = _means(whole, second, first + 1, sizes)
    variance, mean = 1.0, whole[first + 1] / sizes[0]
    if kind == BELL:
        variance = 4 * max(whole[first + 2] / sizes[0] - mean**2, LEAST_SPREAD**2)
    elif kind != BIT:
        variance = (1 + mean) ** 2
    direction[first + 1] = (b - a) / variance
    return (a * a - b * b) / (2 * variance)
