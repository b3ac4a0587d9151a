"""Region graphs over named columns, and their layers (Trapp 2020, 3.2.2 and algorithm A.1)."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from math import prod
from typing import Any

import numpy as np

from sumprod.checks import require_choice, require_whole
from sumprod.circuit.layers import LayerBuilder
from sumprod.errors import SumprodError
from sumprod.fitting.network import require_small
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.table.frames import plain_name
from sumprod.table.schema import listing
from sumprod.toolkit.validity import ScopeTable
from sumprod.toolkit.vertices import Vertex, listed

MAX_WIDTH = 2**14


class Partition(Vertex):
    """Regions with no column in common. `product` is "outer" or "elementwise"."""

    multiplies = True
    product: str

    def __init__(
        self, regions: Iterable["Region"], product: str = "outer", *, name: str | None = None
    ) -> None:
        require_choice("product", product, ("outer", "elementwise"))
        children = listed(regions, Region, "A partition is a list of one or more Regions.")
        self._set(children=children, product=product, name=name)

    @property
    def regions(self) -> tuple["Region", ...]:
        return self.children

    def __repr__(self) -> str:
        return f"Partition({len(self.children)} regions, {self.product})"


class Region(Vertex):
    """Leaves over some `columns`, or else sums over `partitions` of one set of columns.

    `width` is the number of leaves or sums; None leaves it to the model. A list of regions stands
    for their outer `Partition`. A region may belong to several partitions.
    """

    width: int | None

    def __init__(
        self,
        columns: Hashable | Iterable[Hashable] = (),
        *,
        partitions: Iterable[Partition | Sequence["Region"]] = (),
        width: int | None = None,
        name: str | None = None,
    ) -> None:
        is_list = isinstance(columns, Iterable) and not isinstance(columns, str)
        names: tuple[Any, ...] = tuple(columns) if is_list else (columns,)  # type: ignore[arg-type]
        if not all(isinstance(column, str | int | np.integer) for column in names):
            raise SumprodError("A Region takes names of columns. Give regions as partitions=[...].")
        given = listed(partitions, object, "partitions must be a list of partitions.", 0)
        if names and given:
            raise SumprodError("A Region has columns or partitions, not both.")
        self._set(
            columns=tuple(map(plain_name, names)),
            children=tuple(p if isinstance(p, Partition) else Partition(p) for p in given),
            width=None if width is None else require_whole("width", width, 1, MAX_WIDTH),
            name=name,
        )

    @property
    def partitions(self) -> tuple[Partition, ...]:
        return self.children

    def __repr__(self) -> str:
        below = f"{len(self.children)} partitions" if self.children else "atomic"
        return f"Region({listing(ScopeTable(self).names, 4)}; {below})"


def compile_graph(
    root: Region, position: Callable[[Hashable], int | None], n_sums: int, n_leaves: int
) -> tuple[Scaffold, Scopes]:
    """Return the layers and scopes. A column whose `position` is None is left out."""
    table = ScopeTable(root)
    table.require_valid()
    builder, layer_of = LayerBuilder(), {}
    scopes: list[list[int]] = []
    n_weights = 0
    for region in (vertex for vertex in table.of if isinstance(vertex, Region)):
        if not region.partitions:
            layer_of[region] = builder.leaf(region.width or n_leaves)
            scopes.append(sorted({j for j in map(position, region.columns) if j is not None}))
            continue
        width, inputs = 1 if region is root else region.width or n_sums, []
        for partition in region.partitions:
            factors = [layer_of[child] for child in partition.regions]
            widths, outer = [builder.width[f] for f in factors], partition.product == "outer"
            if not outer and len(set(widths)) > 1:
                raise SumprodError(
                    f"{root.locate(partition)} is elementwise, but has regions of widths "
                    f"{listing(widths)}. Give them one width, or set n_sums equal to n_leaves."
                )
            n_weights += width * (prod(widths) if outer else widths[0])
            require_small(n_weights)
            inputs.append(builder.outer(factors) if outer else builder.product(factors))
        layer_of[region] = builder.sum(width, inputs)
    if not root.partitions:
        builder.sum(1, [layer_of[root]])
    regions = np.repeat(np.arange(len(scopes)), [len(scope) for scope in scopes])
    columns = np.array([column for scope in scopes for column in scope], np.int64)
    return Scaffold(builder.build()), Scopes(regions, columns)
