"""A Dask DataFrame in blocks of consecutive rows, however it is partitioned."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import pandas as pd

from sumprod.cluster.client import call, current_client, gathered, quiet_about_size, sealed
from sumprod.engine.blocks import split
from sumprod.table.pieces import Piece, weights_within


class DaskPieces:
    def __init__(self, frame: Any) -> None:
        from dask import delayed

        self._partitions, self.n_columns = frame.to_delayed(), len(frame.columns)
        lengths = _computed([delayed(len)(part) for part in self._partitions])
        self._starts = [0, *accumulate(lengths)]
        self.n_rows = self._starts[-1]

    def delayed(self, function: Callable[[Piece], Any], size: int, weights: Any) -> list[Any]:
        """Return a task for each block."""
        from dask import delayed

        shared = delayed(sealed(function), traverse=False)
        return [
            delayed(_apply)(shared, rows.start, weights_within(weights, rows), *self._cuts(rows))
            for rows in split(self.n_rows, size) or [slice(0, 0)]
        ]

    def _cuts(self, rows: slice) -> Iterator[Any]:
        """Yield a task for each partition's part in a block. An empty block has one too."""
        from dask import delayed

        first = min(bisect_right(self._starts, rows.start), len(self._partitions)) - 1
        for index in range(first, max(bisect_left(self._starts, rows.stop), first + 1)):
            start, stop = rows.start - self._starts[index], rows.stop - self._starts[index]
            yield delayed(_cut)(self._partitions[index], max(start, 0), stop)

    def map(
        self, function: Callable[[Piece], Any], size: int, weights: Any, workers: int
    ) -> Iterator[Any]:
        return _computed(self.delayed(function, size, weights))


def _cut(partition: pd.DataFrame, start: int, stop: int) -> pd.DataFrame:
    return partition.iloc[start:stop]


def _apply(function: bytes, start: int, weights: Any, *cuts: pd.DataFrame) -> Any:
    table = pd.concat([cut for cut in cuts if len(cut)] or cuts[:1])
    piece = Piece(table.set_axis(start + pd.RangeIndex(len(table))), start, weights)
    return piece.given_to(partial(call, function), set())


def _computed(tasks: list[Any]) -> Iterator[Any]:
    """With no cluster, one task at a time, so that memory stays bounded."""
    if not (client := current_client()):
        return (task.compute() for task in tasks)
    with quiet_about_size():
        return iter(gathered(client, client.compute(tasks)))
