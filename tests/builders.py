"""Columns of every kind, and small random circuits of every shape over them."""

from functools import cache

import numpy as np

from sumprod.circuit.circuit import Circuit, new_terms
from sumprod.circuit.layers import LayerBuilder, sum_starts
from sumprod.circuit.regions import balanced_regions, compile_regions, hidden_tree
from sumprod.engine.layout import CODE, LEAF
from sumprod.leaves.domain import find_domain, training_variables
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.leaves.predictive import LeafTallies, column_leaves
from sumprod.leaves.prior import MOST_FAMILIES, LeafPrior

N = 600
# Each example's kind of column, and how its training values are drawn.
EXAMPLES = {
    "binary": ("binary", lambda rng: rng.random(N) < 0.3),
    "category": ("category", lambda rng: rng.choice(3, N, p=[0.5, 0.3, 0.2])),
    "ordinal": ("ordinal", lambda rng: rng.binomial(4, 0.4, N)),
    "count": ("integer", lambda rng: rng.poisson(2.5, N)),
    "integer": ("integer", lambda rng: rng.normal(-20, 12, N).round()),
    "wide integer": ("integer", lambda rng: rng.normal(4000, 700, N).round()),
    "skewed integer": ("integer", lambda rng: rng.lognormal(3, 1.2, N).round()),
    "hurdle": ("integer", lambda rng: rng.integers(8, 155, N) * (rng.random(N) < 0.5)),
    "real": ("real", lambda rng: rng.normal(-3, 5, N)),
    "gridded": ("real", lambda rng: rng.normal(40, 5, N).round(1)),
    "skewed": ("real", lambda rng: rng.lognormal(0, 1.2, N)),
    "heavy": ("real", lambda rng: 7 + rng.standard_t(1.5, N)),
    "capped": ("real", lambda rng: rng.normal(3, 3, N).clip(0, 6)),
    "tips": ("real", lambda rng: rng.gamma(2, 1.5, N).round(2) * (rng.random(N) < 0.7)),
    "date": ("datetime", lambda rng: 86400 * rng.integers(18000, 19000, N)),
}
# "indicator" is one more kind: three levels, and each leaf certain of one.
KINDS = (*EXAMPLES, "indicator")
NUMBER_KINDS = tuple(name for name in EXAMPLES if name not in ("binary", "category"))


@cache
def example_values(name):
    if name == "indicator":
        return example_values("category")
    return EXAMPLES[name][1](np.random.default_rng(0)).astype(float)


@cache
def example_domain(name):
    values = example_values(name)
    return find_domain(values, np.ones(N), EXAMPLES[name][0], int(values.max()) + 1)


def fitted_leaves(domain, values, n_leaves, rng, drawn=False):
    """Return leaves that have each seen a few neighbouring values: predictives, or `drawn` ones."""
    prior, values = LeafPrior([domain], False), np.sort(values)
    variables = list(training_variables(domain, values, rng))
    sizes = rng.choice([0, 3, 30, 150], n_leaves, p=[0.1, 0.2, 0.4, 0.3])
    reaches = rng.random((n_leaves, 1)) + 0.2 * rng.standard_normal((n_leaves, sizes.max()))
    rows = (reaches % 1 * len(values)).astype(int)
    groups = []
    for group in prior.groups:
        (variable,) = group.variables
        x = variables[variable][rows][..., None]
        orders = np.arange(group.size)
        statistics = x == orders if prior.form[variable] == CODE else x**orders
        counted = (np.arange(rows.shape[1]) < sizes[:, None])[..., None] & ~np.isnan(x)
        tallies = np.where(counted, statistics, 0.0).sum(axis=1)
        tuning = np.zeros((n_leaves, MOST_FAMILIES))
        groups.append(LeafTallies(np.zeros(n_leaves, int), tallies, tuning))
    return column_leaves(prior, groups, rng if drawn else None)[0]


def random_leaves(kind, n_leaves, rng, drawn=False):
    if kind == "indicator":
        return LevelLeaves(np.eye(3)[(rng.integers(3) + np.arange(n_leaves)) % 3], -np.inf)
    return fitted_leaves(example_domain(kind), example_values(kind), n_leaves, rng, drawn)


def random_rows(kinds, n_rows, rng, missing=0.0):
    cells = np.column_stack([rng.choice(example_values(kind), n_rows) for kind in kinds])
    return np.where(rng.random(cells.shape) < missing, np.nan, cells)


# Shapes. Each returns its layers, and the columns of every leaf layer in order.


def _regions(n_columns, rng, depth=2):
    """Outer products. Columns go to either side at random, so some scopes may be empty."""
    graph, scopes = balanced_regions(2, 2, 2, depth), {}

    def assign(region, columns):
        scopes[region] = columns
        for partition in range(*graph.partition_start[region : region + 2]):
            side = rng.integers(2, size=len(columns))
            for k in range(2):
                assign(graph.children[graph.child_start[partition] + k], columns[side == k])

    assign(len(graph.width) - 1, np.arange(n_columns))
    return compile_regions(graph), [scopes[region] for region in graph.atomic]


def _hidden_tree(n_columns, rng):
    parent = np.array([-1, *(rng.integers(node) for node in range(1, n_columns))])
    graph, rank = hidden_tree(parent, rng.integers(2, 4, n_columns))
    return compile_regions(graph), np.argsort(rank)[:, None]


def _ragged_tree(n_columns, rng):
    """One unit a layer, as LearnSPN gives."""
    builder, scopes = LayerBuilder(), []

    def grow(columns, depth):
        if len(columns) == 1 or depth == 0:
            scopes.append(columns)
            return builder.leaf(1)
        products = []
        for _ in range(rng.integers(2, 4)):
            parts = np.split(rng.permutation(columns), [rng.integers(1, len(columns))])
            products.append(builder.product([grow(part, depth - 1) for part in parts]))
        return builder.sum(1, products)

    grow(np.arange(n_columns), 3)
    return builder.build(), scopes


def _shared_children(n_columns, rng):
    """Every leaf layer has several parents, and so has a sum."""
    builder, scopes = LayerBuilder(), np.array_split(rng.permutation(n_columns), 3)
    a, b, c = (builder.leaf(2) for _ in scopes)
    both = builder.product([a, b])
    pair = builder.sum(2, [(a, b), both])
    other = builder.sum(3, [(b, c), (c, b)])
    builder.sum(1, [(pair, c), builder.product([pair, c]), (a, other), (both, c)])
    return builder.build(), scopes


def _three_way(n_columns, rng):
    """Outer products of three layers of different widths."""
    builder, scopes = LayerBuilder(), np.array_split(rng.permutation(n_columns), 3)
    a, b, c = (builder.leaf(width) for width in (2, 3, 2))
    inner = builder.sum(2, [builder.outer([a, b, c]), builder.outer([c, a, b])])
    builder.sum(1, [inner])
    return builder.build(), scopes


def _empty_scopes(n_columns, rng):
    """An empty leaf, and a sum of empty leaves, beside the columns."""
    builder, everything = LayerBuilder(), np.arange(n_columns)
    full, empty, more, last = builder.leaf(3), builder.leaf(3), builder.leaf(2), builder.leaf(2)
    builder.sum(1, [builder.product([full, empty]), (builder.sum(2, [(empty, more)]), last)])
    return builder.build(), [everything, [], [], everything]


SHAPES = {
    "regions": _regions,
    "shallow regions": lambda n_columns, rng: _regions(n_columns, rng, depth=1),
    "hidden tree": _hidden_tree,
    "ragged tree": _ragged_tree,
    "shared children": _shared_children,
    "three-way products": _three_way,
    "empty scopes": _empty_scopes,
}


def random_weights(layers, rng, zero_weights=False):
    """With `zero_weights`, about a third are 0, though never all of one sum's."""
    weights = []
    for n_inputs in np.diff(sum_starts(layers)):
        amounts = rng.dirichlet(np.ones(n_inputs))
        if zero_weights:
            amounts[(rng.random(n_inputs) < 0.4) & (amounts < amounts.max())] = 0
        weights += list(amounts / amounts.sum())
    return np.array(weights)


def assemble(layers, scopes, weights, leaves_of):
    """Return the circuit whose column j has the leaves `leaves_of(j, n_leaves)`."""
    layer = np.repeat(np.flatnonzero(layers.kind == LEAF), [len(scope) for scope in scopes])
    column = np.concatenate(scopes).astype(np.int64)
    n_leaves = np.bincount(column, layers.width[layer]).astype(int)
    columns = tuple(leaves_of(j, n) for j, n in enumerate(n_leaves.tolist()))
    return Circuit(layers, np.asarray(weights, float), new_terms(layers, layer, column), columns)


def random_circuit(shape, kinds, rng, zero_weights=False):
    """Return a circuit of one of `SHAPES`, with a column for each of these `KINDS`."""
    layers, scopes = SHAPES[shape](len(kinds), rng)
    weights = random_weights(layers, rng, zero_weights)
    return assemble(layers, scopes, weights, lambda j, n: random_leaves(kinds[j], n, rng))


def extreme_circuit(shape, n_columns, rng):
    """Return a circuit with zero weights, over levels whose probabilities run down to 1e-300."""
    layers, scopes = SHAPES[shape](n_columns, rng)

    def leaves(_, n_leaves):
        amounts = 10.0 ** -rng.uniform(0, 300, (n_leaves, 3))
        return LevelLeaves(amounts / amounts.sum(axis=1, keepdims=True), -np.inf)

    return assemble(layers, scopes, random_weights(layers, rng, zero_weights=True), leaves)
