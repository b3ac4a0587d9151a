"""Finding the values of a number that no smooth law would give their share of the rows."""

import numpy as np

from sumprod.arrays import BoolArray, FloatArray, IntArray

_MOST = 15
_FEW_VALUES = 12
_LEAST_SHARE = 0.01
_SPIKE_ROWS, _COMMON_ROWS = 10, 30
_NEIGHBOURS = 20  # distinct values on either side
_HEAD_SHARE = 0.9
_HEAP_HEIGHT, _HEAPS_SHARE = 10, 0.2


def find_spikes(counts: IntArray) -> BoolArray:
    """Mark values that far more rows share than share any of their neighbours, bar two."""
    if len(counts) <= _FEW_VALUES and counts.sum() >= _SPIKE_ROWS * len(counts):
        return counts > 1
    spikes = counts >= max(_SPIKE_ROWS, _LEAST_SHARE * counts.sum())
    for at in np.flatnonzero(spikes):
        before, after = counts[max(at - _NEIGHBOURS, 0) : at], counts[at + 1 :][:_NEIGHBOURS]
        spikes[at] = counts[at] >= 3 * np.sort(np.r_[before, after, 1, 1])[-3] + 5
    return _commonest(spikes, counts)


def with_common_values(
    spikes: BoolArray, distinct: FloatArray, counts: IntArray, step: float
) -> BoolArray:
    """Add values that belong to the column's usual spread, yet need masses of their own.

    `distinct` ascends, on a grid of `step` if that is not 0.
    """
    n_rows, found = counts.sum(), spikes.copy()
    common = counts >= max(_COMMON_ROWS, _LEAST_SHARE * n_rows)
    head = _commonest(common, counts)
    if counts[head].sum() >= _HEAD_SHARE * n_rows:  # a few values, and a long tail
        found |= head
    heaps = _heaps(distinct, counts, step, common)
    if counts[heaps].sum() >= _HEAPS_SHARE * n_rows:
        found |= heaps
    return _commonest(found, counts + n_rows * spikes)  # Spikes come first.


def _commonest(marked: BoolArray, counts: IntArray) -> BoolArray:
    places, kept = np.flatnonzero(marked), np.zeros_like(marked)
    kept[places[np.argsort(-counts[places], kind="stable")[:_MOST]]] = True
    return kept


def _heaps(distinct: FloatArray, counts: IntArray, step: float, among: BoolArray) -> BoolArray:
    """Mark round amounts: values far above the average of the grid's cells around them."""
    heaps = among.copy()
    for at in np.flatnonzero(among):
        near = slice(max(at - _NEIGHBOURS, 0), at + _NEIGHBOURS + 1)
        length = np.ptp(distinct[near]) + step
        heaps[at] = counts[at] * length >= _HEAP_HEIGHT * counts[near].sum() * step
    return heaps
