"""A state of the sampler: the occupied nodes of a tree, their counts and the hyperparameters."""

from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.layers import ranges
from sumprod.leaves.prior import MOST_FAMILIES
from sumprod.nonparametric.gibbs.arrays import Concentrations
from sumprod.nonparametric.gibbs.weights import MOST_COUNTED_COLUMNS
from sumprod.nonparametric.prior import TreePrior

MAX_NODES = 2**21  # of one tree
_TALLIES_A_NODE = 16


class State(NamedTuple):
    """Sum 0 is the root; product p comes after its parent's and multiplies sums 2p + 1 and 2p + 2.

    Leaves are sorted by column and then by parent. No node but the root may have no rows.
    """

    sum_rows: IntArray  # (n_sums,)
    sum_size: IntArray  # (n_sums,) columns in scope
    sum_level: IntArray  # (n_sums,)
    product_parent: IntArray  # (n_products,)
    product_mark: IntArray  # (n_products,) equal for siblings in one group
    leaf_column: IntArray  # (n_leaves,)
    leaf_parent: IntArray  # (n_leaves,)
    leaf_rows: IntArray  # (n_leaves,)
    tallies: tuple[FloatArray, ...]  # for each of the prior's groups, by variable and then by leaf
    concentrations: Concentrations
    log_tuning: FloatArray  # (n_variables, MOST_FAMILIES)

    @property
    def n_nodes(self) -> int:
        return len(self.sum_rows) + len(self.product_parent) + len(self.leaf_parent)

    @property
    def n_tallies(self) -> int:
        return sum(block.size for block in self.tallies)

    @property
    def bulk(self) -> int:
        """The memory that it takes, in nodes: a leaf over many levels counts as several."""
        return self.n_nodes + self.n_tallies // _TALLIES_A_NODE

    @property
    def is_flat(self) -> bool:
        """Whether it is a plain mixture of products of leaves."""
        return not self.concentrations.leaves.any()

    @property
    def n_branches(self) -> int:
        """The children of the root."""
        return int((self.product_parent == 0).sum() + (self.leaf_parent == 0).sum())

    @property
    def root_concentration(self) -> float:
        given = self.concentrations
        return float(given.products[0] if self.sum_size[0] > 1 else given.leaves[0])

    @property
    def leaves_per_column(self) -> IntArray:
        return np.bincount(self.leaf_column, minlength=len(self.concentrations.leaves))

    def members(self, prior: TreePrior) -> list[IntArray]:
        """Return which of its group's variables each row of the tallies belongs to."""
        n_leaves = self.leaves_per_column[prior.column]
        return [np.repeat(np.arange(len(own)), n_leaves[own]) for own in prior.grouped]


class OccupiedGroups(NamedTuple):
    of_product: IntArray  # (n_products,)
    parent: IntArray  # (n_groups,)
    rows: IntArray  # (n_groups,)
    n_splits: FloatArray  # (n_sums,) the group nodes of each sum, occupied or not


def occupied_groups(state: State) -> OccupiedGroups:
    order = np.lexsort((state.product_mark, state.product_parent))
    parent, mark = state.product_parent[order], state.product_mark[order]
    is_first = np.ones(len(order), bool)
    is_first[1:] = (parent[1:] != parent[:-1]) | (mark[1:] != mark[:-1])
    of_product = np.empty_like(order)
    of_product[order] = is_first.cumsum() - 1
    n_splits = 2.0 ** (state.sum_size.clip(2, MOST_COUNTED_COLUMNS) - 1) - 1
    rows = np.bincount(of_product, state.sum_rows[1::2]).astype(np.int64)
    return OccupiedGroups(of_product, parent[is_first], rows, n_splits)


def leaves_of_groups(prior: TreePrior, first_leaf: IntArray, n_leaves: IntArray) -> list[IntArray]:
    """Return the leaves that each group has tallies for, given a run of leaves for each column."""
    return [ranges(first_leaf[prior.column[v]], n_leaves[prior.column[v]]) for v in prior.grouped]


def empty_state(prior: TreePrior, concentrations: Concentrations) -> State:
    none = np.empty(0, np.int64)
    rows, size, level = np.array([[0], [len(prior.domains)], [0]])
    tallies = tuple(np.empty((0, size)) for size in prior.sizes)
    log_tuning = np.zeros((len(prior.form), MOST_FAMILIES))
    return State(
        rows, size, level, none, none, none, none, none, tallies, concentrations, log_tuning
    )
