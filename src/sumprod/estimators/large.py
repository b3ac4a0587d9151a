"""A training table of any size: a sample to read and to start on, and then all of it in blocks."""

import warnings
import zlib
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.checks import require_whole
from sumprod.cluster.client import current_client, is_dask_frame
from sumprod.cluster.frames import DaskPieces
from sumprod.errors import SumprodError, SumprodWarning
from sumprod.estimators.coding import Coding
from sumprod.estimators.training import Identifier, checked_weights, require_total
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.rows import SUBSAMPLE_ROWS, Rows, fingerprint
from sumprod.fitting.stores import Block, ClusterStore, DiskStore, MemoryStore, Store, sent
from sumprod.hashing import row_hashes
from sumprod.leaves.domain import is_foreign
from sumprod.leaves.variables import Variables
from sumprod.table.encode import encode_series, spelling_of
from sumprod.table.exceptional import Watch, exceptional_rows, row_counters, watches
from sumprod.table.frames import as_frame
from sumprod.table.infer import infer_schema
from sumprod.table.pieces import LocalPieces, Piece, Pieces, rows_of, stacked, weights_within
from sumprod.table.read import read_table
from sumprod.table.schema import Column, Name, Schema, name_key
from sumprod.table.stream import TableFile, is_path, open_table

Tiling = Callable[..., tuple[Rows, IntArray]]  # as `training_rows`
_MOST_WHOLE_ROWS, _MOST_WHOLE_CELLS = 2**19, 2**24  # A larger table goes by blocks.
_BLOCK_CELLS, _SAMPLE_CELLS, _MOST_ROWS = 2**21, 2**22, 2**17


class Large(NamedTuple):
    pieces: Pieces
    block_rows: int
    weights: Any
    is_in_memory: bool
    counters: list[Name]  # columns that number the rows, though their types were not declared

    def blocks(
        self,
        coding: Coding,
        variables: Variables,
        tile: Tiling,
        key: int,
        workers: int,
        closing: ExitStack,
    ) -> Blocks:
        """Encode every row, once."""
        encode = partial(_encoded, coding, variables, tile, key, self.block_rows)
        client = current_client()
        store: Store
        if client and isinstance(self.pieces, DaskPieces):
            tasks = self.pieces.delayed(encode, self.block_rows, self.weights)
            # Neighbouring blocks often come from one partition, so they stay together.
            store = ClusterStore(
                client, lambda i, n, _: tasks[i * len(tasks) // n : (i + 1) * len(tasks) // n]
            )
        else:
            found = self.pieces.map(encode, self.block_rows, self.weights, workers)
            local = MemoryStore(found) if self.is_in_memory else DiskStore(found)
            closing.callback(local.close)
            store = ClusterStore(client, partial(sent, local, client)) if client else local
        closing.callback(store.close)
        blocks = Blocks.of(store, workers)
        require_total(blocks.weight)
        return blocks


class Opened(NamedTuple):
    """The whole of a small table, or a sample of a large one."""

    table: Any
    weights: FloatArray | None
    column_types: Any
    large: Large | None = None

    def without_counters(self) -> "Opened":
        """Set aside the row numbers, which in a sample look like any other integers."""
        if not (self.large and self.large.counters):
            return self
        aside = dict.fromkeys(self.large.counters, Identifier("ignore"))
        return self._replace(column_types={**(self.column_types or {}), **aside})


def in_memory(table: Any, reader: str) -> Any:
    """Read a file whole, for a learner that cannot go by blocks."""
    if is_dask_frame(table):
        raise SumprodError(f"{reader} works in memory. Call .compute() on the Dask DataFrame.")
    if not is_path(table):
        return table
    if not isinstance(table, TableFile):
        return read_table(table)
    return next(table.batches(max(table.n_rows, 1)))


def open_training(
    table: Any, sample_weight: Any, column_types: Any, block_rows: int | None, workers: int
) -> Opened:
    """Whether a table is large, and which rows are sampled, depends on its shape alone."""
    if is_path(table) and not isinstance(table, TableFile):
        table = open_table(table)
    pieces: Pieces = DaskPieces(table) if is_dask_frame(table) else LocalPieces(table)
    n_rows, n_columns = pieces.n_rows, max(pieces.n_columns, 1)
    n_sampled = int(np.clip(_SAMPLE_CELLS // n_columns, SUBSAMPLE_ROWS, _MOST_ROWS))
    if block_rows is None:
        most = np.clip(_MOST_WHOLE_CELLS // n_columns, 2 * n_sampled, _MOST_WHOLE_ROWS)
        size = int(np.clip(_BLOCK_CELLS // n_columns, 1024, _MOST_ROWS))
    else:
        most = size = require_whole("block_rows", block_rows, 64, 2**24)
        n_sampled = min(n_sampled, size)
    weights = sample_weight
    if not isinstance(weights, str | None):
        weights = checked_weights(weights, n_rows)

    if n_rows <= most:
        if is_dask_frame(table):
            table = stacked(list(pieces.map(lambda piece: piece.table, size, None, workers)))
        table = in_memory(table, "")
        return Opened(table, weights_of(table, weights), _without(table, weights, column_types))

    sample, drawn = _sample(pieces, size, weights, n_sampled, workers)
    column_types = _without(sample, weights, column_types)

    def schema_of(rows: Any) -> Schema:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SumprodWarning)  # The sample will be read again.
            try:
                return infer_schema(rows, column_types)
            except SumprodError:  # Its block will name a bad cell by its row in the table.
                list(pieces.map(lambda p: infer_schema(p.table, column_types), size, None, 1))
                raise

    def gathered(rows: Any, numbers: IntArray) -> Piece:
        return Piece(rows, 0, weights_within(weights, numbers))

    schema = schema_of(sample)
    watched = watches(rows_of(sample, _with_weight(gathered(sample, drawn))), schema)
    candidates, rows = _gather(pieces, partial(_exceptional, watched), size, weights, workers)
    rare = _exceptional(watched, gathered(candidates, rows))
    rare = rare[~np.isin(rows[rare], drawn)]
    sample = stacked([sample, rows_of(candidates, rare)])
    own = weights_of(sample, weights_within(weights, np.r_[drawn, rows[rare]]))
    if own is not None and own.any():  # The sample stands for the table, whatever its own total.
        own = own * max(2 / own.sum(), 1)
    counters = [
        name
        for name in row_counters(sample, schema_of(sample), n_rows)
        if not isinstance(column_types, str)
        and name_key(name) not in map(name_key, column_types or ())
    ]
    large = Large(pieces, size, weights, not (is_path(table) or is_dask_frame(table)), counters)
    return Opened(sample, own, column_types, large)


def _sample(
    pieces: Pieces, size: int, weights: Any, n_sampled: int, workers: int
) -> tuple[Any, IntArray]:
    """Return random rows and their numbers. If most have no weight, draw among those that have."""

    def draw(n_rows: int) -> IntArray:
        rng = np.random.default_rng(0)
        return np.sort(rng.choice(n_rows, min(n_sampled, n_rows), replace=False))

    def among(piece: Piece) -> IntArray:
        return _between(drawn, piece.start, piece.start + len(piece.table))

    def among_weighted(piece: Piece) -> IntArray:
        return _with_weight(piece)[_between(drawn, *first[piece.start // size :][:2])]

    drawn = draw(pieces.n_rows)
    sample, rows = _gather(pieces, among, size, None, workers)
    if 2 * len(_with_weight(Piece(sample, 0, weights_within(weights, rows)))) >= n_sampled:
        return sample, rows
    first = np.cumsum([0, *pieces.map(lambda p: len(_with_weight(p)), size, weights, workers)])
    if not first[-1]:
        require_total(0.0)
    drawn = draw(first[-1])
    return _gather(pieces, among_weighted, size, weights, workers)


def _between(rows: IntArray, start: int, stop: int) -> IntArray:
    return rows[slice(*rows.searchsorted([start, stop]))] - start


def _with_weight(piece: Piece) -> IntArray:
    weights = weights_of(piece.table, piece.weights)
    return np.arange(len(piece.table)) if weights is None else np.flatnonzero(weights)


def _exceptional(watched: list[Watch | None], piece: Piece) -> IntArray:
    """The schema comes from all the rows, but the values to learn from those with weight."""
    rows, weighted = exceptional_rows(piece.table, watched), _with_weight(piece)
    if len(weighted) == len(piece.table):
        return rows
    return np.union1d(rows, weighted[exceptional_rows(rows_of(piece.table, weighted), watched)])


def _gather(
    pieces: Pieces, choose: Callable[[Piece], IntArray], size: int, weights: Any, workers: int
) -> tuple[Any, IntArray]:
    """Return the rows that are chosen from each block, and their numbers."""

    def chosen(piece: Piece) -> tuple[Any, IntArray]:
        rows = choose(piece)
        return rows_of(piece.table, rows), piece.start + rows

    tables, rows = zip(*pieces.map(chosen, size, weights, workers), strict=True)
    return stacked(tables), np.concatenate(rows)


def _weight_column(table: Any, name: str) -> tuple[int, Column]:
    known = Schema.of_names(as_frame(table).names)
    return known.position(name), known[name]


def weights_of(table: Any, weights: Any) -> FloatArray | None:
    if not isinstance(weights, str):
        return weights
    frame, (position, column) = as_frame(table), _weight_column(table, weights)
    found = encode_series(column, frame.series(position), spelling_of(frame))
    return checked_weights(found, len(frame))


def _without(table: Any, weights: Any, column_types: Any) -> Any:
    """Set a column of weights aside."""
    if not isinstance(weights, str):
        return column_types
    if not isinstance(column_types, Mapping | None):
        column_types = dict.fromkeys(as_frame(table).names, column_types)
    return {**(column_types or {}), _weight_column(table, weights)[1].name: "ignore"}


def _encoded(
    coding: Coding, variables: Variables, tile: Tiling, key: int, size: int, piece: Piece
) -> Block:
    cells, weights = coding.cells(piece.table), weights_of(piece.table, piece.weights)
    if weights is None:
        weights = np.ones(len(cells))
    checksum = zlib.crc32(weights.tobytes(), zlib.crc32(row_hashes(cells).tobytes(), piece.start))
    identity = fingerprint(cells, weights), checksum
    for domain, values in zip(variables.domains, cells.T, strict=True):
        values[is_foreign(domain, values)] = np.nan  # Only a row of weight 0 should have any.
    if not weights.all():
        cells, weights = cells[weights > 0], weights[weights > 0]
    rng = np.random.default_rng([key, piece.start])
    return Block(piece.start // size, tile(variables, cells, weights, rng)[0], *identity)
