"""Any model's query on a file or a folder, a batch at a time."""

import copy
import os
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from sumprod.estimators.model import Model
from sumprod.table.options import gaps_of
from sumprod.table.position import within_file
from sumprod.table.stream import TableFile, open_table

Answer = TypeVar("Answer")
Query = Callable[[Any, pd.DataFrame], Answer]  # of a model and a batch


def open_for(
    model: Model, source: str | os.PathLike[str] | TableFile, verbatim: bool = False
) -> TableFile:
    """Open a table as the model's own was read. Options that it was opened with come first."""
    schema, stored = model._coding.schema, getattr(model, "read_options_", {})
    table = source if isinstance(source, TableFile) else open_table(source)
    own = {name: value for name, value in table.options.items() if value is not None}
    missing = gaps_of(stored.get("missing", ())) | gaps_of(own.get("missing", ()))
    usual = stored | {"schema": schema, "verbatim": verbatim}
    return table.with_options(**(usual | own | {"missing": missing}))


class Stream:
    """Passes over one table, which give each warning once and name rows as the file does."""

    def __init__(self, model: Model, table: TableFile) -> None:
        self.model, self.table = model, table
        self._warned: set[Hashable] = set()
        self._only_batch: list[pd.DataFrame] = []  # A small table is read once for all passes.

    def answers(self, query: Query[Answer], label: str) -> Iterator[Answer]:
        """Yield the answer for each batch."""
        n_rows, n_cells = self.table.n_rows, self.model._cells_a_batch
        size = n_cells and max(n_cells // len(self.table.names), 1)
        with self.model._running(label) as runner:
            quiet = without_progress(self.model)
            for batch in self._only_batch or self.table.batches(size):
                is_all = len(batch) == n_rows
                self._only_batch = [batch] if is_all else []
                with within_file(int(batch.index[0]) if n_rows else 0, self._warned):
                    answer = query(self.model if is_all else quiet, batch)
                yield answer
                if not is_all:
                    runner.advance(len(batch) / n_rows)


def without_progress(model: Model) -> Any:
    """Return a view of the model that shows no bar of its own for each batch."""
    quiet = copy.copy(model)
    quiet.progress = False
    return quiet


def streamed(model: Model, source: Any, query: Query[Any], label: str = "Predicting") -> Any:
    """Return `query(model, table)` for a table on disk, of which only the answers are held.

    An answer is an array or a pandas object with one entry a row, or a tuple of them.
    """
    return _stacked(list(Stream(model, open_for(model, source)).answers(query, label)))


def _stacked(answers: Any) -> Any:
    if isinstance(answers[0], tuple):
        return tuple(map(_stacked, zip(*answers, strict=True)))
    is_pandas = isinstance(answers[0], pd.DataFrame | pd.Series)
    return pd.concat(answers) if is_pandas else np.concatenate(answers)
