"""How many nodes, edges and induced trees a circuit has. Layers are counted without any nodes."""

from math import prod
from typing import NamedTuple

import numpy as np

from sumprod.circuit.circuit import Circuit
from sumprod.engine.layout import LEAF, NO_LAYER, PRODUCT, SUM, parent_of_edges
from sumprod.table.schema import name_key
from sumprod.toolkit.nodes import Node, Sum


class Census(NamedTuple):
    """The sizes of a circuit. A shared node counts once."""

    n_columns: int
    n_sums: int
    n_products: int
    n_leaves: int
    n_edges: int
    n_weights: int
    depth: int  # edges on the longest way down
    n_trees: int

    @property
    def n_nodes(self) -> int:
        return self.n_sums + self.n_products + self.n_leaves


def node_census(root: Node) -> Census:
    def measure(node: Node, below: list[tuple[int, int]]) -> tuple[int, int]:
        """Return the depth, and the number of trees."""
        depths, n_trees = zip(*below, strict=True) if below else ([-1], [1])
        return 1 + max(depths), prod(n_trees) if node.multiplies else sum(n_trees)

    found = root.fold(measure)
    sums = [node for node in found if isinstance(node, Sum)]
    n_products = sum(node.multiplies for node in found)
    return Census(
        n_columns=len({name_key(name) for node in found for name in node.columns}),
        n_sums=len(sums),
        n_products=n_products,
        n_leaves=len(found) - len(sums) - n_products,
        n_edges=sum(len(node.children) for node in found),
        n_weights=sum(len(node.children) for node in sums),
        depth=found[root][0],
        n_trees=found[root][1],
    )


def layer_census(circuit: Circuit) -> Census:
    """Count what `to_nodes` would build. A layer is dense, so all its units count alike."""
    n_products, n_product_edges = _count_products(circuit)
    depth, n_trees = _depth_and_trees(circuit)
    return Census(
        n_columns=len(circuit.columns),
        n_sums=int(circuit.layers.width @ (circuit.layers.kind == SUM)),
        n_products=n_products,
        n_leaves=circuit.n_leaves,
        n_edges=len(circuit.weights) + n_product_edges,
        n_weights=len(circuit.weights),
        depth=depth,
        n_trees=n_trees,
    )


def _count_products(circuit: Circuit) -> tuple[int, int]:
    """Return the number of product nodes, and of their edges."""
    layers, n_terms = circuit.layers, np.diff(circuit.terms.start)
    of_leaves = layers.width * ((layers.kind == LEAF) & (n_terms != 1))
    # Sums that mix the same pair of layers share its outer product.
    is_outer = (layers.left != NO_LAYER) & (layers.kind[parent_of_edges(layers)] != PRODUCT)
    left, right = np.unique([layers.left[is_outer], layers.right[is_outer]], axis=1)
    n_pairs = layers.width[left] @ layers.width[right] + layers.width @ (layers.kind == PRODUCT)
    return int(of_leaves.sum() + n_pairs), int(of_leaves @ n_terms + 2 * n_pairs)


def _depth_and_trees(circuit: Circuit) -> tuple[int, int]:
    kind, width, edge_start, left, right, _ = (field.tolist() for field in circuit.layers)
    n_terms = np.diff(circuit.terms.start).tolist()
    # One more place at the end stands for `NO_LAYER`.
    depth, n_trees, width = [0] * len(kind) + [-1], [1] * (len(kind) + 1), [*width, 1]
    for layer in range(len(kind)):
        edges = [(left[edge], right[edge]) for edge in range(*edge_start[layer : layer + 2])]
        if kind[layer] == LEAF:
            depth[layer] = int(n_terms[layer] > 1)
        elif kind[layer] == SUM:
            depth[layer] = 1 + max(max(depth[a], depth[b]) + (a != NO_LAYER) for a, b in edges)
            n_trees[layer] = sum(width[a] * n_trees[a] * width[b] * n_trees[b] for a, b in edges)
        else:
            ((a, b),) = edges
            depth[layer], n_trees[layer] = 1 + max(depth[a], depth[b]), n_trees[a] * n_trees[b]
    return depth[-2], n_trees[-2]
