"""The training table as learners read it: tiles of distinct rows, in random order."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.blocks import split
from sumprod.engine.tallies import GRAIN
from sumprod.engine.workspace import missing_tiles, put_rows
from sumprod.hashing import distinct_rows, row_hashes
from sumprod.leaves.variables import Variables

SUBSAMPLE_ROWS = 24_000  # Chains burn in on so many rows of a larger table.
FINGERPRINTS = 2**52
SCORE_GRAIN = 2.0**-10
_HEAVIEST_SHARE = 5e-4
_CELLS_A_BLOCK = 2**21


class Rows(NamedTuple):
    """A row of weight w draws ⌈w⌉ induced trees, which share that weight. Padding draws none."""

    cells: FloatArray  # (n_tiles, n_variables, lanes)
    copies: IntArray  # (n_tiles, lanes)
    copy_weights: FloatArray  # (n_tiles, lanes)

    @property
    def size(self) -> int:
        """Places for rows, padding included."""
        return self.copies.size

    def first(self, n_rows: int) -> "Rows":
        """Return the tiles that hold the first rows: a random sample of the table."""
        return self.tiles(slice(-(-n_rows // self.copies.shape[1])))

    def tiles(self, index: slice | IntArray) -> "Rows":
        return Rows(self.cells[index], self.copies[index], self.copy_weights[index])

    def scaled(self, factor: float) -> "Rows":
        return self._replace(copy_weights=grained(self.copy_weights * factor))

    def weights(self) -> FloatArray:
        return self.copies * self.copy_weights


def grained(amounts: Any, grain: float = GRAIN) -> Any:
    """Round numbers so that their sums are exact in any order."""
    return np.rint(amounts / grain) * grain


def tiled(cells: FloatArray, weights: FloatArray) -> Rows:
    """Give tiles of cells their rows' weights."""
    padded = np.zeros(cells[:, 0].shape)
    padded.flat[: len(weights)] = weights
    copies = np.ceil(padded).astype(np.int64)
    return Rows(cells, copies, grained(padded / np.maximum(copies, 1)))


def merged(
    variables: Variables, cells: FloatArray, weights: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Return the first of each set of equal rows, and the set's weight."""
    # Copies of a row with a rounded number stand for different values, so they stay apart.
    if not all(domain.is_coded for domain in variables.domains):
        return np.arange(len(cells)), weights
    first, copy_of = distinct_rows(cells)
    return first, np.bincount(copy_of, weights).astype(float)


def training_rows(
    prior: Variables,
    cells: FloatArray,
    weights: FloatArray,
    rng: Generator,
    merge: bool = True,
    dtype: DTypeLike = np.float32,
) -> tuple[Rows, IntArray]:
    """Return the rows, and for each of them a row of `cells` that it stands for."""
    source, weights = merged(prior, cells, weights) if merge else (np.arange(len(cells)), weights)
    if merge and len(source) > SUBSAMPLE_ROWS:
        # No one row may be so heavy that a subsample depends on whether it has it.
        pieces = np.ceil(weights / max(weights.sum() * _HEAVIEST_SHARE, 64)).astype(np.intp)
        source, weights = np.repeat(source, pieces), np.repeat(weights / pieces, pieces)
    order = rng.permutation(len(source))
    source, tiles = source[order], missing_tiles(len(order), len(prior.form), dtype)
    lanes = tiles.shape[2]
    for block in split(len(order), max(_CELLS_A_BLOCK // cells.shape[1] // lanes, 16) * lanes):
        part = variables = cells[source[block]]
        if any(domain.axis for domain in prior.domains):
            columns = enumerate(part.T.copy())
            variables = np.array([v for pair in columns for v in prior.encode(*pair, rng)]).T
        put_rows(tiles[block.start // lanes :], slice(None), variables)
    return tiled(tiles, weights[order]), source


def fingerprint(cells: FloatArray, weights: FloatArray) -> int:
    """Return a number that tells these rows, in any order, from others; 0 if they have weights.

    The fingerprint of two tables together is the sum of theirs, modulo `FINGERPRINTS`.
    """
    return int(row_hashes(cells).sum()) % FINGERPRINTS if (weights == 1).all() else 0
