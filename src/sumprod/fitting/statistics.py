"""The E-step (Trapp 2020, 3.20 and 3.22), over blocks of rows. Gradients come from it too."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.engine.blocks import map_blocks, split
from sumprod.engine.derivatives import new_derivatives
from sumprod.engine.flows import flow_tiles
from sumprod.engine.tallies import Tallies
from sumprod.engine.workspace import DOUBLE_FLOOR, SINGLE_FLOOR, lane_rows, new_workspace
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.network import Network
from sumprod.fitting.rows import SCORE_GRAIN, Rows, grained
from sumprod.fitting.scaffold import Scaffold, scope_tallies

_MOST_BLOCKS = 16
_LEAST_STEPS = 2**25  # multiplications in a block
_STEPS_A_LEAF = 2  # even of thousands of levels, since a row reads only one


class Statistics(NamedTuple):
    """Sums over rows, each times its weight."""

    derivatives: FloatArray  # ∂ log S / ∂w; times w, how many rows took each weight
    tallies: FloatArray  # each leaf's expected statistics, laid out as its parameters are
    log_likelihood: float  # on the latent axes, over the rows that the circuit does not rule out
    weight: float  # of those rows

    def plus(self, other: "Statistics", factor: float = 1.0) -> "Statistics":
        return Statistics(
            self.derivatives + factor * other.derivatives,
            self.tallies + factor * other.tallies,
            self.log_likelihood + factor * other.log_likelihood,
            self.weight + factor * other.weight,
        )


def log_values(network: Network, cells: FloatArray, workers: int = 1) -> FloatArray:
    """Return log S(row) on the latent axes, as (n_tiles, lanes), in the precision of the tiles."""
    return _flow(network, cells, np.empty((0, cells.shape[2]), cells.dtype), workers)[1]


def expected_statistics(
    network: Network, cells: FloatArray, row_weights: FloatArray, workers: int = 1
) -> Statistics:
    """Sum over tiles of cells. `row_weights` are (n_tiles, lanes), and may be negative."""
    sums, found = _flow(network, cells, row_weights.astype(cells.dtype), workers)
    tallies = scope_tallies(network.scaffold, network.placement, network.families, sums)
    possible = found > -np.inf
    weights = row_weights[possible]
    return Statistics(sums.weights, tallies, float(weights @ found[possible]), float(weights.sum()))


def batch_statistics(network: Network, rows: Rows | Blocks, workers: int = 1) -> Statistics:
    """Each block's statistics are rounded, so that they add exactly in any order."""
    if isinstance(rows, Rows):
        return expected_statistics(network, rows.cells, rows.weights(), workers)
    bare = network._replace(scaffold=Scaffold(network.scaffold.layers))  # Less to send to workers.

    def counted(block: Rows, _: int) -> Statistics:
        derivatives, tallies, log_likelihood, weight = batch_statistics(bare, block)
        counts = grained(bare.weights * derivatives)
        return Statistics(counts, grained(tallies), grained(log_likelihood, SCORE_GRAIN), weight)

    found: Statistics = rows.total(counted, Statistics.plus, workers)
    return found._replace(derivatives=found.derivatives / np.maximum(network.weights, 1e-300))


def _flow(
    network: Network, cells: FloatArray, row_weights: FloatArray, workers: int
) -> tuple[Tallies, FloatArray]:
    """Return the sums of the downward pass, if there are row weights, and the rows' log-values."""
    scaffold, dtype, downward = network.scaffold, cells.dtype, len(row_weights) > 0
    layers, slots = scaffold.layers, scaffold.flow_slots if downward else scaffold.upward_slots
    weights, leaves = network.weights.astype(dtype), network.leaves(dtype)
    floor = SINGLE_FLOOR if dtype == np.float32 else DOUBLE_FLOOR
    sizes = len(weights), int(scaffold.is_leaf.sum()), len(leaves.parameters)
    found = lane_rows(len(cells), dtype=dtype)

    def flow(block: slice) -> Tallies:
        sums = Tallies(*(np.zeros(size if downward else 0) for size in sizes))
        work = new_workspace(layers, leaves, slots, floor)
        down = new_derivatives(scaffold.upward_slots, dtype)
        own = cells[block], found[block], row_weights[block]
        flow_tiles(layers, weights, leaves, slots, work, *own, down, sums)
        return sums

    # The blocks do not depend on `workers` and are added in order, so neither does any digit.
    # Each has sums as large as the network, so only one for each worker is held at a time.
    blocks = _blocks(network, cells)
    rounds = (map_blocks(flow, blocks[own], workers) for own in split(len(blocks), workers))
    parts = chain.from_iterable(rounds)
    totals = next(parts)
    for part in parts:
        for total, more in zip(totals, part, strict=True):
            total += more
    return totals, found


def _blocks(network: Network, cells: FloatArray) -> list[slice]:
    """Cut the tiles into blocks that are each worth a thread, and sums of their own."""
    n_tiles, _, lanes = cells.shape
    n_leaves = network.scaffold.n_leaves * len(network.placement.leaves.variable)
    steps_a_tile = (len(network.weights) + _STEPS_A_LEAF * n_leaves) * lanes
    return split(n_tiles, max(-(-n_tiles // _MOST_BLOCKS), _LEAST_STEPS // steps_a_tile, 1))
