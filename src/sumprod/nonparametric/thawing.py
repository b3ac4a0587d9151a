"""From a state to the arrays that the compiled step works in, and back.

Room is made afresh each time, so memory follows the occupied nodes as they come and go.
"""

from functools import cache

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.layers import ranges, starts
from sumprod.engine.blocks import split
from sumprod.engine.lanes import n_lanes
from sumprod.engine.layout import BINARY, QUADRATIC
from sumprod.engine.workspace import lane_rows
from sumprod.nonparametric.gibbs.arrays import (
    CURVE_SIZE,
    NONE,
    Columns,
    Leaves,
    Products,
    Scratch,
    Sums,
    Tree,
)
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.state import State, leaves_of_groups

_LANES = n_lanes(float)
_CELLS_A_BLOCK = 2**16
# A state has a binary variable's rows and ones, as `Bernoulli` does; the step counts each code.
_TO_CODES = np.array([[1.0, 0.0], [-1.0, 1.0]])
_FROM_CODES = np.linalg.inv(_TO_CODES)


def thaw(state: State, prior: TreePrior) -> Tree:
    n_columns, n_products = len(prior.domains), len(state.product_parent)
    room = n_products + n_products // 4 + 4 * n_columns + 32
    n_leaves = state.leaves_per_column
    start = starts((n_leaves + n_leaves // 2 + 8 + _LANES) // _LANES * _LANES)
    leaf = ranges(start[:-1], n_leaves)

    def spaced(
        values: IntArray, size: int, places: IntArray | None = None, kind: type = np.int32
    ) -> IntArray:
        padded: IntArray = np.zeros(size, kind)
        padded[slice(len(values)) if places is None else places] = values
        return padded

    n_sums = 2 * room + 1
    sums = Sums(
        rows=spaced(state.sum_rows, n_sums),
        size=spaced(state.sum_size, n_sums),
        level=spaced(state.sum_level, n_sums),
        column=spaced(state.leaf_column, n_sums, state.leaf_parent),
        first=np.full(n_sums, NONE, np.int32),
        unopened=np.zeros(n_sums),
    )
    order = np.lexsort((state.product_mark, state.product_parent))
    products = Products(
        parent=spaced(state.product_parent, room),
        sibling=_link(sums, order, state.product_parent[order], room),
        mark=spaced(state.product_mark, room, kind=np.int64),
        weight=np.zeros(room),
        order=np.arange(room, dtype=np.int32),
        n_live=np.array([n_products]),
    )

    columns = _columns(prior, state.log_tuning, np.diff(start))
    tallies = np.zeros(columns.first_tally[-1])
    leaves = Leaves(
        start=start,
        stop=start[:-1] + n_leaves,
        parent=spaced(state.leaf_parent, start[-1], leaf),
        sibling=_link(sums, leaf, state.leaf_parent, start[-1]),
        rows=spaced(state.leaf_rows, start[-1], leaf),
        weight=np.zeros(start[-1]),
        tallies=tallies,
        coded=np.zeros(start[-1], np.int32),
        per_code=np.zeros(start[-1]),
        curves=lane_rows(CURVE_SIZE * start[-1] // _LANES, dtype=float),
    )
    leaves.curves.fill(0)
    for group, own, block in zip(
        prior.groups, leaves_of_groups(prior, start, n_leaves), state.tallies, strict=True
    ):
        block = block @ _TO_CODES if prior.form_of(group) == BINARY else block
        variables = np.repeat(group.variables, n_leaves[prior.column[group.variables]])
        tallies[_places(prior, columns, start, variables, own, group.size)] = block
        if prior.form_of(group) != QUADRATIC:
            leaves.coded[own] = block.sum(axis=1)

    scratch = Scratch(
        value=np.zeros(n_sums),
        exponent=np.zeros(n_sums, np.int32),
        is_scaled=np.zeros(1, bool),
        term=np.zeros(start[-1]),
        tile=lane_rows(1, dtype=float),
        scope=np.empty(n_columns, np.int64),
        waiting=np.empty(n_columns, np.int64),
        pending=np.empty((n_columns, 2), np.int64),
    )
    return Tree(sums, products, leaves, columns, state.concentrations, scratch)


def _link(sums: Sums, children: IntArray, parents: IntArray, room: int) -> IntArray:
    """Chain children, among which siblings are adjacent, and return each one's next sibling."""
    sibling, is_first = np.full(room, NONE, np.int32), np.ones(len(children), bool)
    is_first[1:] = parents[1:] != parents[:-1]
    sibling[children[:-1]] = np.where(is_first[1:], NONE, children[1:])
    sums.first[parents[is_first]] = children[is_first]
    return sibling


def _places(
    prior: TreePrior,
    columns: Columns,
    start: IntArray,
    variables: IntArray,
    leaves: IntArray,
    size: int,
) -> IntArray:
    """Return where these leaves' tallies of these variables lie."""
    column = prior.column[variables]
    first = columns.first_tally[variables] + leaves - start[column]
    return first[:, None] + np.diff(start)[column, None] * np.arange(size)


@cache
def column_keys(n_columns: int) -> IntArray:
    return np.random.default_rng(0).integers(2**62, size=n_columns)


def _columns(prior: TreePrior, log_tuning: FloatArray, room: IntArray) -> Columns:
    variable, n_tallies = np.arange(len(prior.form)), np.array(prior.sizes)[prior.group_of]
    slots = np.full((2, len(room)), NONE)
    slots[1 * (prior.form == QUADRATIC), prior.column] = variable
    first = starts(n_tallies + 1)
    parameters = np.zeros(first[-1])
    for group in prior.groups:
        tuning = np.exp(log_tuning[group.variables, 0])
        fields: FloatArray = np.column_stack(tuple(group.options[0].family.tuned(tuning)))  # type: ignore[arg-type]
        if prior.form_of(group) != QUADRATIC:
            fields = np.column_stack([fields, fields.sum(axis=1)])
        parameters[first[group.variables, None] + np.arange(fields.shape[1])] = fields
    first_tally = starts(n_tallies * room[prior.column])
    code, number = slots
    return Columns(
        code,
        number,
        column_keys(len(room)),
        first_tally,
        first,
        parameters,
        prior.known_variance,
    )


def freeze(tree: Tree, prior: TreePrior, log_tuning: FloatArray, seats: IntArray) -> State:
    """Return the tree's state, and renumber the rows' seats to match."""
    sums, products, leaves = tree.sums, tree.products, tree.leaves
    product = products.order[: products.n_live[0]].astype(np.int64)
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

    tallies = []
    for group, own in zip(prior.groups, leaves_of_groups(prior, first_leaf, n_leaves), strict=True):
        variables = np.repeat(group.variables, n_leaves[prior.column[group.variables]])
        places = _places(prior, tree.columns, leaves.start, variables, leaf[own], group.size)
        found = leaves.tallies[places]
        tallies.append(found @ _FROM_CODES if prior.form_of(group) == BINARY else found)
    return State(
        sum_rows=sums.rows[node],
        sum_size=sums.size[node],
        sum_level=sums.level[node],
        product_parent=new_node[products.parent[product]],
        product_mark=products.mark[product],
        leaf_column=column,
        leaf_parent=parent[order],
        leaf_rows=leaves.rows[leaf],
        tallies=tuple(tallies),
        concentrations=tree.concentrations,
        log_tuning=log_tuning,
    )
