"""First states. Where a chain starts matters: leaves that begin alike are slow to part."""

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.settings import Settings
from sumprod.bayes.shapes import Given, Shape, Tree
from sumprod.bayes.sweep import Moves, State, sweep
from sumprod.circuit.regions import hidden_tree
from sumprod.fitting.affinity import Affinity, measure_affinity
from sumprod.fitting.rows import SUBSAMPLE_ROWS, Rows
from sumprod.fitting.scaffold import Scaffold, Scopes, joined, place
from sumprod.fitting.seeds import assigned_tallies, dilution, seed_tallies
from sumprod.leaves.prior import MOST_FAMILIES, LeafPrior

_CLUSTERING_SWEEPS = 6
_LEAK = 0.3  # the share of a cluster's rows that start out in another state of a child


def table_affinity(
    prior: LeafPrior, cells: FloatArray, rows: Rows, source: IntArray, workers: int
) -> Affinity:
    """`source` has, for each of the rows, its row of `cells`."""
    source = source[: min(SUBSAMPLE_ROWS, rows.size)]
    ordered = [domain.axis is not None for domain in prior.domains]
    return measure_affinity(cells[source], rows.weights().ravel()[: len(source)], ordered, workers)


def first_state(
    shape: Shape,
    settings: Settings,
    prior: LeafPrior,
    affinity: Affinity,
    rows: Rows,
    rng: Generator,
) -> State:
    """Build a tree or a region graph, and start it. A given structure is `guided` instead."""
    assert not isinstance(shape, Given)
    if isinstance(shape, Tree):
        return clustered(*shape.build(affinity, rng), prior, rows, settings.concentration, rng)
    if settings.first_scopes == "random":
        built = shape.build_at_random(len(prior.domains), settings.scope_concentration, rng)
    else:
        built = shape.build(affinity, rng)
    return seeded(*built, prior, rows, settings.concentration, rng)


def seeded(
    scaffold: Scaffold,
    scopes: Scopes,
    prior: LeafPrior,
    rows: Rows,
    concentration: float | None,
    rng: Generator,
) -> State:
    placement = place(scaffold, prior, scopes)
    return State(
        scaffold,
        placement,
        counts=np.ones(scaffold.layers.weight_start[-1]) * (1 + dilution(prior)),
        tallies=seed_tallies(scaffold, placement, prior, rows, rng),
        concentration=scaffold.sums.first_concentration(concentration),
        log_tuning=np.zeros((len(prior.form), MOST_FAMILIES)),
    )


def guided(
    given: Given,
    prior: LeafPrior,
    cells: FloatArray,
    rows: Rows,
    concentration: float | None,
    rng: Generator,
) -> State:
    scaffold, scopes, guide = given
    state = seeded(scaffold, scopes, prior, rows, concentration, rng)
    if guide is None:
        return state
    chosen = cells[guide.rows], guide.term, guide.unit
    tallies = assigned_tallies(scaffold, state.placement, prior, *chosen, rng)
    return state._replace(counts=guide.weights * len(guide.rows), tallies=tallies)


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
    flat = Scaffold.of(hidden_tree(np.array([-1]), np.array([n_states]))[0])
    mixture = seeded(flat, Scopes(0 * columns, columns), prior, rows, concentration, rng)
    for _ in range(_CLUSTERING_SWEEPS):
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
