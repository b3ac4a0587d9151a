"""Where the encoded blocks of a large table are kept on this machine: in memory or on disk."""

import tempfile
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple, Protocol

import numpy as np

from sumprod.engine.blocks import map_blocks
from sumprod.engine.workspace import lane_rows
from sumprod.errors import SumprodError
from sumprod.fitting.rows import Rows

_TILES_A_BLOCK = 2**32  # Tiles are numbered as if every block had so many.


class Block(NamedTuple):
    number: int
    rows: Rows  # in random order
    hash_sum: int  # of the rows; 0 if they have weights
    checksum: int  # of the rows and their weights, in order


class Fold(NamedTuple):
    """A sum over blocks, whose `add` must be exact so that the order does not matter.

    `task(rows, first_tile, mark)` returns a result and the block's next mark, which is whatever a
    learner must remember of its rows. It is given the same share of each block's tiles.
    """

    task: Callable[[Rows, int, Any], tuple[Any, Any]]
    add: Callable[[Any, Any], Any]
    start: float = 0.0
    stop: float = 1.0
    has_marks: bool = False

    def tiles(self, n_tiles: int) -> slice:
        return slice(*(int(np.ceil(share * n_tiles - 1e-9)) for share in (self.start, self.stop)))


class Store(Protocol):
    def fold(self, fold: Fold, marks: Any, workers: int) -> tuple[Any, Any]:
        """Return the sum, or None if it met no rows, and the marks for the next fold.

        The first fold is given None as its marks.
        """

    def identities(self) -> list[tuple[int, int]]:
        """Return each block's hash sum and checksum."""

    def close(self) -> None: ...


class MemoryStore:
    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = list(blocks)

    def read(self, block: Block, tiles: slice) -> Rows:
        """Return some of a block's tiles. Dask may have made its arrays read-only."""
        fields: Any = (
            np.require(field, requirements=["C", "A", "W"]) for field in block.rows.tiles(tiles)
        )
        return Rows(*fields)

    def fold(self, fold: Fold, marks: Any, workers: int) -> tuple[Any, Any]:
        total, marks, lock = list[Any](), dict(marks or {}), threading.Lock()

        def visit(block: Block) -> None:
            rows = self.read(block, fold.tiles(len(block.rows.copies)))
            if len(rows.cells):
                first_tile = block.number * _TILES_A_BLOCK
                found, marks[block.number] = fold.task(rows, first_tile, marks.get(block.number))
                with lock:
                    total[:] = [reduce(fold.add, total, found)]

        map_blocks(visit, self.blocks, workers)
        return next(iter(total), None), marks

    def identities(self) -> list[tuple[int, int]]:
        return [(block.hash_sum, block.checksum) for block in self.blocks]

    def close(self) -> None:
        self.blocks = []


class DiskStore(MemoryStore):
    """Tiles go to a temporary file with no name, which vanishes however the process ends."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock, self._offsets = threading.Lock(), dict[int, list[int]]()
        try:
            super().__init__(map(self._write, blocks))
        except BaseException:  # A traceback that is kept would keep the disk full.
            self.close()
            raise

    def _write(self, block: Block) -> Block:
        """Return a block whose arrays have the right shapes and take no memory."""
        offsets = self._offsets[block.number] = []
        for field in block.rows:
            offsets.append(self._file.tell())
            self._append(field.tobytes())
        shapes: Any = (np.broadcast_to(np.zeros((), f.dtype), f.shape) for f in block.rows)
        return block._replace(rows=Rows(*shapes))

    def _append(self, content: bytes) -> None:
        try:
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise SumprodError(
                f"The encoded rows cannot be kept in {tempfile.gettempdir()!r} ({error.strerror}). "
                "Free some space, or set TMPDIR to a folder on a larger disk."
            ) from None

    def read(self, block: Block, tiles: slice) -> Rows:
        fields: list[Any] = []
        for offset, field in zip(self._offsets[block.number], block.rows.tiles(tiles), strict=True):
            found = (
                lane_rows(*field.shape[:-1], dtype=field.dtype)
                if field.dtype == np.float32
                else np.empty(field.shape, field.dtype)
            )
            if found.size:
                with self._lock:
                    self._file.seek(offset + tiles.start * found[0].nbytes)
                    self._file.readinto(found.data.cast("B"))
            fields.append(found)
        return Rows(*fields)

    def close(self) -> None:
        with suppress(OSError):  # On a full disk it fails to flush, and closes all the same.
            self._file.close()
