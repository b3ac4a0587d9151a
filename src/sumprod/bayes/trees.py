"""The Gibbs step over induced trees (Trapp 2020, 5.4.1), mapped over blocks of rows."""

from itertools import pairwise

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.layers import starts
from sumprod.engine.blocks import map_blocks, split
from sumprod.engine.layout import Leaves
from sumprod.engine.sampled import new_visits
from sumprod.engine.tallies import Ledger, Tallies, tally_tiles
from sumprod.engine.workspace import SINGLE_FLOOR, lane_rows, new_workspace
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.rows import SCORE_GRAIN, Rows, grained
from sumprod.fitting.scaffold import Placement, Scaffold, add_visits, scope_tallies
from sumprod.leaves.prior import LeafPrior

_STEPS_WORTH_A_THREAD = 2**22
_TILES_A_ROUND, _MOST_NUMBERS = 1024, 2**23


def sample_trees(
    scaffold: Scaffold,
    weights: FloatArray,
    leaves: Leaves,
    watched: LeafPrior | None,
    rows: Rows,
    key: int,
    workers: int,
    first_tile: int = 0,
) -> tuple[Tallies, FloatArray]:
    """Return the tallies of one tree a row, and each row's log-likelihood on the latent axes.

    With a prior to watch, every leaf tallies every variable: see `watched_blocks`.
    """
    layers, n_tiles = scaffold.layers, len(rows.cells)
    log_values = lane_rows(n_tiles, dtype=np.float32)
    n_leaves, lanes = int(scaffold.is_leaf.sum()), log_values.shape[1]
    offset, stride = (
        _watch_offsets(watched) if watched else (np.empty(0, np.int64), leaves.stride[0])
    )

    n_sums = n_leaves * stride if watched else len(leaves.parameters)

    def tally(block: slice) -> Tallies:
        tallies = Tallies(np.zeros(len(weights)), np.zeros(n_leaves), np.zeros(n_sums))
        shape = (lanes, 3 * len(leaves.form) | 1)  # An odd length spreads the rows over the cache.
        entries = np.empty(lanes, np.int64), np.empty(shape, np.int64), np.empty(shape)
        tally_tiles(
            layers,
            weights,
            leaves,
            scaffold.slots,
            new_workspace(layers, leaves, scaffold.slots, SINGLE_FLOOR),
            rows.cells[block],
            log_values[block],
            rows.copies[block],
            rows.copy_weights[block],
            new_visits(scaffold.visit_start, np.float32),
            key,
            first_tile + block.start,
            Ledger(np.arange(len(offset)), offset, int(stride), *entries),
            tallies,
        )
        return tallies

    if log_values.size * (len(weights) + len(leaves.parameters)) < _STEPS_WORTH_A_THREAD:
        workers = 1
    # Ctrl-C is heard between blocks, but each block has tallies of its own.
    n_rounds = max(min(n_tiles // _TILES_A_ROUND, _MOST_NUMBERS // (len(weights) + n_sums)), 1)
    total, *others = map_blocks(tally, split(n_tiles, -(-n_tiles // (workers * n_rounds))), workers)
    for other in others:
        for sums, more in zip(total, other, strict=True):
            sums += more
    return total, log_values


def sample_block_trees(
    scaffold: Scaffold,
    weights: FloatArray,
    leaves: Leaves,
    watched: LeafPrior | None,
    blocks: Blocks,
    key: int,
    workers: int,
) -> tuple[Tallies, FloatArray]:
    """As `sample_trees`, but with the rows' mean log-likelihood in place of each row's."""
    bare = Scaffold(scaffold.layers)  # without all that is cached, which need not travel

    def tally(rows: Rows, first_tile: int) -> list[FloatArray]:
        sums, log_values = sample_trees(bare, weights, leaves, watched, rows, key, 1, first_tile)
        own = rows.weights()
        return [*sums, np.array([grained((log_values * own).sum(), SCORE_GRAIN), own.sum()])]

    *sums, (total, weight) = blocks.total(tally, lambda a, b: [*map(np.add, a, b)], workers)
    return Tallies(*sums), np.array(total / max(weight, 1e-9))


def _watch_offsets(prior: LeafPrior) -> tuple[IntArray, int]:
    first = starts([len(group.variables) * group.size for group in prior.groups])
    sizes = np.array([group.size for group in prior.groups])
    return first[prior.group_of] + prior.member * sizes[prior.group_of], int(first[-1])


def watched_in_scope(
    scaffold: Scaffold, placement: Placement, prior: LeafPrior, sums: Tallies
) -> FloatArray:
    """Return the tallies under some scopes, from leaves that watched every variable."""
    (offset, stride), n_leaves = _watch_offsets(prior), scaffold.n_leaves
    places = [
        (regions * n_leaves * stride + offset[group.variables[members]])[:, None]
        + np.arange(group.size)
        for group, members, regions in zip(
            prior.groups, placement.members, placement.regions, strict=True
        )
    ]
    own = sums.leaves.take(np.concatenate(places, axis=None) + np.c_[:n_leaves] * stride)
    return scope_tallies(scaffold, placement, prior, sums._replace(leaves=own))


def watched_blocks(prior: LeafPrior, sums: Tallies) -> tuple[IntArray, list[FloatArray]]:
    """Return the leaves that rows reached, and their (n, n_variables, size) tallies by group."""
    matrix = sums.leaves.reshape(len(sums.visits), -1)
    reached = np.flatnonzero(sums.visits) if sums.visits.any() else np.arange(1)
    bounds = pairwise(starts([len(group.variables) * group.size for group in prior.groups]))
    blocks = [
        matrix[reached, first:stop].reshape(len(reached), len(group.variables), group.size)
        for group, (first, stop) in zip(prior.groups, bounds, strict=True)
    ]
    add_visits(prior, blocks, [sums.visits[reached, None]] * len(blocks))
    return reached, blocks
