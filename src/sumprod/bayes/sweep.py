"""One Gibbs sweep of a Bayesian sum-product network (Trapp 2020, section 5.4)."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from sumprod.arrays import FloatArray
from sumprod.bayes.scopes import sample_scopes
from sumprod.bayes.trees import sample_block_trees, sample_trees, watched_blocks, watched_in_scope
from sumprod.engine.blocks import map_blocks, split
from sumprod.engine.layout import Leaves
from sumprod.engine.streams import new_key
from sumprod.engine.tallies import Tallies
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.pins import pinned_parameters
from sumprod.fitting.rows import Rows
from sumprod.fitting.scaffold import Placement, Scaffold, place, scope_tallies
from sumprod.fitting.tuning import sample_tuning
from sumprod.leaves.prior import LeafPrior, draw_parameters, log_marginal

_NUMBERS_A_TASK = 24_000


class State(NamedTuple):
    """All that a chain keeps between sweeps: nothing of any one row."""

    scaffold: Scaffold
    placement: Placement
    counts: FloatArray  # how many rows took each weight
    tallies: FloatArray  # the statistics of each leaf, laid out by `placement`
    concentration: FloatArray  # for each input of each sum layer
    log_tuning: FloatArray  # (n_variables, MOST_FAMILIES) the leaf priors' hyperparameters

    def scaled(self, factor: float) -> "State":
        return self._replace(counts=self.counts * factor, tallies=self.tallies * factor)

    def plus(self, other: "State") -> "State":
        """Add the statistics of a state with the same scopes."""
        return self._replace(
            counts=self.counts + other.counts, tallies=self.tallies + other.tallies
        )


class Moves(NamedTuple):
    """What a sweep samples, besides induced trees and parameters."""

    scope_concentration: float | None = None  # β; with None, scopes stay as they are
    leaf_priors: bool = False
    concentrations: bool = False


def sweep(
    state: State,
    prior: LeafPrior,
    rows: Rows | Blocks,
    moves: Moves,
    rng: Generator,
    workers: int = 1,
) -> tuple[State, FloatArray]:
    """Return the next state, and each row's log-likelihood (for blocks, the mean) as drawn."""
    weights, leaves = sample_parameters(state, prior, rng, workers)
    drawn = state.scaffold, weights, leaves, prior if moves.scope_concentration else None
    if isinstance(rows, Blocks):
        sums, log_values = sample_block_trees(*drawn, rows, new_key(rng), workers)
    else:
        sums, log_values = sample_trees(*drawn, rows, new_key(rng), workers)
    return absorb(state, prior, sums, moves, rng, workers), log_values


def absorb(
    state: State, prior: LeafPrior, sums: Tallies, moves: Moves, rng: Generator, workers: int = 1
) -> State:
    """Take in the tallies of the rows' induced trees, and sample what depends on them alone."""
    if moves.scope_concentration:
        state = _move_scopes(state, prior, sums, moves.scope_concentration, rng, workers)
    else:
        state = state._replace(tallies=scope_tallies(state.scaffold, state.placement, prior, sums))
    state = state._replace(counts=sums.weights)
    if len(state.scaffold.pins):  # An indicator's rows say nothing of the other leaves' prior.
        state.tallies.flat[pinned_parameters(state.scaffold.pins, state.placement, prior)[0]] = 0
    if moves.leaf_priors:
        blocks = state.placement.blocks(state.tallies)
        log_tuning = sample_tuning(prior, state.placement.members, blocks, state.log_tuning, rng)
        state = state._replace(log_tuning=log_tuning)
    if moves.concentrations:
        state = state._replace(
            concentration=state.scaffold.sums.learn(state.concentration, state.counts)
        )
    return state


def sample_parameters(
    state: State, prior: LeafPrior, rng: Generator, workers: int = 1
) -> tuple[FloatArray, Leaves]:
    """Draw weights and leaves from their conjugate posteriors."""
    placement, parameters = state.placement, np.empty(state.tallies.shape, np.float32)
    groups = zip(
        prior.groups,
        placement.members,
        *map(placement.blocks, (state.tallies, parameters)),
        strict=True,
    )
    tasks = [
        (group, members[part], tallies[:, part], drawn[:, part])
        for group, members, tallies, drawn in groups
        for part in split(len(members), max(_NUMBERS_A_TASK // tallies[:, 0].size, 1))
    ]
    small = parameters.size < _NUMBERS_A_TASK
    streams = [rng] * len(tasks) if small else rng.spawn(len(tasks))
    weights = np.empty(len(state.counts), np.float32)

    def draw(index: int) -> None:
        if index < 0:
            weights[:] = state.scaffold.sums.draw(state.concentration, state.counts, rng)
            return
        group, members, tallies, drawn = tasks[index]
        options = group.select(members, state.log_tuning)
        drawn[...] = draw_parameters(options, tallies, streams[index])

    map_blocks(draw, range(-1, len(tasks)), 1 if small else workers)
    if len(state.scaffold.pins):
        places, values = pinned_parameters(state.scaffold.pins, placement, prior)
        parameters.flat[places] = values
    return weights, placement.leaves._replace(parameters=parameters.ravel())


def _move_scopes(
    state: State,
    prior: LeafPrior,
    sums: Tallies,
    concentration: float,
    rng: Generator,
    workers: int,
) -> State:
    scaffold, n_leaves = state.scaffold, state.scaffold.n_leaves
    reached, blocks = watched_blocks(prior, sums)
    by_leaf = np.empty((len(reached), len(prior.form)))
    options = [
        group.select(np.arange(len(group.variables)), state.log_tuning) for group in prior.groups
    ]

    def score(part: slice) -> None:
        for group, own, block in zip(prior.groups, options, blocks, strict=True):
            by_leaf[part, group.variables] = log_marginal(own, block[part])

    map_blocks(score, split(len(reached), max(_NUMBERS_A_TASK // len(prior.form), 1)), workers)
    first = np.searchsorted(reached, np.arange(len(scaffold.leaf_layers) + 1) * n_leaves)
    in_region = csr_array((np.ones(len(reached)), np.arange(len(reached)), first))
    log_marginals = in_region @ by_leaf
    if len(prior.form) > len(prior.domains):
        log_marginals = np.add.reduceat(log_marginals, prior.first_variable[:-1], axis=1)
    scopes = sample_scopes(
        scaffold.regions, scaffold.tiers, state.placement.scopes, log_marginals, concentration, rng
    )

    placement = place(scaffold, prior, scopes)
    return state._replace(
        placement=placement, tallies=watched_in_scope(scaffold, placement, prior, sums)
    )
