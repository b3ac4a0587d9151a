"""A training table of any size: a sample to read and to start on, and then all of it in blocks."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.checks import require_whole
from sumprod.cluster.client import current_client, is_dask_frame
from sumprod.cluster.frames import DaskPieces
from sumprod.errors import SumprodError
from sumprod.estimators.coding import Coding
from sumprod.estimators.row_weights import ignoring_weights, weights_of
from sumprod.estimators.subsample import Chosen, Passes, random_rows, sample_schema, with_rare_rows
from sumprod.estimators.training import Identifier, checked_weights, require_total
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.cluster_store import ClusterStore
from sumprod.fitting.rows import SUBSAMPLE_ROWS, Rows
from sumprod.fitting.stores import Block, DiskStore, MemoryStore, Store
from sumprod.hashing import row_hashes
from sumprod.leaves.domain import is_foreign
from sumprod.leaves.variables import Variables
from sumprod.table.exceptional import row_counters
from sumprod.table.pieces import LocalPieces, Piece, stacked
from sumprod.table.read import read_table
from sumprod.table.schema import Name, name_key
from sumprod.table.stream import TableFile, is_path, open_table

Tiling = Callable[..., tuple[Rows, IntArray]]  # as `training_rows`
_MOST_WHOLE_ROWS, _MOST_WHOLE_CELLS = 2**19, 2**24  # A larger table goes by blocks.
_BLOCK_CELLS, _SAMPLE_CELLS = 2**21, 2**22
_FEWEST_ROWS, _MOST_ROWS = 2**10, 2**17  # of a block; the most holds for the sample too


class Large(NamedTuple):
    passes: Passes
    is_in_memory: bool
    counters: list[Name]  # columns that number the rows, though their types were not declared

    def blocks(
        self, coding: Coding, variables: Variables, tile: Tiling, key: int, closing: ExitStack
    ) -> Blocks:
        """Encode every row, once. The blocks last until `closing` is closed."""
        pieces, block_rows, weights, workers = self.passes
        encode = partial(_encoded, coding, variables, tile, key, block_rows)
        client = current_client()
        store: Store
        if client and isinstance(pieces, DaskPieces):
            store = ClusterStore.of_tasks(client, pieces.delayed(encode, block_rows, weights))
        else:
            local = (MemoryStore if self.is_in_memory else DiskStore)(self.passes.map(encode))
            closing.callback(local.close)
            store = ClusterStore.of_local(client, local) if client else local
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
    if isinstance(table, TableFile):
        return _whole(table)
    return read_table(table) if is_path(table) else table


def open_training(
    table: Any, sample_weight: Any, column_types: Any, block_rows: int | None, workers: int
) -> Opened:
    """Whether a table is large, and which rows are sampled, depends on its shape alone."""
    if is_path(table) and not isinstance(table, TableFile):
        table = open_table(table)
    pieces = DaskPieces(table) if is_dask_frame(table) else LocalPieces(table)
    most_whole, block_rows, n_sampled = _row_limits(max(pieces.n_columns, 1), block_rows)
    weights = sample_weight
    if not isinstance(weights, str | None):
        weights = checked_weights(weights, pieces.n_rows)
    passes = Passes(pieces, block_rows, weights, workers)
    if pieces.n_rows > most_whole:
        is_in_memory = not (is_path(table) or is_dask_frame(table))
        return _open_large(passes, n_sampled, column_types, is_in_memory)
    if is_dask_frame(table):
        table = stacked(list(passes.map(lambda piece: piece.table)))
    elif isinstance(table, TableFile):
        table = _whole(table)
    return Opened(table, weights_of(table, weights), ignoring_weights(column_types, table, weights))


def _whole(file: TableFile) -> Any:
    return next(file.batches(max(file.n_rows, 1)))


def _row_limits(n_columns: int, block_rows: int | None) -> tuple[int, int, int]:
    """Return the rows of the largest table that is fitted whole, of a block and of the sample."""
    n_sampled = int(np.clip(_SAMPLE_CELLS // n_columns, SUBSAMPLE_ROWS, _MOST_ROWS))
    if block_rows is not None:
        block_rows = require_whole("block_rows", block_rows, 64, 2**24)
        return block_rows, block_rows, min(n_sampled, block_rows)
    most_whole = int(np.clip(_MOST_WHOLE_CELLS // n_columns, 2 * n_sampled, _MOST_WHOLE_ROWS))
    return most_whole, int(np.clip(_BLOCK_CELLS // n_columns, _FEWEST_ROWS, _MOST_ROWS)), n_sampled


def _open_large(passes: Passes, n_sampled: int, column_types: Any, is_in_memory: bool) -> Opened:
    sample = random_rows(passes, n_sampled)
    column_types = ignoring_weights(column_types, sample.table, passes.weights)
    sample = with_rare_rows(passes, sample, column_types)
    weights = weights_of(sample.table, passes.piece(sample).weights)
    if weights is not None and weights.any():
        # Only the whole table's total has a lower limit, so a light sample is scaled to pass it.
        weights = weights * max(2 / weights.sum(), 1)
    large = Large(passes, is_in_memory, _undeclared_counters(passes, sample, column_types))
    return Opened(sample.table, weights, column_types, large)


def _undeclared_counters(passes: Passes, sample: Chosen, column_types: Any) -> list[Name]:
    if isinstance(column_types, str):
        return []
    schema, declared = sample_schema(passes, sample, column_types), column_types or ()
    counters = row_counters(sample.table, schema, passes.pieces.n_rows)
    return [name for name in counters if name_key(name) not in map(name_key, declared)]


def _encoded(
    coding: Coding, variables: Variables, tile: Tiling, key: int, block_rows: int, piece: Piece
) -> Block:
    cells, weights = coding.cells(piece.table), weights_of(piece.table, piece.weights)
    if weights is None:
        weights = np.ones(len(cells))
    hashes = row_hashes(cells)
    hash_sum = int(hashes.sum()) if (weights == 1).all() else 0
    checksum = crc32(weights.tobytes(), crc32(hashes.tobytes(), piece.start))
    for domain, values in zip(variables.domains, cells.T, strict=True):
        values[is_foreign(domain, values)] = np.nan  # Only a row of weight 0 should have any.
    if not weights.all():
        cells, weights = cells[weights > 0], weights[weights > 0]
    rows, _ = tile(variables, cells, weights, np.random.default_rng([key, piece.start]))
    return Block(piece.start // block_rows, rows, hash_sum, checksum)
