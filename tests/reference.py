"""A slow, plain evaluator of circuits: unit by unit, in logs, with leaves from `scipy.stats`.

It reads a circuit's stored numbers and calls none of its methods. Small random circuits and columns
of every kind to try it on are in `tests/builders.py`.
"""

import itertools

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from sumprod.engine.layout import LEAF, NO_LAYER, PRODUCT, SUM
from sumprod.leaves.categorical import Levels
from sumprod.leaves.counts import BinomialLaw, PoissonLaw
from sumprod.leaves.exponential import ExponentialLaw, Lomax
from sumprod.leaves.gaussian import Normal, Student
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.leaves.number_leaves import LOG_STRAY
from sumprod.leaves.poisson import NegativeBinomial

# Panels over (0, 1) that shrink towards the ends, where a steep density has all its mass.
_HALF = np.r_[0, np.geomspace(1e-4, 0.5, 7)]
quietly = np.errstate(divide="ignore", invalid="ignore", over="ignore")


def panels(edges, order=24):
    """Return the nodes and weights of Gauss-Legendre quadrature between consecutive edges."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[:, None] / 2
    return (np.c_[edges[:-1]] + half * (1 + nodes)).ravel(), (half * weights).ravel()


NODES, NODE_WEIGHTS = panels(np.union1d(_HALF, 1 - _HALF), 10)


def assert_scores_equal(found, expected, tolerance=1e-9):
    """Require agreement to tolerance · max(1, |log p|), and -inf in just the same places."""
    found, expected = np.broadcast_arrays(found, expected)
    possible = expected != -np.inf
    np.testing.assert_array_equal(found != -np.inf, possible)
    errors = abs(found[possible] - expected[possible]) / np.maximum(abs(expected[possible]), 1)
    np.testing.assert_allclose(errors, 0, atol=tolerance)


# Leaves. Results are (n_values, n_leaves).


def scipy_law(law):
    if isinstance(law, Student):
        return stats.t(law.dof, law.centre, law.scale)
    if isinstance(law, Lomax):
        return stats.lomax(law.shape, law.origin, law.scale)
    if isinstance(law, Normal):
        return stats.norm(*law)
    if isinstance(law, ExponentialLaw):
        return stats.expon(*law)
    if isinstance(law, PoissonLaw):
        return stats.poisson(*law)
    if isinstance(law, BinomialLaw):
        return stats.binom(*law)
    return stats.nbinom(law.shape, law.rate / (1 + law.rate))


def latent(warp, x):
    """Return the position of x on the latent axis, and the derivative there."""
    inside = np.clip(x, warp.start, warp.stop)
    z = (inside - warp.centre) / warp.bend
    slope = 1 / (warp.spread * warp.bend * np.sqrt(1 + z * z))
    return (np.arcsinh(z) - warp.shift) / warp.spread + slope * (x - inside), slope


def _log_latent_density(part, x):
    u, slope = latent(part.axis.warp, x)
    return scipy_law(part.law).logpdf(u) + np.log(slope)


def _log_latent_mass(part, lower, upper):
    """Subtract tails; where they would cancel or underflow, integrate the density instead."""
    law, (a, b) = scipy_law(part.law), (latent(part.axis.warp, x)[0] for x in (lower, upper))
    above, below = law.sf(a), law.cdf(b)
    mass = np.where(above < below, above - law.sf(b), below - law.cdf(a))
    found, length = np.log(mass), upper - lower
    doubtful = mass < np.maximum(1e-4 * np.minimum(above, below), 1e-280)
    doubtful &= (length > 0) & (length < np.inf)
    if (rows := doubtful.any(axis=1)).any():
        x = lower[rows] + length[rows] * NODES[:, None, None]
        terms = _log_latent_density(part, x) + np.log(length[rows] * NODE_WEIGHTS[:, None, None])
        found[doubtful] = logsumexp(terms, axis=0)[doubtful[rows]]
    return np.where(length > 0, found, -np.inf)


def _log_part_between(part, least, greatest):
    least, greatest = np.maximum(least, part.least), np.minimum(greatest, part.greatest)
    if isinstance(part.law, Levels | NegativeBinomial | PoissonLaw | BinomialLaw):
        if isinstance(part.law, Levels):
            values, log_masses = part.axis.atoms, np.log(part.law.probabilities.T)
        else:
            values = np.arange(min(part.greatest, 2000) + 1)
            log_masses = scipy_law(part.law).logpmf(values[:, None])
        inside = (least <= values) & (values <= greatest)
        return logsumexp(np.where(inside[..., None], log_masses, -np.inf), axis=1)
    step, origin = part.axis.grid.step, part.axis.grid.origin
    if step:
        least = origin + step * (np.ceil((least - origin) / step - 1e-6) - 0.5)
        greatest = origin + step * (np.floor((greatest - origin) / step + 1e-6) + 0.5)
    return _log_latent_mass(part, least, greatest)


@quietly
def leaf_log_between(column, least, greatest):
    """Return log P(least ≤ X ≤ greatest) for each pair of ends."""
    least, greatest = (np.array(end, float).reshape(-1, 1) for end in (least, greatest))
    if isinstance(column, LevelLeaves):
        levels = np.arange(column.probabilities.shape[1])
        return np.log(((least <= levels) & (levels <= greatest)) @ column.probabilities.T)
    parts = [part.log_weight + _log_part_between(part, least, greatest) for part in column.parts]
    return logsumexp(parts, axis=0)


def leaf_log_probability(column, event):
    return logsumexp(leaf_log_between(column, event[:, 0], event[:, 1]), axis=0)


def _log_numbers(column, x):
    axis, x = column.axis, x[:, None]
    stray = (x < axis.grid.lowest) | (x > axis.grid.highest)
    if axis.counted:
        stray, x = stray | (x != np.rint(x)), np.rint(x)
    has_mass = axis.counted | np.isin(x, axis.atoms)
    parts = []
    for part in column.parts:
        if isinstance(part.law, Student | Normal | Lomax | ExponentialLaw):
            # A stray value scores as it would with no bounds, less a penalty.
            free = part._replace(least=-np.inf, greatest=np.inf)
            if axis.counted:
                value = _log_part_between(free, x, x)
            else:
                value = np.where(
                    has_mass, _log_part_between(part, x, x), _log_latent_density(free, x)
                )
        else:
            value = _log_part_between(part, x, x)
        parts.append(part.log_weight + value)
    return logsumexp(parts, axis=0) + stray * LOG_STRAY


@quietly
def leaf_log_values(column, x):
    """Return what each cell scores in each leaf: a log-mass, a log-density, or 0 if missing."""
    x = np.asarray(x, float)
    seen = ~np.isnan(x)
    if isinstance(column, LevelLeaves):
        logs = np.log(column.probabilities.T)
        table = np.vstack([logs, np.full(logs.shape[1], column.log_unseen)])
        found = table[x[seen].astype(int)]
    else:
        found = _log_numbers(column, x[seen])
    values = np.zeros((len(x), found.shape[1]))
    values[seen] = found
    return values


def leaf_tables(circuit, cells, events=None):
    """Return each column's leaf log-values; `events` maps columns to intervals, one a row."""
    cells = np.atleast_2d(np.asarray(cells, float))
    tables = [
        leaf_log_values(column, x) for column, x in zip(circuit.columns, cells.T, strict=True)
    ]
    for column, event in (events or {}).items():
        tables[column] += leaf_log_probability(circuit.columns[column], np.asarray(event, float))
    return tables


# Circuits.


def unit_leaves(circuit, layer, unit):
    """Return the (column, leaf) pairs that a leaf unit multiplies."""
    terms = circuit.terms
    own = range(terms.start[layer], terms.start[layer + 1])
    return [(int(terms.column[term]), int(terms.first_leaf[term]) + unit) for term in own]


def unit_inputs(layers, layer, unit):
    """Return a sum unit's inputs: the index of each weight, and the units it multiplies."""
    inputs = []
    for edge in range(layers.edge_start[layer], layers.edge_start[layer + 1]):
        sides = [side for side in (layers.left[edge], layers.right[edge]) if side != NO_LAYER]
        inputs += itertools.product(*([(s, k) for k in range(layers.width[s])] for s in sides))
    return list(enumerate(inputs, layers.weight_start[layer] + unit * len(inputs)))


def unit_factors(layers, layer, unit):
    left, right = layers.left[layers.edge_start[layer]], layers.right[layers.edge_start[layer]]
    if layers.kind[layer] == PRODUCT:
        return (left, unit), (right, unit)
    return (left, unit // layers.width[right]), (right, unit % layers.width[right])


@quietly
def log_root(circuit, tables):
    """Return the root's log-value, given each column's (n_rows, n_leaves) log-values."""
    layers, values, zero = circuit.layers, {}, np.zeros(len(tables[0]))
    for layer, kind in enumerate(layers.kind):
        for unit in range(layers.width[layer]):
            if kind == LEAF:
                value = sum((tables[j][:, k] for j, k in unit_leaves(circuit, layer, unit)), zero)
            elif kind != SUM:
                value = sum(values[factor] for factor in unit_factors(layers, layer, unit))
            else:
                terms = [
                    np.log(circuit.weights[index]) + sum(values[factor] for factor in factors)
                    for index, factors in unit_inputs(layers, layer, unit)
                ]
                value = np.logaddexp.reduce(terms)
            values[layer, unit] = value
    return values[len(layers.kind) - 1, 0]


def log_values(circuit, cells, events=None):
    """Return log p(row and events), with missing cells summed out."""
    return log_root(circuit, leaf_tables(circuit, cells, events))


def joint_table(circuit, supports=None):
    """Return the probability of every row, with an axis for each column.

    `supports` lists each column's values; by default all the columns must be of levels.
    """
    supports = supports or [range(column.probabilities.shape[1]) for column in circuit.columns]
    rows = np.array(list(itertools.product(*supports)), float)
    return np.exp(log_values(circuit, rows)).reshape([len(values) for values in supports])


def induced_trees(circuit):
    """List every induced tree as (indices of its weights, its (column, leaf) pairs)."""
    layers = circuit.layers

    def joined(factors):
        for parts in itertools.product(*(below(*factor) for factor in factors)):
            yield [i for used, _ in parts for i in used], [k for _, found in parts for k in found]

    def below(layer, unit):
        if layers.kind[layer] == LEAF:
            return [([], unit_leaves(circuit, layer, unit))]
        if layers.kind[layer] != SUM:
            return list(joined(unit_factors(layers, layer, unit)))
        return [
            ([index, *used], found)
            for index, factors in unit_inputs(layers, layer, unit)
            for used, found in joined(factors)
        ]

    return below(len(layers.kind) - 1, 0)


@quietly
def tree_log_values(circuit, tables):
    """Return each induced tree's (n_trees, n_columns) leaves and (n_rows, n_trees) log-values."""
    trees = induced_trees(circuit)
    leaves = np.array([[leaf for _, leaf in sorted(found)] for _, found in trees])
    log_priors = np.array([np.log(circuit.weights[used]).sum() for used, _ in trees])
    return leaves, log_priors + sum(table[:, k] for table, k in zip(tables, leaves.T, strict=True))
