"""Reading the next batch and writing the last one while a model works on this one.

The model stays on the caller's thread, where Ctrl-C arrives. Each helper holds one more batch.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Batch = TypeVar("Batch")


def read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Yield the batches, each fetched by another thread while the one before is in use."""
    reader = ThreadPoolExecutor(1, "sumprod-reader")
    try:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
    finally:
        reader.shutdown(wait=False)  # A batch that nobody wants is not worth waiting for.


def write_behind(write: Callable[[Batch], None], batches: Iterable[Batch]) -> None:
    """Write the batches in order. However this ends, nothing is written after it."""
    batches = iter(batches)
    # The first may be a whole table of any size, so Ctrl-C must be able to reach its writing.
    write(next(batches))
    last: Future[None] | None = None
    with ThreadPoolExecutor(1, "sumprod-writer") as writer:
        for batch in batches:
            if last:
                last.result()
            last = writer.submit(write, batch)
    if last:
        last.result()
