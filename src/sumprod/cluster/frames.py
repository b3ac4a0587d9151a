"""A Dask DataFrame in blocks of consecutive rows, however it is partitioned."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sumprod.cluster.client import call, current_client, gathered, quiet_about_size, sealed
from sumprod.engine.blocks import split
from sumprod.table.pieces import Piece, weights_within


class DaskPieces:
    def __init__(self, frame: Any) -> None:
        from dask import delayed

        self._partitions, self.n_columns = frame.to_delayed(), len(frame.columns)
        lengths = list(_computed([delayed(len)(part) for part in self._partitions]))
        self._first = np.cumsum([0, *lengths])
        self.n_rows = int(self._first[-1])

    def delayed(self, function: Callable[[Piece], Any], size: int, weights: Any) -> list[Any]:
        """Return a task for each block."""
        from dask import delayed

        tasks, shared = [], delayed(sealed(function), traverse=False)
        for rows in split(self.n_rows, size) or [slice(0, 0)]:
            first = min(self._first.searchsorted(rows.start, "right"), len(self._partitions)) - 1
            stop = max(self._first.searchsorted(rows.stop), first + 1)
            cuts = [
                delayed(_cut)(self._partitions[index], *(max(end, 0) for end in ends.tolist()))
                for index in range(first, stop)
                for ends in [np.array([rows.start, rows.stop]) - self._first[index]]
            ]
            tasks.append(delayed(_apply)(shared, rows.start, weights_within(weights, rows), *cuts))
        return tasks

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
