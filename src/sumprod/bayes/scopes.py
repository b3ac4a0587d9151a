"""The Gibbs step over scopes (Trapp 2020, 5.4.2).

Given the induced trees, and with the leaves' parameters integrated out, all the choices of one
column can be drawn together: by one pass up the region tree and one down. Columns are tied only by
each partition's Dirichlet weights v, so v is drawn first and the columns then go at once. Summing
v out gives the Dirichlet-multinomial prior of equation 5.17.
"""

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.circuit.regions import RegionGraph, Tier
from sumprod.engine.gamma import draw_gammas
from sumprod.fitting.scaffold import Scaffold, Scopes


def _scope_sizes(graph: RegionGraph, tiers: list[Tier], scopes: Scopes) -> IntArray:
    sizes = np.bincount(graph.atomic[scopes.region], minlength=len(graph.width))
    for tier in tiers:
        sizes[tier.regions] = sizes[tier.children[tier.partition_start[:-1]]].sum(axis=1)
    return sizes


def sample_scopes(
    graph: RegionGraph,
    tiers: list[Tier],
    scopes: Scopes,
    log_marginals: FloatArray,
    concentration: float,
    rng: Generator,
) -> Scopes:
    """Draw scopes, given the (n_atomic, n_columns) log marginal likelihood of every term."""
    n_regions, n_columns = len(graph.width), log_marginals.shape[1]
    gammas = draw_gammas(concentration + _scope_sizes(graph, tiers, scopes), rng)
    evidence = np.empty((n_regions, n_columns))
    evidence[graph.atomic] = log_marginals
    chosen = []
    for tier in tiers:
        weights = gammas[tier.children] / gammas[tier.children].sum(axis=1, keepdims=True)
        scores = evidence[tier.children] + np.log(weights)[..., None]
        total, choice = scores[:, 0], np.zeros(scores[:, 0].shape, np.intp)
        for child in range(1, scores.shape[1]):  # Each child may displace the choice so far.
            odds = np.exp(-np.minimum(abs(total - scores[:, child]), 700))
            ahead = scores[:, child] > total
            choice[(rng.random(total.shape) * (1 + odds) < 1) == ahead] = child
            total = np.maximum(total, scores[:, child]) + np.log(1 + odds)
        chosen.append(choice[:, None])
        evidence[tier.regions] = np.add.reduceat(total, tier.partition_start[:-1])

    inside: BoolArray = np.ones((n_regions, n_columns), bool)
    for tier, choice in zip(tiers[::-1], chosen[::-1], strict=True):
        above = np.repeat(inside[tier.regions], np.diff(tier.partition_start), axis=0)
        inside[tier.children] = above[:, None] & (choice == np.c_[: tier.children.shape[1]])
    return Scopes(*np.divmod(np.flatnonzero(inside[graph.atomic]), n_columns))


def prior_scopes(
    scaffold: Scaffold, n_columns: int, concentration: float, rng: Generator
) -> Scopes:
    """Draw scopes from their prior: with no scopes before, and no evidence."""
    none, silent = np.empty(0, np.int64), np.zeros((len(scaffold.leaf_layers), n_columns))
    graph, tiers = scaffold.regions, scaffold.tiers
    return sample_scopes(graph, tiers, Scopes(none, none), silent, concentration, rng)
