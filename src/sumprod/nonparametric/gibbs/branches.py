"""Opening a branch that no row has taken, by a draw from the prior.

Every empty branch has the same predictive, so the row says nothing of the new branch's shape.
While rows are first seated, a `guide` may choose the splits: it has each column's path down a
hierarchy, from the highest bit.
"""

from sumprod.arrays import IntArray
from sumprod.engine.compiling import inlined, step
from sumprod.engine.streams import Stream, uniform
from sumprod.nonparametric.gibbs.arrays import DEEPEST, NONE, Products, Scratch, Sums, Tree
from sumprod.nonparametric.gibbs.weights import group_rows, weigh_products


@inlined
def open_leaf(tree: Tree, node: int) -> int:
    sums, leaves = tree.sums, tree.leaves
    column = sums.column[node]
    leaf = leaves.start[column]
    while leaves.rows[leaf]:
        leaf += 1
    leaves.stop[column] = max(leaves.stop[column], leaf + 1)
    leaves.parent[leaf], leaves.sibling[leaf] = node, sums.first[node]
    sums.first[node] = leaf
    return leaf


@step
def open_branch(tree: Tree, node: int, guide: IntArray, stream: Stream, n_waiting: int) -> int:
    """Give a sum a new product, and that a whole subtree whose lowest sums still lack leaves.

    Add those sums to the waiting ones, and return how many are now waiting.
    """
    sums, products, scratch = tree.sums, tree.products, tree.scratch
    scope, pending = scratch.scope, scratch.pending
    cut, twin = 0, NONE
    if sums.first[node] == NONE:  # Only the root is ever empty.
        for column in range(len(scope)):
            scope[column] = column
    else:
        twin = _choose_group(tree, node, stream)
        cut = _list_scope(sums, scratch, sums.first[node] if twin == NONE else twin)

    pending[0, 0], pending[0, 1] = node, 0
    n_pending = 1
    while n_pending:
        n_pending -= 1
        node, start = pending[n_pending, 0], pending[n_pending, 1]
        stop = start + sums.size[node]
        if stop == start + 1:
            sums.column[node], scratch.waiting[n_waiting] = scope[start], node
            n_waiting += 1
            continue
        mark = 0 if twin == NONE else products.mark[twin]
        while twin == NONE:
            cut = _split(scope, start, stop, guide, stream)
            mark = _mark(tree.columns.key, scope, start, cut, stop)
            twin = sums.first[node]
            while twin != NONE and products.mark[twin] != mark:
                twin = products.sibling[twin]
            if twin == NONE or len(guide):
                break
            twin = NONE  # The row chose an unoccupied group, so draw again.
        left = 2 * _add_product(sums, products, node, twin, mark, cut - start) + 1
        pending[n_pending, 0], pending[n_pending, 1] = left, start
        pending[n_pending + 1, 0], pending[n_pending + 1, 1] = left + 1, cut
        n_pending, twin = n_pending + 2, NONE
    return n_waiting


@inlined
def _choose_group(tree: Tree, node: int, stream: Stream) -> int:
    """Return a product of the group that a new one joins, or `NONE` for an unoccupied group."""
    sums, products = tree.sums, tree.products
    unoccupied = weigh_products(sums, products, tree.concentrations, node)
    left = uniform(stream) * sums.unopened[node] - unoccupied
    beta = tree.concentrations.products[min(sums.level[node], DEEPEST)]
    product, following = NONE, sums.first[node]
    while left >= 0 and following != NONE:
        product, following = following, group_rows(sums, products, following)[1]
        left -= beta * products.weight[product] / sums.rows[2 * product + 1]
    return product


@inlined
def _list_scope(sums: Sums, scratch: Scratch, product: int) -> int:
    """List a product's columns, those on its left first, and return how many those are."""
    pending = scratch.pending
    pending[0, 0], pending[1, 0] = 2 * product + 2, 2 * product + 1
    n_pending, n_listed = 2, 0
    while n_pending:
        n_pending -= 1
        node = pending[n_pending, 0]
        if sums.size[node] == 1:
            scratch.scope[n_listed] = sums.column[node]
            n_listed += 1
        else:
            left = 2 * sums.first[node] + 1
            pending[n_pending, 0], pending[n_pending + 1, 0] = left + 1, left
            n_pending += 2
    return sums.size[2 * product + 1]


@inlined
def _split(scope: IntArray, start: int, stop: int, guide: IntArray, stream: Stream) -> int:
    """Move some columns to the front, but neither all nor none; return where the rest begin."""
    bit = 0
    if len(guide):
        for index in range(start, stop):
            bit |= guide[scope[index]] ^ guide[scope[start]]
        while bit & bit - 1:
            bit &= bit - 1
    cut = start
    while cut in (start, stop):
        cut = start
        for index in range(start, stop):
            if (guide[scope[index]] & bit != 0) if bit else (uniform(stream) < 0.5):
                scope[cut], scope[index] = scope[index], scope[cut]
                cut += 1
    return cut


@inlined
def _mark(key: IntArray, scope: IntArray, start: int, cut: int, stop: int) -> int:
    left = right = 0
    for index in range(start, cut):
        left ^= key[scope[index]]
    for index in range(cut, stop):
        right ^= key[scope[index]]
    return min(left, right)


@inlined
def _add_product(
    sums: Sums, products: Products, node: int, twin: int, mark: int, n_left: int
) -> int:
    """Put a free product under a sum, beside its twin if it has one, with two empty children."""
    product = products.order[products.n_live[0]]
    products.n_live[0] += 1
    products.parent[product], products.mark[product] = node, mark
    if twin == NONE:
        products.sibling[product], sums.first[node] = sums.first[node], product
    else:
        products.sibling[product], products.sibling[twin] = products.sibling[twin], product
    sums.size[2 * product + 1], sums.size[2 * product + 2] = n_left, sums.size[node] - n_left
    for child in range(2 * product + 1, 2 * product + 3):
        sums.first[child], sums.level[child] = NONE, sums.level[node] + 1
    return product
