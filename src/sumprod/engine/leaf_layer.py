"""Log-values of leaf layers."""

import math

import numpy as np
from numba import uint64

from sumprod.arrays import FloatArray
from sumprod.engine.compiling import inlined, step
from sumprod.engine.elementary import exp, log
from sumprod.engine.lanes import Lanes, filled, lane_count, larger, load, smaller, store, where
from sumprod.engine.layout import BINARY, CELL, CODE, QUADRATIC, Leaves
from sumprod.engine.workspace import Workspace

_POWERS_IN_CACHE = 64
_GAUSS_NODE = math.sqrt(3 / 5)

# A curve's parameters: a bell  h - p log(1 + (a (x - m))²), which is Student's t,
# then a decay  h - p log(1 + a (x - m))  on x ≥ m, which is Lomax. A height of -inf leaves one out.
HEIGHT, ORIGIN, SHARPNESS, POWER, CURVE_SIZE = range(5)


@inlined
def all_lanes(tiles: FloatArray) -> int:
    return ~uint64(0) >> uint64(64 - lane_count(tiles))


@step
def read_tile(cells: FloatArray, tile: int, leaves: Leaves, work: Workspace) -> None:
    """Expand the cells of a tile into their powers."""
    n_variables = len(leaves.form)
    for variable in range(n_variables):
        x = load(cells, tile * n_variables + variable)
        observed = x == x
        x = where(observed, x, 0.0)
        row = 3 * variable
        work.nonzero[row] = observed
        work.nonzero[row + 1] = work.nonzero[row + 2] = all_lanes(cells) ^ (x == 0.0)
        store(work.powers, row + 1, x)
        if observed != all_lanes(cells):
            store(work.powers, row, where(observed, filled(cells, 1.0), 0.0))
        if leaves.form[variable] == QUADRATIC:
            store(work.powers, row + 2, x * x)


@step
def add_factors(
    leaves: Leaves, first: int, stop: int, width: int, work: Workspace, out: int
) -> None:
    """Add the log-values of factors `first` to `stop` to the rows from `out`."""
    values, pending, parameters = work.values, work.pending, leaves.parameters
    for unit in range(width):
        work.constant[unit] = 0
    n_pending = 0
    for factor in range(first, stop):
        variable = leaves.variable[factor]
        offset, stride = leaves.offset[factor], leaves.stride[factor]
        form, observed = leaves.form[variable], work.nonzero[3 * variable]
        if not observed:
            continue
        if form <= QUADRATIC:
            complete = observed == all_lanes(values)
            if complete:
                for unit in range(width):
                    work.constant[uint64(unit)] += parameters[uint64(offset + unit * stride)]
            for power in range(complete, 2 if form == BINARY else 3):
                pending[0, n_pending] = 3 * variable + power
                pending[1, n_pending] = offset + power
                pending[2, n_pending] = stride
                n_pending += work.nonzero[3 * variable + power] != 0
        elif form == CODE:
            _add_lookup(parameters, offset, stride, width, variable, work, out)
        elif values.itemsize == 8:  # Curves are predictives: learning never meets one.
            for unit in range(width):
                curve = _log_curve(parameters, offset + unit * stride, form, variable, work.powers)
                store(values, out + unit, load(values, out + unit) + where(observed, curve, 0.0))

    for start in range(0, max(n_pending, 1), _POWERS_IN_CACHE):
        for unit in range(width):
            total = load(values, out + unit) + work.constant[uint64(unit)]
            work.constant[uint64(unit)] = 0
            for i in range(uint64(start), uint64(min(start + _POWERS_IN_CACHE, n_pending))):
                coefficient = parameters[uint64(pending[1, i] + unit * pending[2, i])]
                total += coefficient * load(work.powers, pending[0, i])
            store(values, out + unit, total)


@inlined
def _add_lookup(
    table: FloatArray,
    offset: int,
    stride: int,
    width: int,
    variable: int,
    work: Workspace,
    out: int,
) -> None:
    for lane in range(uint64(lane_count(table))):
        if work.nonzero[3 * variable] >> lane & uint64(1):
            entry = offset + int(work.powers[3 * variable + 1, lane])
            for unit in range(width):
                work.values[uint64(out + unit), lane] += table[uint64(entry + unit * stride)]


@inlined
def _log_curve(
    parameters: FloatArray, at: int, form: int, variable: int, powers: FloatArray
) -> Lanes:
    """Return the log of the bell plus the decay; a cell takes three-point Gauss quadrature."""
    x = load(powers, 3 * variable + 1)
    top = filled(powers, -np.inf)
    total = filled(powers, 1.0)  # The sum so far is total · exp(top).
    n_added = 0
    for curve in (at, at + CURVE_SIZE):
        if parameters[curve + HEIGHT] == -np.inf:
            continue
        for node in range(3 if form == CELL else 1):
            height, t = parameters[curve + HEIGHT], x - parameters[curve + ORIGIN]
            if form == CELL:
                t += (node - 1) * _GAUSS_NODE * load(powers, 3 * variable + 4)
                height += math.log(4 / 9) if node == 1 else math.log(5 / 18)
            t *= parameters[curve + SHARPNESS]
            if curve == at:
                t *= t
            value = where(t < 0.0, -np.inf, height - parameters[curve + POWER] * log(1.0 + t))
            if n_added:
                ratio = exp(smaller(value, top) - larger(value, top))
                total = where(value > top, total * ratio + 1.0, total + ratio)
            top = larger(value, top)
            n_added += 1
    return top + log(total) if n_added > 1 else top
