"""Tiles of rows, and the memory one worker needs to take a tile through a circuit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.lanes import n_lanes
from sumprod.engine.layout import LEAF, Layers, Leaves, Slots

_CACHE_LINE = 64


def lane_rows(*shape: int, dtype: DTypeLike) -> FloatArray:
    """Return an uninitialised (*shape, lanes) array that starts on a cache line."""
    shape = (*shape, n_lanes(dtype))
    size = np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    skip = -memory.ctypes.data % _CACHE_LINE
    return memory[skip : skip + size].view(dtype).reshape(shape)


def missing_tiles(n_rows: int, n_variables: int, dtype: DTypeLike) -> FloatArray:
    """Return (n_tiles, n_variables, lanes) cells, all missing."""
    tiles = lane_rows(-(-n_rows // n_lanes(dtype)), n_variables, dtype=dtype)
    tiles.fill(np.nan)
    return tiles


def put_rows(tiles: FloatArray, variables: IntArray | slice, rows: FloatArray) -> None:
    """Write (n_rows, n_variables) cells into tiles."""
    lanes = tiles.shape[2]
    whole, rest = divmod(len(rows), lanes)
    tiles[:whole, variables] = rows[: whole * lanes].reshape(whole, lanes, rows.shape[1]).mT
    if rest:
        tiles[whole][variables, :rest] = rows[whole * lanes :].T


def take_rows(tiles: NDArray, n_rows: int) -> NDArray:
    """Return (n_rows, n_outputs) from (n_tiles, n_outputs, lanes)."""
    # Each output's rows stay together: that copies whole lanes, and suits work column by column.
    return tiles.swapaxes(0, 1).reshape(tiles.shape[1], len(tiles) * tiles.shape[2]).T[:n_rows]


class Workspace(NamedTuple):
    values: FloatArray  # (slots.n_rows, lanes)
    powers: FloatArray  # (3 * n_variables, lanes): -1 if missing; x and x² if not
    observed: NDArray[np.uint64]  # (n_variables,) masks
    nonzero: NDArray[np.uint64]  # (3 * n_variables,) masks
    pending: IntArray  # (3 * n_variables, 3) the products that a leaf layer has to add up
    constants: FloatArray  # Σ θ₀ of each leaf unit in turn, then room for one more layer
    floor: float  # values below this share of their layer's scale are flushed


def new_workspace(layers: Layers, leaves: Leaves, slots: Slots, floor: float) -> Workspace:
    dtype, n_powers = leaves.parameters.dtype, 3 * len(leaves.form)
    return Workspace(
        values=lane_rows(slots.n_rows, dtype=dtype),
        powers=lane_rows(n_powers, dtype=dtype),
        observed=np.empty(len(leaves.form), np.uint64),
        nonzero=np.empty(n_powers, np.uint64),
        pending=np.empty((n_powers, 3), np.int64),
        constants=np.empty(layers.width @ (layers.kind == LEAF) + layers.width.max(), dtype),
        floor=floor,
    )


# The product of two values at the floor is still a normal number.
SINGLE_FLOOR = 1e-18
DOUBLE_FLOOR = 1e-150
