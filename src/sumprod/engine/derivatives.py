"""The derivative of the root with respect to every unit, layer by layer from the top.

Derivatives have a scale and a slack of their own, as values do, and are never divided by a value.
So what the rest of a row says of a cell survives, however unlikely that cell is.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from sumprod.arrays import BoolArray, FloatArray
from sumprod.engine.compiling import inlined, step
from sumprod.engine.elementary import exp
from sumprod.engine.lanes import Lanes, larger, load, store
from sumprod.engine.layout import NO_LAYER, OUTER, SCALE, SLACK, UNITS, Layers, Slots
from sumprod.engine.upward import absorb_slack, dot, multiply, rescale
from sumprod.engine.workspace import Workspace, lane_rows


class Derivatives(NamedTuple):
    """A layer's derivative is needed over the same span as its value on the way up, reversed."""

    slots: Slots  # planned as for the upward pass
    values: FloatArray  # (slots.n_rows, lanes)
    begun: BoolArray  # (n_layers,)


def new_derivatives(slots: Slots, dtype: DTypeLike) -> Derivatives:
    return Derivatives(
        slots, lane_rows(slots.n_rows, dtype=dtype), np.empty(len(slots.block), bool)
    )


@inlined
def arrive(down: Derivatives, layer: int, width: int, is_root: bool) -> None:
    """Give a layer with no parent its derivative: 1 at the root, 0 if unrolling orphaned it."""
    if not down.begun[layer]:
        own = down.slots.block[layer]
        store(down.values, own + SCALE, 0.0 if is_root else -np.inf)
        store(down.values, own + SLACK, 0.0)
        for row in range(own + UNITS, own + UNITS + width):
            store(down.values, row, 1.0)


@inlined
def leaf_flows(
    slots: Slots, work: Workspace, down: Derivatives, layer: int, width: int, log_root: Lanes
) -> int:
    """Turn a leaf layer's derivatives into flows, and return their first row."""
    own = down.slots.block[layer]
    multiply(down.values, own, work.values, slots.block[layer], width, down.values, own)
    factor = exp(load(down.values, own + SCALE) - log_root)
    for row in range(own + UNITS, own + UNITS + width):
        store(down.values, row, load(down.values, row) * factor)
    return own + UNITS


@inlined
def add(values: FloatArray, row: int, amount: Lanes) -> None:
    store(values, row, load(values, row) + amount)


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
        old, new = exp(old - top), exp(new - top)
        for row in range(SLACK, UNITS + width):
            store(
                values, out + row, load(values, out + row) * old + load(values, written + row) * new
            )
    down.begun[layer] = True
    absorb_slack(values, out + UNITS, out, width)
    rescale(values, out + UNITS, out, width, floor)


@step
def through_product(
    layers: Layers, slots: Slots, work: Workspace, down: Derivatives, layer: int
) -> None:
    edge, width, own = layers.edge_start[layer], layers.width[layer], down.slots.block[layer]
    left, right = layers.left[edge], layers.right[edge]
    for child, sibling in ((left, right), (right, left)):
        out = _target(down, child, down.slots.scratch)
        multiply(down.values, own, work.values, slots.block[sibling], width, down.values, out)
        _settle(down, child, width, out, work.floor)


@step
def through_edges(
    layers: Layers,
    weights: FloatArray,
    slots: Slots,
    work: Workspace,
    down: Derivatives,
    layer: int,
) -> None:
    """Pass a sum layer's derivative on, or an outer layer's, which has no weights."""
    values, below, weightless = work.values, down.values, layers.kind[layer] == OUTER
    own, width, column = down.slots.block[layer], layers.width[layer], layers.weight_start[layer]
    n_inputs = (layers.weight_start[layer + 1] - column) // width
    for edge in range(layers.edge_start[layer], layers.edge_start[layer + 1]):
        left, right = layers.left[edge], layers.right[edge]
        n_right, to_right = layers.width[right], _target(down, right, down.slots.scratch)
        if left == NO_LAYER:
            for row in range(UNITS):
                store(below, to_right + row, load(below, own + row))
            for b in range(UNITS, UNITS + n_right):
                store(
                    below, to_right + b, dot(weights, column, n_inputs, below, own + UNITS, width)
                )
                column += 1
        else:
            n_left, lefts, rights = layers.width[left], slots.block[left], slots.block[right]
            to_left = _target(down, left, down.slots.scratch + UNITS + n_right)
            for out, sibling, n in ((to_left, rights, n_left), (to_right, lefts, n_right)):
                for row in range(UNITS):
                    store(below, out + row, load(below, own + row) + load(values, sibling + row))
                for row in range(UNITS, UNITS + n):
                    store(below, out + row, 0.0)
            for a in range(UNITS, UNITS + n_left):
                for b in range(UNITS, UNITS + n_right):
                    if weightless:
                        pair = load(below, own + b + (a - UNITS) * n_right)
                    else:
                        pair = dot(weights, column, n_inputs, below, own + UNITS, width)
                    add(below, to_left + a, pair * load(values, rights + b))
                    add(below, to_right + b, pair * load(values, lefts + a))
                    column += 1
            _settle(down, left, n_left, to_left, work.floor)
        _settle(down, right, n_right, to_right, work.floor)
