"""The encoded blocks of a large table, kept on the workers of a Dask cluster."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial, reduce
from operator import getitem
from typing import Any, NamedTuple

from sumprod.cluster.client import call, gathered, quiet_about_size, sealed, worker_threads
from sumprod.fitting.stores import Block, Fold, MemoryStore

# Given a shard's index, the number of shards and a worker: futures or tasks for the shard's blocks.
Deal = Callable[[int, int, str], list[Any]]
_RETRIES = 3
_RESTART_SECONDS = 60


class _Marks(NamedTuple):
    futures: list[Any] | None = None  # of each shard
    history: tuple[bytes, ...] = ()  # the folds that led to them


class ClusterStore:
    """Each worker thread holds one shard of the blocks, so a fold sends it one task.

    Dask makes lost tasks again. Lost blocks that were sent from here are dealt again, and their
    marks are made again by repeating the folds that led to them.
    """

    def __init__(self, client: Any, deal: Deal) -> None:
        self._client, self._deal = client, deal
        self._shards = self._dealt(len(worker_threads(client)))

    @staticmethod
    def of_tasks(client: Any, tasks: list[Any]) -> "ClusterStore":
        """Make the blocks on the workers. Neighbours often share a partition, and so a shard."""

        def deal(index: int, n_shards: int, _: str) -> list[Any]:
            return tasks[index * len(tasks) // n_shards : (index + 1) * len(tasks) // n_shards]

        return ClusterStore(client, deal)

    @staticmethod
    def of_local(client: Any, local: MemoryStore) -> "ClusterStore":
        """Send the blocks from this machine, one at a time."""

        def deal(index: int, n_shards: int, worker: str) -> list[Any]:
            blocks = (
                block._replace(rows=local.read(block, slice(0, None)))
                for block in local.blocks[index::n_shards]
            )
            return [client.scatter([block], workers=[worker], hash=False)[0] for block in blocks]

        return ClusterStore(client, deal)

    def fold(self, fold: Fold, marks: Any, workers: int) -> tuple[Any, Any]:
        kept = (marks or _Marks()) if fold.has_marks else None
        found, kept = self._on_shards(partial(_fold_shard, fold), kept)
        found = [result for result in found if result is not None]
        return reduce(fold.add, found) if found else None, kept

    def identities(self) -> list[tuple[int, int]]:
        found, _ = self._on_shards(lambda shard, _: shard.identities(), None)
        return [pair for own in found for pair in own]

    def close(self) -> None:
        with suppress(Exception):  # The client may have gone already.
            self._client.cancel(self._shards)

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

    def _on_shards(self, function: Callable[..., Any], marks: _Marks | None) -> tuple[Any, Any]:
        """With `marks`, the function returns a result and the next marks, which stay there."""
        payload = sealed(function)
        for count in range(_RETRIES):
            with suppress(CancelledError, OSError):  # A worker was lost, or the way to it.
                return self._attempt(payload, marks, is_retry=count > 0)
        return self._attempt(payload, marks, is_retry=True)

    def _attempt(self, payload: bytes, marks: _Marks | None, is_retry: bool) -> tuple[Any, Any]:
        if is_retry:
            with suppress(TimeoutError):  # If all were lost, one may be starting again.
                self._client.wait_for_workers(1, timeout=_RESTART_SECONDS)
            self._shards = self._dealt(len(self._shards))
            marks = self._replayed(marks) if marks else None
        if marks is None:
            return gathered(self._client, self._submit(payload, None)), None
        pairs = self._submit(payload, marks.futures)
        kept = _Marks(self._items(pairs, 1), (*marks.history, payload))
        return gathered(self._client, self._items(pairs, 0)), kept

    def _replayed(self, marks: _Marks) -> _Marks:
        futures = None
        for payload in marks.history:
            futures = self._items(self._submit(payload, futures), 1)
        return marks._replace(futures=futures)

    def _submit(self, payload: bytes, marks: list[Any] | None) -> list[Any]:
        pairs = zip(self._shards, marks or [None] * len(self._shards), strict=True)
        with quiet_about_size():
            return [self._client.submit(call, payload, *pair, pure=False) for pair in pairs]

    def _items(self, pairs: list[Any], index: int) -> list[Any]:
        return [self._client.submit(getitem, pair, index, pure=False) for pair in pairs]


def _shard(*blocks: Block) -> MemoryStore:
    return MemoryStore(blocks)


def _fold_shard(fold: Fold, shard: MemoryStore, marks: Any) -> Any:
    total, marks = shard.fold(fold, marks, 1)
    return (total, marks) if fold.has_marks else total
