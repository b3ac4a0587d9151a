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
    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self.layers = circuit, circuit.layers
        self.root = len(self.layers.kind) - 1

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

    def outline(self, edge: list[int], most_tips: int) -> Branch:
        """Open the sums under an edge, those with most rows and columns first, while tips last."""
        waiting, order, n_tips = list[tuple[float, int, Branch, FloatArray]](), count(), 0

        def multiplied(edge: list[int], flow: FloatArray) -> Branch:
            nonlocal n_tips
            tips, plain = [], Branch(flow.sum())
            for layer, own in self._factors(edge, flow):
                columns = self.scope(layer)
                if self.layers.kind[layer] == LEAF or len(columns) < 2:
                    plain.columns += columns
                else:
                    tips.append(Branch(own.sum(), layer, columns=columns, is_folded=True))
                    priority = -own.sum() * len(columns)
                    heapq.heappush(waiting, (priority, next(order), tips[-1], own))
            tips = [plain] * bool(plain.columns or not tips) + tips
            n_tips += len(tips)
            return tips[0] if len(tips) == 1 else Branch(flow.sum(), children=tips)

        root = multiplied(edge, np.ones(1))
        while waiting and n_tips < most_tips:
            *_, branch, flow = heapq.heappop(waiting)
            inputs = self.inputs(branch.layer, flow)
            least = _NEGLIGIBLE * flow.sum() / len(inputs)
            inputs = [found for found in inputs if found[1].sum() >= least]
            n_shown = _MOST_ALTERNATIVES + (len(inputs) == _MOST_ALTERNATIVES + 1)
            children = [multiplied(*found) for found in inputs[:n_shown]]
            if rest := [own.sum() for _, own in inputs[n_shown:]]:
                children.append(Branch(sum(rest), n_left_out=len(rest)))
            n_tips += bool(rest) - 1
            branch.n_mixed, branch.is_choice = sum(len(own) for _, own in inputs), len(inputs) > 1
            is_plain_product = len(children) == 1 and children[0].children
            branch.children = children[0].children if is_plain_product else children
            branch.columns, branch.is_folded = [], False
        return root
