"""Region graphs over named columns, and their layers (Trapp 2020, 3.2.2 and algorithm A.1)."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from math import prod

import numpy as np

from sumprod.checks import require_choice, require_whole
from sumprod.circuit.layers import LayerBuilder
from sumprod.errors import SumprodError
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.fitting.start import require_small
from sumprod.table.schema import listing

MAX_WIDTH = 2**14


class Partition:
    """Regions with no column in common. `product` is "outer" or "elementwise"."""

    def __init__(self, regions: Iterable["Region"], product: str = "outer") -> None:
        require_choice("product", product, ("outer", "elementwise"))
        self.regions, self.product = tuple(regions), product
        if not self.regions or not all(isinstance(region, Region) for region in self.regions):
            raise SumprodError("A Partition takes a list of one or more Regions.")
        self.scope: frozenset[Hashable] = frozenset()
        for region in self.regions:
            if shared := self.scope & region.scope:
                raise SumprodError(
                    f"A partition is not decomposable: two of its regions have {listing(shared)}."
                )
            self.scope |= region.scope


class Region:
    """Leaves over some `columns`, or else sums over `partitions` of one set of columns.

    `width` is the number of leaves or sums; None leaves it to the model. A list of regions stands
    for their outer `Partition`. A region may belong to several partitions.
    """

    def __init__(
        self,
        columns: Iterable[Hashable] = (),
        *,
        partitions: Iterable[Partition | Sequence["Region"]] = (),
        width: int | None = None,
    ) -> None:
        self.columns = (columns,) if isinstance(columns, str | int) else tuple(columns)
        self.partitions = tuple(p if isinstance(p, Partition) else Partition(p) for p in partitions)
        self.width = None if width is None else require_whole("width", width, 1, MAX_WIDTH)
        if self.columns and self.partitions:
            raise SumprodError("A Region has columns or partitions, not both.")
        self.scope = self.partitions[0].scope if self.partitions else frozenset(self.columns)
        for index, partition in enumerate(self.partitions):
            if odd := partition.scope ^ self.scope:
                raise SumprodError(
                    f"A region is not complete: only one of its partitions 0 and {index} has "
                    f"{listing(odd)}."
                )

    def __repr__(self) -> str:
        below = f"{len(self.partitions)} partitions" if self.partitions else "atomic"
        return f"Region({listing(self.columns or sorted(self.scope, key=str), 4)}; {below})"

    def __deepcopy__(self, memo: dict) -> "Region":
        """A region never changes, so scikit-learn's `clone` need not walk a deep graph."""
        return self

    def below(self) -> list["Region"]:
        """Return every region of the graph once, children first."""
        found: dict[Region, None] = {}
        waiting = [(self, False)]
        while waiting:
            region, is_ready = waiting.pop()
            if is_ready:
                found[region] = None
            elif region not in found:
                children = [child for part in region.partitions for child in part.regions]
                waiting += [(region, True), *((child, False) for child in reversed(children))]
        return list(found)


def compile_graph(
    root: Region, position: Callable[[Hashable], int | None], n_sums: int, n_leaves: int
) -> tuple[Scaffold, Scopes]:
    """Return the layers and scopes. A column whose `position` is None is left out."""
    if not root.partitions:
        root = Region(partitions=[[root]])
    builder, layer_of = LayerBuilder(), {}
    scopes: list[list[int]] = []
    n_weights = 0
    for region in root.below():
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
                    f"An elementwise partition of {region!r} has regions of widths "
                    f"{listing(widths)}. Give them one width, or set n_sums equal to n_leaves."
                )
            n_weights += width * (prod(widths) if outer else widths[0])
            require_small(n_weights)
            inputs.append(builder.outer(factors) if outer else builder.product(factors))
        layer_of[region] = builder.sum(width, inputs)
    regions = np.repeat(np.arange(len(scopes)), [len(scope) for scope in scopes])
    columns = np.array([column for scope in scopes for column in scope], np.int64)
    return Scaffold(builder.build()), Scopes(regions, columns)
