"""From a tree of slices to few layers, since a pass spends its time on each.

A product's leaves are one leaf layer, nested sums are one sum, and those inputs of a sum that are
products of leaves are units of one layer. A circuit that will only be queried is also flattened:
a few leaves times a small mixture of leaves is multiplied out, which copies those leaves.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.circuit.layers import LayerBuilder, ranges
from sumprod.fitting.em import maximise
from sumprod.fitting.network import Network, blank_network
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.fitting.smoothing import Counts
from sumprod.learnspn.slices import Slice
from sumprod.leaves.parametric import Parametric

_IMAGINED_AT_A_WEIGHT = 0.5  # rows
# Units of a leaf layer. A network pads every layer to the widest, so more would cost memory.
_MOST_UNITS, _MOST_FLATTENED_UNITS = 2, 4
_MOST_COPIED_TALLIES = 32  # of the leaves that are multiplied out: 16 bits, or about 10 numbers


class Learned(NamedTuple):
    network: Network
    imagined: Counts  # the prior that its parameters were estimated under
    depth: int


class _Edge(NamedTuple):
    layers: int | tuple[int, int]  # one, or two to be multiplied
    counts: list[float]  # the rows that take each of its units


class _Mixture(NamedTuple):
    """The inputs of a sum that has no layer yet."""

    edges: list[_Edge]
    units: list[Slice]  # products of leaves, which have no layer yet either


class _Assembler:
    def __init__(self, flatten: bool) -> None:
        self._flatten = flatten
        self._most_units = _MOST_FLATTENED_UNITS if flatten else _MOST_UNITS
        self._builder = LayerBuilder()
        self._counts: list[float] = []  # at each weight
        self._columns: list[IntArray] = []  # of each leaf layer
        self._tallies: list[FloatArray] = []  # (_most_units, observed and imagined, n_slots) each

    def joined(self, first: _Mixture, second: _Mixture) -> _Mixture:
        """Return the inputs of a sum, from those that its two children stand for."""
        fewer, more = sorted((first.units, second.units), key=len)
        if len(fewer) + len(more) <= self._most_units:
            return _Mixture(first.edges + second.edges, first.units + second.units)
        return _Mixture([*first.edges, *second.edges, self._leaf_edge(more)], fewer)

    def product(self, own: Slice, sums: Sequence[_Mixture]) -> _Mixture:
        """Return a slice as inputs for the sum above it, given the inputs of its own sums."""
        if not sums:
            return _Mixture([], [own])
        loose = own.loose_columns()
        if len(sums) == 1 and not loose.any():
            return sums[0]
        if self._flatten and len(sums) == 1 and not sums[0].edges:
            copied = loose[own.scope.slot_column]
            if copied.sum() <= _MOST_COPIED_TALLIES:
                return _Mixture([], [_widened(unit, own, ~copied) for unit in sums[0].units])
        factors = [self.sum(mixture) for mixture in sums]
        if loose.any():
            factors.append(self._leaves([own], loose))
        pair = self._builder.product(factors[:-1]), factors[-1]
        return _Mixture([_Edge(pair, [own.weight])], [])

    def sum(self, mixture: _Mixture) -> int:
        edges = [*mixture.edges, self._leaf_edge(mixture.units)] if mixture.units else mixture.edges
        self._counts += [count for edge in edges for count in edge.counts]
        return self._builder.sum(1, [edge.layers for edge in edges])

    def _leaf_edge(self, units: Sequence[Slice]) -> _Edge:
        every = np.ones(len(units[0].scope.columns), bool)
        return _Edge(self._leaves(units, every), [unit.weight for unit in units])

    def _leaves(self, units: Sequence[Slice], inside: BoolArray) -> int:
        scope, padding = units[0].scope, [units[-1]] * (self._most_units - len(units))
        tallies = np.array([(unit.tallies, unit.imagined) for unit in (*units, *padding)])
        self._columns.append(scope.columns[inside])
        self._tallies.append(tallies[..., inside[scope.slot_column]])
        return self._builder.leaf(len(units))

    def estimate(self, families: Parametric) -> tuple[Network, Counts]:
        """Return the network of all the layers so far, and the counts that smooth it."""
        region = np.repeat(np.arange(len(self._columns)), [*map(len, self._columns)])
        scaffold = Scaffold(self._builder.build())
        blank = blank_network(scaffold, Scopes(region, np.concatenate(self._columns)), families)
        placed = blank.placement.leaves
        slots = ranges(placed.offset, np.array(families.sizes)[families.group_of[placed.variable]])
        tallies = np.empty((scaffold.n_leaves, 2, len(slots)))
        tallies[..., slots] = np.concatenate(self._tallies, axis=-1)[: scaffold.n_leaves]
        imagined = Counts(np.full(len(self._counts), _IMAGINED_AT_A_WEIGHT), tallies[:, 1])
        seen = Counts(np.array(self._counts), tallies[:, 0])
        return maximise(blank, seen.plus(imagined)), imagined


def _widened(unit: Slice, parent: Slice, slots: BoolArray) -> Slice:
    """Return a product of leaves, which fill these slots, times the parent's other leaves."""
    tallies, imagined = parent.tallies.copy(), parent.imagined.copy()
    tallies[slots], imagined[slots] = unit.tallies, unit.imagined
    return Slice(parent.scope, unit.weight, tallies, imagined, [])


def assemble(
    root: Slice, families: Parametric, max_depth: int | None = None, flatten: bool = False
) -> Learned:
    """Return the circuit of the tree as it has grown so far, down to `max_depth`."""
    assembler, deepest = _Assembler(flatten), 0
    finished: list[_Mixture] = []
    # Depth first, so that a pass needs few layers' values at once.
    waiting = [(root, 0, False)]
    while waiting:
        own, depth, has_children_done = waiting.pop()
        pairs, deepest = own.sums if depth != max_depth else [], max(deepest, depth)
        if has_children_done or not pairs:
            sums = [assembler.joined(finished.pop(), finished.pop()) for _ in pairs]
            finished.append(assembler.product(own, sums))
        else:
            waiting.append((own, depth, True))
            waiting += [(child, depth + 1, False) for pair in pairs for child in pair]
    assembler.sum(finished.pop())
    return Learned(*assembler.estimate(families), deepest)
