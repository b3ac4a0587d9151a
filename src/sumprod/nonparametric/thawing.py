"""From a state to the arrays that the compiled step works in, and back.

Room is made afresh each time, so memory follows the occupied nodes as they come and go.
"""

import numpy as np
from numpy.typing import DTypeLike

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.layers import ranges, starts
from sumprod.engine.blocks import split
from sumprod.engine.lanes import n_lanes
from sumprod.engine.workspace import lane_rows
from sumprod.nonparametric.columns import new_columns, put_tallies, take_tallies
from sumprod.nonparametric.gibbs.arrays import (
    CURVE_SIZE,
    NONE,
    Columns,
    Groups,
    Leaves,
    Pool,
    Products,
    Scratch,
    Sums,
    Tree,
)
from sumprod.nonparametric.gibbs.step import prepare
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.state import State, occupied_groups

_LANES = n_lanes(float)
_CELLS_A_BLOCK = 2**16
_INDEX = np.uint32  # Compiled code would test a signed index for being negative.


def thaw(state: State, prior: TreePrior) -> Tree:
    n_columns, n_products = len(prior.domains), len(state.product_parent)
    room = n_products + n_products // 4 + 4 * n_columns + 32  # for products, and for groups
    n_leaves = state.leaves_per_column
    start = starts((n_leaves + n_leaves // 2 + 8 + _LANES) // _LANES * _LANES)

    sums = _sums(state, 2 * room + 1)
    groups, products = _groups_and_products(state, sums, room)
    columns = new_columns(prior, state.log_tuning, np.diff(start))
    leaves = _leaves(state, prior, sums, columns, start)
    scratch = Scratch(
        value=np.zeros(len(sums.rows)),
        exponent=np.zeros(len(sums.rows), np.int32),
        is_scaled=np.zeros(1, bool),
        term=np.zeros(start[-1]),
        tile=lane_rows(1, dtype=float),
        scope=np.empty(n_columns, np.int64),
        waiting=np.empty(n_columns, np.int64),
        pending=np.empty((n_columns, 2), np.int64),
    )
    tree = Tree(sums, groups, products, leaves, columns, state.concentrations, scratch)
    prepare(tree, np.full(len(prior.form), np.nan))
    return tree


def _padded(
    values: IntArray, size: int, dtype: DTypeLike = np.int32, places: IntArray | None = None
) -> IntArray:
    padded = np.zeros(size, dtype)
    padded[slice(len(values)) if places is None else places] = values
    return padded


def _sums(state: State, room: int) -> Sums:
    return Sums(
        rows=_padded(state.sum_rows, room),
        size=_padded(state.sum_size, room),
        level=_padded(state.sum_level, room, _INDEX),
        column=_padded(state.leaf_column, room, _INDEX, state.leaf_parent),
        first=np.full(room, NONE, np.int32),
        concentration=np.zeros(room),
        n_groups=np.zeros(room, np.int32),
        group_weights=np.zeros(room),
        unopened=np.zeros(room),
    )


def _groups_and_products(state: State, sums: Sums, room: int) -> tuple[Groups, Products]:
    occupied, rows = occupied_groups(state), state.sum_rows[1::2]
    groups = Groups(
        rows=_padded(occupied.rows, room),
        mark=_padded(state.product_mark, room, np.int64, occupied.of_product),
        weight=np.zeros(room),
        pool=Pool(np.arange(room, dtype=_INDEX), np.array([len(occupied.rows)])),
    )
    order = np.lexsort((-rows, state.product_parent))  # A draw stops soonest at a large child.
    products = Products(
        rows=_padded(rows, room),
        parent=_padded(state.product_parent, room, _INDEX),
        group=_padded(occupied.of_product, room, _INDEX),
        sibling=_link(sums, order, state.product_parent[order], room),
        weight=np.zeros(room),
        pool=Pool(np.arange(room, dtype=_INDEX), np.array([len(rows)])),
    )
    return groups, products


def _leaves(
    state: State, prior: TreePrior, sums: Sums, columns: Columns, start: IntArray
) -> Leaves:
    n_leaves, room = state.leaves_per_column, start[-1]
    leaf = ranges(start[:-1], n_leaves)
    leaves = Leaves(
        start=start,
        stop=start[:-1] + n_leaves,
        parent=_padded(state.leaf_parent, room, _INDEX, leaf),
        sibling=_link(sums, leaf, state.leaf_parent, room),
        rows=_padded(state.leaf_rows, room, places=leaf),
        tallies=np.zeros(columns.first_tally[-1]),
        coded=np.zeros(room, np.int32),
        per_code=np.zeros(room),
        curves=lane_rows(CURVE_SIZE * room // _LANES, dtype=float),
    )
    leaves.curves.fill(0)
    put_tallies(state, prior, columns, leaves)
    return leaves


def _link(sums: Sums, children: IntArray, parents: IntArray, room: int) -> IntArray:
    """Chain children, among which siblings are adjacent, and return each one's next sibling."""
    sibling, is_first = np.full(room, NONE, np.int32), np.ones(len(children), bool)
    is_first[1:] = parents[1:] != parents[:-1]
    sibling[children[:-1]] = np.where(is_first[1:], NONE, children[1:])
    sums.first[parents[is_first]] = children[is_first]
    return sibling


def freeze(tree: Tree, prior: TreePrior, log_tuning: FloatArray, seats: IntArray) -> State:
    """Return the tree's state, and renumber the rows' seats to match."""
    sums, products, leaves = tree.sums, tree.products, tree.leaves
    product = products.pool.order[: products.pool.n_used[0]].astype(np.int64)
    product = product[np.argsort(sums.level[2 * product + 1], kind="stable")]
    node = np.append(0, 2 * product[:, None] + [1, 2])
    new_node = np.empty(len(sums.rows), np.int64)
    new_node[node] = np.arange(len(node))

    leaf = np.flatnonzero(leaves.rows)
    parent = leaves.parent[leaf]
    column, parent = sums.column[parent].astype(np.int64), new_node[parent]
    order = np.lexsort((parent, column))
    leaf, n_leaves = leaf[order], np.bincount(column, minlength=len(prior.domains))
    new_seat, first_leaf = np.empty(len(leaves.rows), seats.dtype), starts(n_leaves)
    new_seat[leaf] = np.arange(len(leaf)) - first_leaf[column]
    for block in split(len(seats), max(_CELLS_A_BLOCK // seats.shape[1], 1)):
        old = seats[block]
        np.copyto(old, new_seat[old + leaves.start[:-1]], where=old != NONE)

    return State(
        sum_rows=sums.rows[node],
        sum_size=sums.size[node],
        sum_level=sums.level[node].astype(np.int32),
        product_parent=new_node[products.parent[product]],
        product_mark=tree.groups.mark[products.group[product]],
        leaf_column=column,
        leaf_parent=parent[order],
        leaf_rows=leaves.rows[leaf],
        tallies=take_tallies(prior, tree.columns, leaves, leaf, n_leaves),
        concentrations=tree.concentrations,
        log_tuning=log_tuning,
    )
