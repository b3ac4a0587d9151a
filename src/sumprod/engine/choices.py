"""One induced tree a row, reported as the leaf it reaches in each column."""

from numba import uint64

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.compiling import entry
from sumprod.engine.lanes import first_lane, lane_count
from sumprod.engine.layout import Layers, Leaves, Slots
from sumprod.engine.leaf_layer import begin, read_tile
from sumprod.engine.sampled import Visits, descend, forget, visit
from sumprod.engine.streams import restart
from sumprod.engine.upward import upward
from sumprod.engine.workspace import Workspace


@entry
def choose_tiles(
    layers: Layers,
    weights: FloatArray,
    leaves: Leaves,
    slots: Slots,
    work: Workspace,
    cells: FloatArray,
    log_values: FloatArray,
    visits: Visits,
    maximise: bool,
    key: int,
    first_tile: int,
    term_column: IntArray,
    term_leaf: IntArray,
    nothing: FloatArray,
    chosen: IntArray,
) -> None:
    """Fill `chosen`, (n_tiles, n_columns, lanes). A single tile of cells serves for every tile."""
    root = len(layers.kind) - 1
    begin(layers, leaves, work)
    for tile in range(len(chosen)):
        if tile < len(cells):
            read_tile(cells, tile, leaves, work)
            upward(layers, weights, leaves, slots, work, maximise, log_values, tile)
        restart(visits.stream, key, first_tile + tile)
        forget(visits)
        for lane in range(lane_count(cells)):
            visit(visits, visits.start[root], lane, 1)
        descend(layers, weights, slots, work.values, visits, maximise, nothing, nothing)
        for layer in range(root + 1):
            terms = range(leaves.term_start[layer], leaves.term_start[layer + 1])
            for unit in range(layers.width[layer] if len(terms) else 0):
                lanes = visits.lanes[visits.start[layer] + unit]
                while lanes:
                    lane = first_lane(lanes)
                    lanes &= lanes - uint64(1)
                    for term in terms:
                        chosen[tile, term_column[term], lane] = term_leaf[term] + unit
