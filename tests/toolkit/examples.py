"""Small circuits by hand, and a plain recursive evaluator of nodes with leaves from SciPy."""

import itertools

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

from sumprod.toolkit import (
    Bernoulli,
    Binomial,
    Categorical,
    Exponential,
    Gaussian,
    Indicator,
    Partition,
    Poisson,
    Product,
    Region,
    Sum,
)


def law(leaf):
    if isinstance(leaf, Gaussian):
        return stats.norm(leaf.mean, leaf.std)
    if isinstance(leaf, Exponential):
        return stats.expon(scale=1 / leaf.rate)
    return stats.poisson(leaf.rate) if isinstance(leaf, Poisson) else stats.binom(leaf.n, leaf.p)


@np.errstate(divide="ignore")
def log_leaf(leaf, table):
    if leaf.column not in table:
        return np.zeros(len(table))
    cells = table[leaf.column]
    if isinstance(leaf, Categorical):
        found = np.log([leaf.probabilities.get(cell, 0) for cell in cells])
    else:
        own = law(leaf)
        found = (own.logpmf if isinstance(leaf, Poisson | Binomial) else own.logpdf)(cells)
    return np.where(cells.isna(), 0, found)


@np.errstate(divide="ignore")
def log_value(node, table, of_leaf=log_leaf):
    """Return log S(row), not normalised, with gaps and absent columns summed out."""
    below = [log_value(child, table, of_leaf) for child in node.children]
    if isinstance(node, Sum):
        return logsumexp(np.log(node.weights)[:, None] + below, axis=0)
    return sum(below, np.zeros(len(table))) if isinstance(node, Product) else of_leaf(node, table)


def log_density(node, table):
    return log_value(node, table) - log_value(node, pd.DataFrame(index=[0]))


def all_rows(**levels):
    return pd.DataFrame(list(itertools.product(*levels.values())), columns=list(levels))


def every_family():
    """Unnormalised, with a weight of 0, and with a leaf and a sum that have two parents."""
    x = Gaussian("x", -2, 0.5, name="shared leaf")
    counts = Sum(
        [Poisson("k", 1.5) * Binomial("b", 6, 0.2), Poisson("k", 9) * Binomial("b", 6, 0.7)],
        [2, 1],
        name="counts",
    )
    first = [x, counts, Exponential("t", 3), Bernoulli("f", 0.2), Indicator("c", "red")]
    mix = Sum([x, Gaussian("x", 3, 1.5), Gaussian("x", 0, 9)], [0.1, 0.4, 0], name="mix")
    second = [mix, counts, Exponential("t", 0.4), Bernoulli("f", 0.9)]
    second.append(Categorical("c", {"green": 0.3, "blue": 0.6, "red": 0.1}))
    return Sum([Product(first), Product(second)], [1.5, 4], name="root")


def sprinkler(rain=0.3, wet=(0.1, 0.8), wind=(0.5, 0.25)):
    """A deterministic circuit: a Bayesian network in which the weather is every column's parent."""
    branches = [
        Indicator("weather", level)
        * Sum([Indicator("wet", 0), Indicator("wet", 1)], [1 - p, p], name=f"wet | {level}")
        * Bernoulli("wind", q, name=f"wind | {level}")
        for level, p, q in zip(("dry", "rain"), wet, wind, strict=True)
    ]
    return Sum(branches, [1 - rain, rain], name="weather")


def random_nodes(columns, rng, pool):
    """Return a random valid circuit over columns of three levels. `pool` gives shared children."""
    known = pool.setdefault(frozenset(columns), [])
    if known and rng.random() < 0.3:
        return known[rng.integers(len(known))]
    if rng.random() < 0.45 and len(pool) < 50 and len(known) < 4:
        known.append(random_nodes_without_sum(columns, rng, pool))
        children = [known[-1], random_nodes(columns, rng, pool)]
        node = Sum(children, rng.permutation([rng.random() + 0.1, rng.choice([0, 1, 2, 3])]))
    else:
        node = random_nodes_without_sum(columns, rng, pool)
    known.append(node)
    return node


def random_nodes_without_sum(columns, rng, pool):
    if len(columns) > 1:
        order, cut = rng.permutation(columns).tolist(), rng.integers(1, len(columns))
        return Product([random_nodes(part, rng, pool) for part in (order[:cut], order[cut:])])
    a, b = rng.permutation(3)[:2].tolist()
    if rng.random() < 0.7:
        return Indicator(columns[0], a)
    return Categorical(columns[0], {a: 0.25, b: 0.75})


def chain(depth):
    """Each sum keeps 0.999 of the one below, so the first leaf's weight is 0.999 ** depth."""
    node, other = Gaussian("x", 0, 1), Gaussian("x", 5, 2)
    for _ in range(depth):
        node = Sum([node, other], [0.999, 0.001])
    return node


def own_graph():
    """Arities 1 to 3, both kinds of product, uneven widths and shared regions."""
    a, b, c, de = (
        Region(0, width=2),
        Region(1, width=2),
        Region(2, width=3),
        Region([3, 4], width=2),
    )
    pair = Region(partitions=[[a, b], Partition([b, a], "elementwise"), [Region([0, 1])]], width=2)
    rest = Region(partitions=[[c, de]], width=2)
    return Region(partitions=[[pair, c, de], Partition([a, b, rest], "elementwise")])
