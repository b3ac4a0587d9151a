"""Concentrations under Gamma priors, drawn by Escobar and West's (1995) auxiliary variables.

The sums of one level share α and β, and the sums over one column share γ. With one of its own,
each small sum would branch at the prior's rate, and a wide tree would have a leaf for every cell.
"""

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.layers import ranges
from sumprod.nonparametric.gibbs.arrays import DEEPEST, Concentrations
from sumprod.nonparametric.state import State, occupied_groups

PRIOR_SHAPE = 1.0
ROOT_MEAN, INNER_MEAN, LEAF_MEAN = 1.0, 0.2, 0.1
LEAST_CONCENTRATION = 1e-10
_MOST_SPLITS = 1e12  # With more group nodes than this, none is ever opened twice.


def prior_means(n_columns: int, flat: bool) -> Concentrations:
    """In a `flat` tree only the root branches, and into one group: it is a plain mixture."""
    levels = np.r_[ROOT_MEAN, np.full(DEEPEST, 0 if flat else INNER_MEAN)]
    leaves = np.full(n_columns, ROOT_MEAN if n_columns == 1 else 0.0 if flat else LEAF_MEAN)
    return Concentrations(0 * levels if flat else levels, levels, leaves)


def sample_concentrations(state: State, means: Concentrations, rng: Generator) -> Concentrations:
    old, groups = state.concentrations, occupied_groups(state)
    level, n_sums = np.minimum(state.sum_level, DEEPEST), len(state.sum_rows)

    # A Dirichlet over G groups is a restaurant whose tables each serve one group, chosen evenly.
    n_splits = groups.n_splits[groups.parent]
    share = old.groups[level[groups.parent]] / n_splits
    later_rows = np.where((n_splits > 1) & (n_splits < _MOST_SPLITS), groups.rows - 1, 0)
    group = np.repeat(np.arange(len(share)), later_rows)
    seated = ranges(np.ones_like(later_rows), later_rows)
    again = group[rng.random(len(group)) * (seated + share[group]) < share[group]]
    tables = np.bincount(np.r_[groups.parent, groups.parent[again]], minlength=n_sums)
    wide = state.sum_size > 2
    alpha = _sample(old.groups, means.groups, level[wide], state.sum_rows[wide], tables[wide], rng)

    tables = np.bincount(groups.of_product)
    beta = _sample(old.products, means.products, level[groups.parent], groups.rows, tables, rng)

    node, first, tables = np.unique(state.leaf_parent, return_index=True, return_counts=True)
    column = state.leaf_column[first]
    gamma = _sample(old.leaves, means.leaves, column, state.sum_rows[node], tables, rng)
    return Concentrations(alpha, beta, gamma)


def _sample(
    old: FloatArray,
    means: FloatArray,
    owner: IntArray,
    rows: IntArray,
    tables: IntArray,
    rng: Generator,
) -> FloatArray:
    """Each restaurant multiplies its owner's prior by c ^ (tables - 1) · B(c + 1, rows - 1)."""
    busy = rows > 1
    owner, rows, tables = owner[busy], rows[busy], tables[busy]
    exposure = np.bincount(owner, -np.log(rng.beta(old[owner] + 1, rows - 1)), len(old))
    amounts = rng.standard_gamma(PRIOR_SHAPE + np.bincount(owner, tables - 1, len(old)))
    drawn = amounts * means / (PRIOR_SHAPE + exposure * means)
    return np.where(means > 0, np.maximum(drawn, LEAST_CONCENTRATION), 0.0)
