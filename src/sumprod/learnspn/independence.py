"""Groups of columns with no dependence between them, by the G-test or by HSIC.

Both statistics are functions of two columns' table of counts, over the rows that have both, so
both take linear time. With independent columns both have about a gamma distribution.
"""

import math

import numpy as np
from numba import uint64
from numpy.typing import NDArray
from scipy.special import entr, ndtri

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.engine.compiling import entry, inlined, step
from sumprod.learnspn.bins import MOST_BINS, Bins, Ranks, binned

TESTS = ("g-test", "hsic")
BANDWIDTH = 0.29  # of HSIC's Gaussian kernel on quantiles: the median distance between two
_ROWS_A_CELL = 5
_NOTHING = 1e-9  # rows


def independent_groups(
    ranks: Ranks, rows: IntArray, columns: IntArray, weights: FloatArray, test: str, level: float
) -> IntArray:
    """Label the connected columns, where a pair is linked if its p-value is below `level`."""
    most = min(max(int(math.sqrt(weights.sum() / _ROWS_A_CELL)), 3), MOST_BINS)
    limits = (MOST_BINS, MOST_BINS) if test == "hsic" else (min(most, MOST_BINS // 2), most)
    return linked(binned(ranks, rows, columns, weights, limits), weights, test, level)


def linked(bins: Bins, weights: FloatArray, test: str, level: float) -> IntArray:
    threshold, total = -ndtri(level), weights.sum()
    # G is at most twice either column's entropy, so a nearly constant column needs no test.
    most_g = 2 * (entr(bins.totals).sum(axis=1) - entr(total))
    tested = (bins.n_bins > 1) & (most_g > (test == "g-test") * max(threshold, 0) ** 2)
    order = np.argsort(-most_g.round(6), kind="stable")
    order, group = order[tested[order]], np.arange(len(most_g))
    kernels = np.empty((len(most_g) * (test == "hsic"), MOST_BINS, MOST_BINS))
    spare = np.empty((3, MOST_BINS + 1, MOST_BINS + 1)), np.empty(len(weights), np.int64)
    _link(*bins, weights, order, threshold, kernels, *spare, group)
    return group


@entry
def _link(
    cells: NDArray[np.uint8],
    n_bins: IntArray,
    totals: FloatArray,
    ordered: BoolArray,
    weights: FloatArray,
    order: IntArray,
    threshold: float,
    kernels: FloatArray,
    spare: FloatArray,
    unusual: IntArray,
    group: IntArray,
) -> None:
    """Test each column against the earlier ones that it is not yet linked to."""
    table, margins = spare[0], spare[1]
    for place in range(len(order)):
        i = order[place]
        own, height, usual, n_unusual = cells[i], n_bins[i], 0, 0
        if len(kernels):
            _fill_kernel(totals[i], height, ordered[i], kernels[i])
        for a in range(height + 1):
            usual = a if totals[i, a] > totals[i, usual] else usual
        for row in range(len(own)):
            unusual[uint64(n_unusual)] = row
            n_unusual += own[row] != usual
        for j in order[:place]:
            if group[j] == group[i]:
                continue
            # Rows in the commonest bin are counted by subtraction: sparse columns cost little.
            other, width = cells[j], n_bins[j]
            for a in range(uint64(height + 1)):
                for b in range(uint64(width + 1)):
                    table[a, b] = 0
            for row in unusual[:n_unusual]:
                table[own[uint64(row)], other[uint64(row)]] += weights[uint64(row)]
            for b in range(uint64(width)):
                rest = totals[j, b]
                for a in range(uint64(height + 1)):
                    rest -= table[a, b]
                table[uint64(usual), b] = max(rest, 0.0)
            n = _fill_margins(table, height, width, margins)
            if n <= 1:
                continue
            if len(kernels):
                z = _hsic(table, height, width, margins, n, kernels[i], kernels[j], spare[2])
            else:
                z = _g_test(table, height, width, margins, n, threshold)
            if z > threshold:
                joining = group[i]
                for k in order[: place + 1]:
                    group[k] = group[j] if group[k] == joining else group[k]


@inlined
def _fill_margins(table: FloatArray, height: int, width: int, margins: FloatArray) -> float:
    n = 0.0
    for b in range(uint64(width)):
        margins[1, b] = 0
    for a in range(uint64(height)):
        total = 0.0
        for b in range(uint64(width)):
            total += table[a, b]
            margins[1, b] += table[a, b]
        margins[0, a] = total
        n += total
    return n


@inlined
def _deviations(statistic: float, mean: float, variance: float) -> float:
    """Return the normal deviate with the same tail as a gamma variate (Wilson and Hilferty)."""
    spread = variance / (9 * mean * mean)
    return (np.cbrt(max(statistic, 0.0) / mean) - 1 + spread) / math.sqrt(spread)


@inlined
def _g_test(
    table: FloatArray, height: int, width: int, margins: FloatArray, n: float, threshold: float
) -> float:
    """G = 2 Σ O log(O / E). Pairs that cannot reach `threshold` are spared the logarithms."""
    pearson, n_rows, n_cells = -n, 0, 0
    for a in range(uint64(height)):
        n_rows += margins[0, a] > _NOTHING
        for b in range(uint64(width)):
            if min(margins[0, a], margins[1, b]) > _NOTHING:
                pearson += table[a, b] ** 2 * n / (margins[0, a] * margins[1, b])
                n_cells += 1
    freedom = (n_rows - 1) * (n_cells // max(n_rows, 1) - 1)
    if freedom < 1 or (threshold > 0 and 2 * pearson < threshold**2):  # G ≤ 2 χ²
        return -np.inf
    half = 0.0
    for a in range(uint64(height)):
        for b in range(uint64(width)):
            if table[a, b] > _NOTHING:
                half += table[a, b] * math.log(table[a, b] * n / (margins[0, a] * margins[1, b]))
    return _deviations(2 * half, freedom, 2.0 * freedom)


@step
def _fill_kernel(totals: FloatArray, n_bins: int, ordered: bool, kernel: FloatArray) -> None:
    """Levels are alike only if equal; numbers, by the distance between their quantiles."""
    total = 0.0
    for a in range(n_bins):
        total += totals[a]
    for a in range(n_bins):
        kernel[a, a], distance = 1.0, 0.0
        for b in range(a + 1, n_bins):
            distance += (totals[b - 1] + totals[b]) / (2 * total * BANDWIDTH)
            kernel[a, b] = kernel[b, a] = math.exp(-(distance**2) / 2) if ordered else 0.0


@step
def _centred_moments(
    kernel: FloatArray, counts: FloatArray, size: int, n: float
) -> tuple[float, float]:
    """Return E k̃(x, x) and E k̃(x, x')² for the centred kernel k̃."""
    mean = square = square_of_means = 0.0
    for a in range(uint64(size)):
        own = own_square = 0.0
        for b in range(uint64(size)):
            own += counts[b] * kernel[a, b]
            own_square += counts[b] * kernel[a, b] ** 2
        mean += counts[a] * own / n**2
        square += counts[a] * own_square / n**2
        square_of_means += counts[a] * own**2 / n**3
    return 1 - mean, square - 2 * square_of_means + mean**2


@step
def _hsic(
    table: FloatArray,
    height: int,
    width: int,
    margins: FloatArray,
    n: float,
    left: FloatArray,
    right: FloatArray,
    spare: FloatArray,
) -> float:
    """HSIC = tr(K Δ L Δᵀ), where Δ is the joint less the product of its margins (Gretton 2008)."""
    mean_a, square_a = _centred_moments(left, margins[0], height, n)
    mean_b, square_b = _centred_moments(right, margins[1], width, n)
    if min(square_a, square_b) < 1e-13:
        return -np.inf
    for a in range(uint64(height)):
        for b in range(uint64(width)):
            table[a, b] = (table[a, b] - margins[0, a] * margins[1, b] / n) / n
    statistic = 0.0
    for a in range(uint64(height)):
        for b in range(uint64(width)):
            spare[0, b] = spare[1, b] = 0
        for k in range(uint64(height)):
            for b in range(uint64(width)):
                spare[0, b] += left[a, k] * table[k, b]
        for k in range(uint64(width)):
            for b in range(uint64(width)):
                spare[1, b] += table[a, k] * right[k, b]
        for b in range(uint64(width)):
            statistic += spare[0, b] * spare[1, b]
    return _deviations((n - 1) * statistic, mean_a * mean_b, 2 * square_a * square_b)
