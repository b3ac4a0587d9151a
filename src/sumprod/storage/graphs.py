"""Region graphs in a model file. The compiled passes index by them unchecked."""

import numpy as np

from sumprod.circuit.layers import starts
from sumprod.circuit.regions import RegionGraph
from sumprod.storage.archive import Archive
from sumprod.storage.records import require

MAX_REGIONS = 2**20
MAX_WIDTH = 2**14


def graph_arrays(graph: RegionGraph) -> dict[str, np.ndarray]:
    return {
        "width": graph.width,
        "n_partitions": np.diff(graph.partition_start),
        "outer": graph.outer,
        "n_children": np.diff(graph.child_start),
        "children": graph.children,
    }


def read_graph(archive: Archive, folder: str, n_regions: int) -> RegionGraph:
    """Return a tree with children before parents, whose layers fit each other."""
    require(1 <= n_regions <= MAX_REGIONS, f"the size of {folder}")
    width = archive.integers(f"{folder}/width", n_regions, 1, MAX_WIDTH)
    n_partitions = archive.integers(f"{folder}/n_partitions", n_regions, 0, n_regions)
    total = int(n_partitions.sum())
    require(total < n_regions, f"the partitions of {folder}")
    outer = archive.integers(f"{folder}/outer", total, 0, 1).astype(bool)
    n_children = archive.integers(f"{folder}/n_children", total, 1, n_regions)
    children = archive.integers(f"{folder}/children", n_regions - 1, 0, n_regions - 2)
    graph = RegionGraph(width, starts(n_partitions), outer, starts(n_children), children)

    require(n_children.sum() == len(children), f"the partitions of {folder}")
    parents = np.repeat(np.repeat(np.arange(n_regions), n_partitions), n_children)
    is_tree = (np.bincount(children, minlength=len(children)) == 1).all()
    require(is_tree and (children < parents).all(), f"the tree of {folder}")

    first_width = np.repeat(width[children[graph.child_start[:-1]]], n_children)
    fitting = np.repeat(outer, n_children) | (width[children] == first_width)
    require(fitting.all() and (n_children[outer] == 2).all(), f"the products of {folder}")
    require(width[-1] == 1 and np.ptp(width[graph.atomic]) == 0, f"the widths of {folder}")
    return graph
