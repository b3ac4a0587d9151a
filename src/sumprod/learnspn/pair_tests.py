"""The G-test and HSIC of two columns, each as a normal deviate.

Both statistics are functions of the columns' table of counts, so both take linear time. With
independent columns both have about a gamma distribution.
"""

import math

import numpy as np
from numba import uint64

from sumprod.arrays import FloatArray
from sumprod.engine.compiling import inlined, step
from sumprod.learnspn.sparse import NOTHING

BANDWIDTH = 0.29  # of HSIC's Gaussian kernel on quantiles: the median distance between two
_CONSTANT_KERNEL = 1e-13  # A centred kernel with a lower mean square is 0 but for rounding.


@inlined
def fill_margins(table: FloatArray, height: int, width: int, margins: FloatArray) -> float:
    """Write the totals of the rows and of the columns, and return the total of both."""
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
def g_test(
    table: FloatArray, height: int, width: int, margins: FloatArray, n: float, threshold: float
) -> float:
    """G = 2 Σ O log(O / E). Pairs that cannot reach `threshold` are spared the logarithms."""
    pearson, n_rows, n_cells = -n, 0, 0
    for a in range(uint64(height)):
        n_rows += margins[0, a] > NOTHING
        for b in range(uint64(width)):
            if min(margins[0, a], margins[1, b]) > NOTHING:
                pearson += table[a, b] ** 2 * n / (margins[0, a] * margins[1, b])
                n_cells += 1
    freedom = (n_rows - 1) * (n_cells // max(n_rows, 1) - 1)
    if freedom < 1 or (threshold > 0 and 2 * pearson < threshold**2):  # G ≤ 2 χ²
        return -np.inf
    half = 0.0
    for a in range(uint64(height)):
        for b in range(uint64(width)):
            if table[a, b] > NOTHING:
                half += table[a, b] * math.log(table[a, b] * n / (margins[0, a] * margins[1, b]))
    return _deviations(2 * half, freedom, 2.0 * freedom)


@step
def fill_kernel(totals: FloatArray, n_bins: int, ordered: bool, kernel: FloatArray) -> None:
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
def hsic(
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
    if min(square_a, square_b) < _CONSTANT_KERNEL:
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
