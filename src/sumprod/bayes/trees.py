"""The Gibbs step over induced trees (Trapp 2020, 5.4.1), mapped over blocks of rows."""

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.bayes.rows import Rows
from sumprod.bayes.scaffold import Scaffold
from sumprod.circuit.layers import starts
from sumprod.engine.blocks import map_blocks, split
from sumprod.engine.layout import CODE, Leaves
from sumprod.engine.sampled import new_visits
from sumprod.engine.tallies import Tallies, Watch, tally_tiles
from sumprod.engine.workspace import SINGLE_FLOOR, lane_rows, new_workspace
from sumprod.leaves.prior import LeafPrior

_STEPS_WORTH_A_THREAD = 2**22


def sample_trees(
    scaffold: Scaffold,
    weights: FloatArray,
    leaves: Leaves,
    watched: LeafPrior | None,
    rows: Rows,
    key: int,
    workers: int,
) -> tuple[Tallies, FloatArray]:
    """Return the tallies of one tree a row, and each row's log-likelihood on the latent axes.

    With a prior to watch, every leaf tallies every variable: see `watched_blocks`.
    """
    layers, n_tiles = scaffold.layers, len(rows.cells)
    log_values = lane_rows(n_tiles, dtype=np.float32)
    offset, size = _watch_offsets(watched) if watched else (np.empty(0, np.int64), 0)
    n_sums = size * len(scaffold.leaf_layers) * scaffold.n_leaves or len(leaves.parameters)

    def tally(block: slice) -> Tallies:
        tallies = Tallies(np.zeros(len(weights)), np.zeros(n_sums))
        shape = (log_values.shape[1], 1 + 3 * len(offset))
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
            block.start,
            Watch(offset, size, np.empty(shape, np.int64), np.empty(shape)),
            tallies,
        )
        return tallies

    if log_values.size * (len(weights) + len(leaves.parameters)) < _STEPS_WORTH_A_THREAD:
        workers = 1
    total, *others = map_blocks(tally, split(n_tiles, -(-n_tiles // workers)), workers)
    for other in others:
        for sums, more in zip(total, other, strict=True):
            sums += more
    return total, log_values


def _watch_offsets(prior: LeafPrior) -> tuple[np.ndarray, int]:
    first = starts([len(group.variables) * group.size for group in prior.groups])
    sizes = np.array([group.size for group in prior.groups])
    return first[prior.group_of] + prior.member * sizes[prior.group_of], int(first[-1]) + 1


def watched_blocks(
    scaffold: Scaffold, prior: LeafPrior, sums: FloatArray
) -> tuple[np.ndarray, list[FloatArray]]:
    """Return the leaves that any row reached, and their (n, n_variables, size) tallies by group."""
    matrix = sums.reshape(len(scaffold.leaf_layers) * scaffold.n_leaves, -1)
    reached = np.flatnonzero(matrix[:, -1])
    blocks, first = [], 0
    for group in prior.groups:
        stop = first + len(group.variables) * group.size
        block = matrix[reached, first:stop].reshape(len(reached), -1, group.size)
        if prior.form[group.variables[0]] != CODE:
            block[..., 0] += matrix[reached, -1:]
        blocks.append(block)
        first = stop
    return reached, blocks
