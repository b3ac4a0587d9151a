"""Where a batch lies in its file, so that messages about it are messages about the file."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError, warn

# Filters of `warnings` are shared by all threads, so they cannot do this.
_POSITION: ContextVar[tuple[int, set[Hashable]] | None] = ContextVar("position", default=None)


@contextmanager
def within_file(first_row: int, warned: set[Hashable]) -> Iterator[None]:
    """Count this thread's rows from `first_row`, and give no warning that is in `warned`."""
    token = _POSITION.set((first_row, warned))
    try:
        yield
    finally:
        _POSITION.reset(token)


def row_named(row: int) -> str:
    """Return how a message names this row of the table in hand."""
    first_row, _ = _POSITION.get() or (0, None)
    return f"row {first_row + row} (counting from 0)"


def refuse_infinite(name: Hashable, values: FloatArray, first_row: int = 0) -> None:
    """Raise an error that names the first infinite cell, if there is one."""
    infinite = np.isinf(values)
    if infinite.any():
        row = int(infinite.argmax())
        raise SumprodError(
            f"Column {name!r} has {values[row]} in {row_named(first_row + row)}. "
            "Replace it with a finite number, or with NaN if it is missing."
        )


def warn_once(topic: Hashable, message: str) -> None:
    """Warn, unless an earlier batch of the file has had a warning on this topic."""
    _, warned = _POSITION.get() or (0, set())
    if topic not in warned:
        warned.add(topic)
        warn(message)
