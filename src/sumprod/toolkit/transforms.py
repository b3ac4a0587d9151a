"""New circuits from old: normalised, pruned, deepened, or with a scope function applied."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from itertools import compress, pairwise
from typing import Any

import numpy as np

from sumprod.checks import require_number, require_whole
from sumprod.errors import SumprodError
from sumprod.table.schema import listing, name_key
from sumprod.toolkit.layout import Layout
from sumprod.toolkit.nodes import Node, Product, Slot, Sum, with_children
from sumprod.toolkit.unpacking import to_nodes
from sumprod.toolkit.validity import ScopeTable, StructureError

MAX_NEW_LAYERS = 10**5


def log_partition(circuit: Any) -> float:
    """Return log S(*): the log of the circuit's total over all rows."""
    return Layout(to_nodes(circuit)).normalised()[1]


def normalised(circuit: Any) -> Node:
    """Return the same graph and distribution, with weights that add up to 1 at every sum."""
    layout = Layout(to_nodes(circuit))
    return layout.rebuilt(layout.normalised()[0], {})


def pruned(circuit: Any, threshold: float = 0.0, collapse: bool = True) -> Node:
    """Drop the edges whose share of their sum is at most `threshold`, bar each sum's heaviest.

    The result is normalised. With `collapse`, a node with one child gives way to it.
    """
    threshold = require_number("threshold", threshold, 0, 1)

    def trimmed(node: Node, children: list[Node]) -> Node:
        weights = None
        if isinstance(node, Sum):
            kept = node.weights > threshold
            kept[node.weights.argmax()] = True
            children = list(compress(children, kept))
            weights = node.weights[kept] / node.weights[kept].sum()
        if collapse and len(children) == 1:
            return children[0]
        return with_children(node, children, weights)

    root = normalised(circuit) if isinstance(circuit, Node) else to_nodes(circuit)
    return root.fold(trimmed)[root]


def deepened(circuit: Any, n_layers: int = 2, sums: Collection[Sum] | None = None) -> Node:
    """Replace some `sums`, or all, by `n_layers` layers of sums each (Trapp 2020, figure 3.6).

    Each layer but the last halves the children. The weights on the way to a child multiply to its
    old weight, so the circuit's value stays the same; every layer has the same total.
    """
    n_layers, root = require_whole("n_layers", n_layers, 1, MAX_NEW_LAYERS), to_nodes(circuit)
    every = {node for node in root.below() if isinstance(node, Sum)}
    chosen = every if sums is None else {sums} if isinstance(sums, Node) else set(sums)
    if not chosen <= every:
        raise SumprodError("sums must be Sum nodes of this very circuit. Take them from below().")

    def renewed(node: Node, children: list[Node]) -> Node:
        if isinstance(node, Sum) and node in chosen:
            return _stacked(node, children, n_layers)
        return with_children(node, children)

    return root.fold(renewed)[root]


def _stacked(node: Sum, children: list[Node], n_layers: int) -> Node:
    """`cuts` has, for each new layer from the top, where its sums' runs of children start."""
    scale, cuts = node.weights.sum() ** (1 / n_layers), [np.array([0, len(children)])]
    for _ in range(n_layers - 1):
        cuts.append(np.union1d(cuts[-1], (cuts[-1][:-1] + cuts[-1][1:]) // 2))
    masses, starts = node.weights, np.arange(len(children))
    for own in reversed(cuts):
        bounds = np.searchsorted(starts, own)
        totals = np.add.reduceat(masses, bounds[:-1])
        children = [
            Sum(children[a:b], scale * masses[a:b] / total if total else None)
            for (a, b), total in zip(pairwise(bounds.tolist()), totals, strict=True)
        ]
        masses, starts = totals, own[:-1]
    (top,) = children
    assert isinstance(top, Sum)
    return with_children(node, top.children, top.weights if masses[0] else 0 * top.weights)


def apply_scopes(
    graph: Node,
    scopes: Mapping[Any, Iterable[Hashable]],
    leaf: Callable[[Slot, Any], Node],
) -> Node:
    """Return the circuit that a scope function picks out of a graph (Trapp 2020, definition 3.10).

    `scopes` gives columns to nodes, or to their names; a `Slot` that it leaves out has none. A slot
    becomes the product of `leaf(slot, column)` over its columns. A node with none is 1, and goes.
    """
    graph = to_nodes(graph)
    given = _checked_scopes(graph, scopes)

    def scope_of(node: Node) -> list[Hashable] | None:
        return given.get(node, given.get(node.name))

    def filled(node: Node, children: list[Node]) -> Node:
        if not isinstance(node, Slot):
            return with_children(node, children)
        return Product([leaf(node, column) for column in scope_of(node) or ()], name=node.name)

    built = graph.fold(filled)
    root = built[graph]
    table = ScopeTable(root)
    try:
        table.require_valid()
    except StructureError as error:  # The paths are the same, but the user holds the graph's nodes.
        error.node = next((old for old, new in built.items() if new is error.node), error.node)
        raise
    for node, new in built.items():
        declared, scope = scope_of(node), table.of[new]
        if declared is not None and set(map(name_key, declared)) != table.keys(scope):
            raise StructureError.at(
                graph,
                node,
                f"given the scope [{listing(declared)}], but its leaves have "
                f"[{table.listing(scope)}]. A node's scope is the union of its children's.",
            )
    return _without_constants(root, table)


def _checked_scopes(graph: Node, scopes: Mapping[Any, Any]) -> dict[Any, list[Hashable]]:
    nodes = graph.below()
    known = {*nodes, *(node.name for node in nodes if node.name is not None)}
    if strangers := [key for key in scopes if key not in known]:
        raise SumprodError(
            f"The graph has no node {strangers[0]!r:.60}. Give a node of it, or its name."
        )
    return {key: [own] if isinstance(own, str | int) else list(own) for key, own in scopes.items()}


def _without_constants(root: Node, table: ScopeTable) -> Node:
    """Drop the children that have no columns, from nodes that have some."""

    def renewed(node: Node, children: list[Node]) -> Node:
        pairs = zip(children, node.children, strict=True)
        return with_children(node, [new for new, old in pairs if table.of[old]] or children)

    return root.fold(renewed)[root]
