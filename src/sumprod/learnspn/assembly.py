"""From a tree of slices to few layers, since a pass spends its time on each.

A product's leaves are one leaf layer, nested sums are one sum, and the two children of a sum, if
both are products of leaves, are the two units of one layer.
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

# What a sum mixes: layers or pairs of them, each with the weight of every unit's rows.
Inputs = list[tuple[int | tuple[int, int], list[float]]]
_ROWS_AT_A_WEIGHT = 0.5


class Learned(NamedTuple):
    network: Network
    imagined: Counts  # the prior that its parameters were estimated under
    depth: int


class _Parts:
    def __init__(self) -> None:
        self.builder = LayerBuilder()
        self._counts: list[float] = []
        self._columns: list[IntArray] = []
        self._tallies: list[FloatArray] = []  # (2 units, observed and imagined, n_slots) each

    def sum(self, inputs: Inputs) -> int:
        self._counts += [weight for _, weights in inputs for weight in weights]
        return self.builder.sum(1, [layers for layers, _ in inputs])

    def leaves(self, units: Sequence[Slice], inside: BoolArray) -> int:
        scope = units[0].scope
        tallies = np.array([(own.tallies, own.imagined) for own in (units[0], units[-1])])
        self._columns.append(scope.columns[inside])
        self._tallies.append(tallies[..., inside[scope.slot_column]])
        return self.builder.leaf(len(units))

    def product(self, own: Slice, sums: list[Inputs]) -> Inputs:
        if sums and own.sums[0][0].scope is own.scope:
            return sums[0]
        factors, loose = [*map(self.sum, sums)], np.ones(len(own.scope.columns), bool)
        for child, _ in own.sums:
            loose[own.scope.columns.searchsorted(child.scope.columns)] = False
        if loose.any():
            factors.append(self.leaves([own], loose))
        both = (self.builder.product(factors[:-1]), factors[-1]) if factors[1:] else factors[0]
        return [(both, [own.weight])]

    def estimate(self, families: Parametric) -> tuple[Network, Counts]:
        region = np.repeat(np.arange(len(self._columns)), [*map(len, self._columns)])
        scaffold = Scaffold(self.builder.build())
        blank = blank_network(scaffold, Scopes(region, np.concatenate(self._columns)), families)
        placed = blank.placement.leaves
        slots = ranges(placed.offset, np.array(families.sizes)[families.group_of[placed.variable]])
        tallies = np.empty((scaffold.n_leaves, 2, len(slots)))
        tallies[..., slots] = np.concatenate(self._tallies, axis=-1)[: scaffold.n_leaves]
        imagined = Counts(np.full(len(self._counts), _ROWS_AT_A_WEIGHT), tallies[:, 1])
        seen = Counts(np.array(self._counts), tallies[:, 0])
        return maximise(blank, seen.plus(imagined)), imagined


def assemble(root: Slice, families: Parametric) -> Learned:
    """Return the circuit of the tree as it has grown so far."""
    parts, deepest = _Parts(), 0
    finished: list[Inputs] = []
    # Depth first, so that a pass needs few layers' values at once.
    waiting: list[tuple[Sequence[Slice], int, bool]] = [([root], 0, False)]
    while waiting:
        children, depth, is_ready = waiting.pop()
        below, deepest = [own.sums for own in children], max(deepest, depth)
        if not any(below):
            layer = parts.leaves(children, np.ones(len(children[0].scope.columns), bool))
            finished.append([(layer, [own.weight for own in children])])
        elif is_ready:
            sums = [[finished.pop() for _ in pairs] for pairs in below]
            products = map(parts.product, children, sums)
            finished.append([edge for inputs in products for edge in inputs])
        else:
            waiting.append((children, depth, True))
            waiting += [(pair, depth + 1, False) for pairs in below for pair in pairs]
    parts.sum(finished.pop())
    return Learned(*parts.estimate(families), deepest)
