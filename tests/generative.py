"""The Bayesian SPN's generative model (Trapp 2020, equation 5.7), written out plainly.

It shares with the sampler only the priors' numbers and the layout of a `State`.
"""

import numpy as np

from sumprod.bayes.sweep import State
from sumprod.engine.layout import BINARY, CODE, LEAF, PRODUCT
from sumprod.engine.workspace import missing_tiles, put_rows
from sumprod.fitting.rows import tiled
from sumprod.fitting.scaffold import Scopes, place
from sumprod.fitting.tuning import PRIOR_SPREAD
from sumprod.leaves.bernoulli import Bernoulli
from sumprod.leaves.categorical import Categorical
from sumprod.leaves.exponential import Exponential
from sumprod.leaves.gaussian import Gaussian
from sumprod.leaves.prior import MOST_FAMILIES
from tests import reference


def as_rows(cells, weights=None):
    """Return the sampler's rows, from (n_rows, n_variables) cells."""
    tiles = missing_tiles(*cells.shape, np.float32)
    put_rows(tiles, slice(None), cells)
    return tiled(tiles, np.ones(len(cells)) if weights is None else np.array(weights, float))


def empty_state(scaffold, prior, scopes, concentration=1.0):
    placement = place(scaffold, prior, scopes)
    return State(
        scaffold=scaffold,
        placement=placement,
        counts=np.zeros(scaffold.layers.weight_start[-1]),
        tallies=np.zeros((scaffold.n_leaves, placement.group_start[-1])),
        concentration=np.full(scaffold.sums.n_inputs.sum(), concentration),
        log_tuning=np.zeros((len(prior.form), MOST_FAMILIES)),
    )


def draw_scopes(graph, n_columns, concentration, rng):
    """At each partition v ~ Dirichlet(β), and then each column goes to a child drawn from v."""
    inside = np.ones((len(graph.width), n_columns), bool)
    for region in reversed(range(len(graph.width))):
        for partition in range(*graph.partition_start[region : region + 2]):
            children = graph.children[slice(*graph.child_start[partition : partition + 2])]
            chosen = rng.choice(
                children, n_columns, p=rng.dirichlet([concentration] * len(children))
            )
            inside[children] = inside[region] & (chosen == children[:, None])
    return Scopes(*np.nonzero(inside[graph.atomic]))


def draw_trees(layers, concentration, n_rows, rng):
    """Return the count of each weight, and the rows that reach each leaf unit."""
    counts, reached = np.zeros(layers.weight_start[-1]), {}
    arrivals = {(len(layers.kind) - 1, 0): list(range(n_rows))}
    for layer in reversed(range(len(layers.kind))):
        for unit in range(layers.width[layer]):
            if not (rows := arrivals.get((layer, unit))):
                continue
            if layers.kind[layer] == LEAF:
                reached[layer, unit] = rows
            elif layers.kind[layer] == PRODUCT:
                for factor in reference.unit_factors(layers, layer, unit):
                    arrivals.setdefault(factor, []).extend(rows)
            else:
                inputs = reference.unit_inputs(layers, layer, unit)
                weights = rng.dirichlet([concentration] * len(inputs))
                for row, choice in zip(
                    rows, rng.choice(len(inputs), len(rows), p=weights), strict=True
                ):
                    index, factors = inputs[choice]
                    counts[index] += 1
                    for factor in factors:
                        arrivals.setdefault(factor, []).append(row)
    return counts, reached


def _draw_values(family, n, rng):
    if isinstance(family, Bernoulli):
        return 1.0 * (rng.random(n) < rng.beta(family.ones, family.zeros))
    if isinstance(family, Categorical):
        real = family.concentration[family.concentration > 1e-20]
        return rng.choice(len(real), n, p=rng.dirichlet(real))
    if isinstance(family, Gaussian):
        deviation = np.sqrt(family.rate / rng.gamma(family.shape))
        return rng.normal(rng.normal(family.mean, deviation / family.strength**0.5), deviation, n)
    if isinstance(family, Exponential):
        return family.origin + rng.exponential(family.rate / rng.gamma(family.shape), n)
    return rng.poisson(rng.gamma(family.shape) / family.rate, n)


def draw_leaf(prior, variable, log_tuning, n, rng):
    """Draw a family, its parameters, and n cells. A value that the column cannot hold is inf."""
    group, axis = prior.groups[prior.group_of[variable]], prior.domains[prior.column[variable]].axis
    options = group.select(prior.member[[variable]], log_tuning)
    families = [type(o.family)(*(field[0] for field in o.family)) for o in options]
    family = families[rng.integers(len(families))]
    if prior.form[variable] != CODE or isinstance(family, Categorical):
        x = _draw_values(family, n, rng)
        origin = max(getattr(other, "origin", -np.inf) for other in families)
        return np.where(x >= origin, x, np.inf)
    if isinstance(family, Gaussian):
        # Learning gives an integer the exponential of its cell's mean log-density.
        deviation = np.sqrt(family.rate / rng.gamma(family.shape))
        mean = rng.normal(family.mean, deviation / family.strength**0.5)
        u, width = reference.latent(axis.warp, axis.atoms)
        z_squared = ((u - mean) ** 2 + width**2 / 12) / deviation**2
        masses = width / deviation * np.exp(-z_squared / 2) / np.sqrt(2 * np.pi)
        codes = masses.cumsum().searchsorted(rng.random(n))
        return np.where(codes < len(masses), codes, np.inf)
    x = _draw_values(family, n, rng)
    return np.where(np.isin(x, axis.atoms), axis.atoms.searchsorted(x), np.inf)


def leaf_factors(state):
    """Yield each leaf's layer, unit and variable, and where its numbers begin."""
    leaves = state.placement.leaves
    for layer in state.scaffold.leaf_layers:
        for factor in range(*leaves.factor_start[leaves.term_start[layer : layer + 2]]):
            for unit in range(state.scaffold.n_leaves):
                at = leaves.offset[factor] + unit * leaves.stride[factor]
                yield layer, unit, leaves.variable[factor], at


def statistics(form, x):
    """Return what one cell adds to its leaf's tallies."""
    if np.isnan(x):
        return np.zeros(0)
    return np.eye(int(x) + 1)[-1] if form == CODE else x ** np.arange(2 if form == BINARY else 3)


def draw_joint(scaffold, prior, scopes, concentration, gaps, rng):
    """Return a state and its cells; or None if a cell is outside its column, or huge.

    Starting afresh then conditions on an event of the cells alone, so no posterior changes.
    """
    state = empty_state(scaffold, prior, scopes, concentration)
    counts, reached = draw_trees(scaffold.layers, concentration, len(gaps), rng)
    log_tuning = rng.normal(0, PRIOR_SPREAD, state.log_tuning.shape)
    if abs(log_tuning).max() >= 9:
        return None
    cells, tallies = np.full(gaps.shape, np.nan), state.tallies.ravel()
    for layer, unit, variable, at in leaf_factors(state):
        if rows := [row for row in reached.get((layer, unit), ()) if not gaps[row, variable]]:
            x = draw_leaf(prior, variable, log_tuning, len(rows), rng)
            if abs(x).max() > 30:
                return None
            cells[rows, variable] = x
            for cell in x:
                gain = statistics(prior.form[variable], cell)
                tallies[at : at + len(gain)] += gain
    return state._replace(counts=counts, log_tuning=log_tuning), cells
