"""Induced trees: the components of the mixture that a circuit stands for (Trapp 2020, 3.1.1)."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import exp
from typing import Any

import numpy as np

from sumprod.errors import SumprodError
from sumprod.table.encode import encode_value
from sumprod.table.schema import name_key
from sumprod.toolkit.layout import Layout
from sumprod.toolkit.nodes import Node, Product, Sum
from sumprod.toolkit.unpacking import circuit_of, schema_of, to_nodes

Row = Mapping[Any, Any]


@dataclass(frozen=True, repr=False)
class InducedTree:
    """One child of every sum that it reaches, and all the children of every product."""

    root: Node
    choices: dict[Sum, int]  # the index of the child taken, from the root down
    leaves: tuple[Node, ...]
    log_weight: float

    @property
    def weight(self) -> float:
        """The product of its edges' weights; or, given a row, its posterior probability."""
        return exp(self.log_weight)

    def component(self) -> Product:
        """Return its distribution: the product of its leaves."""
        return Product(self.leaves)

    def __repr__(self) -> str:
        return f"InducedTree({len(self.choices):,} choices, log_weight={self.log_weight:.6g})"


def induced_trees(circuit: Any, given: Row | None = None) -> Iterator[InducedTree]:
    """Return the trees one by one. `given` is a row, or part of one, to weigh them by."""
    return _every_tree(_Weighing(circuit, given))


def _every_tree(weigh: "_Weighing") -> Iterator[InducedTree]:
    """Count like an odometer, with a wheel for each sum in the order in which it is met."""
    wheels: list[tuple[Sum, int]] = []
    settings: Iterator[int] = iter(())

    def choose(node: Sum) -> int:
        wheels.append((node, next(settings, 0)))
        return wheels[-1][1]

    while True:
        yield weigh.tree(choose)
        while wheels and wheels[-1][1] == len(wheels[-1][0].children) - 1:
            wheels.pop()
        if not wheels:
            return
        *kept, last = (index for _, index in wheels)
        settings = iter([*kept, last + 1])
        wheels.clear()


def heaviest_tree(circuit: Any, given: Row | None = None) -> InducedTree:
    """Return the most probable tree given a row: in a deterministic circuit, the row's only one."""
    weigh = _Weighing(circuit, given)
    best = weigh.upward(np.max)
    return weigh.tree(lambda node: int(_terms(node, [best[c] for c in node.children]).argmax()))


def _terms(node: Sum, log_values: list[float]) -> Any:
    with np.errstate(divide="ignore"):
        return np.log(node.weights) + log_values


class _Weighing:
    """Weighs a circuit's trees, given a row or not."""

    def __init__(self, source: Any, given: Row | None) -> None:
        self.root = to_nodes(source)
        self.log_leaves = {} if given is None else _log_leaves(self.root, given, source)
        self.log_total = 0.0 if given is None else self.upward(np.logaddexp.reduce)[self.root]
        if self.log_total == -np.inf:
            raise SumprodError("The row has probability 0, so it has no tree. Check its values.")

    def upward(self, mix: Callable[[Any], Any]) -> dict[Node, float]:
        def log_value(node: Node, below: list[float]) -> float:
            if isinstance(node, Sum):
                return float(mix(_terms(node, below)))
            return sum(below, self.log_leaves.get(node, 0.0))

        return self.root.fold(log_value)

    def tree(self, choose: Callable[[Sum], int]) -> InducedTree:
        choices, weights, leaves, waiting = {}, [], [], [self.root]
        while waiting:
            node = waiting.pop()
            if isinstance(node, Sum):
                index = choices[node] = choose(node)
                weights.append(node.weights[index])
                waiting.append(node.children[index])
            elif node.multiplies:
                waiting += reversed(node.children)
            else:
                leaves.append(node)
        with np.errstate(divide="ignore"):
            log_weight = float(np.log(weights).sum()) - self.log_total
        log_weight += sum(self.log_leaves.get(leaf, 0.0) for leaf in leaves)
        return InducedTree(self.root, choices, tuple(leaves), log_weight)


def _log_leaves(root: Node, row: Row, source: Any) -> dict[Node, float]:
    """Return what the row's cells score in their leaves. A gap has no entry."""
    if not hasattr(row, "items"):
        raise SumprodError("given must be one row: a dict, or a Series such as table.iloc[0].")
    layout, found = Layout(root), dict[Node, float]()
    fitted = layout.schema() if isinstance(source, Node) else schema_of(circuit_of(source))
    for name, value in row.items():
        if fitted[name].kind == "ignore":
            continue
        column = layout.columns[name_key(name)]
        if not np.isnan(cell := encode_value(column.description, value)):
            scores = column.compiled().log_point(np.array([cell]))
            found.update(zip(column.leaves, scores.tolist(), strict=True))
    return found
