"""Building and joining the flat arrays of layers."""

from collections.abc import Sequence

import numpy as np

from sumprod.arrays import IntArray
from sumprod.engine.layout import LEAF, NO_LAYER, OUTER, PRODUCT, SUM, Layers, parent_of_edges


def starts(lengths: IntArray | Sequence[int]) -> IntArray:
    """Return where consecutive runs of these lengths start, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(first: IntArray, lengths: IntArray) -> IntArray:
    """Return the ranges that begin at `first` and have these lengths, end to end."""
    bounds = starts(lengths)
    return np.repeat(first - bounds[:-1], lengths) + np.arange(bounds[-1])


def edge_sizes(layers: Layers) -> IntArray:
    """Return how many units each edge's outer product has."""
    n_left = np.where(layers.left == NO_LAYER, 1, layers.width[layers.left])
    return n_left * layers.width[layers.right]


def new_layers(
    kind: IntArray, width: IntArray, n_edges: IntArray, left: IntArray, right: IntArray
) -> Layers:
    layers = Layers(kind, width, starts(n_edges), left, right, np.empty(0, np.int64))
    n_inputs = np.bincount(parent_of_edges(layers), edge_sizes(layers), len(kind)).astype(np.int64)
    return layers._replace(weight_start=starts((kind == SUM) * width * n_inputs))


def sum_starts(layers: Layers) -> IntArray:
    """Return where the weights of each sum unit start, and then their number."""
    sums = layers.kind == SUM
    n_inputs = np.diff(layers.weight_start)[sums] // layers.width[sums]
    return starts(np.repeat(n_inputs, layers.width[sums]))


class LayerBuilder:
    """Collects layers, children first. A new layer is known by its number."""

    def __init__(self) -> None:
        self.width: list[int] = []
        self._kind: list[int] = []
        self._n_edges: list[int] = []
        self._edges: list[tuple[int, int]] = []

    def _add(self, kind: int, width: int, edges: Sequence[tuple[int, int]]) -> int:
        self._kind.append(kind)
        self.width.append(width)
        self._n_edges.append(len(edges))
        self._edges += edges
        return len(self.width) - 1

    def leaf(self, width: int) -> int:
        return self._add(LEAF, width, [])

    def product(self, children: Sequence[int]) -> int:
        """Multiply layers of one width unit by unit, two at a time."""
        layer = children[0]
        for child in children[1:]:
            layer = self._add(PRODUCT, self.width[layer], [(layer, child)])
        return layer

    def outer(self, children: Sequence[int]) -> int | tuple[int, int]:
        """Return the outer product of layers as an input for `sum`; the last varies fastest."""
        layer = children[0]
        for child in children[1:-1]:
            layer = self._add(OUTER, self.width[layer] * self.width[child], [(layer, child)])
        return (layer, children[-1]) if len(children) > 1 else layer

    def sum(self, width: int, inputs: Sequence[int | tuple[int, int]]) -> int:
        """Mix the units of layers, and the outer products of pairs of layers."""
        edges = [given if isinstance(given, tuple) else (NO_LAYER, given) for given in inputs]
        return self._add(SUM, width, edges)

    def build(self) -> Layers:
        left, right = np.array(self._edges, np.int64).reshape(-1, 2).T.copy()
        kind, width, n_edges = np.array([self._kind, self.width, self._n_edges], np.int64)
        return new_layers(kind, width, n_edges, left, right)


def mixture_layers(components: Sequence[Layers]) -> Layers:
    """Lay the components end to end under one new sum."""
    first = starts([len(layers.kind) for layers in components])
    pairs = list(zip(components, first, strict=False))
    lefts = [np.where(c.left == NO_LAYER, NO_LAYER, c.left + shift) for c, shift in pairs]
    return new_layers(
        kind=np.concatenate([*(layers.kind for layers in components), [SUM]]),
        width=np.concatenate([*(layers.width for layers in components), [1]]),
        n_edges=np.concatenate([*(np.diff(c.edge_start) for c in components), [len(components)]]),
        left=np.concatenate([*lefts, np.full(len(components), NO_LAYER)]),
        right=np.concatenate([*(c.right + shift for c, shift in pairs), first[1:] - 1]),
    )
