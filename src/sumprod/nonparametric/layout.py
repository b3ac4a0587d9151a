"""A state's tree as the layers of a circuit.

Group nodes are folded into their sums' weights. A sum's last input stands for all the branches that
no row has taken: it is the product of its columns' empty leaves, and sums with one scope share it.
A sum that cannot branch is left out, so a flat tree becomes a mixture of products of leaves.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from sumprod.arrays import IntArray
from sumprod.circuit.layers import LayerBuilder, starts
from sumprod.engine.layout import Layers
from sumprod.nonparametric.gibbs.arrays import DEEPEST
from sumprod.nonparametric.state import State

_Term: TypeAlias = tuple[int, int]  # a column, and a leaf counted from the column's first
_Built: TypeAlias = int | list[_Term]  # a layer, or the terms of a leaf layer that may yet grow


class Layout(NamedTuple):
    layers: Layers
    weights: IntArray  # which of the products, the leaves and then the sums gives each weight
    n_terms: IntArray  # (n_layers,)
    column: IntArray  # (n_terms,)
    seat: IntArray  # (n_terms,) the term's first leaf; a column's last leaf is the empty one


def lay_out(state: State) -> Layout:
    builder = _Builder(state)
    builder.layer(builder.visit(0)[0])
    layers = builder.layers.build()
    layer, column, seat = np.array(builder.terms).T
    n_terms = np.bincount(layer, minlength=len(layers.kind))
    return Layout(layers, np.array(builder.weights, np.int64), n_terms, column, seat)


class _Builder:
    """Goes depth first, so that a pass has few layers in hand at a time."""

    def __init__(self, state: State) -> None:
        self.layers = LayerBuilder()
        self.terms: list[tuple[int, int, int]] = []
        self.weights: list[int] = []
        self._empty: dict[int, int] = {}  # by scope, which has a bit for each column
        self._halves: dict[int, tuple[int, int]] = {}

        self._n_products = len(state.product_parent)
        parents = np.r_[state.product_parent, state.leaf_parent].tolist()
        self._first_unopened = len(parents)
        self._children: list[list[int]] = [[] for _ in state.sum_rows]
        for child, parent in enumerate(parents):
            self._children[parent].append(child)

        n_leaves, given = state.leaves_per_column, state.concentrations
        seat = np.arange(n_leaves.sum()) - starts(n_leaves)[state.leaf_column]
        self._leaves = list(zip(state.leaf_column.tolist(), seat.tolist(), strict=True))
        self._empty_seat = n_leaves.tolist()
        level = np.minimum(state.sum_level, DEEPEST)
        branches = (given.groups[level] > 0) | (given.products[level] > 0)
        branches[state.leaf_parent] = given.leaves[state.leaf_column] > 0
        self._branches = branches.tolist()

    def visit(self, node: int) -> tuple[_Built, int]:
        """Build a sum; return it and its scope."""
        children = self._children[node]
        if children[0] >= self._n_products:
            term = self._leaves[children[0] - self._n_products]
            scope = 1 << term[0]
            if not self._branches[node]:
                return [term], scope
            inputs: list[int | tuple[int, int]] = [self.layer([term], len(children))]
        else:
            inputs = []
            for product in children:
                left, on_left = self.visit(2 * product + 1)
                right, on_right = self.visit(2 * product + 2)
                scope = on_left | on_right
                self._halves.setdefault(scope, (on_left, on_right))
                if not (isinstance(left, list) and isinstance(right, list)):
                    inputs.append((self.layer(left), self.layer(right)))
                elif self._branches[node]:
                    inputs.append(self.layer(left + right))
                else:
                    return left + right, scope
        inputs.append(self._empty_layer(scope))
        self.weights += [*children, self._first_unopened + node]
        return self.layers.sum(1, inputs), scope

    def layer(self, built: _Built, width: int = 1) -> int:
        if isinstance(built, int):
            return built
        layer = self.layers.leaf(width)
        self.terms += [(layer, *term) for term in built]
        return layer

    def _empty_layer(self, scope: int) -> int:
        if scope not in self._empty:
            if scope in self._halves:
                layer = self.layers.product([*map(self._empty_layer, self._halves[scope])])
            else:
                column = scope.bit_length() - 1
                layer = self.layer([(column, self._empty_seat[column])])
            self._empty[scope] = layer
        return self._empty[scope]
