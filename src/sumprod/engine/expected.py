"""The expected downward pass: the derivative of the root with respect to every unit.

A unit's derivative times its value, over the root's value, is its flow: the probability that a
row's induced tree contains it. Derivatives have scales of their own and are never divided by a
value, so what the rest of a row says of a cell survives however unlikely that cell is.
"""

from typing import NamedTuple

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.engine.compiling import entry, inlined, step
from sumprod.engine.elementary import exp, log
from sumprod.engine.lanes import larger, load, store
from sumprod.engine.layout import (
    LEAF,
    NO_LAYER,
    PRODUCT,
    SCALE,
    SLACK,
    UNITS,
    Layers,
    Leaves,
    Slots,
)
from sumprod.engine.leaf_layer import begin, log_factors, read_tile, sum_constants
from sumprod.engine.upward import dot, multiply, rescale, upward
from sumprod.engine.workspace import Workspace


class Derivatives(NamedTuple):
    """A layer's derivative is needed over the same span as its value on the way up, reversed."""

    slots: Slots  # planned as for the upward pass
    values: FloatArray  # (slots.n_rows, lanes)
    begun: BoolArray  # (n_layers,)


class Readout(NamedTuple):
    """What to report of each term. A term whose `row` is negative is passed over.

    With a table, `length` outputs from `row` gain Σₖ flowₖ · table[offset + k · length + output].
    Without one, the outputs from `row` are each unit's log-weight given all other columns.
    """

    row: IntArray  # (n_terms,)
    length: IntArray  # (n_terms,)
    offset: IntArray  # (n_terms,)
    table: FloatArray


@entry
def expect_tiles(
    layers: Layers,
    weights: FloatArray,
    leaves: Leaves,
    slots: Slots,
    work: Workspace,
    cells: FloatArray,
    log_values: FloatArray,
    down: Derivatives,
    readout: Readout,
    outputs: FloatArray,
) -> None:
    """Fill `outputs`, (n_tiles, n_outputs, lanes), which must start at zero."""
    root = len(layers.kind) - 1
    begin(layers, leaves, work)
    for tile in range(len(cells)):
        read_tile(cells, tile, leaves, work)
        upward(layers, weights, leaves, slots, work, False, log_values, tile)
        for layer in range(root):
            down.begun[layer] = False
        top = down.slots.block[root]
        store(down.values, top + SCALE, 0.0)
        store(down.values, top + SLACK, 0.0)
        store(down.values, top + UNITS, 1.0)
        first = tile * outputs.shape[1]
        for layer in range(root, -1, -1):
            if layer < root and not down.begun[layer]:  # Unrolling left it with no parent.
                for row in range(UNITS + layers.width[layer]):
                    nothing = -float("inf") if row == SCALE else 0.0
                    store(down.values, down.slots.block[layer] + row, nothing)
            if layers.kind[layer] == PRODUCT:
                _through_product(layers, slots, work, down, layer)
            elif layers.kind[layer] != LEAF:
                _through_sum(layers, weights, slots, work, down, layer)
            elif len(readout.table):
                flows = _flows(layers, slots, work, down, layer, log_values, tile)
                _add_expectations(
                    layers, leaves, down.values, flows, layer, readout, outputs, first
                )
            else:
                _weigh_leaves(layers, leaves, work, slots, down, layer, readout, outputs, first)


@inlined
def _target(down: Derivatives, layer: int, spare: int) -> int:
    """Return where to write a contribution: in place if it is the layer's first."""
    return spare if down.begun[layer] else down.slots.block[layer]


@step
def _settle(down: Derivatives, layer: int, width: int, written: int, floor: float) -> None:
    values, out = down.values, down.slots.block[layer]
    if down.begun[layer]:
        old, new = load(values, out + SCALE), load(values, written + SCALE)
        top = larger(old, new)
        store(values, out + SCALE, top)
        store(values, out + SLACK, exp(old - top))
        store(values, written + SLACK, exp(new - top))
        for row in range(UNITS, UNITS + width):
            total = load(values, out + row) * load(values, out + SLACK)
            store(
                values,
                out + row,
                total + load(values, written + row) * load(values, written + SLACK),
            )
    down.begun[layer] = True
    store(values, out + SLACK, 0.0)
    rescale(values, out + UNITS, out, width, floor)


@step
def _through_product(
    layers: Layers, slots: Slots, work: Workspace, down: Derivatives, layer: int
) -> None:
    edge, width, own = layers.edge_start[layer], layers.width[layer], down.slots.block[layer]
    left, right = layers.left[edge], layers.right[edge]
    for child, sibling in ((left, right), (right, left)):
        out = _target(down, child, down.slots.scratch)
        multiply(down.values, own, work.values, slots.block[sibling], width, down.values, out)
        _settle(down, child, width, out, work.floor)


@step
def _through_sum(
    layers: Layers,
    weights: FloatArray,
    slots: Slots,
    work: Workspace,
    down: Derivatives,
    layer: int,
) -> None:
    values, below, own, width = (
        work.values,
        down.values,
        down.slots.block[layer],
        layers.width[layer],
    )
    column = layers.weight_start[layer]
    n_inputs = (layers.weight_start[layer + 1] - column) // width
    for edge in range(layers.edge_start[layer], layers.edge_start[layer + 1]):
        left, right = layers.left[edge], layers.right[edge]
        n_right, to_right = layers.width[right], _target(down, right, down.slots.scratch)
        if left == NO_LAYER:
            store(below, to_right + SCALE, load(below, own + SCALE))
            for b in range(n_right):
                derivative = dot(weights, column + b, n_inputs, below, own + UNITS, width)
                store(below, to_right + UNITS + b, derivative)
            column += n_right
        else:
            to_left = _target(down, left, down.slots.scratch + UNITS + n_right)
            lefts, rights = slots.block[left], slots.block[right]
            for out, sibling, n in (
                (to_left, rights, layers.width[left]),
                (to_right, lefts, n_right),
            ):
                store(below, out + SCALE, load(below, own + SCALE) + load(values, sibling + SCALE))
                for row in range(UNITS, UNITS + n):
                    store(below, out + row, 0.0)
            for a in range(UNITS, UNITS + layers.width[left]):
                for b in range(UNITS, UNITS + n_right):
                    pair = dot(weights, column, n_inputs, below, own + UNITS, width)
                    store(
                        below,
                        to_left + a,
                        load(below, to_left + a) + pair * load(values, rights + b),
                    )
                    store(
                        below,
                        to_right + b,
                        load(below, to_right + b) + pair * load(values, lefts + a),
                    )
                    column += 1
            _settle(down, left, layers.width[left], to_left, work.floor)
        _settle(down, right, n_right, to_right, work.floor)


@inlined
def _flows(
    layers: Layers,
    slots: Slots,
    work: Workspace,
    down: Derivatives,
    layer: int,
    log_values: FloatArray,
    tile: int,
) -> int:
    """Turn a leaf layer's derivatives into flows, and return their first row."""
    own, width = down.slots.block[layer], layers.width[layer]
    multiply(down.values, own, work.values, slots.block[layer], width, down.values, own)
    factor = exp(load(down.values, own + SCALE) - load(log_values, tile))
    for row in range(own + UNITS, own + UNITS + width):
        store(down.values, row, load(down.values, row) * factor)
    return own + UNITS


@step
def _add_expectations(
    layers: Layers,
    leaves: Leaves,
    values: FloatArray,
    flows: int,
    layer: int,
    readout: Readout,
    outputs: FloatArray,
    first: int,
) -> None:
    for term in range(leaves.term_start[layer], leaves.term_start[layer + 1]):
        count, offset = readout.length[term], readout.offset[term]
        for output in range(count if readout.row[term] >= 0 else 0):
            row = first + readout.row[term] + output
            gain = dot(readout.table, offset + output, count, values, flows, layers.width[layer])
            store(outputs, row, load(outputs, row) + gain)


@step
def _weigh_leaves(
    layers: Layers,
    leaves: Leaves,
    work: Workspace,
    slots: Slots,
    down: Derivatives,
    layer: int,
    readout: Readout,
    outputs: FloatArray,
    first: int,
) -> None:
    """Give each term the derivative times the terms before it, then times the terms after it."""
    width, own, running = layers.width[layer], down.slots.block[layer], slots.scratch
    start, stop = leaves.term_start[layer], leaves.term_start[layer + 1]
    n_wanted, spare = 0, len(work.constants) - width
    for term in range(start, stop):
        n_wanted += readout.row[term] >= 0
    for one_end, other_end, stride in ((start, stop, 1), (stop - 1, start - 1, -1)):
        n_left = n_wanted
        for unit in range(width if n_left else 0):
            store(work.values, running + unit, 0.0)
            if stride == 1:
                derivative = log(load(down.values, own + UNITS + unit))
                store(work.values, running + unit, derivative + load(down.values, own + SCALE))
        for term in range(one_end, other_end, stride):
            if readout.row[term] >= 0:
                for unit in range(width):
                    row = first + readout.row[term] + unit
                    store(outputs, row, load(outputs, row) + load(work.values, running + unit))
                n_left -= 1
            if not n_left:
                break
            factors = leaves.factor_start[term], leaves.factor_start[term + 1]
            sum_constants(leaves, factors, width, work, spare)
            log_factors(leaves, factors, width, work, spare, running + width)
            for row in range(running, running + width):
                store(work.values, row, load(work.values, row) + load(work.values, row + width))
