"""A circuit in numbers, in words, and as a picture for Graphviz."""

from decimal import Decimal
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
    return f"{Decimal(count):.2e}"


def _outline(root: Node) -> list[str]:
    """A line an edge. A shared node is spelled out once, and then referred to by its line."""
    lines: list[str] = []
    line_of: dict[Node, int] = {}
    waiting = [(root, "", 0)]
    while waiting:
        node, weight, depth = waiting.pop()
        line = f"{len(lines) + 1:>3} {'  ' * depth}{f'{weight} {node!r}'.lstrip()}"
        lines.append(f"{line}, as on line {line_of[node]}" if node in line_of else line)
        if node not in line_of:
            line_of[node] = len(lines)
            waiting += [(child, weight, depth + 1) for child, weight in reversed(_edges(node))]
    return lines


def _edges(node: Node) -> list[tuple[Node, str]]:
    """Return each child with its weight as text, which is empty under a product."""
    if not isinstance(node, Sum):
        return [(child, "") for child in node.children]
    return [(child, f"{w:.3g}") for child, w in zip(node.children, node.weights, strict=True)]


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
    for node, index in number.items():  # Parents come first, so their marks are known.
        lines.append(f"  n{index} [{_appearance(node)}{_MARKED if node in marked else ''}];")
        for position, (child, weight) in enumerate(_edges(node)):
            style = f"label={_quoted(weight)}"
            if tree and node in marked and tree.choices.get(node, position) == position:
                marked.add(child)
                style += _MARKED
            lines.append(f"  n{index} -> n{number[child]} [{style}];")
    return "\n".join([*lines, "}"])


def _appearance(node: Node) -> str:
    sign = "+" if isinstance(node, Sum) else "×" if node.multiplies else ""
    if not sign:
        label, shape = repr(node), "box"
    else:
        label, shape = (f"{sign} {node.name}", "ellipse") if node.name else (sign, "circle")
    return f"label={_quoted(label)}, shape={shape}"


def _quoted(text: str) -> str:
    printable = "".join(own if own.isprintable() else repr(own)[1:-1] for own in text)
    return f'"{printable.translate(_ESCAPES)}"'
