"""The Gibbs step over scopes (Trapp 2020, 5.4.2).

Given the induced trees, and with the leaves' parameters integrated out, all the choices of one
column can be drawn together: by one pass up the region tree and one down. Columns are tied only by
each partition's Dirichlet weights v, so v is drawn first and the columns then go at once. Summing
v out gives the Dirichlet-multinomial prior of equation 5.17.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.circuit.layers import ranges, starts
from sumprod.circuit.regions import RegionGraph
from sumprod.engine.gamma import draw_gammas


class Scopes(NamedTuple):
    """Pairs of an atomic region, counted among the atomic ones, and a column in its scope."""

    region: IntArray  # (n_terms,) ascending
    column: IntArray  # (n_terms,)


class Tier(NamedTuple):
    """Inner regions of one height, whose partitions all have `arity` children."""

    regions: IntArray  # (n_regions,)
    partition_start: IntArray  # (n_regions + 1,)
    children: IntArray  # (n_partitions, arity)


def find_tiers(graph: RegionGraph) -> list[Tier]:
    """Return the inner regions from the bottom up, in sets that NumPy can treat together."""
    height, arity = np.zeros((2, len(graph.width)), np.int64)
    first_child = graph.child_start[graph.partition_start]
    for region in np.flatnonzero(np.diff(graph.partition_start)):
        height[region] = 1 + height[graph.children[slice(*first_child[region : region + 2])]].max()
        arity[region] = np.diff(graph.child_start)[graph.partition_start[region]]
    found = []
    for level, n_children in np.unique(np.c_[height, arity][height > 0], axis=0):
        regions = np.flatnonzero((height == level) & (arity == n_children))
        children = graph.children[ranges(first_child[regions], np.diff(first_child)[regions])]
        n_partitions = np.diff(graph.partition_start)[regions]
        found.append(Tier(regions, starts(n_partitions), children.reshape(-1, n_children)))
    return found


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
