"""The sampled downward pass: induced trees drawn from their posterior given each row.

A row that stands for n copies draws n trees. They travel down together and part by multinomial
draws, so the cost follows the number of units reached, not n.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import DTypeLike, NDArray

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.compiling import inlined, step
from sumprod.engine.lanes import first_lane, n_lanes
from sumprod.engine.layout import NO_LAYER, OUTER, PRODUCT, SUM, UNITS, Layers, Slots
from sumprod.engine.streams import Stream, binomial, new_stream, uniform

_MAX_WALKS = 8


class Visits(NamedTuple):
    """How many of each row's trees reach each unit."""

    start: IntArray  # (n_layers + 1,) see `plan_visits`
    lanes: NDArray[np.uint64]  # (n_units,) the rows with any tree here
    several: NDArray[np.uint64]  # (n_units,) the rows with more than one
    trees: IntArray  # (n_units, lanes) read only where there are several
    stream: Stream


def new_visits(start: IntArray, dtype: DTypeLike) -> Visits:
    lanes, several = np.zeros((2, start[-1]), np.uint64)
    trees = np.empty((start[-1], n_lanes(dtype)), np.int64)
    return Visits(start, lanes, several, trees, new_stream())


@inlined
def n_trees(visits: Visits, unit: int, lane: int) -> int:
    if visits.several[uint64(unit)] >> uint64(lane) & uint64(1):
        return visits.trees[uint64(unit), uint64(lane)]
    return 1


@inlined
def visit(visits: Visits, unit: int, lane: int, n: int) -> None:
    bit = uint64(1) << uint64(lane)
    if visits.lanes[uint64(unit)] & bit:
        n += n_trees(visits, unit, lane)
    visits.lanes[uint64(unit)] |= bit
    if n > 1:
        visits.several[uint64(unit)] |= bit
        visits.trees[uint64(unit), uint64(lane)] = n


@inlined
def forget(visits: Visits) -> None:
    for unit in range(uint64(len(visits.lanes))):
        visits.lanes[unit] = visits.several[unit] = 0


@step
def descend(
    layers: Layers,
    weights: FloatArray,
    slots: Slots,
    values: FloatArray,
    visits: Visits,
    maximise: bool,
    tree_weights: FloatArray,
    counts: FloatArray,
) -> None:
    """Take the root's visits to the leaves, and tally each choice unless `counts` is empty."""
    for layer in range(len(layers.kind) - 1, -1, -1):
        if layers.kind[layer] == SUM:
            _choose(layers, weights, slots, values, visits, layer, maximise, tree_weights, counts)
        elif layers.kind[layer] == PRODUCT or layers.kind[layer] == OUTER:
            own, edge = visits.start[layer], layers.edge_start[layer]
            left, right = layers.left[edge], layers.right[edge]
            repeats = layers.width[layer] // layers.width[left]
            for child, each in ((left, repeats), (right, 1)):
                for unit in range(layers.width[layer] if visits.start[child] != own else 0):
                    lanes = visits.lanes[own + unit]
                    while lanes:
                        lane = first_lane(lanes)
                        lanes &= lanes - uint64(1)
                        below = visits.start[child] + unit // each % layers.width[child]
                        visit(visits, below, lane, n_trees(visits, own + unit, lane))


@inlined
def _largest_uniform(stream: Stream, n: int) -> float:
    return uniform(stream) if n == 1 else uniform(stream) ** (1 / n)


@step
def _choose(
    layers: Layers,
    weights: FloatArray,
    slots: Slots,
    values: FloatArray,
    visits: Visits,
    layer: int,
    maximise: bool,
    tree_weights: FloatArray,
    counts: FloatArray,
) -> None:
    """Send every tree at a sum on to input j with probability ∝ wⱼ · valueⱼ."""
    width, own, first_share = layers.width[layer], visits.start[layer], slots.shares[layer]
    edges = range(layers.edge_start[layer], layers.edge_start[layer + 1])
    n_inputs = (layers.weight_start[layer + 1] - layers.weight_start[layer]) // width
    for unit in range(width):
        lanes = visits.lanes[uint64(own + unit)]
        while lanes:
            lane = uint64(first_lane(lanes))
            lanes &= lanes - uint64(1)
            total = 0.0
            for i in range(len(edges)):
                part = values[uint64(first_share + i * (width + 1) + 1 + unit), lane]
                total = max(total, part) if maximise else total + part

            # The inputs' masses are laid end to end, and each tree is a uniform point on that
            # line. One walk along it meets them all: `bar` is the next point, and `ahead` the
            # walker, as distances from the far end. The largest mass alone passes a bar near 0.
            n = n_trees(visits, own + unit, lane)
            for _ in range(_MAX_WALKS):  # Rounding can leave a point beyond the last input.
                ahead = total
                bar = total * (1e-12 if maximise else _largest_uniform(visits.stream, n))
                column, share = layers.weight_start[layer] + unit * n_inputs, first_share
                for edge in edges:
                    left, right = layers.left[edge], layers.right[edge]
                    n_left = 1 if left == NO_LAYER else layers.width[left]
                    n_right, rights = layers.width[right], slots.block[right] + UNITS
                    after = ahead - values[uint64(share + 1 + unit), lane]
                    a = b = 0
                    while n and after < bar and a < n_left:
                        factor = values[uint64(share), lane]
                        if left != NO_LAYER:
                            factor *= values[uint64(slots.block[left] + UNITS + a), lane]
                        row = column + a * n_right
                        while b < n_right:
                            mass = weights[uint64(row + b)] * values[uint64(rights + b), lane]
                            ahead = (total if maximise else ahead) - factor * mass
                            if ahead < bar:
                                break
                            b += 1
                        else:
                            a, b = a + 1, 0
                            continue
                        taken = 1 if n == 1 else 1 + binomial(visits.stream, n - 1, 1 - ahead / bar)
                        visit(visits, visits.start[right] + b, lane, taken)
                        if left != NO_LAYER:
                            visit(visits, visits.start[left] + a, lane, taken)
                        if len(counts):
                            counts[uint64(row + b)] += taken * tree_weights[lane]
                        n, b = n - taken, b + 1
                        bar = ahead * _largest_uniform(visits.stream, n) if n else 0.0
                    if not n:
                        break
                    ahead = total if maximise else after
                    column += n_left * n_right
                    share += width + 1
                if not n:
                    break
