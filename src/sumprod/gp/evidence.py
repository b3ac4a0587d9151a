"""Exact inference over the tree, given each expert's evidence (algorithm 4)."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray
from sumprod.gp.structure import SUM, Structure


class Posterior(NamedTuple):
    log_evidence: float
    log_weights: FloatArray  # of the edge into each node; 0 under a product
    log_flows: FloatArray  # for each expert, the probability that the induced tree holds it


def infer(structure: Structure, log_evidence: FloatArray) -> Posterior:
    """Return the posterior under even prior weights. With zeros for evidence, that is the prior."""
    parent, is_sum = structure.parent, structure.kind == SUM
    value = np.where(is_sum, -np.inf, 0.0)
    value[structure.experts] = log_evidence
    n_children = np.bincount(parent[1:], minlength=len(parent))
    log_weights = np.zeros(len(parent))
    for level in reversed(structure.levels):
        mixed, factors = level[is_sum[parent[level]]], level[~is_sum[parent[level]]]
        np.add.at(value, parent[factors], value[factors])
        terms = value[mixed] - np.log(n_children[parent[mixed]])
        np.logaddexp.at(value, parent[mixed], terms)
        log_weights[mixed] = terms - value[parent[mixed]]
    return Posterior(float(value[0]), log_weights, _along_paths(structure, log_weights))


def _along_paths(structure: Structure, edges: FloatArray) -> FloatArray:
    total = edges.copy()
    for level in structure.levels:
        total[level] += total[structure.parent[level]]
    return total[structure.experts]


def draw_tree(structure: Structure, log_weights: FloatArray, rng: Generator) -> BoolArray:
    """Return which experts a random induced tree holds."""
    mixed = 1 + np.flatnonzero(structure.kind[structure.parent[1:]] == SUM)
    keys = log_weights[mixed] + rng.gumbel(size=len(mixed))
    best, edges = np.full(len(log_weights), -np.inf), np.zeros(len(log_weights))
    np.maximum.at(best, structure.parent[mixed], keys)
    edges[mixed] = keys < best[structure.parent[mixed]]
    return _along_paths(structure, edges) == 0
