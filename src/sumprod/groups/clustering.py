"""The embedding and the hierarchy: found on a sample of rows, and then extended to any row.

Squared distance between tree vectors is the paper's count of differing choices, so classical MDS is
the vectors' first principal axis, and needs no matrix of distances.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial import KDTree
from sklearn.utils.extmath import randomized_svd

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.circuit import Circuit
from sumprod.groups.trees import TreeVectors
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.queries.rows import Runner

MOST_LINKED = 2000  # rows; Ward's clustering is quadratic in them
MOST_GROUPS = 100
_MOST_BY_DEFAULT = 12
_N_AXES = 16
_RARE_ROWS, _RARE_SHARE = 3, 0.005  # Or a unit that one odd row has to itself would be an axis.
_ROUNDING = 1e-4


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
    line = _principal_axes(found, 1, rng)[1] / np.sqrt(vectors.n_trees)

    # Most pairs of rows share few units, so plain distances are nearly all alike. Weighing rare
    # units up, and weak axes down, leaves how well rows are connected through other rows.
    rarity = 1 / np.sqrt(usage + _RARE_ROWS / len(cells) + _RARE_SHARE)
    found *= rarity
    strengths, axes = _principal_axes(found, max(_N_AXES, n_groups or 0), rng)
    axes = axes * strengths @ _stretch(circuit, cells, found @ axes, strengths)
    points = np.array([row @ axes for row in found])  # One at a time, so equal rows stay equal.

    labels = _cut(points, n_groups)
    line *= -1 if (found[labels == 0].mean(axis=0) / rarity @ line) > 0 else 1
    axes = np.hstack([line, axes * rarity[:, None]])
    distinct, first = np.unique(points, axis=0, return_index=True)
    return Grouping(vectors, axes, usage @ axes, KDTree(distinct), labels[first]), labels


def _principal_axes(centred: FloatArray, n: int, rng: Generator) -> tuple[FloatArray, FloatArray]:
    seed = int(rng.integers(2**32))
    _, strengths, axes = randomized_svd(centred, min(n, *centred.shape), random_state=seed)
    return strengths, axes.T.astype(float) * (strengths > 0)


def _stretch(
    circuit: Circuit, cells: FloatArray, scores: FloatArray, strengths: FloatArray
) -> FloatArray:
    """Return a map of the axes that gives half their weight to what they say of the columns.

    Groups that share no unit are all equally far apart, which would leave the top of the hierarchy
    to chance. This brings together those whose cells are alike.
    """
    unit, told = scores / np.maximum(strengths, _ROUNDING), np.zeros((len(strengths),) * 2)
    for leaves, x in zip(circuit.columns, cells.T, strict=True):
        seen = ~np.isnan(x)
        _, index, counts = np.unique(x[seen], return_inverse=True, return_counts=True)
        sums, shares = np.zeros((len(counts), len(strengths))), counts / max(seen.sum(), 1)
        np.add.at(sums, index, unit[seen])
        sums -= np.outer(shares, sums.sum(axis=0))
        # A number counts by its rank. Two levels then count the same as two numbers.
        ranks = shares.cumsum() - shares / 2
        sums = sums / np.sqrt(8) if isinstance(leaves, LevelLeaves) else ranks[None] @ sums
        told += sums.T @ sums
    spread, identity = strengths.astype(float) ** 4, np.eye(len(strengths))
    if not (of_columns := spread @ told.diagonal()):
        return identity
    return np.linalg.cholesky(identity + told * spread.sum() / of_columns)


def _cut(points: FloatArray, n_groups: int | None) -> IntArray:
    """Cut Ward's tree; by default, where one merge is the most times higher than the next."""
    if not np.ptp(points, axis=0).any():
        return np.zeros(len(points), np.int64)
    merges = linkage(points, "ward")
    if n_groups is None:
        most = int(np.clip(np.sqrt(len(points)), 2, _MOST_BY_DEFAULT))
        heights = np.append(merges[::-1, 2], 0)[:most]
        n_groups = 2 + int(np.argmax(heights[:-1] / (heights[1:] + 0.01 * heights[0])))
    # By height, and not by number, so that equal rows are never parted.
    highest = np.append(merges[::-1, 2], 0)[min(n_groups, len(points)) - 1]
    labels = fcluster(merges, highest, "distance") - 1
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
