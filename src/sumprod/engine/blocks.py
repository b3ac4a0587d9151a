"""The map over blocks of work: plain threads running functions that release the GIL."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

from joblib import cpu_count

Block = TypeVar("Block")
Result = TypeVar("Result")
_MOST_THREADS = 256


@cache
def _usable_cores() -> int:
    return cpu_count()


def n_workers(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does, except that None means every core the process may use."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, _usable_cores() + 1 + (n_jobs or -1))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has a pool of its own."""
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="sumprod")


def map_blocks(
    function: Callable[[Block], Result], blocks: Sequence[Block], workers: int
) -> list[Result]:
    """Return the results in order. An error or Ctrl-C stops workers after their current block."""
    if min(workers, len(blocks)) <= 1:
        return [function(block) for block in blocks]
    results: dict[int, Result] = {}
    waiting, failed = iter(range(len(blocks))), threading.Event()

    def work() -> None:
        try:
            while not failed.is_set() and (index := next(waiting, None)) is not None:
                results[index] = function(blocks[index])
        except BaseException:
            failed.set()
            raise

    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(workers, len(blocks)) - 1)]
    try:
        work()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[index] for index in range(len(blocks))]


def split(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
