"""Cutting a stream of tables into batches of one size."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

# The cells that are read, answered or written at a time.
CHUNK_CELLS = 1 << 20


def joined(chunks: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the chunks one below the other. An empty one has no say in the dtypes."""
    full = [chunk for chunk in chunks if len(chunk)] or chunks[:1]
    return pd.concat(full, ignore_index=True) if len(full) > 1 else full[0]


def rebatch(chunks: Iterable[pd.DataFrame], n_rows: int) -> Iterator[pd.DataFrame]:
    """Yield batches of `n_rows` rows, indexed by row number. No rows make one empty batch."""
    held: list[pd.DataFrame] = []
    start = n_held = 0
    for chunk in chunks:
        while n_held + len(chunk) >= n_rows:
            batch = joined([*held, chunk.iloc[: n_rows - n_held]])
            chunk, held, n_held = chunk.iloc[n_rows - n_held :], [], 0
            yield batch.set_axis(pd.RangeIndex(start, start + n_rows))
            start += n_rows
        held.append(chunk)
        n_held += len(chunk)
    if n_held or (held and not start):
        yield joined(held).set_axis(pd.RangeIndex(start, start + n_held))
