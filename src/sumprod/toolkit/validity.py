"""Completeness, decomposability and consistency (Trapp 2020, definitions 3.5 to 3.7).

A set of columns, or of values, is an integer with a bit for each.
"""

from collections.abc import Hashable, Iterator
from functools import reduce
from operator import or_
from typing import Any

from sumprod.errors import SumprodError
from sumprod.table.schema import Level, listing, name_key
from sumprod.toolkit.distributions import Categorical
from sumprod.toolkit.vertices import Vertex


class StructureError(SumprodError):
    """A structural property fails. `node` is the lowest node, region or partition at fault."""

    node: Any = None

    @classmethod
    def at(cls, root: Vertex, node: Vertex, fault: str) -> "StructureError":
        error = cls(f"{root.locate(node)} is {fault}")
        error.node = node
        return error


class NotCompleteError(StructureError):
    """A sum's children differ in scope."""


class NotDecomposableError(StructureError):
    """A product's children share a column."""


class NotConsistentError(StructureError):
    """A product's children give a column different values."""


class NotDeterministicError(StructureError):
    """Two of a sum's children are positive for one row."""


def first_member(mask: int) -> int:
    """Return the set of a set's lowest member."""
    return mask & -mask


def bits(mask: int) -> Iterator[int]:
    """Yield the positions of a set's members."""
    while mask:
        lowest = first_member(mask)
        yield lowest.bit_length() - 1
        mask ^= lowest


class ScopeTable:
    """The scope of everything under a root. Columns are numbered as they are first met."""

    def __init__(self, root: Vertex) -> None:
        self.root, self._bit = root, dict[str, int]()
        self.names: list[Hashable] = []
        self.of = root.fold(self._scope)

    def _scope(self, vertex: Vertex, below: list[int]) -> int:
        for name in vertex.columns:
            if (key := name_key(name)) not in self._bit:
                self._bit[key] = 1 << len(self.names)
                self.names.append(name)
            below.append(self._bit[key])
        if below and below.count(below[0]) == len(below):  # Share a long integer; copy none.
            return below[0]
        return reduce(or_, below, 0)

    def keys(self, scope: int) -> set[str]:
        return {name_key(self.names[column]) for column in bits(scope)}

    def listing(self, scope: int) -> str:
        return listing(self.names[column] for column in bits(scope))

    def overlaps(self) -> Iterator[tuple[Vertex, int]]:
        """Yield each product that is not decomposable, with the columns that children share."""
        for vertex in self.of:
            seen = shared = 0
            for child in vertex.children if vertex.multiplies else ():
                shared |= seen & self.of[child]
                seen |= self.of[child]
            if shared:
                yield vertex, shared

    def require_complete(self) -> None:
        for vertex, scope in self.of.items():
            for index, child in enumerate(() if vertex.multiplies else vertex.children):
                if self.of[child] != scope:
                    raise NotCompleteError.at(
                        self.root,
                        vertex,
                        f"not complete: its child {index} lacks "
                        f"{self.listing(scope ^ self.of[child])}. Give all the same columns.",
                    )

    def require_decomposable(self) -> None:
        for vertex, shared in self.overlaps():
            column = first_member(shared)
            a, b = [i for i, child in enumerate(vertex.children) if self.of[child] & column][:2]
            both = self.of[vertex.children[a]] & self.of[vertex.children[b]]
            raise NotDecomposableError.at(
                self.root,
                vertex,
                f"not decomposable: its children {a} and {b} both have {self.listing(both)}. "
                "Give each column to one child.",
            )

    def require_valid(self) -> None:
        self.require_decomposable()
        self.require_complete()

    def require_consistent(self) -> None:
        """Children may share a column if all its leaves under them are the same indicator."""
        faults = list(self.overlaps())
        values = ValueTable(self)
        reached = self.root.fold(lambda v, below: reduce(or_, below, values.allowed.get(v, 0)))
        for vertex, shared in faults:
            for column in bits(shared):
                found = reached[vertex] & values.of_column[column]
                if found.bit_count() > 1 or values.level[found.bit_length() - 1] is None:
                    raise NotConsistentError.at(
                        self.root,
                        vertex,
                        f"not consistent: its children disagree on {self.names[column]!r}. "
                        "They may share a column only through one indicator.",
                    )


class ValueTable:
    """The values that each leaf allows. Leaves on a number all overlap, so it has one value."""

    def __init__(self, scopes: ScopeTable) -> None:
        self.of_column = [0] * len(scopes.names)
        self.allowed: dict[Vertex, int] = {}
        number: dict[tuple[int, Level | None], int] = {}
        for vertex, scope in scopes.of.items():
            levels: list[Level | None] = [None]
            if isinstance(vertex, Categorical):
                levels = [level for level, p in vertex.probabilities.items() if p]
            for column in bits(scope) if vertex.columns else ():
                own = sum(1 << number.setdefault((column, x), len(number)) for x in levels)
                self.of_column[column] |= own
                self.allowed[vertex] = self.allowed.get(vertex, 0) | own
        self.column = [column for column, _ in number]
        self.level = [level for _, level in number]
