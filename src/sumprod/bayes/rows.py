"""The training table as the sampler reads it: tiles of distinct rows, in random order."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.blocks import split
from sumprod.engine.tallies import GRAIN
from sumprod.engine.workspace import missing_tiles, put_rows
from sumprod.leaves.domain import training_variables
from sumprod.leaves.prior import LeafPrior

_CELLS_A_BLOCK = 2**21


class Rows(NamedTuple):
    """A row of weight w draws ⌈w⌉ induced trees, which share that weight. Padding draws none."""

    cells: FloatArray  # (n_tiles, n_variables, lanes)
    copies: IntArray  # (n_tiles, lanes)
    copy_weights: FloatArray  # (n_tiles, lanes)

    def tiles(self, index: slice) -> "Rows":
        return Rows(*(field[index] for field in self))

    def weights(self) -> FloatArray:
        return self.copies * self.copy_weights


def tiled(cells: FloatArray, weights: FloatArray) -> Rows:
    """Give tiles of cells their rows' weights."""
    padded = np.zeros(cells[:, 0].shape)
    padded.flat[: len(weights)] = weights
    copies = np.ceil(padded).astype(np.int64)
    return Rows(cells, copies, np.rint(padded / np.maximum(copies, 1) / GRAIN) * GRAIN)


def training_rows(
    prior: LeafPrior, cells: FloatArray, weights: FloatArray, rng: Generator
) -> tuple[Rows, IntArray]:
    """Return the rows, and where among them each row of `cells` went."""
    first = copy_of = np.arange(len(cells))
    # Copies of a row with a rounded number stand for different values, so they stay apart.
    if all(domain.is_coded for domain in prior.domains):
        first, copy_of = _distinct(cells)
    order = rng.permutation(len(first))
    tiles = missing_tiles(len(order), len(prior.form), np.float32)
    lanes = tiles.shape[2]
    for block in split(len(order), max(_CELLS_A_BLOCK // cells.shape[1] // lanes, 16) * lanes):
        part = variables = cells[first[order[block]]]
        if any(domain.axis for domain in prior.domains):
            columns = zip(prior.domains, part.T.copy(), strict=True)
            variables = np.array([v for pair in columns for v in training_variables(*pair, rng)]).T
        put_rows(tiles[block.start // lanes :], slice(None), variables)
    return tiled(tiles, np.bincount(copy_of, weights)[order]), np.argsort(order)[copy_of]


def _distinct(cells: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the first of each set of equal rows, and each row's set, by a 64-bit hash."""
    salts = np.random.default_rng(0).integers(2**63, size=cells.shape[1], dtype=np.uint64) * 2 + 1
    hashes = np.empty(len(cells), np.uint64)
    for block in split(len(cells), max(2**16 // cells.shape[1], 1)):
        bits = (cells[block] + 0.0).view(np.uint64)
        bits = (bits ^ bits >> 32) * salts
        hashes[block] = (bits ^ bits >> 29) @ salts
    _, first, copy_of = np.unique(hashes, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[copy_of]
