"""Groups of columns with no dependence between them. A pair is tested on rows that have both."""

import math
from typing import NamedTuple

import numpy as np
from numba import uint64
from scipy.special import entr, ndtri

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.compiling import entry, inlined
from sumprod.learnspn.bins import MOST_BINS, Bins, Ranks, binned
from sumprod.learnspn.pair_tests import fill_kernel, fill_margins, g_test, hsic

TESTS = ("g-test", "hsic")
_ROWS_A_CELL = 5  # of the G-test's table
_FEWEST_BINS = 3


class _Work(NamedTuple):
    table: FloatArray  # the counts of two columns' bins
    margins: FloatArray
    spare: FloatArray
    unusual: IntArray  # the rows that are not in one column's commonest bin
    kernels: FloatArray  # of each column for HSIC; none for the G-test


def independent_groups(
    ranks: Ranks, rows: IntArray, columns: IntArray, weights: FloatArray, test: str, level: float
) -> IntArray:
    """Label the connected columns, where a pair is linked if its p-value is below `level`."""
    of_numbers = of_levels = MOST_BINS
    if test == "g-test":
        of_levels = min(max(int(math.sqrt(weights.sum() / _ROWS_A_CELL)), _FEWEST_BINS), MOST_BINS)
        of_numbers = min(of_levels, MOST_BINS // 2)
    bins = binned(ranks, rows, columns, weights, of_numbers, of_levels)
    return linked(bins, weights, test, level)


def linked(bins: Bins, weights: FloatArray, test: str, level: float) -> IntArray:
    """As `independent_groups`, of columns that are already in bins."""
    threshold, n_columns, side = -ndtri(level), len(bins.n_bins), MOST_BINS + 1
    # G is at most twice either column's entropy, so a nearly constant column needs no test.
    most_g = 2 * (entr(bins.totals).sum(axis=1) - entr(weights.sum()))
    least_g = max(threshold, 0) ** 2 if test == "g-test" else 0
    is_tested = (bins.n_bins > 1) & (most_g > least_g)
    order = np.argsort(-most_g.round(6), kind="stable")
    work = _Work(
        table=np.empty((side, side)),
        margins=np.empty((2, side)),
        spare=np.empty((2, side)),
        unusual=np.empty(len(weights), np.int64),
        kernels=np.empty((n_columns if test == "hsic" else 0, MOST_BINS, MOST_BINS)),
    )
    group = np.arange(n_columns)
    _link(bins, weights, order[is_tested[order]], threshold, work, group)
    return group


@entry
def _link(
    bins: Bins, weights: FloatArray, order: IntArray, threshold: float, work: _Work, group: IntArray
) -> None:
    """Test each column against the earlier ones that it is not yet linked to."""
    for place in range(len(order)):
        i = order[place]
        if len(work.kernels):
            fill_kernel(bins.totals[i], bins.n_bins[i], bins.ordered[i], work.kernels[i])
        usual, n_unusual = _list_unusual(bins, i, work.unusual)
        for j in order[:place]:
            if group[j] == group[i]:
                continue
            _count_pair(bins, i, j, weights, usual, work.unusual[:n_unusual], work.table)
            if _deviate(bins, i, j, threshold, work) > threshold:
                joining = group[i]
                for k in order[: place + 1]:
                    group[k] = group[j] if group[k] == joining else group[k]


@inlined
def _list_unusual(bins: Bins, i: int, unusual: IntArray) -> tuple[int, int]:
    """Return a column's commonest bin, and how many rows are in its others."""
    cells, usual, n_unusual = bins.cells[i], 0, 0
    for a in range(bins.n_bins[i] + 1):
        usual = a if bins.totals[i, a] > bins.totals[i, usual] else usual
    for row in range(len(cells)):
        unusual[uint64(n_unusual)] = row
        n_unusual += cells[row] != usual
    return usual, n_unusual


@inlined
def _count_pair(
    bins: Bins,
    i: int,
    j: int,
    weights: FloatArray,
    usual: int,
    unusual: IntArray,
    table: FloatArray,
) -> None:
    """Rows in i's commonest bin are counted by subtraction, so sparse columns cost little."""
    own, other, height, width = bins.cells[i], bins.cells[j], bins.n_bins[i], bins.n_bins[j]
    for a in range(uint64(height + 1)):
        for b in range(uint64(width + 1)):
            table[a, b] = 0
    for row in unusual:
        table[own[uint64(row)], other[uint64(row)]] += weights[uint64(row)]
    for b in range(uint64(width)):
        rest = bins.totals[j, b]
        for a in range(uint64(height + 1)):
            rest -= table[a, b]
        table[uint64(usual), b] = max(rest, 0.0)


@inlined
def _deviate(bins: Bins, i: int, j: int, threshold: float, work: _Work) -> float:
    """Test the table that has just been counted. Its last row and column, the gaps, stay out."""
    table, margins, height, width = work.table, work.margins, bins.n_bins[i], bins.n_bins[j]
    n = fill_margins(table, height, width, margins)
    if n <= 1:
        return -np.inf
    if len(work.kernels):
        return hsic(table, height, width, margins, n, work.kernels[i], work.kernels[j], work.spare)
    return g_test(table, height, width, margins, n, threshold)
