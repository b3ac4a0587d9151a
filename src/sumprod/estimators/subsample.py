"""The rows that stand for a large table: a random sample, and the rare rows that it missed."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sumprod.arrays import IntArray
from sumprod.errors import SumprodError, SumprodWarning
from sumprod.estimators.row_weights import weighted_rows
from sumprod.estimators.training import require_total
from sumprod.table.exceptional import Watch, exceptional_rows, watches
from sumprod.table.infer import infer_schema
from sumprod.table.pieces import Piece, Pieces, rows_of, stacked, weights_within
from sumprod.table.schema import Schema


class Chosen(NamedTuple):
    table: Any
    numbers: IntArray  # of its rows in the whole table


class Passes(NamedTuple):
    """A large table, which is read a block at a time."""

    pieces: Pieces
    block_rows: int
    weights: Any  # None, a column's name, or one number a row
    workers: int

    def map(self, function: Callable[[Piece], Any]) -> Iterator[Any]:
        return self.pieces.map(function, self.block_rows, self.weights, self.workers)

    def gather(self, choose: Callable[[Piece], IntArray]) -> Chosen:
        """Return the rows that a function picks from each block."""
        tables, numbers = zip(*self.map(partial(_chosen, choose)), strict=True)
        return Chosen(stacked(tables), np.concatenate(numbers))

    def piece(self, chosen: Chosen) -> Piece:
        return Piece(chosen.table, 0, weights_within(self.weights, chosen.numbers))


def random_rows(passes: Passes, n_rows: int) -> Chosen:
    """Draw rows by their numbers. If most have no weight, draw again among those that have."""
    drawn = _draw(n_rows, passes.pieces.n_rows)
    sample = passes._replace(weights=None).gather(partial(_among_all, drawn))
    if 2 * len(_weighted(passes.piece(sample))) >= n_rows:
        return sample
    starts = np.cumsum([0, *passes.map(lambda piece: len(_weighted(piece)))])
    if not starts[-1]:
        require_total(0.0)
    drawn = _draw(n_rows, starts[-1])
    return passes.gather(partial(_among_weighted, drawn, starts, passes.block_rows))


def with_rare_rows(passes: Passes, sample: Chosen, column_types: Any) -> Chosen:
    """Add the rows with each new level, and with each number's extremes, gap and fraction."""
    schema = sample_schema(passes, sample, column_types)
    watched = watches(rows_of(sample.table, _weighted(passes.piece(sample))), schema)
    candidates = passes.gather(partial(_exceptional, watched))
    rare = _exceptional(watched, passes.piece(candidates))
    rare = rare[~np.isin(candidates.numbers[rare], sample.numbers)]
    table = stacked([sample.table, rows_of(candidates.table, rare)])
    return Chosen(table, np.r_[sample.numbers, candidates.numbers[rare]])


def sample_schema(passes: Passes, sample: Chosen, column_types: Any) -> Schema:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SumprodWarning)  # The sample will be read again.
        try:
            return infer_schema(sample.table, column_types)
        except SumprodError:  # Its block will name a bad cell by its row in the whole table.
            in_order = passes._replace(weights=None, workers=1)
            list(in_order.map(lambda piece: infer_schema(piece.table, column_types)))
            raise


def _draw(n_drawn: int, n_rows: int) -> IntArray:
    rng = np.random.default_rng(0)
    return np.sort(rng.choice(n_rows, min(n_drawn, n_rows), replace=False))


def _chosen(choose: Callable[[Piece], IntArray], piece: Piece) -> Chosen:
    rows = choose(piece)
    return Chosen(rows_of(piece.table, rows), piece.start + rows)


def _weighted(piece: Piece) -> IntArray:
    return weighted_rows(piece.table, piece.weights)


def _between(drawn: IntArray, start: int, stop: int) -> IntArray:
    return drawn[slice(*drawn.searchsorted([start, stop]))] - start


def _among_all(drawn: IntArray, piece: Piece) -> IntArray:
    return _between(drawn, piece.start, piece.start + len(piece.table))


def _among_weighted(drawn: IntArray, starts: IntArray, block_rows: int, piece: Piece) -> IntArray:
    """`drawn` counts only the rows with weight, and `starts` has each block's first such row."""
    block = piece.start // block_rows
    return _weighted(piece)[_between(drawn, starts[block], starts[block + 1])]


def _exceptional(watched: list[Watch | None], piece: Piece) -> IntArray:
    """The schema comes from all the rows, but the values to learn from those with weight."""
    rows, weighted = exceptional_rows(piece.table, watched), _weighted(piece)
    if len(weighted) == len(piece.table):
        return rows
    return np.union1d(rows, weighted[exceptional_rows(rows_of(piece.table, weighted), watched)])
