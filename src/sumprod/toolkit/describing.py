"""A circuit in numbers, in words, and as a picture for Graphviz."""

from math import log10
from typing import Any

from sumprod.checks import require_whole
from sumprod.errors import SumprodError
from sumprod.toolkit.counting import Census, layer_census, node_census
from sumprod.toolkit.nodes import Node, Sum
from sumprod.toolkit.trees import InducedTree
from sumprod.toolkit.unpacking import circuit_of, to_nodes

# A label reads backslashes, quotes and HTML entities.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_MARKED = ', color="#c0392b", penwidth=2'


def census(circuit: Any) -> Census:
    """Count a circuit's nodes, edges and induced trees. A wide model is not turned into nodes."""
    if isinstance(circuit, Node) or hasattr(circuit, "nodes_"):
        return node_census(to_nodes(circuit))
    return layer_census(circuit_of(circuit))


def count_trees(circuit: Any) -> int:
    """Return the exact number of induced trees, those of weight 0 included."""
    return census(circuit).n_trees


def summary(circuit: Any, max_lines: int = 40) -> str:
    """Return a circuit's sizes, and an outline of its nodes if that fits in `max_lines`."""
    max_lines, sizes = require_whole("max_lines", max_lines, 0, 10**6), census(circuit)
    lines = [
        f"columns: {sizes.n_columns:,}; depth: {sizes.depth:,}; "
        f"induced trees: {_large(sizes.n_trees)}",
        f"sums: {sizes.n_sums:,}; products: {sizes.n_products:,}; leaves: {sizes.n_leaves:,}; "
        f"edges: {sizes.n_edges:,}; weights: {sizes.n_weights:,}",
    ]
    return "\n".join(lines + (_outline(to_nodes(circuit)) if sizes.n_edges < max_lines else []))


def _large(count: int) -> str:
    """Python refuses to print a very long integer, and a float would overflow."""
    if count < 10**15:
        return f"{count:,}"
    power = int(log10(count))
    return f"{10 ** (log10(count) - power):.2f}e+{power}"


def _outline(root: Node) -> list[str]:
    """A line an edge. A shared node is spelled out once, and then referred to by its line."""
    lines, first, waiting = list[str](), dict[Node, int](), [(root, "", 0)]
    while waiting:
        node, weight, depth = waiting.pop()
        again = f", as on line {first[node]}" if node in first else ""
        lines.append(f"{len(lines) + 1:>3} {'  ' * depth}{weight}{node!r}{again}")
        if not again:
            first[node], weights = len(lines), [f"{w} " for w in _weights(node)]
            pairs = zip(node.children, weights or [""] * len(node.children), strict=True)
            waiting += reversed([(*pair, depth + 1) for pair in pairs])
    return lines


def _weights(node: Node) -> list[str]:
    return [f"{weight:.3g}" for weight in node.weights] if isinstance(node, Sum) else []


def to_dot(circuit: Any, max_edges: int = 5000) -> str:
    """Return a circuit in Graphviz's DOT language. An `InducedTree` is drawn marked in its own."""
    tree = circuit if isinstance(circuit, InducedTree) else None
    source = tree.root if tree else circuit
    if (n_edges := census(source).n_edges) > require_whole("max_edges", max_edges, 0, 10**8):
        raise SumprodError(
            f"The circuit has {n_edges:,} edges, too many to draw. Prune it, or raise max_edges."
        )
    root = to_nodes(source)
    number = {node: index for index, node in enumerate(reversed(root.below()))}
    marked, lines = {root} if tree else set(), ["digraph circuit {", "  ordering=out;"]
    for node, index in number.items():  # Parents come first.
        sign = "+" if isinstance(node, Sum) else "×" if node.multiplies else ""
        label = _quoted(f"{sign} {node.name}" if sign and node.name else sign or repr(node))
        shape = "ellipse" if sign and node.name else "circle" if sign else "box"
        lines.append(f"  n{index} [label={label}, shape={shape}{_MARKED * (node in marked)}];")
        labels = _weights(node) or [""] * len(node.children)
        for position, child in enumerate(node.children):
            taken = bool(tree and node in marked and tree.choices.get(node, position) == position)
            marked.update([child] * taken)
            style = f"label={_quoted(labels[position])}{_MARKED * taken}"
            lines.append(f"  n{index} -> n{number[child]} [{style}];")
    return "\n".join([*lines, "}"])


def _quoted(text: str) -> str:
    printable = "".join(own if own.isprintable() else repr(own)[1:-1] for own in text)
    return f'"{printable.translate(_ESCAPES)}"'
