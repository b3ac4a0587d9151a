"""The Gibbs step over induced trees, and the statistics it leaves."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.compiling import entry, inlined, step
from sumprod.engine.lanes import first_lane, lane_count
from sumprod.engine.layout import BINARY, CODE, LEAF, Layers, Leaves, Slots
from sumprod.engine.leaf_layer import all_lanes, read_tile
from sumprod.engine.sampled import Visits, descend, forget, n_trees, visit
from sumprod.engine.streams import restart
from sumprod.engine.upward import upward
from sumprod.engine.workspace import Workspace

GRAIN = 2.0**-20
_ROUNDER = 1.5 * 2.0**52 * GRAIN


class Tallies(NamedTuple):
    """Sums over rows. Every term is a multiple of `GRAIN`, so their order cannot change them."""

    weights: FloatArray  # laid out as the weights are
    leaves: FloatArray  # laid out as the leaves' parameters are, or as `Watch` says


class Watch(NamedTuple):
    """Asks every leaf unit for statistics of every variable, in its scope or not.

    They form a (n_leaf_units, size) matrix. Its last column counts the unit's trees, and the count
    of a number's observed cells is given less that one, so that complete columns cost nothing.
    """

    offset: IntArray  # (n_variables,), or empty for statistics within scopes only
    size: int
    places: IntArray  # (lanes, 1 + 3 * n_variables) how many, then which, statistics a row moves
    amounts: FloatArray  # the same shape: by how much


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
    watch: Watch,
    tallies: Tallies,
) -> None:
    """Draw a tree for each of a row's `copies`, and add it to the tallies with its weight."""
    root = len(layers.kind) - 1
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
        if len(watch.offset):
            _list_statistics(leaves, work, tree_weights, watch)
        _tally_leaves(layers, leaves, work, visits, tree_weights, watch, tallies.leaves)


@inlined
def _grained(amount: float) -> float:
    return amount + _ROUNDER - _ROUNDER


@step
def _list_statistics(
    leaves: Leaves, work: Workspace, tree_weights: FloatArray, watch: Watch
) -> None:
    """List what one tree of each row adds; zeros and complete columns add nothing."""
    for lane in range(len(watch.places)):
        watch.places[lane, 0] = 0
    for variable in range(len(leaves.form)):
        form, observed = leaves.form[variable], work.nonzero[3 * variable]
        for power in range(1 if form == CODE else 2 if form == BINARY else 3):
            lanes = work.nonzero[3 * variable + power]
            if power == 0 and form != CODE:
                lanes = observed ^ all_lanes(work.values)
            while lanes:
                lane = uint64(first_lane(lanes))
                lanes &= lanes - uint64(1)
                place, x = watch.offset[variable] + power, work.powers[3 * variable + 1, lane]
                if form == CODE:
                    place, amount = place + int(x), 1.0
                else:
                    amount = -1.0 if power == 0 else float(x) if power == 1 else float(x) * x
                watch.places[lane, 0] += 1
                entry = uint64(watch.places[lane, 0])
                watch.places[lane, entry] = place
                watch.amounts[lane, entry] = _grained(amount * tree_weights[lane])


@step
def _tally_leaves(
    layers: Layers,
    leaves: Leaves,
    work: Workspace,
    visits: Visits,
    tree_weights: FloatArray,
    watch: Watch,
    sums: FloatArray,
) -> None:
    watched = 0
    for layer in range(len(layers.kind)):
        first = leaves.factor_start[leaves.term_start[layer]]
        stop = leaves.factor_start[leaves.term_start[layer + 1]]
        for unit in range(layers.width[layer] if layers.kind[layer] == LEAF else 0):
            lanes = visits.lanes[uint64(visits.start[layer] + unit)]
            while lanes:
                lane = uint64(first_lane(lanes))
                lanes &= lanes - uint64(1)
                n, weight = n_trees(visits, visits.start[layer] + unit, lane), tree_weights[lane]
                if len(watch.offset):
                    sums[uint64(watched + watch.size - 1)] += n * weight
                    for entry in range(uint64(1), uint64(watch.places[lane, 0] + 1)):
                        place = uint64(watched + watch.places[lane, entry])
                        sums[place] += n * watch.amounts[lane, entry]
                    continue
                for factor in range(uint64(first), uint64(stop)):
                    variable = leaves.variable[factor]
                    if not work.nonzero[uint64(3 * variable)] >> lane & uint64(1):
                        continue
                    place = leaves.offset[factor] + unit * leaves.stride[factor]
                    x = np.float64(work.powers[uint64(3 * variable + 1), lane])
                    form = leaves.form[uint64(variable)]
                    if form == CODE:
                        sums[uint64(place + int(x))] += n * weight
                        continue
                    sums[uint64(place)] += n * weight
                    sums[uint64(place + 1)] += n * _grained(weight * x)
                    if form != BINARY:
                        sums[uint64(place + 2)] += n * _grained(weight * x * x)
            watched += watch.size
