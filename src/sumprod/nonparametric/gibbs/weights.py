"""A sum's predictive weights, from the rows at its children (Trapp 2020, equations 5.21-5.24).

Of a sum's n rows, let m be in one of its G groups and k at one of that group's products. That has
the weight k · (m + α / G) / (m + β) · 1 / (n + α). The three factors are kept apart, so a row that
comes or goes changes only the nodes that it passes through.
"""

from sumprod.engine.compiling import inlined
from sumprod.nonparametric.gibbs.arrays import DEEPEST, Tree

MOST_COUNTED_COLUMNS = 63  # With more, a group's share of α is lost to rounding all the same.


@inlined
def _n_splits(size: int) -> float:
    """Return the number of group nodes of a sum: the ways to split its columns in two."""
    return float((1 << min(size, MOST_COUNTED_COLUMNS) - 1) - 1)


@inlined
def beta_of(tree: Tree, node: int) -> float:
    return tree.concentrations.products[min(tree.sums.level[node], DEEPEST)]


@inlined
def unoccupied_weight(tree: Tree, node: int) -> float:
    """Return the weight of a sum's unoccupied groups, which is part of its `unopened`."""
    sums = tree.sums
    return sums.concentration[node] * (1 - sums.n_groups[node] / _n_splits(sums.size[node]))


@inlined
def clear_weights(tree: Tree, node: int) -> None:
    """Give a sum the weights that it has before any child is weighed."""
    sums, given = tree.sums, tree.concentrations
    if sums.size[node] == 1:
        sums.concentration[node] = given.leaves[sums.column[node]]
    else:
        sums.concentration[node] = given.groups[min(sums.level[node], DEEPEST)]
    sums.unopened[node] = sums.concentration[node]
    sums.n_groups[node], sums.group_weights[node] = 0, 0.0


@inlined
def weigh_product(tree: Tree, product: int) -> None:
    """Renew the weights that depend on the rows of a product."""
    sums, groups, products = tree.sums, tree.groups, tree.products
    rows, left = products.rows[product], 2 * product + 1
    totals = (rows + sums.concentration[left]) * (rows + sums.concentration[left + 1])
    products.weight[product] = rows / totals if rows else 0.0

    node, group = products.parent[product], products.group[product]
    share, beta = sums.concentration[node] / _n_splits(sums.size[node]), beta_of(tree, node)
    rows, old = groups.rows[group], groups.weight[group]
    new = groups.weight[group] = (rows + share) / (rows + beta) if rows else 0.0
    sums.n_groups[node] += int(new > 0) - int(old > 0)
    sums.group_weights[node] += new - old
    sums.unopened[node] = beta * sums.group_weights[node] + unoccupied_weight(tree, node)
