"""The collapsed Gibbs step (Neal 2000, algorithm 3), for a row's whole induced tree at once.

Take the row out, pass it up the tree, draw its way down, and put it back.
"""

import math

from numba import int64, uint64

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.compiling import entry, inlined, step
from sumprod.engine.streams import Stream, restart, uniform
from sumprod.nonparametric.gibbs.arrays import NONE, Tree
from sumprod.nonparametric.gibbs.branches import free_emptied, open_branch, open_leaf, unlink
from sumprod.nonparametric.gibbs.leaves import find_empty_curve, score_leaves, tally
from sumprod.nonparametric.gibbs.weights import clear_weights, weigh_product

_LARGE = 2.0**256


@entry
def seat_rows(
    tree: Tree,
    cells: FloatArray,
    seats: IntArray,
    rows: IntArray,
    guide: IntArray,
    stream: Stream,
    key: int,
    log_gains: FloatArray,
) -> int:
    """Draw these rows' seats in turn, until the tree runs out of room; return how many are done.

    A row's seats are the leaf it takes in each column, counted from the column's first, or `NONE`.
    `log_gains` gets each row's log-predictive given the other rows, less that of an empty tree.
    """
    restart(stream, key, 0)
    for index in range(len(rows)):
        if not _has_room(tree):
            return index
        row, seat = cells[rows[index]], seats[rows[index]]
        if seat[0] != NONE:
            _count(tree, row, seat, int64(-1))
        log_gains[index] = _upward(tree, row)
        _descend(tree, seat, guide, stream)
        _count(tree, row, seat, int64(1))
    return len(rows)


@entry
def prepare(tree: Tree, no_row: FloatArray) -> None:
    """Work out a new tree's weights and its leaves' predictives from the counts."""
    leaves, pool = tree.leaves, tree.products.pool
    for column in range(len(leaves.stop)):
        find_empty_curve(tree.columns, column)
        for leaf in range(leaves.start[column], leaves.stop[column]):
            tally(leaves, tree.columns, column, leaf, no_row, int64(0))
    for node in range(2 * pool.n_used[0] + 1):
        clear_weights(tree, node)
    for product in range(pool.n_used[0]):
        weigh_product(tree, product)


@inlined
def _has_room(tree: Tree) -> bool:
    leaves, pool = tree.leaves, tree.products.pool
    for column in range(len(leaves.stop)):
        if leaves.stop[column] == leaves.start[column + 1]:
            return False
    return pool.n_used[0] + len(leaves.stop) <= len(pool.order)


@step
def _count(tree: Tree, row: FloatArray, seat: IntArray, change: int) -> None:
    """Add a row to every node of its induced tree `change` times, and free the emptied nodes."""
    sums, groups, products, leaves = tree.sums, tree.groups, tree.products, tree.leaves
    has_emptied = False
    for column in range(len(seat)):
        leaf = leaves.start[column] + seat[column]
        tally(leaves, tree.columns, column, leaf, row, change)
        node = leaves.parent[leaf]
        sums.rows[node] += change
        if not leaves.rows[leaf]:
            unlink(sums, leaves.sibling, node, leaf)
        while node & 1:  # Only left children pass the row up, so each product does so once.
            product = node // 2
            node = products.parent[product]
            products.rows[product] += change
            groups.rows[products.group[product]] += change
            sums.rows[node] += change
            weigh_product(tree, product)
            if not products.rows[product]:
                unlink(sums, products.sibling, node, product)
                has_emptied = True
    if has_emptied:
        free_emptied(products.pool, products.rows)
        free_emptied(groups.pool, groups.rows)


@inlined
def _plain_term(tree: Tree, product: int) -> float:
    """Return a product's part in its sum's value, but for its children's exponents."""
    products, value = tree.products, tree.scratch.value
    weight = products.weight[product] * tree.groups.weight[products.group[product]]
    return weight * value[2 * product + 1] * value[2 * product + 2]


@inlined
def _term(tree: Tree, product: int) -> tuple[float, int]:
    """Return a product's part in its sum's value, as a number and a power of two."""
    term, exponents = _plain_term(tree, product), tree.scratch.exponent
    exponent = exponents[2 * product + 1] + exponents[2 * product + 2]
    if not 1 / _LARGE < term < _LARGE:
        term, more = math.frexp(term)
        exponent += more
    return term, exponent


@inlined
def _shifted(number: float, exponent: int) -> float:
    return math.ldexp(number, exponent) if exponent else number


@step
def _upward(tree: Tree, row: FloatArray) -> float:
    """Fill in every sum's value, and return the log of the root's predictive."""
    sums, products, scratch = tree.sums, tree.products, tree.scratch
    value = scratch.value
    if not sums.rows[0]:
        return 0.0
    total = sums.rows[0] + sums.concentration[0]
    while True:
        for index in range(uint64(len(value))):
            value[index] = sums.unopened[index]
        score_leaves(tree.leaves, tree.columns, scratch, row)
        if scratch.is_scaled[0]:
            _add_scaled(tree)
            return math.log(value[0] / total) + scratch.exponent[0] * math.log(2.0)
        for rank in range(products.pool.n_used[0] - 1, -1, -1):
            product = products.pool.order[uint64(rank)]
            value[products.parent[product]] += _plain_term(tree, product)
        if value[0] < _LARGE**3:
            return math.log(value[0] / total)
        scratch.is_scaled[0] = True


@inlined
def _add_scaled(tree: Tree) -> None:
    products, value, exponent = tree.products, tree.scratch.value, tree.scratch.exponent
    for index in range(len(exponent)):
        exponent[index] = 0
    for rank in range(products.pool.n_used[0] - 1, -1, -1):
        product = products.pool.order[uint64(rank)]
        node = products.parent[product]
        term, own = _term(tree, product)
        if own == exponent[node]:
            value[node] += term
        elif term and (own > exponent[node] or not value[node]):
            value[node] = math.ldexp(value[node], exponent[node] - own) + term
            exponent[node] = own
        else:
            value[node] += math.ldexp(term, own - exponent[node])


@step
def _descend(tree: Tree, seat: IntArray, guide: IntArray, stream: Stream) -> None:
    """Draw the row's induced tree, opening branches as it goes. Rounding favours last children."""
    sums, products, leaves, scratch = tree.sums, tree.products, tree.leaves, tree.scratch
    scratch.waiting[0], n_waiting = 0, int64(1)
    while n_waiting:
        n_waiting -= 1
        node = scratch.waiting[n_waiting]
        child, following, exponent = NONE, sums.first[node], scratch.exponent[node]
        left = uniform(stream) * scratch.value[node] - _shifted(sums.unopened[node], -exponent)
        if sums.size[node] == 1:
            while left >= 0 and following != NONE:
                child, following = following, leaves.sibling[following]
                left -= scratch.term[child]
            column = sums.column[node]
            leaf = open_leaf(tree, node) if child == NONE else child
            seat[column] = leaf - leaves.start[column]
            continue
        while left >= 0 and following != NONE:
            child, following = following, products.sibling[following]
            term, own = _term(tree, child)
            left -= _shifted(term, own - exponent)
        if child == NONE:
            n_waiting = open_branch(tree, node, guide, stream, n_waiting)
        else:
            scratch.waiting[n_waiting] = 2 * child + 1
            scratch.waiting[n_waiting + 1] = 2 * child + 2
            n_waiting += 2
