"""A quick first clustering: a mixture of Chow-Liu trees on binned columns (Meilă and Jordan 2000).

Unlike a mixture of independent columns, it can part rows that differ only in how their columns
depend on each other. Its trees are found again at every step, which a component's cannot be.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import entr, softmax

from sumprod.arrays import FloatArray, IntArray
from sumprod.fitting.affinity import Affinity, quantile_codes, spanning_tree

Codes = NDArray[np.int8]  # (n_columns, n_rows) the bins of the columns that are used
_MOST_COLUMNS = 96
_MOST_MARKS = 200  # columns times bins
_MOST_BINS = 5
_MOST_ROWS = 5000
_PRIOR_ROWS = 2.0


class Clusters(NamedTuple):
    labels: IntArray  # (n_rows,) drawn from the responsibilities
    responsibilities: FloatArray  # (n_clusters, n_rows)
    codes: Codes

    def tree_fit(self, chosen: IntArray, weights: FloatArray) -> float:
        """Return the log-likelihood of some rows under one tree of their own."""
        scale = weights.sum() / weights[:_MOST_ROWS].sum()
        codes, weights = self.codes[:, chosen[:_MOST_ROWS]], weights[:_MOST_ROWS]
        tree = _fit_tree(codes, weights, int(self.codes.max()) + 1)
        return float(scale * weights @ _log_likelihoods(*tree, codes))


def cluster_rows(
    cells: FloatArray,
    weights: FloatArray,
    ordered: list[bool],
    affinity: Affinity,
    n_clusters: int,
    n_steps: int,
    rng: Generator,
) -> Clusters:
    """Run stochastic EM on the first rows, from random labels, and then label all the rows."""
    codes = _codes(cells, ordered, affinity, rng)
    n_rows, n_bins = min(len(cells), _MOST_ROWS), int(codes.max()) + 1
    labels = rng.integers(n_clusters, size=n_rows)
    for step in range(n_steps):
        scored = codes if step == n_steps - 1 else codes[:, :n_rows]
        members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        scores = np.array(
            [
                _log_likelihoods(*_fit_tree(codes[:, own], weights[own], n_bins), scored)
                + np.log(weights[own].sum())
                for own in members
            ]
        )
        labels = (scores + rng.gumbel(size=scores.shape)).argmax(axis=0)
    used, labels = np.unique(labels, return_inverse=True)
    return Clusters(labels, softmax(scores[used], axis=0), codes)


def _codes(cells: FloatArray, ordered: list[bool], affinity: Affinity, rng: Generator) -> Codes:
    """Bin the columns; of a wide table, a sample of those with strong ties."""
    ties = np.log(affinity.information.sum(axis=1) + 1e-9) + rng.gumbel(size=cells.shape[1]) / 2
    columns = np.argsort(-ties)[:_MOST_COLUMNS]
    n_bins = int(np.clip(min(np.sqrt(len(cells) / 60), _MOST_MARKS / len(columns)), 2, _MOST_BINS))
    codes = np.array([quantile_codes(cells[:, j], n_bins, ordered[j]) for j in columns])
    for own in codes:  # A gap takes another row's bin, so that gaps do not make clusters.
        gaps = own < 0
        own[gaps] = 0 if gaps.all() else rng.choice(own[~gaps], gaps.sum())
    return codes.astype(np.int8)


def _fit_tree(codes: Codes, weights: FloatArray, n_bins: int) -> tuple[IntArray, FloatArray]:
    """Return each column's parent, and log p(its bin | the parent's). The root is its own."""
    n_columns, marks = len(codes), codes[:, None] == np.arange(n_bins, dtype=np.int8)[:, None]
    flat = marks.reshape(-1, len(weights)) * np.sqrt(weights, dtype=np.float32)
    joint = (flat @ flat.T + _PRIOR_ROWS / n_bins**2) / np.float32(weights.sum() + _PRIOR_ROWS)
    joint, columns = joint.reshape(n_columns, n_bins, n_columns, n_bins), np.arange(n_columns)
    shares = joint[0].sum(axis=0)
    entropy = entr(shares).sum(axis=1)
    information = entropy[:, None] + entropy + np.einsum("iajb->ij", joint * np.log(joint))
    parent = spanning_tree(information, 0).clip(0)
    given = joint[parent, :, columns] / shares[parent, :, None]
    given[0] = shares[0]
    return parent, np.log(given)


def _log_likelihoods(parent: IntArray, log_given: FloatArray, codes: Codes) -> FloatArray:
    n_bins = log_given.shape[1]
    first = np.arange(len(codes), dtype=np.int16)[:, None] * n_bins**2
    return log_given.take(codes[parent] * n_bins + codes + first).sum(axis=0)
