"""What stays fixed while parameters are learned, and where each leaf's numbers sit."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.circuit.layers import ranges, starts
from sumprod.circuit.regions import RegionGraph, Tier, compile_regions, find_tiers
from sumprod.engine.layout import (
    CODE,
    LEAF,
    Layers,
    Leaves,
    Slots,
    plan_flows,
    plan_sampled,
    plan_upward,
    plan_visits,
)
from sumprod.engine.tallies import Tallies
from sumprod.fitting.weights import Sums
from sumprod.leaves.variables import Variables


class Scopes(NamedTuple):
    """Terms: pairs of a leaf layer, counted among the leaf layers, and a column in its scope."""

    region: IntArray  # (n_terms,) ascending
    column: IntArray  # (n_terms,)


@dataclass(frozen=True, eq=False)
class Scaffold:
    """Layers with no scopes yet, and the tree of regions that they come from, if any."""

    layers: Layers
    graph: RegionGraph | None = None
    # (n, 3) the term, unit and level of each indicator leaf, which a sampler must leave as it is
    pins: IntArray = field(default_factory=lambda: np.empty((0, 3), np.int64))

    @staticmethod
    def of(graph: RegionGraph) -> "Scaffold":
        return Scaffold(compile_regions(graph), graph)

    @cached_property
    def leaf_layers(self) -> IntArray:
        return np.flatnonzero(self.layers.kind == LEAF)

    @cached_property
    def n_leaves(self) -> int:
        """The width of the widest leaf layer. Narrower ones are padded to it."""
        return int(self.layers.width[self.leaf_layers].max())

    @cached_property
    def is_leaf(self) -> BoolArray:
        """(n_leaf_layers, n_leaves): False for padding."""
        return np.arange(self.n_leaves) < self.layers.width[self.leaf_layers, None]

    @cached_property
    def slots(self) -> Slots:
        return plan_sampled(self.layers)

    @cached_property
    def upward_slots(self) -> Slots:
        return plan_upward(self.layers)

    @cached_property
    def flow_slots(self) -> Slots:
        return plan_flows(self.layers)

    @cached_property
    def visit_start(self) -> IntArray:
        return plan_visits(self.layers)

    @cached_property
    def sums(self) -> Sums:
        return Sums(self.layers)

    @property
    def has_free_scopes(self) -> bool:
        return self.graph is not None and bool(self.graph.outer.any())

    @property
    def regions(self) -> RegionGraph:
        assert self.graph is not None
        return self.graph

    @cached_property
    def tiers(self) -> list[Tier]:
        return find_tiers(self.regions)


class Placement(NamedTuple):
    """Leaves' tallies and parameters are a matrix with a row for each leaf of a region.

    Its columns run over groups, then the group's factors, then a factor's numbers.
    """

    scopes: Scopes
    leaves: Leaves  # without parameters
    group_start: IntArray  # (n_groups + 1,)
    members: tuple[IntArray, ...]  # for each group, which of its variables each factor has
    regions: tuple[IntArray, ...]  # and their leaf layers, counted among those

    def blocks(self, matrix: FloatArray) -> list[FloatArray]:
        """Split a matrix into one (n_leaves, n_factors, size) view a group."""
        bounds = self.group_start.tolist()
        return [
            matrix[:, start:stop].reshape(len(matrix), len(members), -1)
            for start, stop, members in zip(bounds, bounds[1:], self.members, strict=False)
        ]

    def by_leaf(
        self, scaffold: Scaffold, matrix: FloatArray, group: int
    ) -> tuple[IntArray, FloatArray]:
        """Return the member and the numbers of each of a group's leaves, in the order of terms."""
        real = scaffold.is_leaf[self.regions[group]]
        member = np.repeat(self.members[group], real.sum(axis=1))
        return member, self.blocks(matrix)[group].swapaxes(0, 1)[real]


def joined(blocks: list[FloatArray]) -> FloatArray:
    """Undo `Placement.blocks`."""
    return np.concatenate([block.reshape(len(block), -1) for block in blocks], axis=1, dtype=float)


def place(scaffold: Scaffold, variables: Variables, scopes: Scopes) -> Placement:
    n_variables = np.diff(variables.first_variable)[scopes.column]
    variable = ranges(variables.first_variable[scopes.column], n_variables)
    region, group_of = np.repeat(scopes.region, n_variables), variables.group_of[variable]
    factors = [np.flatnonzero(group_of == index) for index in range(len(variables.sizes))]
    group_start = starts([len(f) * size for f, size in zip(factors, variables.sizes, strict=True)])
    offset = np.empty(len(variable), np.int64)
    for own, size, first in zip(factors, variables.sizes, group_start, strict=False):
        offset[own] = first + size * np.arange(len(own))
    n_terms = np.bincount(scaffold.leaf_layers[scopes.region], minlength=len(scaffold.layers.kind))
    stride, nothing = np.full(len(variable), group_start[-1]), np.empty(0, np.float32)
    leaves = Leaves(
        variables.form, starts(n_terms), starts(n_variables), variable, offset, stride, nothing
    )
    members = tuple(variables.member[variable[own]] for own in factors)
    return Placement(scopes, leaves, group_start, members, tuple(region[own] for own in factors))


def add_visits(variables: Variables, blocks: list[FloatArray], visits: list[FloatArray]) -> None:
    """Complete the counts of observed cells, which the engine gives less their leaves' visits."""
    for own, block, more in zip(variables.grouped, blocks, visits, strict=True):
        if variables.form[own[0]] != CODE:
            block[..., 0] += more


def scope_tallies(
    scaffold: Scaffold, placement: Placement, variables: Variables, sums: Tallies
) -> FloatArray:
    """Return the matrix of tallies, from leaves that watched only their own scopes."""
    matrix, visits = sums.leaves.reshape(scaffold.n_leaves, -1), np.zeros(scaffold.is_leaf.shape)
    visits[scaffold.is_leaf] = sums.visits
    add_visits(variables, placement.blocks(matrix), [visits[own].T for own in placement.regions])
    return matrix
