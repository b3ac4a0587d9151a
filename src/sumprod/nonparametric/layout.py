"""A state's tree as the layers of a circuit.

Group nodes are folded into their sums' weights. A sum's last input stands for all the branches that
no row has taken: it is the product of its columns' empty leaves, and sums with one scope share it.

A pass spends far more on a layer than on a weight. So sums with one scope share a layer, in which
each has weight 0 for the children of the others.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from sumprod.arrays import IntArray
from sumprod.circuit.circuit import Terms
from sumprod.circuit.layers import LayerBuilder, starts
from sumprod.engine.blocks import split
from sumprod.engine.layout import Layers
from sumprod.nonparametric.state import State

_WIDEST = 12  # sums of a layer, whose weights grow as the square of that
NO_EDGE = -1


class Layout(NamedTuple):
    """Edges are numbered by what they lead to: products, leaves, each sum's unopened branches."""

    layers: Layers
    edges: IntArray  # (n_weights,) the tree's edge that has each weight, or `NO_EDGE`
    terms: Terms  # A column's last leaf is the empty one.
    leaves: IntArray  # (n_leaves,) the state's leaves, in the circuit's order


def lay_out(state: State) -> Layout:
    return _lay_out_mixture(state) if state.is_flat else _TreeBuilder(state).build()


def _lay_out_mixture(state: State) -> Layout:
    """Only the root branches, so one layer holds every branch's product of leaves."""
    branch = np.arange(len(state.product_parent))  # of the root, which each product is in
    while (parent := state.product_parent[branch]).any():
        branch = np.where(parent, (parent - 1) // 2, branch)
    edges = np.append(np.unique(branch), len(branch) + len(state.leaf_parent))
    builder, columns = LayerBuilder(), np.arange(state.sum_size[0])
    builder.sum(1, [builder.leaf(len(edges))])
    terms = Terms(starts([len(columns), 0]), columns, np.zeros_like(columns))
    leaves = np.lexsort((branch[(state.leaf_parent - 1) // 2], state.leaf_column))
    return Layout(builder.build(), edges, terms, leaves)


def _scopes(state: State) -> list[int]:
    """Return each sum's scope, with a bit for each column."""
    scopes, bits = [0] * len(state.sum_rows), [1 << j for j in range(state.sum_size[0])]
    for node, column in zip(state.leaf_parent.tolist(), state.leaf_column.tolist(), strict=True):
        scopes[node] = bits[column]
    for product, node in reversed(list(enumerate(state.product_parent.tolist()))):
        scopes[node] = scopes[2 * product + 1] | scopes[2 * product + 2]
    return scopes


class _TreeBuilder:
    """Goes depth first, so that a pass has few layers in hand at a time."""

    def __init__(self, state: State) -> None:
        self._layers = LayerBuilder()
        self._edges: list[int] = []
        self._terms: list[tuple[int, int, int]] = []  # layer, column, first leaf
        self._leaves: list[list[int]] = [[] for _ in range(state.sum_size[0])]  # edges, by column
        self._empty: dict[int, int] = {}  # by scope, the layer for unopened branches

        self._scopes, self._n_leaves = _scopes(state), state.leaves_per_column.tolist()
        self._n_products = len(state.product_parent)
        self._parents = np.append(state.product_parent, state.leaf_parent).tolist()
        self._children: list[list[int]] = [[] for _ in self._scopes]
        for edge, parent in enumerate(self._parents):
            self._children[parent].append(edge)

    def build(self) -> Layout:
        self._add_sums([0])
        layers, (layer, column, first_leaf) = self._layers.build(), np.array(self._terms).T
        terms = Terms(starts(np.bincount(layer, minlength=len(layers.kind))), column, first_leaf)
        leaves = np.concatenate(self._leaves) - self._n_products
        return Layout(layers, np.array(self._edges), terms, leaves)

    def _add_sums(self, nodes: list[int]) -> int:
        """Return a layer whose units are these sums, which have one scope."""
        scope = self._scopes[nodes[0]]
        edges = [edge for node in nodes for edge in self._children[node]]
        inputs: list[int | tuple[int, int]]
        if scope.bit_count() == 1:
            inputs = [self._add_leaves(scope, edges)]
        else:
            batches = self._batches(edges)
            inputs = [self._add_products(scope, batch) for batch in batches]
            edges = [product for batch in batches for product in batch]
        parents = [self._parents[edge] for edge in edges]
        for node in nodes:
            self._edges += [
                e if p == node else NO_EDGE for e, p in zip(edges, parents, strict=True)
            ]
            self._edges.append(len(self._parents) + node)
        return self._layers.sum(len(nodes), [*inputs, self._empty[scope]])

    def _halves(self, product: int) -> list[int]:
        """Return a product's two sums, in an order that depends only on their scopes."""
        return sorted((2 * product + 1, 2 * product + 2), key=self._scopes.__getitem__)

    def _batches(self, products: list[int]) -> list[list[int]]:
        """Part products into batches that split their columns alike."""
        by_split = defaultdict(list)
        for product in products:
            by_split[self._scopes[self._halves(product)[0]]].append(product)
        return [alike[part] for alike in by_split.values() for part in split(len(alike), _WIDEST)]

    def _add_products(self, scope: int, products: list[int]) -> int | tuple[int, int]:
        lefts, rights = map(list, zip(*map(self._halves, products), strict=True))
        pair = self._add_sums(lefts), self._add_sums(rights)
        if scope not in self._empty:
            halves = [self._empty[self._scopes[nodes[0]]] for nodes in (lefts, rights)]
            self._empty[scope] = self._layers.product(halves)
        # A sum multiplies a pair of single units itself.
        return pair if len(products) == 1 else self._layers.product(pair)

    def _add_leaves(self, scope: int, edges: list[int]) -> int:
        column = scope.bit_length() - 1
        if scope not in self._empty:
            self._empty[scope] = self._layers.leaf(1)
            self._terms.append((self._empty[scope], column, self._n_leaves[column]))
        layer = self._layers.leaf(len(edges))
        self._terms.append((layer, column, len(self._leaves[column])))
        self._leaves[column] += edges
        return layer
