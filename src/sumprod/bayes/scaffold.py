"""What stays fixed along a chain, and where each leaf's numbers sit under given scopes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.scopes import Scopes, Tier, find_tiers
from sumprod.bayes.weights import Sums
from sumprod.circuit.layers import ranges, starts
from sumprod.circuit.regions import RegionGraph, compile_regions
from sumprod.engine.layout import LEAF, Layers, Leaves, Slots, plan_sampled, plan_visits
from sumprod.leaves.prior import LeafPrior


@dataclass(frozen=True, eq=False)
class Scaffold:
    """A region graph whose atomic regions all have the same number of leaves."""

    graph: RegionGraph

    @cached_property
    def layers(self) -> Layers:
        return compile_regions(self.graph)

    @cached_property
    def leaf_layers(self) -> IntArray:
        return np.flatnonzero(self.layers.kind == LEAF)

    @property
    def n_leaves(self) -> int:
        return int(self.layers.width[self.leaf_layers[0]])

    @cached_property
    def slots(self) -> Slots:
        return plan_sampled(self.layers)

    @cached_property
    def visit_start(self) -> IntArray:
        return plan_visits(self.layers)

    @cached_property
    def sums(self) -> Sums:
        return Sums(self.layers)

    @cached_property
    def tiers(self) -> list[Tier]:
        return find_tiers(self.graph)


class Placement(NamedTuple):
    """Leaves' tallies and parameters are a matrix with a row for each leaf of a region.

    Its columns run over groups, then the group's factors, then a factor's numbers.
    """

    scopes: Scopes
    leaves: Leaves  # without parameters
    group_start: IntArray  # (n_groups + 1,)
    members: tuple[IntArray, ...]  # for each group, which of its variables each factor has
    regions: tuple[IntArray, ...]  # and their atomic regions

    def blocks(self, matrix: FloatArray) -> list[FloatArray]:
        """Split a matrix into one (n_leaves, n_factors, size) array a group."""
        parts = np.split(matrix, self.group_start[1:-1], axis=1)
        return [p.reshape(len(p), len(m), -1) for p, m in zip(parts, self.members, strict=True)]


def joined(blocks: list[FloatArray]) -> FloatArray:
    """Undo `Placement.blocks`."""
    return np.concatenate([block.reshape(len(block), -1) for block in blocks], axis=1, dtype=float)


def place(scaffold: Scaffold, prior: LeafPrior, scopes: Scopes) -> Placement:
    n_variables = np.diff(prior.first_variable)[scopes.column]
    variable = ranges(prior.first_variable[scopes.column], n_variables)
    region, group_of = np.repeat(scopes.region, n_variables), prior.group_of[variable]
    factors = [np.flatnonzero(group_of == index) for index in range(len(prior.groups))]
    group_start = starts([len(f) * g.size for f, g in zip(factors, prior.groups, strict=True)])
    offset = np.empty(len(variable), np.int64)
    for own, group, first in zip(factors, prior.groups, group_start, strict=False):
        offset[own] = first + group.size * np.arange(len(own))
    n_terms = np.bincount(scaffold.leaf_layers[scopes.region], minlength=len(scaffold.layers.kind))
    stride, nothing = np.full(len(variable), group_start[-1]), np.empty(0, np.float32)
    leaves = Leaves(
        prior.form, starts(n_terms), starts(n_variables), variable, offset, stride, nothing
    )
    members = tuple(prior.member[variable[own]] for own in factors)
    return Placement(scopes, leaves, group_start, members, tuple(region[own] for own in factors))
