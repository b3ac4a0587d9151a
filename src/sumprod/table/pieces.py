"""A large table as blocks of consecutive rows, wherever it is kept."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from sumprod.arrays import IntArray
from sumprod.engine.blocks import map_blocks, split
from sumprod.table.frames import as_frame
from sumprod.table.position import within_file
from sumprod.table.stream import TableFile

_MOST_AT_ONCE = 8  # blocks in memory


class Piece(NamedTuple):
    table: Any
    start: int  # the number of its first row
    weights: Any  # None, a column's name, or one number a row

    def given_to(self, function: Callable[["Piece"], Any], warned: set[Hashable]) -> Any:
        """Call the function so that its messages count rows as the whole table does."""
        with within_file(self.start, warned):
            return function(self)


class Pieces(Protocol):
    n_rows: int
    n_columns: int

    def map(
        self, function: Callable[[Piece], Any], size: int, weights: Any, workers: int
    ) -> Iterator[Any]:
        """Yield the function of each block of `size` rows, in order."""


def weights_within(weights: Any, rows: slice | IntArray) -> Any:
    return weights[rows] if isinstance(weights, np.ndarray) else weights


class LocalPieces:
    """A table in memory, or a file."""

    def __init__(self, table: Any) -> None:
        self._table: Any = table
        if isinstance(table, TableFile):
            self.n_rows, self.n_columns = table.n_rows, len(table.names)
        else:
            self._table = as_frame(table).native
            self.n_rows, self.n_columns = self._table.shape

    def map(
        self, function: Callable[[Piece], Any], size: int, weights: Any, workers: int
    ) -> Iterator[Any]:
        blocks = split(self.n_rows, size) or [slice(0, 0)]
        tables: Iterable[Any] = (
            self._table.batches(size)
            if isinstance(self._table, TableFile)
            else (rows_of(self._table, rows) for rows in blocks)
        )
        pieces = (
            Piece(table, rows.start, weights_within(weights, rows))
            for table, rows in zip(tables, blocks, strict=True)
        )
        apply = partial(Piece.given_to, function=function, warned=set())
        while group := list(islice(pieces, min(workers, _MOST_AT_ONCE))):
            yield from map_blocks(apply, group, workers)


def rows_of(table: Any, rows: slice | IntArray) -> Any:
    """Return some rows of a table of any library."""
    library = as_frame(table).library
    if library == "arrow" and not isinstance(rows, slice):
        return table.take(rows)
    return table.iloc[rows] if library == "pandas" else table[rows]


def stacked(tables: Sequence[Any]) -> Any:
    """Return tables of one library, one below the other."""
    library, tables = as_frame(tables[0]).library, [t for t in tables if len(t)] or tables[:1]
    if library == "arrow":
        arrow = sys.modules["pyarrow"]
        return arrow.concat_tables(map(arrow.table, tables))
    if library == "polars":
        return sys.modules["polars"].concat(tables)
    return pd.concat(tables, ignore_index=True) if library == "pandas" else np.concatenate(tables)
