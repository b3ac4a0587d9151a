"""Determinism, also called selectivity: for any complete row, a sum has one positive child at most.

Deciding it is coNP-hard in general. Usually one column tells a sum's children apart; if none does,
a search looks for a row that two children allow.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from sumprod.errors import SumprodError
from sumprod.toolkit.nodes import Node, Sum
from sumprod.toolkit.validity import (
    NotDeterministicError,
    ScopeTable,
    ValueTable,
    bits,
    first_member,
)

MAX_STEPS = 2 * 10**6  # edges visited by all the searches together
_CELLS_SHOWN = 6
_ANY_VALUE = -1  # the set with every bit


def require_deterministic(scopes: ScopeTable) -> None:
    """The circuit must be complete and decomposable."""
    search = _Search(scopes)
    supports = search.supports(scopes.of, _ANY_VALUE)
    for node in scopes.of:
        if not isinstance(node, Sum) or search.is_parted(_inputs(node, supports)):
            continue
        if witness := search.witness(node):
            raise NotDeterministicError.at(
                scopes.root, node, f"not deterministic: {search.describe(*witness)}."
            )


def _inputs(node: Sum, supports: dict[Node, int | None]) -> dict[int, int]:
    """Return the support of each child that can add to the sum, by its index."""
    found = (
        supports[child] if w else None for child, w in zip(node.children, node.weights, strict=True)
    )
    return {index: support for index, support in enumerate(found) if support is not None}


def _contested(supports: Iterable[int]) -> tuple[int, int]:
    """Return the values that are in any of the supports, and those that are in two or more."""
    once = twice = 0
    for support in supports:
        twice |= once & support
        once |= support
    return once, twice


class _Search:
    """A support is the values that a node's positive rows have, or None if it has no such row."""

    def __init__(self, scopes: ScopeTable) -> None:
        self.scopes, self.values, self.n_steps = scopes, ValueTable(scopes), 0

    def supports(self, nodes: Iterable[Node], permitted: int) -> dict[Node, int | None]:
        """Return the supports of nodes, listed children first, among rows of these values."""
        found: dict[Node, int | None] = {}
        for node in nodes:
            if node.columns:
                found[node] = self.values.allowed[node] & permitted or None
            elif isinstance(node, Sum):
                inputs = _inputs(node, found)
                found[node] = reduce(or_, inputs.values()) if inputs else None
            else:
                factors = [own for child in node.children if (own := found[child]) is not None]
                found[node] = (
                    reduce(or_, factors, 0) if len(factors) == len(node.children) else None
                )
        return found

    def is_parted(self, inputs: dict[int, int]) -> bool:
        """Whether there is a column on which no two inputs allow the same value."""
        values, (once, twice) = self.values, _contested(inputs.values())
        return len(inputs) < 2 or any(
            not values.of_column[values.column[value]] & twice for value in bits(once ^ twice)
        )

    def witness(self, node: Sum) -> tuple[list[int], int] | None:
        """Return children that are positive for one row, and its values; None if there is none."""
        nodes, waiting = node.below(), [_ANY_VALUE]
        cost = sum(len(own.children) + 1 for own in nodes)
        columns = [self.values.of_column[column] for column in bits(self.scopes.of[node])]
        while waiting:
            inputs = _inputs(node, self.supports(nodes, waiting.pop()))
            if not self.is_parted(inputs):
                twice = _contested(inputs.values())[1]
                options = [twice & column for column in columns]
                guess = sum(map(first_member, options))
                if len(found := _inputs(node, self.supports(nodes, guess))) > 1:
                    return list(found), guess
                # Of a column with a choice, try the first value, and then the rest.
                if choice := next((own for own in options if own.bit_count() > 1), 0):
                    first = first_member(choice)
                    waiting += [twice ^ first, twice ^ choice ^ first]
            self.n_steps += cost
            if waiting and self.n_steps > MAX_STEPS:
                raise SumprodError(
                    f"{self.scopes.root.locate(node)} is too hard to check for determinism: no one "
                    "column tells its children apart, and the search ran too long."
                )
        return None

    def describe(self, children: list[int], row: int) -> str:
        values = self.values
        cells = [
            f"{self.scopes.names[values.column[value]]!r} is {values.level[value]!r}"
            for value in bits(row)
            if values.level[value] is not None
        ]
        shown = ", ".join(cells[:_CELLS_SHOWN] + ["..."] * (len(cells) > _CELLS_SHOWN))
        where = f" where {shown}" if cells else ""
        return f"its children {children[0]} and {children[1]} are both positive{where}"
