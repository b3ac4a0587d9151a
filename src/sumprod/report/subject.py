"""The rows that a report is about: all of a table, or a fixed sample of a large one."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray, IntArray
from sumprod.errors import SumprodError
from sumprod.estimators.predictors import without_targets
from sumprod.estimators.streaming import Stream, open_for
from sumprod.plot.views import View
from sumprod.table.frames import as_frame
from sumprod.table.stream import is_path

MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 100_000, 2_000_000, 500


class Subject(NamedTuple):
    model: Any
    table: Any  # the rows in use, as pandas, or NumPy if that was given
    rows: IntArray  # where they are in the whole table, from 0
    n_rows: int  # of the whole table
    cells: FloatArray

    @property
    def view(self) -> View:
        return View(self.model, self.model._given(None), self.cells)

    def observed(self, position: int) -> FloatArray:
        return self.cells[~np.isnan(self.cells[:, position]), position]

    def thinned(self, most: int) -> "Subject":
        return self.only(_chosen(len(self.rows), most))

    def only(self, kept: IntArray) -> "Subject":
        table = _take(self.table, kept)
        return self._replace(table=table, rows=self.rows[kept], cells=self.cells[kept])


def _chosen(n_rows: int, most: int) -> IntArray:
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))


def read_subject(model: Any, source: Any) -> Subject:
    """A file is read a batch at a time, and only the sample is kept."""
    most = int(np.clip(MOST_CELLS // len(model.schema_.columns), FEWEST_ROWS, MOST_ROWS))
    whole: Any = open_for(model, source) if is_path(source) else as_frame(source)
    n_rows = whole.n_rows if is_path(source) else len(whole)
    if not n_rows:
        raise SumprodError("The table has no rows to report on. Give one that has some.")
    rows = _chosen(n_rows, most)
    if is_path(source):
        batches = Stream(model, whole).answers(lambda _, b: b[b.index.isin(rows)], "Reading")
        table = pd.concat(list(batches))
    elif whole.library in ("numpy", "pandas"):
        table = _take(whole.native, rows)
    else:
        table = pd.DataFrame({n: whole.series(j).iloc[rows] for j, n in enumerate(whole.names)})
    return Subject(model, table, rows, n_rows, model._coding.cells(without_targets(model, table)))


def _take(table: Any, rows: IntArray) -> Any:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]
