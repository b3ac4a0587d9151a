"""The rows that a report is about: all of a table, or a fixed sample of a large one."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.errors import SumprodError
from sumprod.estimators.streaming import Stream, open_for
from sumprod.plot.views import View
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import score
from sumprod.table.frames import as_frame
from sumprod.table.schema import name_key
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
        table = getattr(self.table, "iloc", self.table)[kept]
        return self._replace(table=table, rows=self.rows[kept], cells=self.cells[kept])


def is_possible(model: Any, cells: FloatArray) -> BoolArray:
    """A circuit built by hand may give a row no probability, and nothing follows from that."""
    with model._running("Scoring") as runner:
        return score(model.circuit_, Evidence(cells), runner) > -np.inf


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
        table = getattr(whole.native, "iloc", whole.native)[rows]
    else:
        table = pd.DataFrame({n: whole.series(j).iloc[rows] for j, n in enumerate(whole.names)})
    return Subject(model, table, rows, n_rows, model._coding.cells(inputs(model, table)))


def inputs(model: Any, table: Any) -> Any:
    """Return the table without a supervised model's targets."""
    keys = set(map(name_key, getattr(model, "target_names_", ())))
    if not keys or not isinstance(table, pd.DataFrame):
        return table
    return table[[name for name in table if name in model.schema_ or name_key(name) not in keys]]
