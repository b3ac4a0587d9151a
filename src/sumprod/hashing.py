"""Telling rows apart by 64-bit hashes."""

import numpy as np
from numpy.typing import NDArray

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.blocks import split

_BLOCK_CELLS = 2**16  # They stay in cache from one step to the next.


def row_hashes(cells: FloatArray) -> NDArray[np.uint64]:
    """Return a hash of each row: cells are scrambled with their column's salt, and then added."""
    salts = np.asarray(np.random.PCG64(0).random_raw(cells.shape[1])) | np.uint64(1)
    hashes = np.empty(len(cells), np.uint64)
    for block in split(len(cells), max(_BLOCK_CELLS // cells.shape[1], 1)):
        # Zeros of either sign are equal, and so are all gaps.
        bits = np.fmin(cells[block] + 0.0, np.inf).view(np.uint64)
        bits = (bits ^ bits >> 32) * salts + salts
        hashes[block] = (bits ^ bits >> 29) @ salts
    hashes = (hashes ^ hashes >> 32) * salts[0]
    return hashes ^ hashes >> 29


def distinct_rows(cells: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the first of each set of equal rows, and each row's set."""
    _, first, copy_of = np.unique(row_hashes(cells), return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[copy_of]
