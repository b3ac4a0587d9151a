"""The expected downward pass, summed over rows: the statistics of EM, and every gradient."""

import numpy as np
from numba import uint64

from sumprod.arrays import FloatArray
from sumprod.engine.compiling import entry, inlined, step
from sumprod.engine.derivatives import (
    Derivatives,
    arrive,
    leaf_flows,
    through_edges,
    through_product,
)
from sumprod.engine.elementary import exp, log
from sumprod.engine.lanes import Lanes, filled, first_lane, inner, load, store, where
from sumprod.engine.layout import (
    CODE,
    LEAF,
    NO_LAYER,
    PRODUCT,
    SCALE,
    SUM,
    UNITS,
    Layers,
    Leaves,
    Slots,
)
from sumprod.engine.leaf_layer import begin, factors_of, read_tile
from sumprod.engine.tallies import Tallies
from sumprod.engine.upward import edge_row, upward
from sumprod.engine.workspace import Workspace


@entry
def flow_tiles(
    layers: Layers,
    weights: FloatArray,
    leaves: Leaves,
    slots: Slots,
    work: Workspace,
    cells: FloatArray,
    log_values: FloatArray,
    row_weights: FloatArray,
    down: Derivatives,
    sums: Tallies,
) -> None:
    """Add each row's ∂ log S / ∂w to `sums.weights`, and its flows to the leaves' tallies.

    A row's weight may be negative. A row that the circuit rules out adds nothing. With no
    `row_weights`, only score.
    """
    root = len(layers.kind) - 1
    begin(layers, leaves, work)
    for tile in range(len(cells)):
        read_tile(cells, tile, leaves, work)
        upward(layers, weights, leaves, slots, work, False, log_values, tile)
        # Learning takes the value as it is, even where underflow has put it in doubt.
        top = slots.block[root]
        log_root = load(work.values, top + SCALE) + log(load(work.values, top + UNITS))
        store(log_values, tile, log_root)
        if not len(row_weights):
            continue
        for layer in range(root + 1):
            down.begun[layer] = False
        leaf = len(sums.visits)
        for layer in range(root, -1, -1):
            width = layers.width[layer]
            arrive(down, layer, width, layer == root)
            if layers.kind[layer] == LEAF:
                flows = leaf_flows(slots, work, down, layer, width, load(log_values, tile))
                for row in range(flows, flows + width):
                    flow = _weighted(load(down.values, row), log_values, row_weights, tile)
                    store(down.values, row, flow)
                leaf -= width
                _tally_leaves(leaves, work, down.values, flows, layer, width, leaf, sums)
            elif layers.kind[layer] == PRODUCT:
                through_product(layers, slots, work, down, layer)
            else:
                if layers.kind[layer] == SUM:
                    _tally_sum(
                        layers, slots, work, down, layer, log_values, row_weights, tile, sums
                    )
                through_edges(layers, weights, slots, work, down, layer)


@inlined
def _weighted(amount: Lanes, log_values: FloatArray, row_weights: FloatArray, tile: int) -> Lanes:
    return where(load(log_values, tile) > -np.inf, amount * load(row_weights, tile), 0.0)


@inlined
def _add_inners(
    totals: FloatArray, start: int, stride: int, x: Lanes, values: FloatArray, first: int, n: int
) -> None:
    """Add the sum over lanes of x · values[first + j] to totals[start + j · stride]."""
    for j in range(n):
        totals[uint64(start + j * stride)] += inner(x, load(values, first + j))


@step
def _tally_sum(
    layers: Layers,
    slots: Slots,
    work: Workspace,
    down: Derivatives,
    layer: int,
    log_values: FloatArray,
    row_weights: FloatArray,
    tile: int,
    sums: Tallies,
) -> None:
    """∂ log S / ∂w is the sum's derivative times the input, over S (Trapp 2020, 3.17)."""
    values, own, width = work.values, down.slots.block[layer], layers.width[layer]
    column, spare = layers.weight_start[layer], slots.scratch
    n_inputs = (layers.weight_start[layer + 1] - column) // width
    for edge in range(layers.edge_start[layer], layers.edge_start[layer + 1]):
        left, right = layers.left[edge], layers.right[edge]
        n_left = 1 if left == NO_LAYER else layers.width[left]
        n_right, rights = layers.width[right], slots.block[right] + UNITS
        scale = load(down.values, own + SCALE) + edge_row(layers, slots, values, edge, SCALE)
        factor = exp(scale - load(log_values, tile))
        store(values, spare, _weighted(factor, log_values, row_weights, tile))
        for unit in range(width):
            store(values, spare + 1, load(values, spare) * load(down.values, own + UNITS + unit))
            for a in range(n_left):
                x = load(values, spare + 1)
                if left != NO_LAYER:
                    x *= load(values, slots.block[left] + UNITS + a)
                start = column + unit * n_inputs + a * n_right
                _add_inners(sums.weights, start, 1, x, values, rights, n_right)
        column += n_left * n_right


@step
def _tally_leaves(
    leaves: Leaves,
    work: Workspace,
    values: FloatArray,
    flows: int,
    layer: int,
    width: int,
    first_leaf: int,
    sums: Tallies,
) -> None:
    _add_inners(sums.visits, first_leaf, 1, filled(values, 1.0), values, flows, width)
    first, stop = factors_of(leaves, layer)
    for factor in range(first, stop):
        variable, offset = leaves.variable[factor], leaves.offset[factor]
        stride, lanes = leaves.stride[factor], work.observed[leaves.variable[factor]]
        if leaves.form[variable] != CODE:
            for power in range(3):
                if work.nonzero[3 * variable + power]:
                    x = load(work.powers, 3 * variable + power)
                    _add_inners(sums.leaves, offset + power, stride, x, values, flows, width)
            continue
        while lanes:
            lane = uint64(first_lane(lanes))
            lanes &= lanes - uint64(1)
            place = offset + int(work.powers[3 * variable + 1, lane])
            for unit in range(width):
                sums.leaves[uint64(place + unit * stride)] += values[uint64(flows + unit), lane]
