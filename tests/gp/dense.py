"""Slow references: scikit-learn's exact GP, and every induced tree in turn."""

from itertools import product

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from sumprod.gp.structure import EXPERT, SUM


def reference_kernel(name, lengths, signal, noise, offset=0.0):
    """`signal`, `noise` and `offset` are variances."""
    shape = RBF(lengths) if name == "se" else Matern(lengths, nu=int(name[-2]) / 2)
    return signal * shape + ConstantKernel(offset or 1e-300) + WhiteKernel(noise)


def exact_gp(kernel, X, y):
    return GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(X, y)


def induced_trees(structure, node=0, box=()):
    """Return each tree's prior and the boxes of its experts, as (column, low, high) bounds."""
    children = np.flatnonzero(structure.parent == node)
    if structure.kind[node] == EXPERT:
        return [(1.0, [(node, box)])]
    if structure.kind[node] == SUM:
        trees = [tree for child in children for tree in induced_trees(structure, child, box)]
        return [(prior / len(children), experts) for prior, experts in trees]
    ends = [-np.inf, *structure.upper[children]]
    parts = [
        induced_trees(structure, child, (*box, (structure.column[node], low, high)))
        for child, low, high in zip(children, ends, ends[1:], strict=False)
    ]
    return [
        (np.prod([prior for prior, _ in trees]), [one for _, experts in trees for one in experts])
        for trees in product(*parts)
    ]


def inside(box, X):
    marks = [(low < X[:, column]) & (X[:, column] <= high) for column, low, high in box]
    return np.all([np.ones(len(X), bool), *marks], axis=0)


def differences(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.array([function(point + move) - function(point - move) for move in moves]) / 2 / step
