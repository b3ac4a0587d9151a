"""How many nodes, edges and induced trees a circuit has. Layers are counted without any nodes."""

from collections import Counter
from math import prod
from typing import NamedTuple

import numpy as np

from sumprod.circuit.circuit import Circuit
from sumprod.engine.layout import LEAF, NO_LAYER, PRODUCT, SUM
from sumprod.table.schema import name_key
from sumprod.toolkit.nodes import Node, Sum


class Census(NamedTuple):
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
        depths, n_trees = zip(*below, strict=True) if below else ([-1], [1])
        return 1 + max(depths), prod(n_trees) if node.multiplies else sum(n_trees)

    found = root.fold(measure)
    sums = [node for node in found if isinstance(node, Sum)]
    n_products = sum(node.multiplies for node in found)
    return Census(
        len({name_key(name) for node in found for name in node.columns}),
        len(sums),
        n_products,
        len(found) - len(sums) - n_products,
        sum(len(node.children) for node in found),
        sum(len(node.children) for node in sums),
        *found[root],
    )


def layer_census(circuit: Circuit) -> Census:
    """Count what `to_nodes` would build. A layer is dense, so all its units count alike."""
    kind, width, edge_start, left, right, _ = (field.tolist() for field in circuit.layers)
    n_terms = np.diff(circuit.terms.start).tolist()
    depth, n_trees = [0] * len(kind) + [-1], [1] * (len(kind) + 1)  # The last is `NO_LAYER`'s.
    products: Counter[int] = Counter()  # by their number of children
    paired: set[tuple[int, int]] = set()
    for layer, n_units in enumerate(width):
        edges = [(left[edge], right[edge]) for edge in range(*edge_start[layer : layer + 2])]
        if kind[layer] == LEAF:
            products[n_terms[layer]] += n_units * (n_terms[layer] != 1)
            depth[layer] = int(n_terms[layer] > 1)
            continue
        deepest = max(max(depth[a], depth[b]) + (a != NO_LAYER) for a, b in edges)
        depth[layer] = deepest + (kind[layer] == SUM)
        if kind[layer] == PRODUCT:
            products[2] += n_units
        else:
            paired.update(edge for edge in edges if edge[0] != NO_LAYER)
        n_trees[layer] = sum(
            n_trees[a] * n_trees[b] * (kind[layer] != SUM or width[b] * (a == NO_LAYER or width[a]))
            for a, b in edges
        )
    products[2] += sum(width[a] * width[b] for a, b in paired)
    n_weights = len(circuit.weights)
    return Census(
        len(circuit.columns),
        int(circuit.layers.width @ (circuit.layers.kind == SUM)),
        products.total(),
        circuit.n_leaves,
        n_weights + sum(n_children * count for n_children, count in products.items()),
        n_weights,
        depth[-2],
        n_trees[-2],
    )
