"""How strongly columns go together, and the structures that suggests."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import entr

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.blocks import map_blocks, split

_MOST_BINS = 8
_MULTIPLY_ADDS = 2e10
_EMBEDDING_SIZE = 256
_MOST_LINKED = 6000  # Ward's clustering is quadratic in memory.


class Affinity(NamedTuple):
    information: FloatArray  # (n_columns, n_columns) mutual information of binned columns
    n_rows: float

    def perturbed(self, rng: Generator) -> FloatArray:
        """Return the information as another sample of rows might give it: a cheap bootstrap.

        The square root of an estimated mutual information has a variance of 1 / (2 n).
        """
        noise = rng.standard_normal(self.information.shape, np.float32)
        noise = (noise + noise.T) * np.float32(0.5 / np.sqrt(self.n_rows))
        return np.maximum(np.sqrt(self.information) + noise, np.float32(1e-6)) ** 2


def measure_affinity(
    cells: FloatArray, weights: FloatArray, ordered: list[bool], workers: int
) -> Affinity:
    """Measure it on as many of the first rows as is affordable."""
    n_columns = cells.shape[1]
    n_bins = int(np.clip(min(np.sqrt(weights.sum() / 10), 3000 / n_columns), 2, _MOST_BINS))
    codes = [
        quantile_codes(x, n_bins, flag) for x, flag in zip(cells.T.copy(), ordered, strict=True)
    ]
    n_bins = max(2, 1 + max(int(code.max()) for code in codes))
    n_rows = max(int(_MULTIPLY_ADDS / (n_columns * (n_bins - 1)) ** 2), 500)
    binned, weights = np.array(codes)[:, None, :n_rows], weights[:n_rows].astype(np.float32)

    # A gap is spread over its column's bins, which only weakens that column's ties.
    marks = (binned == np.c_[:n_bins]).astype(np.float32)
    shares = marks @ weights + np.float32(1e-6)
    shares /= shares.sum(axis=1, keepdims=True)
    marks = np.where(binned < 0, shares[..., None], marks)[:, 1:] * np.sqrt(weights / weights.sum())
    flat, entropy = marks.reshape(-1, len(weights)), entr(shares).sum(axis=1)

    def block(own: slice) -> FloatArray:
        # The first bin of each column is what the others leave.
        joint = np.empty((own.stop - own.start, n_bins, n_columns, n_bins), np.float32)
        inner = marks[own].reshape(-1, len(weights)) @ flat.T
        joint[:, 1:, :, 1:] = inner.reshape(-1, n_bins - 1, n_columns, n_bins - 1)
        joint[:, 0, :, 1:] = shares[:, 1:] - joint[:, 1:, :, 1:].sum(axis=1)
        joint[..., 0] = shares[own, :, None] - joint[..., 1:].sum(axis=3)
        return entropy[own, None] + entropy - entr(np.maximum(joint, 0)).sum(axis=(1, 3))

    information = np.vstack(map_blocks(block, split(n_columns, 256 // n_bins), workers))
    freedom = (shares > 1e-5).sum(axis=1) - 1.0
    chance = (np.maximum(np.outer(freedom, freedom) - 1, 0) / 2 / weights.sum()).astype(np.float32)
    information = np.maximum((information + information.T) / 2 - chance, 0)
    np.fill_diagonal(information, 0)
    return Affinity(information, min(float(weights.sum()), 50_000.0))


def quantile_codes(x: FloatArray, n_bins: int, ordered: bool) -> IntArray:
    """Return quantile bins of a number, or the commonest levels and the rest; -1 for a gap."""
    codes, seen = np.full(len(x), -1, np.int8), ~np.isnan(x)
    if ordered:
        _, index, counts = np.unique(x[seen], return_inverse=True, return_counts=True)
        middles = (counts.cumsum() - counts / 2) / max(seen.sum(), 1)
        bins = np.unique((middles * n_bins).astype(int), return_inverse=True)[1]
        codes[seen] = index if len(counts) <= n_bins else bins[index]
    else:
        index = x[seen].astype(np.intp)
        ranks = np.argsort(np.argsort(-np.bincount(index), kind="stable"))
        codes[seen] = np.minimum(ranks, n_bins - 1)[index]
    return codes


def spanning_tree(similarity: FloatArray, root: int) -> IntArray:
    """Return the parents in the maximum spanning tree (Chow and Liu 1968); the root's is -1."""
    parent, best = np.full(len(similarity), -1), np.full(len(similarity), -1.0)
    waiting, node = np.ones(len(similarity), bool), root
    for _ in range(len(similarity) - 1):
        waiting[node], best[node] = False, -np.inf
        nearer = waiting & (similarity[node] > best)
        best[nearer], parent[nearer] = similarity[node, nearer], node
        node = int(best.argmax())
    return parent


def _neighbourhoods(similarity: FloatArray, rng: Generator) -> FloatArray:
    """Return a unit vector for each column, close for columns with the same strong ties."""
    ties = np.sqrt(similarity)
    np.fill_diagonal(ties, 0)
    scale = 1 / np.sqrt(ties.sum(axis=1) + 1e-12)
    ties *= np.outer(scale, scale)
    np.fill_diagonal(ties, ties.max(axis=1) + 1e-12)
    if len(ties) > 8 * _EMBEDDING_SIZE:
        ties = ties @ rng.standard_normal((len(ties), _EMBEDDING_SIZE), np.float32)
    return ties / np.linalg.norm(ties, axis=1, keepdims=True)


def group_columns(similarity: FloatArray, n_groups: int, rng: Generator) -> IntArray:
    """Return each column's group, by Ward's clustering of their neighbourhoods."""
    n_columns = len(similarity)
    if n_groups == 1 or n_groups >= n_columns:
        return np.arange(n_columns) % n_groups
    from scipy.cluster.hierarchy import (  # Slow to import; narrow tables need none.
        fcluster,
        linkage,
    )

    points = _neighbourhoods(similarity, rng)
    linked = np.sort(rng.permutation(n_columns)[:_MOST_LINKED])
    closeness = points @ points[linked].T
    distances = np.sqrt(np.maximum(1 - closeness[linked][~np.tri(len(linked), dtype=bool)], 0))
    groups = fcluster(linkage(distances, "ward"), n_groups, "maxclust")
    return np.unique(groups[closeness.argmax(axis=1)], return_inverse=True)[1]


def halve_columns(similarity: FloatArray, rng: Generator) -> IntArray:
    """Return 0 or 1 for each column, parting them along a random direction of weak ties."""
    points = _neighbourhoods(similarity, rng)
    points -= points.mean(axis=0)
    direction = rng.standard_normal(len(points))
    for _ in range(3):  # A few power steps favour the main divides, yet differ from call to call.
        direction = points @ (direction / (abs(direction).max() + 1e-30) @ points)
    return np.argsort(np.argsort(direction)) * 2 // len(points)
