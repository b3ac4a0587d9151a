"""The paper's generative process, written out plainly with every group node listed.

A seating is a set of nodes, each with the rows that it holds: a product is (split, rows), where a
split is a pair of sets of columns, and a leaf is (column, rows).
"""

import math
from collections import defaultdict
from itertools import combinations, product

import numpy as np
from scipy import stats
from scipy.special import gammaln, poch

from sumprod.engine.layout import BINARY, QUADRATIC
from sumprod.leaves.family import take
from sumprod.nonparametric.columns import column_keys
from sumprod.nonparametric.gibbs.arrays import DEEPEST, Concentrations
from sumprod.nonparametric.state import empty_state


def concentrations(groups, products, leaves):
    by_level = (np.resize(np.array(values, float), DEEPEST + 1) for values in (groups, products))
    return Concentrations(*by_level, np.array(leaves, float))


def splits(scope):
    first, *rest = sorted(scope)
    lefts = (frozenset({first, *more}) for n in range(len(rest)) for more in combinations(rest, n))
    return [frozenset({left, scope - left}) for left in lefts]


def partitions(rows):
    if not rows:
        yield []
        return
    for blocks in partitions(rows[1:]):
        yield [rows[:1], *blocks]
        for index, block in enumerate(blocks):
            yield [*blocks[:index], rows[:1] + block, *blocks[index + 1 :]]


def restaurant(blocks, concentration):
    """Return the probability of a partition under the Chinese restaurant process."""
    sizes = [len(block) for block in blocks]
    ways = math.prod(math.factorial(size - 1) for size in sizes)
    return ways * concentration ** (len(sizes) - 1) / poch(concentration + 1, sum(sizes) - 1)


def _joined(factors):
    return {
        frozenset().union(*(nodes for nodes, _ in parts)): math.prod(p for _, p in parts)
        for parts in product(*(factor.items() for factor in factors))
    }


def all_seatings(scope, rows, given, level=0):
    """Return the prior probability of every seating of a tuple of rows."""
    if len(scope) == 1:
        (column,) = scope
        return {
            frozenset((column, block) for block in blocks): restaurant(blocks, given.leaves[column])
            for blocks in partitions(rows)
        }
    found, ways, alpha = {}, splits(scope), given.groups[level]
    for chosen in product(ways, repeat=len(rows)):
        groups = defaultdict(tuple)
        for row, split in zip(rows, chosen, strict=True):
            groups[split] += (row,)
        chance = math.prod(poch(alpha / len(ways), len(own)) for own in groups.values())
        factors = [{frozenset(): chance / poch(alpha, len(rows))}]
        found |= _joined(factors + [_group_seatings(*own, given, level) for own in groups.items()])
    return found


def _group_seatings(split, rows, given, level):
    found = {}
    for blocks in partitions(rows):
        own = {frozenset((split, x) for x in blocks): restaurant(blocks, given.products[level])}
        below = [all_seatings(half, x, given, level + 1) for x in blocks for half in split]
        found |= _joined([own, *below])
    return found


def _draw_partition(rows, concentration, rng):
    blocks = []
    for row in rows:
        weights = np.cumsum([*map(len, blocks), concentration if blocks else 1])
        index = np.searchsorted(weights, rng.random() * weights[-1])
        blocks[index : index + 1] = [(*blocks[index], row) if index < len(blocks) else (row,)]
    return blocks


def draw_seating(scope, rows, given, rng, level=0):
    if len(scope) == 1:
        (column,) = scope
        return {(column, block) for block in _draw_partition(rows, given.leaves[column], rng)}
    ways, found = splits(scope), set()
    weights, groups = (
        np.full(len(ways), given.groups[level] / len(ways) + 1e-300),
        defaultdict(list),
    )
    for row in rows:  # Pólya's urn
        index = np.searchsorted(weights.cumsum() / weights.sum(), rng.random())
        weights[index] += 1
        groups[ways[index]].append(row)
    for split, own in groups.items():
        for block in _draw_partition(own, given.products[level], rng):
            found.add((split, block))
            for half in sorted(split, key=min):
                found |= draw_seating(half, block, given, rng, level + 1)
    return found


def leaves_of(seating):
    return sorted(node for node in seating if isinstance(node[0], int))


def variables_of(prior, column):
    return range(prior.first_variable[column], prior.first_variable[column + 1])


def family_of(prior, variable, log_tuning):
    family = prior.groups[prior.group_of[variable]].options[0].family
    return take(family, [prior.member[variable]]).tuned(np.exp(log_tuning[variable, :1]))


def draw_cells(prior, seating, log_tuning, n_rows, rng):
    cells = np.empty((n_rows, len(prior.form)))
    for column, rows in leaves_of(seating):
        for variable in variables_of(prior, column):
            family = family_of(prior, variable, log_tuning)
            law = take(family.at(family.draw(rng)), np.zeros(len(rows), int))
            cells[rows, variable] = law.sample(rng)
    return cells


def log_leaf_evidence(prior, variable, x):
    """Return log p(x) under an untuned leaf prior, from the textbook's joint distributions."""
    x, family = x[~np.isnan(x)], family_of(prior, variable, np.zeros((variable + 1, 1)))
    if not len(x):
        return 0.0
    if prior.form[variable] != QUADRATIC:
        amounts = np.ravel(family)
        counts = np.bincount(x.astype(int), minlength=len(amounts))
        log_rising = gammaln(amounts + counts) - gammaln(amounts)
        return log_rising.sum() - np.log(poch(amounts.sum(), len(x)))
    mean, strength, *rest = np.ravel(family)
    centre, shape = np.full(len(x), mean), np.eye(len(x)) + 1 / strength
    if prior.known_variance:
        return stats.multivariate_normal(centre, rest[0] * shape).logpdf(x)
    return stats.multivariate_t(centre, rest[1] / rest[0] * shape, 2 * rest[0]).logpdf(x)


def joint_probabilities(prior, seatings, cells):
    """Return p(seating, cells) for each seating."""
    leaves = {leaf for seating in seatings for leaf in leaves_of(seating)}
    log_evidence = {
        (j, rows): sum(log_leaf_evidence(prior, v, cells[rows, v]) for v in variables_of(prior, j))
        for j, rows in leaves
    }
    return {
        seating: chance * math.exp(sum(log_evidence.get(node, 0) for node in seating))
        for seating, chance in seatings.items()
    }


def as_state(prior, seating, cells, given, log_tuning):
    """Return the sampler's state and seats for a seating."""
    n_columns, keys = len(prior.domains), column_keys(len(prior.domains))
    sums, products, leaves = [(frozenset(range(n_columns)), set(range(len(cells))), 0)], [], []
    ordered = sorted(seating, key=lambda node: node[1])
    for index, (scope, rows, level) in enumerate(sums):
        for label, own in ordered:
            if isinstance(label, int) and scope == {label} and rows.issuperset(own):
                leaves.append((label, index, own))
            elif (
                not isinstance(label, int) and scope == frozenset().union(*label) and own[0] in rows
            ):
                products.append((index, min(np.bitwise_xor.reduce(keys[[*x]]) for x in label)))
                sums += [(half, set(own), level + 1) for half in sorted(label, key=min)]
    leaves.sort()

    seats, tallies = np.empty((len(cells), n_columns), np.int32), [[] for _ in prior.groups]
    for column in range(n_columns):
        own = [rows for j, _, rows in leaves if j == column]
        for seat, rows in enumerate(own):
            seats[rows, column] = seat
        for variable in variables_of(prior, column):
            group = prior.group_of[variable]
            tallies[group] += [_tally(prior, variable, cells[rows, variable]) for rows in own]
    state = empty_state(prior, given)._replace(
        sum_rows=np.array([len(rows) for _, rows, _ in sums]),
        sum_size=np.array([len(scope) for scope, _, _ in sums]),
        sum_level=np.array([level for _, _, level in sums]),
        product_parent=np.array([parent for parent, _ in products], int),
        product_mark=np.array([mark for _, mark in products], int),
        leaf_column=np.array([column for column, _, _ in leaves]),
        leaf_parent=np.array([parent for _, parent, _ in leaves]),
        leaf_rows=np.array([len(rows) for _, _, rows in leaves]),
        tallies=tuple(np.array(block, float) for block in tallies),
        log_tuning=log_tuning,
    )
    return state, seats


def _tally(prior, variable, x):
    x, size = x[~np.isnan(x)], prior.sizes[prior.group_of[variable]]
    if prior.form[variable] in (BINARY, QUADRATIC):
        return [(x**power).sum() for power in range(size)]
    return np.bincount(x.astype(int), minlength=size)


def seating_of(leaves, leaf_parent, product_parent):
    """Return the seating in which each row takes these leaves, one in each column."""
    rows, scope = defaultdict(set), defaultdict(set)
    for row, own in enumerate(leaves):
        for column, leaf in enumerate(own):
            rows[column, leaf].add(row)
            node = leaf_parent[leaf]
            while node:
                scope[node].add(column)
                rows[None, (node - 1) // 2].add(row)
                node = product_parent[(node - 1) // 2]

    def split(index):
        return frozenset({frozenset(scope[2 * index + 1]), frozenset(scope[2 * index + 2])})

    return frozenset(
        (split(index) if column is None else column, tuple(sorted(own)))
        for (column, index), own in rows.items()
    )
