"""The Gibbs step over induced trees, and the statistics it leaves."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.compiling import entry, inlined, step
from sumprod.engine.lanes import first_lane, lane_count
from sumprod.engine.layout import CODE, LEAF, Layers, Leaves, Slots
from sumprod.engine.leaf_layer import begin, factors_of, read_tile
from sumprod.engine.sampled import Visits, descend, forget, n_trees, visit
from sumprod.engine.streams import restart
from sumprod.engine.upward import upward
from sumprod.engine.workspace import Workspace

GRAIN = 2.0**-20
_ROUNDER = 1.5 * 2.0**52 * GRAIN


class Tallies(NamedTuple):
    """Sums over rows. Every term is a multiple of `GRAIN`, so their order cannot change them.

    A number's count of observed cells is given less its leaf's `visits`, so that complete columns
    cost nothing.
    """

    weights: FloatArray  # laid out as the weights are
    visits: FloatArray  # (n_leaf_units,)
    leaves: FloatArray  # laid out as the leaves' parameters are, or as `Ledger.watched` says


class Ledger(NamedTuple):
    """What one tree of each row adds to a leaf; zeros and complete columns add nothing.

    If there are `watched` variables, every leaf tallies them all, in its scope or not, into a
    (n_leaf_units, stride) matrix.
    """

    watched: IntArray
    offset: IntArray  # of each watched variable, in a row of that matrix
    stride: int  # from one leaf's tallies to the next one's
    n_entries: IntArray  # (lanes,)
    places: IntArray  # (lanes, 3 * n_variables)
    amounts: FloatArray  # (lanes, 3 * n_variables)


@entry
def tally_tiles(
    layers: Layers,
    weights: FloatArray,
    leaves: Leaves,
    slots: Slots,
    work: Workspace,
    cells: FloatArray,
    log_values: FloatArray,
    copies: IntArray,
    copy_weights: FloatArray,
    visits: Visits,
    key: int,
    first_tile: int,
    ledger: Ledger,
    tallies: Tallies,
) -> None:
    """Draw a tree for each of a row's `copies`, and add it to the tallies with its weight."""
    root = len(layers.kind) - 1
    begin(layers, leaves, work)
    for tile in range(len(cells)):
        read_tile(cells, tile, leaves, work)
        upward(layers, weights, leaves, slots, work, False, log_values, tile)
        restart(visits.stream, key, first_tile + tile)
        forget(visits)
        for lane in range(lane_count(cells)):
            if copies[tile, lane]:
                visit(visits, visits.start[root], lane, copies[tile, lane])
        tree_weights = copy_weights[tile]
        descend(layers, weights, slots, work.values, visits, False, tree_weights, tallies.weights)
        _tally_leaves(layers, leaves, work, visits, tree_weights, ledger, tallies)


@inlined
def _grained(amount: float) -> float:
    return amount + _ROUNDER - _ROUNDER


@step
def _list_entries(
    variables: IntArray,
    offsets: IntArray,
    form: IntArray,
    work: Workspace,
    tree_weights: FloatArray,
    ledger: Ledger,
) -> None:
    for lane in range(uint64(len(ledger.n_entries))):
        ledger.n_entries[lane] = 0
    for index in range(uint64(len(variables))):
        variable = uint64(variables[index])
        coded = form[variable] == CODE
        for power in range(1 if coded else 3):
            lanes = work.observed[variable] if coded else work.nonzero[uint64(3 * variable + power)]
            while lanes:
                lane = uint64(first_lane(lanes))
                lanes &= lanes - uint64(1)
                x = np.float64(work.powers[uint64(3 * variable + 1), lane])
                amount = 1.0 if coded else -1.0 if power == 0 else x if power == 1 else x * x
                n = uint64(ledger.n_entries[lane])
                ledger.places[lane, n] = offsets[index] + (int(x) if coded else power)
                ledger.amounts[lane, n] = _grained(amount * tree_weights[lane])
                ledger.n_entries[lane] += 1


@step
def _tally_leaves(
    layers: Layers,
    leaves: Leaves,
    work: Workspace,
    visits: Visits,
    tree_weights: FloatArray,
    ledger: Ledger,
    tallies: Tallies,
) -> None:
    watching, leaf = len(ledger.watched) > 0, 0
    if watching:
        _list_entries(ledger.watched, ledger.offset, leaves.form, work, tree_weights, ledger)
    for layer in range(len(layers.kind)):
        if layers.kind[layer] != LEAF:
            continue
        if not watching:
            first, stop = factors_of(leaves, layer)
            variables, offsets = leaves.variable[first:stop], leaves.offset[first:stop]
            _list_entries(variables, offsets, leaves.form, work, tree_weights, ledger)
        for unit in range(layers.width[layer]):
            lanes = visits.lanes[uint64(visits.start[layer] + unit)]
            base = (leaf if watching else unit) * ledger.stride
            while lanes:
                lane = uint64(first_lane(lanes))
                lanes &= lanes - uint64(1)
                n = n_trees(visits, visits.start[layer] + unit, lane)
                tallies.visits[uint64(leaf)] += n * tree_weights[lane]
                for i in range(uint64(ledger.n_entries[lane])):
                    place = uint64(base + ledger.places[lane, i])
                    tallies.leaves[place] += n * ledger.amounts[lane, i]
            leaf += 1
