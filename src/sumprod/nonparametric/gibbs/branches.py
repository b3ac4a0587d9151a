"""Opening a branch that no row has taken, by a draw from the prior, and closing an emptied one.

Every empty branch has the same predictive, so the row says nothing of the new branch's shape.
While rows are first seated, a `guide` may choose the splits: it has each column's path down a
hierarchy, from the highest bit.
"""

from sumprod.arrays import IntArray
from sumprod.engine.compiling import inlined, step
from sumprod.engine.streams import Stream, uniform
from sumprod.nonparametric.gibbs.arrays import NONE, Pool, Scratch, Sums, Tree
from sumprod.nonparametric.gibbs.weights import beta_of, clear_weights, unoccupied_weight


@inlined
def unlink(sums: Sums, sibling: IntArray, node: int, child: int) -> None:
    before = sums.first[node]
    if before == child:
        sums.first[node] = sibling[child]
        return
    while sibling[before] != child:
        before = sibling[before]
    sibling[before] = sibling[child]


@inlined
def free_emptied(pool: Pool, rows: IntArray) -> None:
    order, n_kept = pool.order, 0
    for index in range(pool.n_used[0]):
        if rows[order[index]]:
            order[index], order[n_kept] = order[n_kept], order[index]
            n_kept += 1
    pool.n_used[0] = n_kept


@inlined
def _take_free(pool: Pool) -> int:
    pool.n_used[0] += 1
    return pool.order[pool.n_used[0] - 1]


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
    sums, scratch = tree.sums, tree.scratch
    scope, pending = scratch.scope, scratch.pending
    cut, group = 0, NONE
    if sums.first[node] == NONE:  # Only the root is ever empty.
        for column in range(len(scope)):
            scope[column] = column
    else:
        twin = _choose_twin(tree, node, stream)
        cut = _list_scope(sums, scratch, sums.first[node] if twin == NONE else twin)
        group = NONE if twin == NONE else tree.products.group[twin]

    pending[0, 0], pending[0, 1] = node, 0
    n_pending = 1
    while n_pending:
        n_pending -= 1
        node, start = pending[n_pending, 0], pending[n_pending, 1]
        stop = start + sums.size[node]
        sums.column[node] = scope[start]
        if sums.first[node] == NONE:
            clear_weights(tree, node)
        if stop == start + 1:
            scratch.waiting[n_waiting] = node
            n_waiting += 1
            continue
        if group == NONE:
            cut, group = _open_group(tree, node, start, guide, stream)
        left = 2 * _add_product(tree, node, group, cut - start) + 1
        pending[n_pending, 0], pending[n_pending, 1] = left, start
        pending[n_pending + 1, 0], pending[n_pending + 1, 1] = left + 1, cut
        n_pending, group = n_pending + 2, NONE
    return n_waiting


@inlined
def _choose_twin(tree: Tree, node: int, stream: Stream) -> int:
    """Return a product of the group that a new one joins, or `NONE` for an unoccupied group."""
    groups, products, beta = tree.groups, tree.products, beta_of(tree, node)
    left = uniform(stream) * tree.sums.unopened[node] - unoccupied_weight(tree, node)
    product, following = NONE, tree.sums.first[node]
    while left >= 0 and following != NONE:
        product, following = following, products.sibling[following]
        group = products.group[product]
        left -= beta * groups.weight[group] * products.rows[product] / groups.rows[group]
    return product


@inlined
def _open_group(
    tree: Tree, node: int, start: int, guide: IntArray, stream: Stream
) -> tuple[int, int]:
    """Split a sum's columns in a way that none of its groups does; return the cut and the group.

    A guide allows only one split, so its group may be an occupied one.
    """
    groups, products, scope = tree.groups, tree.products, tree.scratch.scope
    stop = start + tree.sums.size[node]
    while True:
        cut = _split(scope, start, stop, guide, stream)
        mark, twin = _mark(tree.columns.key, scope, start, cut, stop), tree.sums.first[node]
        while twin != NONE and groups.mark[products.group[twin]] != mark:
            twin = products.sibling[twin]
        if twin == NONE:
            group = _take_free(groups.pool)
            groups.mark[group] = mark
            return cut, group
        if len(guide):
            return cut, products.group[twin]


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
        while bit & bit - 1:  # Keep the highest bit in which the paths differ.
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
def _add_product(tree: Tree, node: int, group: int, n_left: int) -> int:
    """Put a free product under a sum, with two empty children."""
    sums, products = tree.sums, tree.products
    product = _take_free(products.pool)
    products.parent[product], products.group[product] = node, group
    products.sibling[product], sums.first[node] = sums.first[node], product
    sums.size[2 * product + 1], sums.size[2 * product + 2] = n_left, sums.size[node] - n_left
    for child in range(2 * product + 1, 2 * product + 3):
        sums.first[child], sums.level[child] = NONE, sums.level[node] + 1
    return product
