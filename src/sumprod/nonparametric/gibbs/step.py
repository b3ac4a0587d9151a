"""The collapsed Gibbs step (Neal 2000, algorithm 3), for a row's whole induced tree at once.

Take the row out, pass it up the tree, draw its way down, and put it back.
"""

import math

from numba import int64, uint64

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.compiling import entry, inlined, step
from sumprod.engine.streams import Stream, restart, uniform
from sumprod.nonparametric.gibbs.arrays import NONE, Products, Scratch, Sums, Tree
from sumprod.nonparametric.gibbs.branches import open_branch, open_leaf
from sumprod.nonparametric.gibbs.leaves import score_leaves, tally
from sumprod.nonparametric.gibbs.weights import weigh_leaves, weigh_products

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
    _prepare(tree, cells[0])
    for index in range(len(rows)):
        if not _has_room(tree):
            return index
        row, seat = cells[rows[index]], seats[rows[index]]
        if seat[0] != NONE and _count(tree, row, seat, -1):
            _free_products(tree.sums, tree.products)
        log_gains[index] = _upward(tree, row)
        _descend(tree, seat, guide, stream)
        _count(tree, row, seat, 1)
    return len(rows)


@inlined
def _prepare(tree: Tree, any_row: FloatArray) -> None:
    """Work out the weights and the leaves' predictives from the counts."""
    sums, leaves = tree.sums, tree.leaves
    for column in range(len(leaves.stop)):
        for leaf in range(leaves.start[column], leaves.stop[column]):
            tally(leaves, tree.columns, column, leaf, any_row, int64(0))
    for node in range(len(sums.rows)):
        if node and not sums.rows[node]:
            continue
        if sums.size[node] == 1:
            weigh_leaves(sums, leaves, tree.concentrations, node)
        else:
            weigh_products(sums, tree.products, tree.concentrations, node)


@inlined
def _has_room(tree: Tree) -> bool:
    leaves, products = tree.leaves, tree.products
    for column in range(len(leaves.stop)):
        if leaves.stop[column] == leaves.start[column + 1]:
            return False
    return products.n_live[0] + len(leaves.stop) <= len(products.order)


@inlined
def _count(tree: Tree, row: FloatArray, seat: IntArray, change: int) -> bool:
    """Add a row to every node of its induced tree. Return whether that emptied a product."""
    sums, leaves, emptied = tree.sums, tree.leaves, False
    for column in range(len(seat)):
        leaf = leaves.start[column] + seat[column]
        tally(leaves, tree.columns, column, leaf, row, int64(change))
        node = leaves.parent[leaf]
        sums.rows[node] += change
        weigh_leaves(sums, leaves, tree.concentrations, node)
        while node & 1:  # Only left children pass the row up, so each product does so once.
            emptied |= not sums.rows[node]
            node = tree.products.parent[node >> 1]
            sums.rows[node] += change
            weigh_products(sums, tree.products, tree.concentrations, node)
    return emptied


@inlined
def _free_products(sums: Sums, products: Products) -> None:
    order, n_kept = products.order, 0
    for index in range(products.n_live[0]):
        product = order[index]
        if sums.rows[2 * product + 1]:
            order[index], order[n_kept] = order[n_kept], product
            n_kept += 1
    products.n_live[0] = n_kept


@inlined
def _term(products: Products, scratch: Scratch, product: int) -> tuple[float, int]:
    """Return a product's part in its sum's value, as a number and a power of two."""
    left = uint64(2 * product + 1)
    right = left + uint64(1)
    term = products.weight[uint64(product)] * scratch.value[left] * scratch.value[right]
    exponent = scratch.exponent[left] + scratch.exponent[right]
    if not 1 / _LARGE < term < _LARGE:
        term, more = math.frexp(term)
        exponent += more
    return term, exponent


@inlined
def _shifted(number: float, exponent: int) -> float:
    return math.ldexp(number, exponent) if exponent else number


@step
def _upward(tree: Tree, row: FloatArray) -> float:
    """Fill in every sum's value, and return the log of the root's."""
    products, scratch = tree.products, tree.scratch
    value = scratch.value
    while True:
        for index in range(uint64(len(value))):
            value[index] = tree.sums.unopened[index]
        score_leaves(tree.leaves, tree.columns, scratch, row)
        if scratch.is_scaled[0]:
            return _add_scaled(products, scratch)
        for rank in range(products.n_live[0] - 1, -1, -1):
            product = uint64(products.order[uint64(rank)])
            below = value[uint64(2) * product + uint64(1)] * value[uint64(2) * product + uint64(2)]
            value[uint64(products.parent[product])] += products.weight[product] * below
        if value[0] < _LARGE**3:
            return math.log(value[0])
        scratch.is_scaled[0] = True


@inlined
def _add_scaled(products: Products, scratch: Scratch) -> float:
    value, exponent = scratch.value, scratch.exponent
    for index in range(len(exponent)):
        exponent[index] = 0
    for rank in range(products.n_live[0] - 1, -1, -1):
        product = products.order[uint64(rank)]
        node = uint64(products.parent[uint64(product)])
        term, own = _term(products, scratch, product)
        if own == exponent[node]:
            value[node] += term
        elif term and (own > exponent[node] or not value[node]):
            value[node] = math.ldexp(value[node], exponent[node] - own) + term
            exponent[node] = own
        else:
            value[node] += math.ldexp(term, own - exponent[node])
    return math.log(value[0]) + exponent[0] * math.log(2.0)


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
            term, own = _term(products, scratch, child)
            left -= _shifted(term, own - exponent)
        if child == NONE:
            n_waiting = open_branch(tree, node, guide, stream, n_waiting)
        else:
            scratch.waiting[n_waiting] = 2 * child + 1
            scratch.waiting[n_waiting + 1] = 2 * child + 2
            n_waiting += 2
