"""Columns in a few bins that suit the rows at hand, for the tests of independence."""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.engine.blocks import split
from sumprod.engine.compiling import entry, step

MOST_BINS = 16
_MOST_RANKS = 2048
_COLUMNS_A_BLOCK = 32


class Ranks(NamedTuple):
    """Every cell as a small whole number: a level's code, or a number's rank. A gap is -1."""

    codes: NDArray[np.int16]  # (n_columns, n_rows)
    ordered: BoolArray  # (n_columns,)
    n_codes: int


class Bins(NamedTuple):
    """A column's gaps are in one more bin, after its `n_bins`."""

    cells: NDArray[np.uint8]  # (n_columns, n_rows)
    n_bins: IntArray  # (n_columns,)
    totals: FloatArray  # (n_columns, MOST_BINS + 1) the weight in each bin
    ordered: BoolArray  # (n_columns,)


def ranked(cells: FloatArray, ordered: BoolArray) -> Ranks:
    codes = np.empty(cells.shape[::-1], np.int16)
    for block in split(len(ordered), _COLUMNS_A_BLOCK):
        columns = cells[:, block].T.copy()
        for own in np.flatnonzero(ordered[block]).tolist():
            seen = ~np.isnan(columns[own])
            columns[own, seen] = _ranks(columns[own, seen])
        codes[block] = np.fmax(columns, -1)
    return Ranks(codes, ordered, int(codes.max()) + 1)


def _ranks(values: FloatArray) -> FloatArray | IntArray:
    """Rank the distinct values; by quantile if there are too many."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) <= _MOST_RANKS:
        return index
    return np.floor((counts.cumsum() - counts / 2) * _MOST_RANKS / len(values))[index]


def binned(
    ranks: Ranks,
    rows: IntArray,
    columns: IntArray,
    weights: FloatArray,
    most_of_numbers: int,
    most_of_levels: int,
) -> Bins:
    """Bin numbers by quantile, and levels into the commonest and the rest."""
    bins = Bins(
        np.empty((len(columns), len(rows)), np.uint8),
        np.empty(len(columns), np.int64),
        np.zeros((len(columns), MOST_BINS + 1)),
        ranks.ordered[columns],
    )
    counts, bin_of = np.zeros(ranks.n_codes + 1), np.empty(ranks.n_codes + 1, np.uint8)
    _fill(
        ranks.codes, rows, columns, weights, most_of_numbers, most_of_levels, counts, bin_of, bins
    )
    return bins


@entry
def _fill(
    codes: NDArray[np.int16],
    rows: IntArray,
    columns: IntArray,
    weights: FloatArray,
    most_of_numbers: int,
    most_of_levels: int,
    counts: FloatArray,
    bin_of: NDArray[np.uint8],
    bins: Bins,
) -> None:
    """`counts` and `bin_of` go by code plus 1, so that gaps come first."""
    cells, n_bins, totals, ordered = bins
    for j in range(len(columns)):
        own, out, stop = codes[columns[j]], cells[j], 1
        for i in range(len(rows)):
            code = own[uint64(rows[i])] + 1
            counts[uint64(code)] += weights[i]
            stop = max(stop, code + 1)
        most = most_of_numbers if ordered[j] else most_of_levels
        n_bins[j] = bin_of[0] = _choose_bins(counts[1:stop], ordered[j], most, bin_of[1:stop])
        for i in range(len(rows)):
            out[i] = bin_of[uint64(own[uint64(rows[i])] + 1)]
        for code in range(stop):
            totals[j, bin_of[code]] += counts[code]
            counts[code] = 0


@step
def _choose_bins(counts: FloatArray, ordered: bool, most: int, bin_of: NDArray[np.uint8]) -> int:
    """Give each code a bin, and return how many there are. None is empty."""
    n_used, total = 0, 0.0
    for code in range(len(counts)):
        bin_of[code] = min(n_used, most - 1)
        n_used += counts[code] > 0
        total += counts[code]
    if n_used <= most:
        return n_used
    if ordered:
        n_bins, below, last = 0, 0.0, -1
        for code in range(len(counts)):
            if counts[code] > 0:
                quantile = min(int(most * (below + counts[code] / 2) / total), most - 1)
                n_bins += quantile > last
                below, last, bin_of[code] = below + counts[code], quantile, n_bins - 1
        return n_bins
    for code in range(len(counts)):
        bin_of[code] = most - 1
    for place in range(most - 1):
        best, top = 0, 0.0
        for code in range(len(counts)):
            if bin_of[code] == most - 1 and counts[code] > top:
                best, top = code, counts[code]
        bin_of[best] = place
    return most
