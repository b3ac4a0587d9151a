"""Two clusters of rows: k-means from the principal direction, then EM of two products of leaves."""

import math
from typing import NamedTuple

import numpy as np

from sumprod.arrays import BoolArray, FloatArray
from sumprod.engine.compiling import entry, inlined, step
from sumprod.engine.streams import Stream, new_stream, restart, uniform
from sumprod.learnspn.boundary import fill_direction
from sumprod.learnspn.sparse import Features, project_row, tally

_POWER, _LLOYD, _EM = range(3)  # the methods, in turn
_POWER_STEPS = 3
_LLOYD_AND_EM_STEPS = {"em": (3, 8), "k-means": (20, 0)}
CLUSTERINGS = tuple(_LLOYD_AND_EM_STEPS)
_SETTLED = 0.002  # of the rows change sides
_REACH = 4  # standard deviations between a share of 0 and one of 1, in the power method
_LEAST_LOG_ODDS = -12  # Below it a share is 0, so that tallying can skip the row.


class _Split(NamedTuple):
    weights: FloatArray  # (n_rows,)
    share: FloatArray  # (n_rows,) each row's part in the second cluster
    odds: FloatArray  # (n_rows,) its log-odds of being there
    whole: FloatArray  # (n_slots,) the tallies of all the rows
    second: FloatArray  # (n_slots,) and of the second cluster
    direction: FloatArray  # (n_slots,)


def halve(
    features: Features, weights: FloatArray, whole: FloatArray, how: str, key: int, number: int
) -> tuple[BoolArray, FloatArray]:
    """Return which rows are in the second cluster, and its tallies. `whole` are those of all."""
    share, odds = np.empty((2, len(weights)))
    split = _Split(weights, share, odds, whole, np.empty(len(whole)), np.empty(len(whole)))
    n_lloyd, n_em = _LLOYD_AND_EM_STEPS[how]
    _halve(features, split, n_lloyd, n_em, new_stream(), key, number)
    side = share > 0.5
    if n_em and not 0 < side.sum() < len(side):  # EM has let one cluster swallow the other.
        return halve(features, weights, whole, "k-means", key, number)
    return side, split.second


@entry
def _halve(
    features: Features,
    split: _Split,
    n_lloyd: int,
    n_em: int,
    stream: Stream,
    key: int,
    number: int,
) -> None:
    """It stops early if a cluster is empty."""
    restart(stream, key, number)
    total = 0.0
    for row in range(len(split.share)):
        split.share[row] = uniform(stream)
        total += split.weights[row]
    for method, n_steps in enumerate((_POWER_STEPS, n_lloyd, n_em)):
        for turn in range(n_steps):
            if not _fill_odds(features, split, total, method == _EM):
                return
            if method == _POWER:
                _power_step(split, total)
                continue
            is_first_cut = method == _LLOYD and turn == 0
            cut = _odds_moments(split, total)[0] if is_first_cut else 0.0
            if _reassign(split, cut, method == _EM) < _SETTLED * total and not is_first_cut:
                break
    for row in range(len(split.share)):
        split.share[row] = split.share[row] > 0.5
    _tally_second(features, split)


@inlined
def _tally_second(features: Features, split: _Split) -> float:
    """Return the second cluster's weight. `odds` is borrowed for the weights of its rows."""
    size = 0.0
    for row in range(len(split.share)):
        split.odds[row] = split.weights[row] * split.share[row]
        size += split.odds[row]
    tally(features, split.odds, split.second)
    return size


@step
def _fill_odds(features: Features, split: _Split, total: float, em: bool) -> bool:
    """Return whether both clusters have rows."""
    size = _tally_second(features, split)
    if not 0 < size < total:
        return False
    constant = fill_direction(features, split.whole, split.second, em, split.direction)
    if em:
        constant += math.log(size / (total - size))
    for row in range(len(split.odds)):
        split.odds[row] = constant + project_row(features, row, split.direction)
    return True


@inlined
def _odds_moments(split: _Split, total: float) -> tuple[float, float]:
    """Return the mean and the standard deviation."""
    mean = square = 0.0
    for row in range(len(split.odds)):
        mean += split.weights[row] * split.odds[row] / total
        square += split.weights[row] * split.odds[row] ** 2 / total
    return mean, math.sqrt(max(square - mean**2, 1e-300))


@inlined
def _power_step(split: _Split, total: float) -> None:
    """Shares that are linear in the odds make the power method. Far rows are held back."""
    mean, spread = _odds_moments(split, total)
    for row in range(len(split.odds)):
        split.share[row] = min(max(0.5 + (split.odds[row] - mean) / (_REACH * spread), 0.0), 1.0)


@inlined
def _reassign(split: _Split, cut: float, softly: bool) -> float:
    """Give the second cluster the rows whose odds are above `cut`. Return the weight that moved."""
    moved = 0.0
    for row in range(len(split.odds)):
        odds = split.odds[row]
        share = 1.0 * (odds > cut)
        if softly:
            share = 1 / (1 + math.exp(cut - odds)) if odds > _LEAST_LOG_ODDS else 0.0
        moved += split.weights[row] * abs(share - split.share[row])
        split.share[row] = share
    return moved
