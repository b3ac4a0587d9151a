"""The expected downward pass, and what it reports of the leaves.

A unit's derivative times its value, over the root's value, is its flow: the probability that a
row's induced tree contains it.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.compiling import entry, step
from sumprod.engine.derivatives import (
    Derivatives,
    add,
    arrive,
    leaf_flows,
    through_edges,
    through_product,
)
from sumprod.engine.elementary import log
from sumprod.engine.lanes import filled, larger, load, store, where
from sumprod.engine.layout import LEAF, PRODUCT, SCALE, SLACK, UNITS, Layers, Leaves, Slots
from sumprod.engine.leaf_layer import begin, log_factors, read_tile, sum_constants
from sumprod.engine.upward import TOLERANCE, dot, upward
from sumprod.engine.workspace import Workspace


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
        for layer in range(root + 1):
            down.begun[layer] = False
        first = tile * outputs.shape[1]
        for layer in range(root, -1, -1):
            width = layers.width[layer]
            arrive(down, layer, width, layer == root)
            if layers.kind[layer] == PRODUCT:
                through_product(layers, slots, work, down, layer)
            elif layers.kind[layer] != LEAF:
                through_edges(layers, weights, slots, work, down, layer)
            elif len(readout.table):
                flows = leaf_flows(slots, work, down, layer, width, load(log_values, tile))
                _add_expectations(leaves, down.values, flows, layer, width, readout, outputs, first)
            else:
                _weigh_leaves(leaves, work, slots, down, layer, width, readout, outputs, first)
                spoilt = _doubtful(leaves, down, layer, width, readout, outputs, first)
                store(log_values, tile, where(spoilt, np.nan, load(log_values, tile)))


@step
def _add_expectations(
    leaves: Leaves,
    values: FloatArray,
    flows: int,
    layer: int,
    width: int,
    readout: Readout,
    outputs: FloatArray,
    first: int,
) -> None:
    for term in range(leaves.term_start[layer], leaves.term_start[layer + 1]):
        length, offset = readout.length[term], readout.offset[term]
        for output in range(length if readout.row[term] >= 0 else 0):
            gain = dot(readout.table, offset + output, length, values, flows, width)
            add(outputs, first + readout.row[term] + output, gain)


@step
def _weigh_leaves(
    leaves: Leaves,
    work: Workspace,
    slots: Slots,
    down: Derivatives,
    layer: int,
    width: int,
    readout: Readout,
    outputs: FloatArray,
    first: int,
) -> None:
    """Give each term the derivative times the terms before it, then times the terms after it.

    A derivative below its slack counts as the slack, so that `_doubtful` sees the most it could be.
    """
    own, running, spare = down.slots.block[layer], slots.scratch, len(work.constants) - width
    start, stop = leaves.term_start[layer], leaves.term_start[layer + 1]
    n_wanted = 0
    for term in range(start, stop):
        n_wanted += readout.row[term] >= 0
    for one_end, other_end, stride in ((start, stop, 1), (stop - 1, start - 1, -1)):
        n_left = n_wanted
        for unit in range(width if n_left else 0):
            store(work.values, running + unit, 0.0)
            if stride == 1:
                most = larger(load(down.values, own + UNITS + unit), load(down.values, own + SLACK))
                store(work.values, running + unit, log(most) + load(down.values, own + SCALE))
        for term in range(one_end, other_end, stride):
            if readout.row[term] >= 0:
                for unit in range(width):
                    add(
                        outputs, first + readout.row[term] + unit, load(work.values, running + unit)
                    )
                n_left -= 1
            if not n_left:
                break
            factors = leaves.factor_start[term], leaves.factor_start[term + 1]
            sum_constants(leaves, factors, width, work, spare)
            log_factors(leaves, factors, width, work, spare, running + width)
            for row in range(running, running + width):
                add(work.values, row, load(work.values, row + width))


@step
def _doubtful(
    leaves: Leaves,
    down: Derivatives,
    layer: int,
    width: int,
    readout: Readout,
    outputs: FloatArray,
    first: int,
) -> int:
    """Return the rows in which a leaf whose derivative underflowed might still have mattered."""
    own, spoilt = down.slots.block[layer], uint64(0)
    for term in range(leaves.term_start[layer], leaves.term_start[layer + 1]):
        sure = unsure = filled(outputs, -np.inf)
        for unit in range(width if readout.row[term] >= 0 else 0):
            lost = load(down.values, own + UNITS + unit) * TOLERANCE < load(
                down.values, own + SLACK
            )
            weight = load(outputs, first + readout.row[term] + unit)
            sure = larger(where(lost, -np.inf, weight), sure)
            unsure = larger(where(lost, weight, -np.inf), unsure)
        spoilt |= unsure > sure + np.log(TOLERANCE)
    return spoilt
