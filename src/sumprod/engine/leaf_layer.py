"""Log-values of leaf layers."""

import math

import numpy as np
from numba import uint64

from sumprod.arrays import FloatArray
from sumprod.engine.compiling import inlined, step
from sumprod.engine.elementary import exp, log
from sumprod.engine.lanes import (
    Lanes,
    filled,
    first_lane,
    lane_count,
    larger,
    load,
    smaller,
    store,
    where,
)
from sumprod.engine.layout import CELL, CODE, LEAF, QUADRATIC, Layers, Leaves
from sumprod.engine.workspace import Workspace

_POWERS_IN_CACHE = 64
_GAUSS_NODE = math.sqrt(3 / 5)

# A curve's parameters: a bell  h - p log(1 + (a (x - m))²), which is Student's t,
# then a decay  h - p log(1 + a (x - m))  on x ≥ m, which is Lomax. A height of -inf leaves one out.
# With p = 0 the term p log(1 + t) is t itself, which gives a Gaussian and an exponential.
HEIGHT, ORIGIN, SHARPNESS, POWER, CURVE_SIZE = range(5)


@inlined
def all_lanes(tiles: FloatArray) -> int:
    return ~uint64(0) >> uint64(64 - lane_count(tiles))


@step
def read_tile(cells: FloatArray, tile: int, leaves: Leaves, work: Workspace) -> None:
    """Expand the cells of a tile into their powers.

    θ₀ is added to every lane and taken off again where a cell is missing, so that a complete
    column spends nothing on it.
    """
    n_variables = len(leaves.form)
    for variable in range(n_variables):
        x, row = load(cells, tile * n_variables + variable), uint64(3 * variable)
        observed = work.observed[uint64(variable)] = x == x
        work.nonzero[row] = all_lanes(cells) ^ observed
        if work.nonzero[row]:
            store(work.powers, row, where(observed, filled(cells, 0.0), -1.0))
            x = where(observed, x, 0.0)
        store(work.powers, row + 1, x)
        nonzero = work.nonzero[row + 1] = all_lanes(cells) ^ (x == 0.0)
        work.nonzero[row + 2] = 0
        if leaves.form[uint64(variable)] == QUADRATIC:
            store(work.powers, row + 2, x * x)
            work.nonzero[row + 2] = nonzero


@inlined
def factors_of(leaves: Leaves, layer: int) -> tuple[int, int]:
    first, stop = leaves.term_start[layer], leaves.term_start[layer + 1]
    return leaves.factor_start[first], leaves.factor_start[stop]


@step
def sum_constants(
    leaves: Leaves, factors: tuple[int, int], width: int, work: Workspace, constants: int
) -> None:
    for unit in range(width):
        total = 0.0
        for factor in range(uint64(factors[0]), uint64(factors[1])):
            if leaves.form[uint64(leaves.variable[factor])] <= QUADRATIC:
                at = leaves.offset[factor] + unit * leaves.stride[factor]
                total += leaves.parameters[uint64(at)]
        work.constants[constants + unit] = total


@step
def begin(layers: Layers, leaves: Leaves, work: Workspace) -> None:
    """Prepare a workspace for any number of tiles."""
    constants = 0
    for layer in range(len(layers.kind)):
        if layers.kind[layer] == LEAF:
            sum_constants(leaves, factors_of(leaves, layer), layers.width[layer], work, constants)
            constants += layers.width[layer]


@step
def log_factors(
    leaves: Leaves, factors: tuple[int, int], width: int, work: Workspace, constants: int, out: int
) -> None:
    """Write the log of the product of a range of factors to the rows from `out`."""
    values, pending, parameters = work.values, work.pending, leaves.parameters
    n_pending, has_others = 0, False
    for factor in range(uint64(factors[0]), uint64(factors[1])):
        variable = leaves.variable[factor]
        if leaves.form[uint64(variable)] > QUADRATIC:
            has_others = True
            continue
        for power in range(3):
            if work.nonzero[uint64(3 * variable + power)]:
                pending[uint64(n_pending), 0] = 3 * variable + power
                pending[uint64(n_pending), 1] = leaves.offset[factor] + power
                pending[uint64(n_pending), 2] = leaves.stride[factor]
                n_pending += 1

    for start in range(0, max(n_pending, 1), _POWERS_IN_CACHE):
        for unit in range(width):
            total = filled(values, work.constants[uint64(constants + unit)])
            if start:
                total = load(values, out + unit)
            for i in range(uint64(start), uint64(min(start + _POWERS_IN_CACHE, n_pending))):
                coefficient = parameters[uint64(pending[i, 1] + unit * pending[i, 2])]
                total += coefficient * load(work.powers, pending[i, 0])
            store(values, out + unit, total)

    for factor in range(factors[0], factors[1] if has_others else 0):
        variable, offset, stride = (
            leaves.variable[factor],
            leaves.offset[factor],
            leaves.stride[factor],
        )
        form, observed = leaves.form[variable], work.observed[variable]
        if form == CODE:
            _add_lookup(parameters, offset, stride, width, variable, work, out)
        elif form > CODE and observed and values.itemsize == 8:  # Learning meets no curves.
            for unit in range(width):
                curve = _log_curve(parameters, offset + unit * stride, form, variable, work.powers)
                store(values, out + unit, load(values, out + unit) + where(observed, curve, 0.0))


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
    lanes = work.observed[variable]
    while lanes:
        lane = uint64(first_lane(lanes))
        lanes &= lanes - uint64(1)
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
            fall = parameters[curve + POWER] * log(1.0 + t) if parameters[curve + POWER] else t
            value = where(t < 0.0, -np.inf, height - fall)
            if n_added:
                ratio = exp(smaller(value, top) - larger(value, top))
                total = where(value > top, total * ratio + 1.0, total + ratio)
            top = larger(value, top)
            n_added += 1
    return top + log(total) if n_added > 1 else top
