"""Leaves with their parameters integrated out: their tallies, and what they make of a cell."""

import math

from numba import uint64

from sumprod.arrays import FloatArray
from sumprod.engine.compiling import inlined, step
from sumprod.engine.elementary import exp, log
from sumprod.engine.lanes import lane_count, load, smaller, store
from sumprod.nonparametric.gibbs.arrays import (
    CENTRE,
    CURVE_SIZE,
    HEIGHT,
    NONE,
    POWER,
    SHARPNESS,
    Columns,
    Leaves,
    Scratch,
)

_LARGEST_LOG_RATIO = 300.0  # The product of two such ratios is still a number.
_SERIES_FROM = 10.0  # The series below is then right to 2e-12.


@inlined
def _log_gamma_ratio(a: float) -> float:
    """Return log Γ(a + ½) / Γ(a)."""
    if a < _SERIES_FROM:
        return math.lgamma(a + 0.5) - math.lgamma(a)
    z = 1 / (a * a)
    return math.log(a) / 2 + (-1 / 8 + z * (1 / 192 + z * (-1 / 640 + z * (17 / 14336)))) / a


@inlined
def _curve(
    columns: Columns, variable: int, n: float, total: float, squares: float
) -> tuple[float, float, float, float]:
    """Return a number's predictive, as `Student.curve` or `Normal.curve` would, times √π."""
    first, prior = columns.first_parameter[variable], columns.parameters
    mean, strength = prior[first], prior[first + 1]
    centre, widening = (strength * mean + total) / (strength + n), 1 + 1 / (strength + n)
    if columns.known_variance:
        sharpness = 1 / math.sqrt(2 * prior[first + 2] * widening)
        return centre, sharpness, math.log(sharpness), 0.0
    scatter = max(squares + strength * mean**2 - (strength + n) * centre**2, 0.0)
    shape, rate = prior[first + 2] + n / 2, prior[first + 3] + scatter / 2
    sharpness = 1 / math.sqrt(2 * rate * widening)
    return centre, sharpness, _log_gamma_ratio(shape) + math.log(sharpness), shape + 0.5


@inlined
def find_empty_curve(columns: Columns, column: int) -> None:
    if columns.number[column] != NONE:
        curve = _curve(columns, columns.number[column], 0.0, 0.0, 0.0)
        for field in range(CURVE_SIZE):
            columns.empty_curve[column, field] = curve[field]


@inlined
def _place(leaves: Leaves, columns: Columns, column: int, variable: int, statistic: int) -> int:
    """Return what to add to a leaf's number to find one of its tallies."""
    start, stop = leaves.start[column], leaves.start[column + 1]
    return columns.first_tally[variable] + statistic * (stop - start) - start


@inlined
def _prior_rows(columns: Columns, variable: int) -> float:
    """A code's parameters end with their total."""
    return columns.parameters[columns.first_parameter[variable + 1] - 1]


@inlined
def tally(
    leaves: Leaves, columns: Columns, column: int, leaf: int, row: FloatArray, change: int
) -> None:
    """Add a row to a leaf `change` times, and renew the leaf's predictive."""
    leaves.rows[leaf] += change
    variable, tallies = columns.code[column], leaves.tallies
    if variable != NONE:
        if not math.isnan(row[variable]):
            tallies[leaf + _place(leaves, columns, column, variable, int(row[variable]))] += change
            leaves.coded[leaf] += change
        n_codes = _prior_rows(columns, variable) + leaves.coded[leaf]
        leaves.per_code[leaf] = leaves.rows[leaf] / n_codes
    variable = columns.number[column]
    if variable != NONE:
        x, room = row[variable], leaves.start[column + 1] - leaves.start[column]
        n = leaf + _place(leaves, columns, column, variable, 0)
        total, squares = n + room, n + 2 * room
        if not math.isnan(x):
            tallies[n] += change
            kept = tallies[n] > 0  # An emptied leaf must not keep its rounding errors.
            tallies[total] = (tallies[total] + change * x) * kept
            tallies[squares] = max(tallies[squares] + change * x * x, 0.0) * kept
        curve = _curve(columns, variable, tallies[n], tallies[total], tallies[squares])
        tile, lane = divmod(leaf, lane_count(leaves.curves))
        for field in range(CURVE_SIZE):
            leaves.curves[CURVE_SIZE * tile + field, lane] = curve[field]


@step
def score_leaves(leaves: Leaves, columns: Columns, scratch: Scratch, row: FloatArray) -> None:
    """Add to each leaf's sum its weight, times its predictive over an empty leaf's."""
    term = scratch.term
    for column in range(len(leaves.stop)):
        start, stop = uint64(leaves.start[column]), uint64(leaves.stop[column])
        variable = columns.code[column]
        if variable != NONE and not math.isnan(row[variable]):
            code = int(row[variable])
            prior = columns.parameters[columns.first_parameter[variable] + code]
            factor = _prior_rows(columns, variable) / prior
            place = uint64(_place(leaves, columns, column, variable, code))
            for leaf in range(start, stop):
                term[leaf] = (prior + leaves.tallies[place + leaf]) * leaves.per_code[leaf] * factor
        else:
            for leaf in range(start, stop):
                term[leaf] = leaves.rows[leaf]
        variable = columns.number[column]
        if variable != NONE and not math.isnan(row[variable]):
            _score_number(leaves, columns, scratch, column, row[variable])
        for leaf in range(start, stop):
            scratch.value[leaves.parent[leaf]] += term[leaf]


@inlined
def _score_number(
    leaves: Leaves, columns: Columns, scratch: Scratch, column: int, x: float
) -> None:
    curves, lanes = leaves.curves, lane_count(leaves.curves)
    empty = columns.empty_curve[column]
    squared = (empty[SHARPNESS] * (x - empty[CENTRE])) ** 2
    empty_fall = squared if columns.known_variance else empty[POWER] * math.log(1.0 + squared)
    log_empty = empty[HEIGHT] - empty_fall
    for start in range(leaves.start[column], leaves.stop[column], lanes):
        first = start // lanes * CURVE_SIZE
        distance = (x - load(curves, first + CENTRE)) * load(curves, first + SHARPNESS)
        fall = distance * distance
        if not columns.known_variance:
            fall = load(curves, first + POWER) * log(1.0 + fall)
        log_ratio = load(curves, first + HEIGHT) - fall - log_empty
        store(scratch.tile, 0, exp(smaller(log_ratio, _LARGEST_LOG_RATIO)))
        for lane in range(uint64(lanes)):
            scratch.term[uint64(start) + lane] *= scratch.tile[0, lane]
