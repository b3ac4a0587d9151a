"""Columns of levels into the engine's tiles. In NumPy this would cost a wide table five passes."""

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.compiling import entry


@entry
def tile_levels(
    cells: FloatArray,
    places: IntArray,
    log_unseen: FloatArray,
    tiles: FloatArray,
    found: FloatArray,
) -> None:
    """Write codes to tiles, with missing rows after the last; add unseen levels' scores to `found`.

    Each row of `places` is a column, its variable, its number of levels and its stride.
    """
    lanes = tiles.shape[2]
    for tile in range(len(tiles)):
        first, n_rows = tile * lanes, min(len(cells) - tile * lanes, lanes)
        for index in range(len(places)):
            column, n_levels, stride = (
                np.uint64(places[index, 0]),
                places[index, 2],
                places[index, 3],
            )
            out = tiles[tile, places[index, 1]]
            for lane in range(np.uint64(n_rows)):
                code = cells[np.uint64(first) + lane, column]
                if code >= n_levels:
                    found[np.uint64(first) + lane] += log_unseen[index]
                    code = np.nan
                out[lane] = code * stride
            for lane in range(n_rows, lanes):
                out[lane] = np.nan
