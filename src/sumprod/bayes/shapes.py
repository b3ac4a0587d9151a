"""The shapes that a chain can take, each built into a graph with first scopes."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.scopes import prior_scopes
from sumprod.circuit.regions import balanced_regions, hidden_tree
from sumprod.fitting.affinity import Affinity, group_columns, halve_columns, spanning_tree
from sumprod.fitting.scaffold import Scaffold, Scopes


class Tree(NamedTuple):
    """A hidden Chow-Liu tree (Liu and Van den Broeck 2021).

    With fewer hidden variables than columns, columns that go together share one.
    """

    n_hidden: int
    n_states: int

    def __str__(self) -> str:
        return f"tree: {self.n_hidden} hidden, {self.n_states} states"

    def build(self, affinity: Affinity, rng: Generator) -> tuple[Scaffold, Scopes]:
        similarity = affinity.perturbed(rng)
        group = group_columns(similarity, self.n_hidden, rng)
        order, sizes = np.argsort(group, kind="stable"), np.bincount(group)
        first, similarity = sizes.cumsum() - sizes, similarity[np.ix_(order, order)]
        between = np.add.reduceat(np.add.reduceat(similarity, first), first, axis=1)
        parent = spanning_tree(
            between / np.sqrt(np.outer(sizes, sizes)), int(rng.integers(len(sizes)))
        )
        graph, region = hidden_tree(parent, np.full(len(sizes), self.n_states))
        columns = np.argsort(region[group], kind="stable")
        return Scaffold.of(graph), Scopes(region[group][columns], columns)


class Regions(NamedTuple):
    """The thesis's region graph: I sums and J leaves a region, M partitions, L / 2 levels."""

    n_sums: int
    n_leaves: int
    n_partitions: int
    depth: int

    def __str__(self) -> str:
        return "regions: {} sums, {} leaves, {} partitions, depth {}".format(*self)

    def build(self, affinity: Affinity, rng: Generator) -> tuple[Scaffold, Scopes]:
        """Split every region's columns where their ties are weak."""
        similarity, found = affinity.perturbed(rng), []

        def divide(columns: IntArray, levels: int) -> None:  # In the order of `balanced_regions`.
            if not levels:
                found.append(columns)
                return
            for _ in range(self.n_partitions):
                sides: IntArray = rng.integers(2, size=len(columns))
                if len(columns) > 1:
                    sides = halve_columns(similarity[np.ix_(columns, columns)], rng)
                divide(columns[sides == 0], levels - 1)
                divide(columns[sides == 1], levels - 1)

        divide(np.arange(len(similarity)), self.depth)
        regions = np.repeat(np.arange(len(found)), [len(columns) for columns in found])
        return Scaffold.of(balanced_regions(*self)), Scopes(regions, np.concatenate(found))

    def build_at_random(
        self, n_columns: int, concentration: float, rng: Generator
    ) -> tuple[Scaffold, Scopes]:
        """Draw the first scopes from their prior, as the thesis does."""
        scaffold = Scaffold.of(balanced_regions(*self))
        return scaffold, prior_scopes(scaffold, n_columns, concentration, rng)


class Guide(NamedTuple):
    """What a given circuit makes of some rows: a chain starts there, to keep its sense."""

    weights: FloatArray
    rows: IntArray
    term: IntArray  # (n_rows, n_columns) of the leaf that each cell goes to
    unit: IntArray


class Given(NamedTuple):
    """A structure of the user's, whose parameters alone are sampled (Trapp 2020, section 5.2)."""

    scaffold: Scaffold
    scopes: Scopes
    guide: Guide | None = None

    def __str__(self) -> str:
        return f"given: {len(self.scaffold.layers.kind):,} layers"

    def arrays(self) -> list[FloatArray | IntArray]:
        """Return all that a fit depends on."""
        return [*self.scaffold.layers, self.scaffold.pins, *self.scopes, *(self.guide or ())]


Shape = Tree | Regions | Given
