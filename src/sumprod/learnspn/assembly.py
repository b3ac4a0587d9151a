"""From a tree of slices to layers: one leaf layer a product, and one sum for nested sums."""

from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.layers import LayerBuilder, ranges
from sumprod.fitting.em import maximise
from sumprod.fitting.network import Network
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.fitting.smoothing import Counts
from sumprod.fitting.start import blank_network
from sumprod.leaves.parametric import Parametric
from sumprod.learnspn.slices import Slice

Inputs = list[tuple[int | tuple[int, int], float]]  # of a sum, each with its rows' weight


class Learned(NamedTuple):
    network: Network
    imagined: Counts  # the prior that its parameters were estimated under
    depth: int


def assemble(root: Slice, families: Parametric, max_depth: float = np.inf) -> Learned:
    """Return the circuit in which the slices at `max_depth` are products of leaves."""
    builder, deepest = LayerBuilder(), 0
    counts: list[float] = []
    leaves: list[tuple[IntArray, FloatArray, FloatArray]] = []

    def add_sum(inputs: Inputs) -> int:
        counts.extend(weight for _, weight in inputs)
        return builder.sum(1, [layers for layers, _ in inputs])

    # Depth first, so that a pass needs few layers' values at once.
    finished: list[Inputs] = []
    waiting = [(root, 0, False)]
    while waiting:
        own, depth, is_ready = waiting.pop()
        pairs, deepest = own.sums if depth < max_depth else [], max(deepest, depth)
        if pairs and not is_ready:
            waiting.append((own, depth, True))
            waiting += [(child, depth + 1, False) for pair in pairs for child in pair]
            continue
        sums, scope = [finished.pop() + finished.pop() for _ in pairs], own.scope
        if pairs and pairs[0][0].scope is scope:
            finished.append(sums[0])
            continue
        factors, loose = [*map(add_sum, sums)], np.ones(len(scope.columns), bool)
        for child, _ in pairs:
            loose[scope.columns.searchsorted(child.scope.columns)] = False
        if loose.any():
            slots = loose[scope.slot_column]
            leaves.append((scope.columns[loose], own.tallies[slots], own.imagined[slots]))
            factors.append(builder.leaf(1))
        product = (builder.product(factors[:-1]), factors[-1]) if factors[1:] else factors[0]
        finished.append([(product, own.weight)])
    add_sum(finished.pop())

    columns, tallies, imagined = map(np.concatenate, zip(*leaves, strict=True))
    region = np.repeat(np.arange(len(leaves)), [len(own) for own, _, _ in leaves])
    blank = blank_network(Scaffold(builder.build()), Scopes(region, columns), families)
    placed = blank.placement.leaves
    slots = ranges(placed.offset, np.array(families.sizes)[families.group_of[placed.variable]])
    matrices = np.empty((2, 1, len(slots)))
    matrices[:, 0, slots] = tallies, imagined
    prior = Counts(np.full(len(counts), 0.5), matrices[1])
    network = maximise(blank, Counts(np.array(counts), matrices[0]).plus(prior))
    return Learned(network, prior, deepest)
