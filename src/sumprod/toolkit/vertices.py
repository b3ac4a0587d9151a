"""What nodes and regions share: a graph that never changes, and is walked without recursion."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, Self, TypeVar

from sumprod.errors import SumprodError

Value = TypeVar("Value")
_LONGEST_PATH = 6


class Vertex:
    """It is equal only to itself, so it can be a key. Several parents may share it."""

    children: tuple[Any, ...] = ()
    columns: tuple[Hashable, ...] = ()  # its own, if it has no children
    name: str | None = None
    multiplies = False  # its children, or else it mixes them

    def _set(self, **fields: Any) -> None:
        self.__dict__.update(fields)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A {type(self).__name__} never changes. Build a new one.")

    def __deepcopy__(self, memo: dict) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the graph as a flat list: pickle itself would recurse."""
        number = {vertex: index for index, vertex in enumerate(self.below())}
        records = [
            (type(vertex), vars(vertex) | {"children": [number[c] for c in vertex.children]})
            for vertex in number
        ]
        return _relinked, (records,)

    def below(self) -> list[Any]:
        """Return this and everything under it once, children first and from left to right."""
        found, seen, path = [], {self}, [(self, iter(self.children))]
        while path:
            for child in path[-1][1]:
                if child not in seen:
                    seen.add(child)
                    path.append((child, iter(child.children)))
                    break
            else:
                found.append(path.pop()[0])
        return found

    def fold(self, value_of: Callable[[Any, list[Value]], Value]) -> dict[Any, Value]:
        """Return `value_of(vertex, its children's values)` for every vertex, children first."""
        values: dict[Any, Value] = {}
        for vertex in self.below():
            values[vertex] = value_of(vertex, [values[child] for child in vertex.children])
        return values

    @property
    def scope(self) -> frozenset[Hashable]:
        return frozenset(column for vertex in self.below() for column in vertex.columns)

    def locate(self, vertex: "Vertex") -> str:
        """Say which vertex under this one is meant: by its name, or else by the way down to it."""
        if vertex.name is not None:
            return f"{type(vertex).__name__} {vertex.name!r:.60}"
        steps, target = [], vertex
        for parent in self.below():
            if target in parent.children:
                steps.append(f".children[{parent.children.index(target)}]")
                target = parent
        if len(steps) > _LONGEST_PATH:
            return f"The {type(vertex).__name__} {len(steps):,} steps below the root"
        return f"The {type(vertex).__name__} at root{''.join(reversed(steps))}"


def _relinked(records: list[tuple[type[Vertex], dict[str, Any]]]) -> Vertex:
    vertices: list[Vertex] = []
    for kind, fields in records:
        vertex = object.__new__(kind)
        vertex._set(**fields | {"children": tuple(vertices[i] for i in fields["children"])})
        vertices.append(vertex)
    return vertices[-1]


def listed(items: Any, kind: type, complaint: str, least: int = 1) -> tuple[Any, ...]:
    """Return the items as a tuple, if there are enough and all are of this kind."""
    if isinstance(items, Iterable):
        items = tuple(items)
        if len(items) >= least and all(issubclass(own, kind) for own in set(map(type, items))):
            return items
    raise SumprodError(complaint)
