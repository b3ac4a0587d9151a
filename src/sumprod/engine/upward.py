"""The upward pass: the value of every unit, given a tile of evidence."""

import numpy as np
from numba import uint64

from sumprod.arrays import FloatArray
from sumprod.engine.compiling import entry, inlined, step
from sumprod.engine.elementary import LOG_2, exp, log
from sumprod.engine.lanes import (
    Lanes,
    exponent,
    filled,
    is_double,
    larger,
    load,
    power_of_two,
    smaller,
    store,
    where,
)
from sumprod.engine.layout import (
    LEAF,
    NO_LAYER,
    OUTER,
    PRODUCT,
    SCALE,
    SLACK,
    UNITS,
    Layers,
    Leaves,
    Slots,
)
from sumprod.engine.leaf_layer import begin, factors_of, log_factors, read_tile
from sumprod.engine.workspace import Workspace

_RESCALE_BELOW = 2.0**-12
_NEGLIGIBLE = 1e-16
TOLERANCE = 1e-13  # the share of an answer that may be in doubt


@entry
def score_tiles(
    layers: Layers,
    weights: FloatArray,
    leaves: Leaves,
    slots: Slots,
    work: Workspace,
    cells: FloatArray,
    log_values: FloatArray,
) -> None:
    begin(layers, leaves, work)
    for tile in range(len(cells)):
        read_tile(cells, tile, leaves, work)
        upward(layers, weights, leaves, slots, work, False, log_values, tile)


@step
def upward(
    layers: Layers,
    weights: FloatArray,
    leaves: Leaves,
    slots: Slots,
    work: Workspace,
    maximise: bool,
    log_values: FloatArray,
    tile: int,
) -> None:
    """Write the root's log-value for the tile last read: NaN where underflow may have spoilt it."""
    values, constants = work.values, 0
    for layer in range(len(layers.kind)):
        out, width = slots.block[layer], layers.width[layer]
        if layers.kind[layer] == LEAF:
            log_factors(leaves, factors_of(leaves, layer), width, work, constants, out + UNITS)
            _exponentiate(work, width, out)
            constants += width
        elif layers.kind[layer] == PRODUCT:
            edge = layers.edge_start[layer]
            left, right = slots.block[layers.left[edge]], slots.block[layers.right[edge]]
            multiply(values, left, values, right, width, values, out)
            rescale(values, out + UNITS, out, width, work.floor)
        elif layers.kind[layer] == OUTER:
            _outer(layers, slots, work, layer)
        else:
            _sum(layers, weights, slots, work, layer, maximise)
    root = slots.block[len(layers.kind) - 1]
    scale, value = load(values, root + SCALE), load(values, root + UNITS)
    log_value = scale + log(value)
    if is_double(value):
        spoilt = (load(values, root + SLACK) > value * TOLERANCE) & (scale > -np.inf)
        log_value = where(spoilt, np.nan, log_value)
    store(log_values, tile, log_value)


@inlined
def _exponentiate(work: Workspace, width: int, out: int) -> None:
    values, units = work.values, range(out + UNITS, out + UNITS + width)
    top = filled(values, -np.inf)
    for unit in units:
        top = larger(load(values, unit), top)
    store(values, out + SCALE, top)
    store(values, out + SLACK, work.floor)
    if width == 1:
        store(values, out + UNITS, 1.0)
        return
    for unit in units:
        value = exp(load(values, unit) - load(values, out + SCALE))
        store(values, unit, _flush(value, work.floor))


@inlined
def _flush(value: Lanes, floor: float) -> Lanes:
    """Queries drop a tiny value and note the slack; learning rounds it up, to lose no row."""
    return where(value > floor, value, 0.0) if is_double(value) else larger(value, floor)


@step
def multiply(
    a: FloatArray, left: int, b: FloatArray, right: int, width: int, into: FloatArray, out: int
) -> None:
    """Multiply two blocks unit by unit."""
    for row in (SCALE, SLACK):
        store(into, out + row, load(a, left + row) + load(b, right + row))
    for row in range(UNITS, UNITS + width):
        store(into, out + row, load(a, left + row) * load(b, right + row))


@step
def rescale(values: FloatArray, first: int, out: int, width: int, floor: float) -> None:
    """Make the rows from `first` a block's units: flush tiny ones, keep the largest near 1."""
    top = load(values, out + SLACK) + floor
    store(values, out + SLACK, top)
    if not is_double(top):
        top = filled(values, floor)
    for unit in range(width):
        value = load(values, first + unit)
        top = larger(value, top)
        store(values, out + UNITS + unit, _flush(value, floor))
    if (top < _RESCALE_BELOW) | (top > 1.5):
        shift = exponent(top) + 1.0
        store(values, out + SCALE, load(values, out + SCALE) + shift * LOG_2)
        factor = power_of_two(0.0 - shift)  # Exact, and needs no logarithm.
        for row in range(out + SLACK, out + UNITS + width):
            store(values, row, load(values, row) * factor)


@step
def absorb_slack(values: FloatArray, first: int, out: int, width: int) -> None:
    """Where all the rows from `first` dwarf a block's slack, it is mere rounding: drop it."""
    low = filled(values, np.inf)
    for unit in range(width):
        low = smaller(load(values, first + unit), low)
    slack = load(values, out + SLACK)
    store(values, out + SLACK, where(slack < low * _NEGLIGIBLE, 0.0, slack))


@inlined
def dot(
    weights: FloatArray, start: int, stride: int, values: FloatArray, first: int, n: int
) -> Lanes:
    """Return Σⱼ weights[start + j · stride] · values[first + j]."""
    total = weights[uint64(start)] * load(values, first)
    for j in range(1, n):
        total += weights[uint64(start + j * stride)] * load(values, first + j)
    return total


@inlined
def _mix(
    weights: FloatArray, start: int, values: FloatArray, first: int, n: int, maximise: bool
) -> Lanes:
    if not maximise:
        return dot(weights, start, 1, values, first, n)
    best = filled(values, 0.0)
    for j in range(n):
        best = larger(weights[uint64(start + j)] * load(values, first + j), best)
    return best


@inlined
def edge_row(layers: Layers, slots: Slots, values: FloatArray, edge: int, row: int) -> Lanes:
    """Return the scale or the slack of an edge's outer product."""
    total = load(values, slots.block[layers.right[edge]] + row)
    if layers.left[edge] != NO_LAYER:
        total += load(values, slots.block[layers.left[edge]] + row)
    return total


@step
def _outer(layers: Layers, slots: Slots, work: Workspace, layer: int) -> None:
    values, out, edge = work.values, slots.block[layer], layers.edge_start[layer]
    left, right = layers.left[edge], layers.right[edge]
    for row in (SCALE, SLACK):
        store(values, out + row, edge_row(layers, slots, values, edge, row))
    for unit in range(layers.width[layer]):
        a, b = divmod(unit, layers.width[right])
        product = load(values, slots.block[left] + UNITS + a)
        store(values, out + UNITS + unit, product * load(values, slots.block[right] + UNITS + b))
    rescale(values, out + UNITS, out, layers.width[layer], work.floor)


@step
def _sum(
    layers: Layers, weights: FloatArray, slots: Slots, work: Workspace, layer: int, maximise: bool
) -> None:
    values, out, width = work.values, slots.block[layer], layers.width[layer]
    edges = range(layers.edge_start[layer], layers.edge_start[layer + 1])
    column = layers.weight_start[layer]
    n_inputs = (layers.weight_start[layer + 1] - column) // width

    top = filled(values, -np.inf)
    for edge in edges:
        top = larger(edge_row(layers, slots, values, edge, SCALE), top)
    store(values, out + SCALE, top)
    store(values, out + SLACK, 0.0)

    share = slots.shares[layer]
    totals = share + 1
    for edge in edges:
        store(values, share, 1.0)
        if len(edges) > 1:
            gap = edge_row(layers, slots, values, edge, SCALE) - load(values, out + SCALE)
            store(values, share, exp(gap))
        slack = load(values, share) * edge_row(layers, slots, values, edge, SLACK)
        store(values, out + SLACK, larger(slack, load(values, out + SLACK)))
        left, right = layers.left[edge], layers.right[edge]
        n_right, rights = layers.width[right], slots.block[right] + UNITS
        n_left = 1 if left == NO_LAYER else layers.width[left]
        for unit in range(width):
            start = column + unit * n_inputs
            if left == NO_LAYER:
                part = _mix(weights, start, values, rights, n_right, maximise)
            else:
                part = filled(values, 0.0)
                for a in range(n_left):
                    term = _mix(weights, start + a * n_right, values, rights, n_right, maximise)
                    term *= load(values, slots.block[left] + UNITS + a)
                    part = larger(term, part) if maximise else part + term
            store(values, share + 1 + unit, part * load(values, share))
        if edge > edges.start:
            for unit in range(width):
                part, so_far = load(values, share + 1 + unit), load(values, totals + unit)
                store(
                    values, out + UNITS + unit, larger(part, so_far) if maximise else part + so_far
                )
            totals = out + UNITS
        column += n_left * n_right
        share += width + 1

    if is_double(top):
        absorb_slack(values, totals, out, width)
    rescale(values, totals, out, width, work.floor)
