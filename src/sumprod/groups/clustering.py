"""The embedding and the hierarchy: found on a sample of rows, and then extended to any row.

Squared distance between tree vectors is the paper's count of differing choices, so classical MDS is
the vectors' first principal axis, and needs no matrix of distances.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial import KDTree

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.circuit import Circuit
from sumprod.groups.axes import principal_axes, towards_columns
from sumprod.groups.trees import TreeVectors
from sumprod.queries.rows import Runner

MOST_LINKED = 2000  # rows; Ward's clustering is quadratic in them
MOST_GROUPS = 100
_MOST_BY_DEFAULT = 12
_N_AXES = 16
_RARE_ROWS, _RARE_SHARE = 3, 0.005  # Or a unit that one odd row has to itself would be an axis.
_ROUNDING = 1e-4  # A unit that varies less is the same in every row.
_CUSHION = 0.5  # of the highest merge
_NEAR_TIE = 0.85  # Another sample of rows would as soon make such a gap the widest.


class Grouping(NamedTuple):
    """A linear map of tree vectors, and the groups of the linked rows that it was found on."""

    vectors: TreeVectors
    axes: FloatArray  # (n_units, 1 + n) the embedding, then what rows are clustered on
    origin: FloatArray
    linked: KDTree
    linked_labels: IntArray

    @property
    def n_groups(self) -> int:
        return int(self.linked_labels.max()) + 1

    def place(self, cells: FloatArray, runner: Runner) -> tuple[IntArray, FloatArray]:
        """Return each row's group, which is that of the nearest linked row, and its embedding."""
        labels, embedding = np.empty(len(cells), np.int64), np.empty(len(cells))

        def task(block: slice, points: FloatArray) -> None:
            points = points - self.origin
            labels[block] = self.linked_labels[self.linked.query(points[:, 1:])[1]]
            embedding[block] = points[:, 0]

        self.vectors.map_times(cells, self.axes, task, runner)
        return labels, embedding


def find_grouping(
    circuit: Circuit,
    is_ensemble: bool,
    cells: FloatArray,
    n_groups: int | None,
    rng: Generator,
    runner: Runner,
) -> tuple[Grouping, IntArray]:
    """Link these rows, at most `MOST_LINKED`, and return their labels too, 0 the commonest."""
    vectors = TreeVectors(circuit, is_ensemble, rng)
    found = vectors.of(cells, runner)
    usage = found.mean(axis=0, dtype=float)
    found -= usage
    found *= abs(found).max(axis=0) > _ROUNDING
    line = principal_axes(found, 1, rng) / np.sqrt(vectors.n_trees)

    # Most pairs of rows share few units, so plain distances are nearly all alike. Weighing rare
    # units up, and keeping few axes, leaves how well rows are connected through other rows.
    rarity = 1 / np.sqrt(usage + _RARE_ROWS / len(cells) + _RARE_SHARE)
    found *= rarity
    axes = principal_axes(found, max(_N_AXES, n_groups or 0), rng)
    axes = axes @ towards_columns(circuit, cells, found @ axes)
    points = np.array([row @ axes for row in found])  # One at a time, so equal rows stay equal.

    labels = _cut(points, n_groups)
    if found[labels == 0].mean(axis=0) / rarity @ line > 0:  # The largest group is at the low end.
        line = -line
    axes = np.hstack([line, axes * rarity[:, None]])
    distinct, first = np.unique(points, axis=0, return_index=True)
    return Grouping(vectors, axes, usage @ axes, KDTree(distinct), labels[first]), labels


def _cut(points: FloatArray, n_groups: int | None) -> IntArray:
    """Cut Ward's tree by height, and not by number, so that equal rows are never parted."""
    if not np.ptp(points, axis=0).any():
        return np.zeros(len(points), np.int64)
    merges = linkage(points, "ward")
    heights = np.append(merges[::-1, 2], 0)  # The kth turns k + 1 groups into k, counting from 1.
    n_groups = min(n_groups or _clearest_count(heights), len(points))
    labels = fcluster(merges, heights[n_groups - 1], "distance") - 1
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def _clearest_count(heights: FloatArray) -> int:
    """Return the fewest groups at which one merge stands about the most above the next.

    The merges within a model's own clusters are near 0, so a plain ratio would find all of those,
    however alike they are. The cushion asks for a gap that is large beside the whole tree.
    """
    most = int(np.clip(np.sqrt(len(heights)), 2, _MOST_BY_DEFAULT))
    gaps = -np.diff(np.log(heights[:most] + _CUSHION * heights[0]))
    return 2 + int(np.argmax(gaps >= _NEAR_TIE * gaps.max()))
