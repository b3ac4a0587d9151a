"""Where the encoded blocks of a large table are kept: in memory, on disk, or on a cluster."""

import tempfile
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple, Protocol

import numpy as np

from sumprod.cluster.client import call, gathered, quiet_about_size, sealed, worker_threads
from sumprod.engine.blocks import map_blocks
from sumprod.engine.workspace import lane_rows
from sumprod.errors import SumprodError
from sumprod.fitting.rows import Rows

_TILES_A_BLOCK = 2**32  # Tiles are numbered as if every block had so many.
_RETRIES = 2


class Block(NamedTuple):
    number: int
    rows: Rows  # in random order
    fingerprint: int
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
        """Return the sum, or None if it met no rows, and the next marks. The first are None."""

    def identities(self) -> list[tuple[int, int]]:
        """Return each block's fingerprint and checksum."""

    def close(self) -> None: ...


class MemoryStore:
    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = list(blocks)

    def read(self, block: Block, tiles: slice) -> Rows:
        return Rows(*(np.require(field, requirements="CAW") for field in block.rows.tiles(tiles)))  # type: ignore[arg-type]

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
        return [(block.fingerprint, block.checksum) for block in self.blocks]

    def close(self) -> None:
        self.blocks = []


class DiskStore(MemoryStore):
    """Tiles go to a temporary file with no name, which vanishes however the process ends."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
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
        left = memoryview(content)
        try:
            while left:
                left = left[self._file.write(left) :]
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
        self._file.close()


class _Marks(NamedTuple):
    futures: list[Any] | None = None  # of each shard
    history: tuple[bytes, ...] = ()  # the folds that led to them


class ClusterStore:
    """Each worker thread holds one shard of the blocks, so a fold sends it one task.

    `deal(index, n_shards, worker)` returns futures or tasks for one shard's blocks. Dask makes lost
    tasks again; blocks that were sent from here are dealt again, and their marks made again.
    """

    def __init__(self, client: Any, deal: Callable[[int, int, str], list[Any]]) -> None:
        self._client, self._deal = client, deal
        self._shards = self._dealt(len(worker_threads(client)))

    def _dealt(self, n_shards: int) -> list[Any]:
        from dask import delayed

        shards, threads = [], worker_threads(self._client)
        for index in range(n_shards):
            worker = threads[index % len(threads)]
            task = delayed(_shard)(*self._deal(index, n_shards, worker))
            with quiet_about_size():
                shards.append(
                    self._client.compute(task, workers=[worker], allow_other_workers=True)
                )
        return shards

    def _submit(self, payload: bytes, marks: list[Any] | None) -> list[Any]:
        pairs = zip(self._shards, marks or [None] * len(self._shards), strict=True)
        with quiet_about_size():
            return [self._client.submit(call, payload, *pair, pure=False) for pair in pairs]

    def _items(self, pairs: list[Any], index: int) -> list[Any]:
        return [self._client.submit(getitem, pair, index, pure=False) for pair in pairs]

    def _on_shards(self, function: Callable[..., Any], marks: _Marks | None) -> tuple[Any, Any]:
        """With `marks`, the function returns a result and the next marks, which stay there."""
        payload, (futures, history) = sealed(function), marks or _Marks()

        def attempt(is_retry: bool) -> tuple[Any, Any]:
            own = futures
            if is_retry:
                self._shards, own = self._dealt(len(self._shards)), None
                for earlier in history:
                    own = self._items(self._submit(earlier, own), 1)
            found = self._submit(payload, own)
            if marks is None:
                return gathered(self._client, found), None
            kept = _Marks(self._items(found, 1), (*history, payload))
            return gathered(self._client, self._items(found, 0)), kept

        for count in range(_RETRIES):
            with suppress(CancelledError):
                return attempt(count > 0)
        return attempt(True)

    def fold(self, fold: Fold, marks: Any, workers: int) -> tuple[Any, Any]:
        def visit(shard: MemoryStore, own: Any) -> Any:
            found = shard.fold(fold, own, 1)
            return found if fold.has_marks else found[0]

        found, marks = self._on_shards(visit, marks or _Marks() if fold.has_marks else None)
        found = [result for result in found if result is not None]
        return reduce(fold.add, found) if found else None, marks

    def identities(self) -> list[tuple[int, int]]:
        found, _ = self._on_shards(lambda shard, _: shard.identities(), None)
        return [pair for own in found for pair in own]

    def close(self) -> None:
        with suppress(Exception):  # The client may have gone already.
            self._client.cancel(self._shards)


def _shard(*blocks: Block) -> MemoryStore:
    return MemoryStore(blocks)


def sent(local: MemoryStore, client: Any, index: int, n_shards: int, worker: str) -> list[Any]:
    """Deal blocks from this machine, one at a time."""
    whole = (
        block._replace(rows=local.read(block, slice(0, None)))
        for block in local.blocks[index::n_shards]
    )
    return [client.scatter([block], workers=[worker], hash=False)[0] for block in whole]
