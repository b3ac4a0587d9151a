"""A circuit of any size as a small tree: the layers that most rows pass through."""

import heapq
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.engine.layout import LEAF, NO_LAYER, PRODUCT, SUM

_MOST_ALTERNATIVES = 3
_NEGLIGIBLE = 0.02  # of an even share of a sum's rows


@dataclass(eq=False)
class Branch:
    """Either a tip, with columns or with `n_left_out` alternatives, or a fork."""

    share: float  # of all rows
    layer: int = NO_LAYER
    n_mixed: int = 0  # inputs of each sum in the layer; 0 for a product or a tip
    is_choice: bool = False  # Its children are alternatives, and not factors.
    children: list["Branch"] = field(default_factory=list)
    columns: list[int] = field(default_factory=list)
    is_folded: bool = False  # There is more structure over its columns.
    n_left_out: int = 0


class Outliner:
    """Opens the sums with most rows and columns first, while there is room for more tips."""

    def __init__(self, circuit: Circuit, most_tips: int) -> None:
        self.circuit, self.layers = circuit, circuit.layers
        self.root = len(self.layers.kind) - 1
        self._room, self._arrivals = most_tips, count()
        self._folded: list[tuple[float, int, Branch, FloatArray]] = []  # a heap

    def edges(self, layer: int) -> list[list[int]]:
        own = slice(*self.layers.edge_start[layer : layer + 2])
        pairs = zip(self.layers.left[own].tolist(), self.layers.right[own].tolist(), strict=True)
        return [[child for child in pair if child != NO_LAYER] for pair in pairs]

    def _factors(self, edge: list[int], flow: FloatArray) -> list[tuple[int, FloatArray]]:
        """Follow the flow into an outer product down to the sums and leaves that it multiplies."""

        def split(children: list[int], joint: FloatArray) -> list[tuple[int, FloatArray]]:
            if len(children) == 1:
                return [(children[0], joint)]
            table = joint.reshape(self.layers.width[children])
            return [(children[1], table.sum(axis=0)), (children[0], table.sum(axis=1))]

        found, waiting = [], split(edge, flow)
        while waiting:
            layer, own = waiting.pop()
            if self.layers.kind[layer] in (LEAF, SUM):
                found.append((layer, own))
            elif self.layers.kind[layer] == PRODUCT:
                waiting += [(child, own) for child in reversed(self.edges(layer)[0])]
            else:
                waiting += split(self.edges(layer)[0], own)
        return found

    def scope(self, layer: int) -> list[int]:
        """A sum's inputs all have one scope, so its first tells."""
        found, waiting, terms = list[int](), [layer], self.circuit.terms
        while waiting:
            layer = waiting.pop()
            found += terms.column[slice(*terms.start[layer : layer + 2])].tolist()
            waiting += self.edges(layer)[0] if self.layers.kind[layer] != LEAF else []
        return sorted(found)

    def inputs(self, layer: int, flow: FloatArray) -> list[tuple[list[int], FloatArray]]:
        """Return a sum layer's edges with the flow into each, the heaviest first."""
        weights = self.circuit.weights[slice(*self.layers.weight_start[layer : layer + 2])]
        edges = self.edges(layer)
        ends = np.cumsum([self.layers.width[edge].prod() for edge in edges])[:-1]
        flows = np.split(flow @ weights.reshape(len(flow), -1), ends)
        return sorted(zip(edges, flows, strict=True), key=lambda found: -found[1].sum())

    def outline(self, edge: list[int]) -> Branch:
        """Return the tree under an edge. An outliner serves once."""
        root = self._product(edge, np.ones(1))
        while self._folded and self._room > 0:
            *_, branch, flow = heapq.heappop(self._folded)
            self._open(branch, flow)
        return root

    def _product(self, edge: list[int], flow: FloatArray) -> Branch:
        """Return a tip for each sum under an edge, and one for all the single columns."""
        plain, sums = Branch(flow.sum()), []
        for layer, own in self._factors(edge, flow):
            columns = self.scope(layer)
            if self.layers.kind[layer] == LEAF or len(columns) < 2:
                plain.columns += columns
            else:
                sums.append((Branch(own.sum(), layer, columns=columns, is_folded=True), own))
        tips, most = [plain] if plain.columns or not sums else [], max(self._room, 2)
        if len(tips) + len(sums) > most:  # The narrowest sums join the single columns.
            sums.sort(key=lambda found: -len(found[0].columns))
            plain.columns += [column for tip, _ in sums[most - 1 :] for column in tip.columns]
            plain.is_folded, tips, sums = True, [plain], sums[: most - 1]
        for tip, own in sums:
            priority = -tip.share * len(tip.columns)
            heapq.heappush(self._folded, (priority, next(self._arrivals), tip, own))
            tips.append(tip)
        self._room -= len(tips)
        return tips[0] if len(tips) == 1 else Branch(flow.sum(), children=tips)

    def _open(self, branch: Branch, flow: FloatArray) -> None:
        """Turn a folded tip into a fork."""
        inputs = self.inputs(branch.layer, flow)
        least = _NEGLIGIBLE * flow.sum() / len(inputs)
        inputs = [found for found in inputs if found[1].sum() >= least]
        # A line for a single input that is left out might as well show it.
        n_shown = len(inputs) if len(inputs) <= _MOST_ALTERNATIVES + 1 else _MOST_ALTERNATIVES
        self._room += 1
        children = [self._product(*found) for found in inputs[:n_shown]]
        if rest := [own.sum() for _, own in inputs[n_shown:]]:
            children.append(Branch(sum(rest), n_left_out=len(rest)))
            self._room -= 1
        branch.n_mixed, branch.is_choice = sum(len(own) for _, own in inputs), len(inputs) > 1
        is_plain_product = len(children) == 1 and children[0].children
        branch.children = children[0].children if is_plain_product else children
        branch.columns, branch.is_folded = [], False
