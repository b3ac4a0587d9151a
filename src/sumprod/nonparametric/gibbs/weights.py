"""A sum's predictive weights, from the rows at its children (Trapp 2020, equations 5.21-5.24).

Children that have lost their last row are dropped here.
"""

from sumprod.engine.compiling import inlined, step
from sumprod.nonparametric.gibbs.arrays import DEEPEST, NONE, Concentrations, Leaves, Products, Sums

MOST_COUNTED_COLUMNS = 63  # With more, a group's share of α is lost to rounding all the same.


@inlined
def n_splits(size: int) -> float:
    """Return the number of group nodes of a sum: the ways to split its columns in two."""
    return float((1 << min(size, MOST_COUNTED_COLUMNS) - 1) - 1)


@inlined
def group_rows(sums: Sums, products: Products, product: int) -> tuple[int, int]:
    """Return the rows of the group that begins at a product, and the next group's first product."""
    mark, rows = products.mark[product], 0
    while product != NONE and products.mark[product] == mark:
        rows += sums.rows[2 * product + 1]
        product = products.sibling[product]
    return rows, product


@step
def weigh_products(sums: Sums, products: Products, given: Concentrations, node: int) -> float:
    """Return the weight of the unoccupied groups, which is part of the sum's `unopened`."""
    before, product = NONE, sums.first[node]
    while product != NONE:
        if sums.rows[2 * product + 1]:
            before = product
        elif before == NONE:
            sums.first[node] = products.sibling[product]
        else:
            products.sibling[before] = products.sibling[product]
        product = products.sibling[product]
    if before == NONE:
        sums.unopened[node] = 1.0
        return 1.0

    level, splits = min(sums.level[node], DEEPEST), n_splits(sums.size[node])
    alpha, beta = given.groups[level], given.products[level]
    product, n_groups, in_groups = sums.first[node], 0, 0.0
    while product != NONE:
        rows, following = group_rows(sums, products, product)
        per_row = (rows + alpha / splits) / ((sums.rows[node] + alpha) * (rows + beta))
        while product != following:
            products.weight[product] = per_row * sums.rows[2 * product + 1]
            product = products.sibling[product]
        n_groups += 1
        in_groups += per_row * beta
    unoccupied = alpha * (1 - n_groups / splits) / (sums.rows[node] + alpha)
    sums.unopened[node] = in_groups + unoccupied
    return unoccupied


@inlined
def weigh_leaves(sums: Sums, leaves: Leaves, given: Concentrations, node: int) -> None:
    gamma, rows = given.leaves[sums.column[node]], sums.rows[node]
    per_row = 1 / (rows + gamma) if rows else 0.0
    sums.unopened[node] = gamma * per_row if rows else 1.0
    before, leaf = NONE, sums.first[node]
    while leaf != NONE:
        leaves.weight[leaf] = leaves.rows[leaf] * per_row
        if leaves.rows[leaf]:
            before = leaf
        elif before == NONE:
            sums.first[node] = leaves.sibling[leaf]
        else:
            leaves.sibling[before] = leaves.sibling[leaf]
        leaf = leaves.sibling[leaf]
