"""First states. Where a chain starts matters: leaves that begin alike are slow to part."""

from typing import Any

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.bayes.rows import Rows
from sumprod.bayes.scaffold import Scaffold, joined, place
from sumprod.bayes.scopes import Scopes
from sumprod.bayes.sweep import Moves, State, sweep
from sumprod.circuit.regions import hidden_tree
from sumprod.engine.layout import CODE
from sumprod.leaves.prior import MOST_FAMILIES, LeafPrior

CLUSTERING_SWEEPS = 6
_COLUMNS_A_TYPICAL_ROW = 20
_TYPICAL_TILES = 8
_LEAK = 0.3  # the share of a cluster's rows that start out in another state of a child


def _statistics(prior: LeafPrior, index: int, x: FloatArray) -> FloatArray:
    """Return what cells of one group's variables add to a leaf's tallies, on a new last axis."""
    group, x = prior.groups[index], x[..., None].astype(float)
    if prior.form[group.variables[0]] == CODE:
        return 1.0 * (x == np.arange(group.size))
    return np.where(np.isnan(x), 0, x ** np.arange(group.size))


def seeded(
    scaffold: Scaffold,
    scopes: Scopes,
    prior: LeafPrior,
    rows: Rows,
    concentration: float | None,
    rng: Generator,
) -> State:
    """Give each leaf one row of its own, diluted by typical rows.

    The wider the table, the more they dilute it, or a few lucky leaves would win every row.
    """
    placement, lanes = place(scaffold, prior, scopes), rows.copies.shape[1]
    usable = np.flatnonzero(rows.copies)
    tile, lane = np.divmod(
        rng.choice(usable, (scaffold.n_leaves, len(scaffold.leaf_layers))), lanes
    )
    n_typical, blocks = len(prior.domains) / _COLUMNS_A_TYPICAL_ROW, []
    sample = rows.first(_TYPICAL_TILES * lanes)
    for index, group in enumerate(prior.groups):
        members, regions = placement.members[index], placement.regions[index]
        own = rows.cells[tile[:, regions], group.variables[members], lane[:, regions]]
        typical: Any = sum(
            weights @ _statistics(prior, index, cells[group.variables])
            for cells, weights in zip(sample.cells, sample.weights(), strict=True)
        ) / max(sample.weights().sum(), 1e-9)
        blocks.append(_statistics(prior, index, own) + n_typical * typical[members])
    return State(
        scaffold,
        placement,
        counts=np.ones(scaffold.layers.weight_start[-1]) * (1 + n_typical),
        tallies=joined(blocks),
        concentration=scaffold.sums.first_concentration(concentration),
        log_tuning=np.zeros((len(prior.form), MOST_FAMILIES)),
    )


def clustered(
    scaffold: Scaffold,
    scopes: Scopes,
    prior: LeafPrior,
    rows: Rows,
    concentration: float | None,
    rng: Generator,
) -> State:
    """Start a hidden tree as a mixture: state k of every variable is cluster k of the rows."""
    n_states, columns = scaffold.n_leaves, np.arange(len(prior.domains))
    flat = Scaffold(hidden_tree(np.array([-1]), np.array([n_states]))[0])
    mixture = seeded(flat, Scopes(0 * columns, columns), prior, rows, concentration, rng)
    for _ in range(CLUSTERING_SWEEPS):
        mixture, _ = sweep(mixture, prior, rows, Moves(), rng)

    placement, sizes = place(scaffold, prior, scopes), mixture.counts
    blocks = zip(mixture.placement.blocks(mixture.tallies), placement.members, strict=True)
    moves = (1 - _LEAK) * np.diag(sizes) + _LEAK * np.outer(sizes, sizes) / max(sizes.sum(), 1)
    return State(
        scaffold,
        placement,
        counts=np.r_[np.tile(moves.ravel(), len(scaffold.leaf_layers) - 1), sizes],
        tallies=joined([block[:, own] for block, own in blocks]),
        concentration=scaffold.sums.first_concentration(concentration),
        log_tuning=mixture.log_tuning,
    )
