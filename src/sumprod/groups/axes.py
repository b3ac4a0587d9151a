"""The few axes of the tree vectors on which rows are clustered."""

import numpy as np
from numpy.random import Generator
from sklearn.utils.extmath import randomized_svd

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.leaves.level_leaves import LevelLeaves

_COLUMNS_WEIGHT = 3.0  # of what the axes predict of the columns, against 1 for the axes themselves
_RIDGE = 0.01  # of the first axis's variance: a far weaker axis is noise
_LEVEL_SCALE = 8**-0.5  # Two levels then lie as far apart as the ranks of two numbers.


def principal_axes(centred: FloatArray, n_axes: int, rng: Generator) -> FloatArray:
    """Return the (n_units, n) axes of greatest variance; those with none are zero."""
    seed = int(rng.integers(2**32))
    _, strengths, axes = randomized_svd(centred, min(n_axes, *centred.shape), random_state=seed)
    return axes.T.astype(float) * (strengths > 0)


def towards_columns(circuit: Circuit, cells: FloatArray, scores: FloatArray) -> FloatArray:
    """Return a map of principal scores that adds the distance between the columns they predict.

    Groups that share no unit are all equally far apart, which would leave the top of the hierarchy
    to chance. This brings together those whose cells are alike. The prediction is a ridge
    regression, so a weak axis that tells much of the columns counts for much.
    """
    variances, identity = (scores**2).sum(axis=0), np.eye(scores.shape[1])
    if not variances.any():
        return identity
    regressors, metric = scores / (variances + _RIDGE * variances.max()), 0 * identity
    for leaves, x in zip(circuit.columns, cells.T, strict=True):
        seen = ~np.isnan(x)
        slopes = _cross_products(x[seen], isinstance(leaves, LevelLeaves), regressors[seen])
        metric += slopes.T @ slopes
    if predicted := variances @ metric.diagonal():
        metric *= _COLUMNS_WEIGHT * variances.sum() / predicted
    return np.linalg.cholesky(identity + metric)


def _cross_products(x: FloatArray, is_unordered: bool, regressors: FloatArray) -> FloatArray:
    """Return those with a column's centred indicators of levels, or with a number's rank."""
    _, index, counts = np.unique(x, return_inverse=True, return_counts=True)
    sums, shares = np.zeros((len(counts), regressors.shape[1])), counts / max(len(x), 1)
    np.add.at(sums, index, regressors)
    sums -= np.outer(shares, sums.sum(axis=0))
    ranks = shares.cumsum() - shares / 2
    return sums * _LEVEL_SCALE if is_unordered else ranks[None] @ sums
