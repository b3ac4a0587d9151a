"""Exponentials and logarithms of lanes, to the precision of their type."""

import math

import numpy as np

from sumprod.engine.compiling import inlined
from sumprod.engine.lanes import (
    Lanes,
    exponent,
    is_double,
    larger,
    power_of_two,
    rounded,
    smaller,
    where,
)

LOG_2 = math.log(2)
_EXP = tuple(1 / math.factorial(power) for power in range(12))
_ATANH = tuple(2 / (2 * power + 1) for power in range(9))


@inlined
def exp(x: Lanes) -> Lanes:
    """Return eˣ as 2ⁿ eʳ with |r| ≤ ½ log 2; NaN and whatever would underflow give 0."""
    bound = 700.0 if is_double(x) else 80.0
    inside = smaller(larger(x, -bound), bound)
    n = rounded(inside * (1 / LOG_2))
    r = inside - n * LOG_2
    if is_double(x):
        tail = _EXP[8] + r * (_EXP[9] + r * (_EXP[10] + r * _EXP[11]))
        tail = _EXP[5] + r * (_EXP[6] + r * (_EXP[7] + r * tail))
        tail = _EXP[4] + r * tail
    else:
        tail = _EXP[4] + r * _EXP[5]
    series = 1.0 + r * (1.0 + r * (_EXP[2] + r * (_EXP[3] + r * tail)))
    return where(x > -bound, series * power_of_two(n), 0.0)


@inlined
def log(x: Lanes) -> Lanes:
    """Return log x as n log 2 + 2 atanh((m - 1) / (m + 1)), where x = 2ⁿ m and m is near 1."""
    n = exponent(x * math.sqrt(2))
    m = x * power_of_two(0.0 - n)
    s = (m - 1.0) / (m + 1.0)
    z = s * s
    tail = _ATANH[4] + z * (_ATANH[5] + z * (_ATANH[6] + z * (_ATANH[7] + z * _ATANH[8])))
    series = _ATANH[0] + z * (_ATANH[1] + z * (_ATANH[2] + z * (_ATANH[3] + z * tail)))
    return where(x > 0.0, n * LOG_2 + s * series, -np.inf)
