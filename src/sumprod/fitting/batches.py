"""Batches of rows that weigh about the same, so that each can stand for the whole table."""

from collections.abc import Iterator
from math import ceil

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike

from sumprod.arrays import FloatArray, IntArray
from sumprod.fitting.rows import Rows, merged, training_rows
from sumprod.leaves.variables import Variables

_HEAVIEST = 4  # times the mean weight; that adds at most a quarter to the rows


def split_rows(
    variables: Variables,
    cells: FloatArray,
    weights: FloatArray,
    heaviest: float,
    rng: Generator,
    dtype: DTypeLike = np.float32,
) -> tuple[Rows, IntArray]:
    """As `training_rows`, but nothing is merged, and heavier rows are cut into equal pieces."""
    pieces = np.ceil(weights / heaviest)
    if (pieces == 1).all():
        return training_rows(variables, cells, weights, rng, False, dtype)
    whole = np.repeat(np.arange(len(cells)), pieces.astype(np.intp))
    shares = (weights / pieces)[whole]
    rows, source = training_rows(variables, cells[whole], shares, rng, False, dtype)
    return rows, whole[source]


def even_rows(
    variables: Variables, cells: FloatArray, weights: FloatArray, rng: Generator
) -> tuple[Rows, IntArray]:
    """As `training_rows`, for batches: a common row kept in one piece would be in only one."""
    distinct, weights = merged(variables, cells, weights)
    if len(distinct) < len(cells):
        cells = cells[distinct]
    heaviest = _HEAVIEST * weights.sum() / max(len(weights), 1)
    rows, source = split_rows(variables, cells, weights, heaviest, rng)
    return rows, distinct[source]


def batches(rows: Rows, batch_size: int, rng: Generator) -> Iterator[Rows]:
    """Deal the tiles at random into even batches of about this many rows."""
    n_tiles, _, lanes = rows.cells.shape
    n_batches = max(round(n_tiles / ceil(batch_size / lanes)), 1)
    if n_batches == 1:
        return iter([rows])
    return map(rows.tiles, np.array_split(rng.permutation(n_tiles), n_batches))
