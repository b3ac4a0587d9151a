"""The inner nodes of a circuit that is built by hand (Trapp 2020, definition 3.3)."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError
from sumprod.toolkit.vertices import Vertex, listed


class Node(Vertex):
    """`a * b` is a product and `0.3 * a + 0.7 * b` a sum. Both merge operands that have no name."""

    children: tuple["Node", ...]
    __array_ufunc__ = None  # A NumPy weight on the left must leave the product to the node.

    def __mul__(self, other: Any) -> "Node":
        if isinstance(other, Real):
            return Sum([self], [float(other)])
        if not isinstance(other, Node):
            return NotImplemented
        if isinstance(self, Sum) and len(self.children) == 1 and self.name is None:
            return Sum([Product([*_factors(self.children[0]), *_factors(other)])], self.weights)
        return Product([*_factors(self), *_factors(other)])

    __rmul__ = __mul__

    def __add__(self, other: Any) -> "Sum":
        if not isinstance(other, Node):
            return NotImplemented
        a, b = (n if isinstance(n, Sum) and n.name is None else Sum([n]) for n in (self, other))
        return Sum(a.children + b.children, np.r_[a.weights, b.weights])

    def __radd__(self, other: Any) -> "Node":
        """Python's `sum` starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def _details(self) -> str:
        n_children = len(self.children)
        return f"{n_children:,} {'child' if n_children == 1 else 'children'}" if n_children else ""

    def __repr__(self) -> str:
        named = "" if self.name is None else f"name={self.name!r}"
        return f"{type(self).__name__}({', '.join(filter(None, (self._details(), named)))})"


def _factors(node: Node) -> tuple[Node, ...]:
    return node.children if isinstance(node, Product) and node.name is None else (node,)


class Product(Node):
    """The product of its children. With none it is the constant 1."""

    multiplies = True

    def __init__(self, children: Iterable[Node], *, name: str | None = None) -> None:
        self._set(children=listed(children, Node, "A Product takes a list of nodes.", 0), name=name)


class Sum(Node):
    """A weighted sum of its children. Weights need not add up to 1; by default they are even."""

    weights: FloatArray

    def __init__(
        self,
        children: Iterable[Node],
        weights: Sequence[float] | FloatArray | None = None,
        *,
        name: str | None = None,
    ) -> None:
        nodes = listed(children, Node, "A Sum takes a list of one or more nodes, then weights.")
        self._set(children=nodes, name=name, weights=_checked(weights, len(nodes)))

    def _set(self, **fields: Any) -> None:
        fields["weights"].flags.writeable = False
        super()._set(**fields)


def _checked(weights: Any, n_children: int) -> FloatArray:
    if weights is None:
        return np.full(n_children, 1 / n_children)
    try:
        found = np.array(weights, float)
    except (TypeError, ValueError):
        found = np.empty(0)
    if found.shape != (n_children,):
        raise SumprodError(f"A Sum of {n_children} children takes a list of {n_children} weights.")
    if not (found.min() >= 0 and found.max() < np.inf):
        raise SumprodError("A Sum's weights must be finite and not negative.")
    return found


class Slot(Node):
    """A leaf of a computational graph, which has no scope until `apply_scopes` gives it one."""

    def __init__(self, name: str | None = None) -> None:
        self._set(name=name)


def with_children(node: Node, children: Sequence[Node], weights: Any = None) -> Node:
    """Return a sum or a product like this one, over other children or with other weights."""
    if isinstance(node, Sum):
        return Sum(children, node.weights if weights is None else weights, name=node.name)
    return Product(children, name=node.name) if isinstance(node, Product) else node
