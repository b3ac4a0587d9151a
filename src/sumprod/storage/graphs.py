"""Region graphs and scopes in a model file. The compiled passes index by them unchecked."""

from itertools import pairwise

import numpy as np

from sumprod.arrays import IntArray
from sumprod.bayes.scopes import Scopes
from sumprod.circuit.layers import starts
from sumprod.circuit.regions import RegionGraph
from sumprod.storage.archive import Archive
from sumprod.storage.records import require

MAX_REGIONS = 2**20
MAX_WIDTH = 2**14
MAX_TERMS = 2**25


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


def read_scopes(
    archive: Archive, folder: str, n_terms: int, graph: RegionGraph, n_columns: int
) -> Scopes:
    """Return scopes that make the graph complete and decomposable over all the columns."""
    require(1 <= n_terms <= MAX_TERMS, f"the size of {folder}")
    scopes = Scopes(
        archive.integers(f"{folder}/region", n_terms, 0, len(graph.atomic) - 1),
        archive.integers(f"{folder}/column", n_terms, 0, n_columns - 1),
    )
    require((np.diff(scopes.region) >= 0).all(), f"the order of {folder}")
    regions = graph.atomic[scopes.region]
    require(_covers_once(graph, regions, scopes.column, n_columns), f"the columns of {folder}")
    return scopes


def _covers_once(graph: RegionGraph, regions: IntArray, columns: IntArray, n_columns: int) -> bool:
    """Whether every induced tree has each column exactly once.

    A scope is the sum of a random key for each of its columns, which takes linear time where sets
    would take quadratic. The keys are fresh, so a wrong file passes with a chance of under 1e-10.
    """
    keys = np.random.default_rng().integers(2**37, size=n_columns)  # MAX_TERMS of them fit 63 bits.
    atomic = np.zeros(len(graph.width), np.int64)
    np.add.at(atomic, regions, keys[columns])
    scope, children = atomic.tolist(), graph.children.tolist()
    partitions = [children[start:stop] for start, stop in pairwise(graph.child_start.tolist())]
    for region, (start, stop) in enumerate(pairwise(graph.partition_start.tolist())):
        unions = {sum(scope[child] for child in found) for found in partitions[start:stop]}
        if len(unions) > 1:
            return False
        if unions:
            scope[region] = unions.pop()
    return scope[-1] == int(keys.sum())
