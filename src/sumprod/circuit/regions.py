"""Tree-shaped region graphs and their compilation into layers (Trapp 2020, 3.2.2 and A.1)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sumprod.arrays import BoolArray, IntArray
from sumprod.circuit.layers import LayerBuilder, ranges, starts
from sumprod.engine.layout import Layers


class RegionGraph(NamedTuple):
    """A computational graph with no scopes yet. Children come before parents; the root is last.

    An atomic region has no partitions and holds leaves; any other holds sums. A partition takes the
    outer product of its children, or their element-wise product.
    """

    width: IntArray  # (n_regions,)
    partition_start: IntArray  # (n_regions + 1,)
    outer: BoolArray  # (n_partitions,)
    child_start: IntArray  # (n_partitions + 1,)
    children: IntArray  # (n_regions - 1,)

    @property
    def atomic(self) -> IntArray:
        return np.flatnonzero(np.diff(self.partition_start) == 0)


class Tier(NamedTuple):
    """Inner regions of one height, whose partitions all have `arity` children."""

    regions: IntArray  # (n_regions,)
    partition_start: IntArray  # (n_regions + 1,)
    children: IntArray  # (n_partitions, arity)


def find_tiers(graph: RegionGraph) -> list[Tier]:
    """Return the inner regions from the bottom up, in sets that NumPy can treat together."""
    height, arity = np.zeros((2, len(graph.width)), np.int64)
    first_child = graph.child_start[graph.partition_start]
    n_children = np.diff(graph.child_start)
    for region in np.flatnonzero(np.diff(graph.partition_start)):
        height[region] = 1 + height[graph.children[slice(*first_child[region : region + 2])]].max()
        arity[region] = n_children[graph.partition_start[region]]
    found = []
    for level, size in np.unique(np.c_[height, arity][height > 0], axis=0):
        regions = np.flatnonzero((height == level) & (arity == size))
        children = graph.children[ranges(first_child[regions], np.diff(first_child)[regions])]
        n_partitions = np.diff(graph.partition_start)[regions]
        found.append(Tier(regions, starts(n_partitions), children.reshape(-1, size)))
    return found


class RegionBuilder:
    """Collects regions, children first."""

    def __init__(self) -> None:
        self._width: list[int] = []
        self._n_partitions: list[int] = []
        self._outer: list[bool] = []
        self._partitions: list[Sequence[int]] = []

    def region(
        self, width: int, partitions: Sequence[Sequence[int]] = (), outer: bool = False
    ) -> int:
        self._width.append(width)
        self._n_partitions.append(len(partitions))
        self._outer += [outer] * len(partitions)
        self._partitions += partitions
        return len(self._width) - 1

    def build(self) -> RegionGraph:
        return RegionGraph(
            width=np.array(self._width, np.int64),
            partition_start=starts(self._n_partitions),
            outer=np.array(self._outer, bool),
            child_start=starts([len(children) for children in self._partitions]),
            children=np.array([child for found in self._partitions for child in found], np.int64),
        )


def balanced_regions(n_sums: int, n_leaves: int, n_partitions: int, depth: int) -> RegionGraph:
    """Return the thesis's graph: regions split in two, in `n_partitions` ways, `depth` times."""
    builder = RegionBuilder()

    def grow(width: int, levels: int) -> int:
        if not levels:
            return builder.region(n_leaves)
        halves = [[grow(n_sums, levels - 1) for _ in range(2)] for _ in range(n_partitions)]
        return builder.region(width, halves, outer=True)

    grow(1, depth)
    return builder.build()


def hidden_tree(parent: IntArray, n_states: IntArray) -> tuple[RegionGraph, IntArray]:
    """Return the graph of a tree of hidden variables, and each one's rank among atomic regions.

    A variable's region has a sum for each state of its parent, over the variable's own states. The
    root's parent is -1.
    """
    below: list[list[int]] = [[] for _ in range(len(parent) + 1)]
    for node, above in enumerate(parent.tolist()):
        below[above].append(node)
    order, waiting = [], [*below[-1]]
    while waiting:
        order.append(waiting.pop())
        waiting += below[order[-1]]

    builder = RegionBuilder()
    atomic, region = np.empty((2, len(parent)), np.int64)
    for node in reversed(order):
        atomic[node] = builder.region(n_states[node])
        factors = [atomic[node], *region[below[node]]]
        region[node] = builder.region(n_states[parent[node]] if parent[node] >= 0 else 1, [factors])
    return builder.build(), np.argsort(np.argsort(atomic))


def compile_regions(graph: RegionGraph) -> Layers:
    """Return the layers. Leaf layers come in the order of their atomic regions."""
    builder = LayerBuilder()
    layer_of: list[int] = []
    width, partition_start, outer, child_start, children = (field.tolist() for field in graph)
    for region, n_units in enumerate(width):
        inputs: list[int | tuple[int, int]] = []
        for partition in range(partition_start[region], partition_start[region + 1]):
            found = children[child_start[partition] : child_start[partition + 1]]
            factors = [layer_of[child] for child in found]
            inputs.append(builder.outer(factors) if outer[partition] else builder.product(factors))
        layer_of.append(builder.sum(n_units, inputs) if inputs else builder.leaf(n_units))
    return builder.build()
