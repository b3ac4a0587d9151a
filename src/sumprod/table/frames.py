"""One view of pandas, Polars, Arrow and NumPy tables: named pandas Series in, and out again."""

import sys
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError
from sumprod.table import columnar
from sumprod.table.cells import array_of, series_of
from sumprod.table.schema import Library, Name, name_key


@dataclass(frozen=True)
class Frame:
    """A caller's table, which is never changed."""

    native: Any
    library: Library
    names: Sequence[Name]

    def __len__(self) -> int:
        return len(self.native)

    def series(self, position: int) -> pd.Series:
        """Return one column, without a copy where the library allows."""
        if self.library == "polars":
            return columnar.from_polars(self.native.to_series(position))
        if self.library == "arrow":
            return columnar.from_arrow(self.native.column(position))
        if self.library == "pandas":
            series = self._pandas_columns[position]
            if isinstance(series.dtype, pd.ArrowDtype):
                return columnar.from_arrow(series.array.__arrow_array__())
            return series.sparse.to_dense() if isinstance(series.dtype, pd.SparseDtype) else series
        return series_of(self.native[:, position])

    @cached_property
    def _pandas_columns(self) -> list[Any]:
        return [series for _, series in self.native.items()]  # `iloc` takes three times as long.

    def replaced(self, columns: Mapping[int, pd.Series]) -> Any:
        """Return a copy with these columns in place of its own, in their dtypes if they fit."""
        if self.library == "numpy":
            return _replace_in_array(self.native, columns)
        if self.library == "polars":
            return columnar.replace_in_polars(self.native, columns)
        if self.library == "arrow":
            return columnar.replace_in_arrow(self.native, columns)
        if not columns:
            return self.native.copy()
        # Setting the columns one by one would take time quadratic in their number.
        every = dict(enumerate(self._pandas_columns))
        for position, series in columns.items():
            if isinstance(dtype := every[position].dtype, pd.ArrowDtype):
                cells = columnar.to_arrow(series, dtype.pyarrow_dtype)
                series = pd.Series(pd.arrays.ArrowExtensionArray(cells))
            every[position] = series
        table = self.native._constructor(_unindexed(every), copy=True)  # A subclass stays one.
        table.index, table.columns = self.native.index, self.native.columns
        return table.__finalize__(self.native)


def side_by_side(columns: Mapping[Any, pd.Series]) -> pd.DataFrame:
    """Return a pandas table that shares these columns' memory, and ignores their indexes."""
    return pd.DataFrame(_unindexed(columns), copy=False)


def _unindexed(columns: Mapping[Any, pd.Series]) -> dict[Any, Any]:
    """Return columns that pandas will put side by side without aligning or converting them."""
    arrays = {name: array_of(series) for name, series in columns.items()}
    return {name: series_of(a) if a.dtype == object else a for name, a in arrays.items()}


def _replace_in_array(native: np.ndarray, columns: Mapping[int, pd.Series]) -> np.ndarray:
    dtype = native.dtype
    fits = dtype.kind in "mM" or all(series.dtype == dtype for series in columns.values())
    array = native.astype(dtype if fits and dtype.kind not in "US" else object)
    for position, series in columns.items():
        array[:, position] = series.to_numpy(dtype=array.dtype)
    return array.astype(str) if dtype.kind == "U" else array


def as_frame(table: Any) -> Frame:
    """Wrap a table, or say why it is none."""
    if isinstance(table, pd.DataFrame):
        return _named(table, "pandas", table.columns.tolist())
    # A library that has not been imported cannot have made the table.
    polars, arrow = sys.modules.get("polars"), sys.modules.get("pyarrow")
    if polars and isinstance(table, polars.DataFrame):
        return _named(table, "polars", table.columns)
    if arrow and isinstance(table, arrow.Table | arrow.RecordBatch):
        return _named(table, "arrow", table.column_names)
    array = _as_array(table)
    return Frame(array, "numpy", range(array.shape[1]))


def _named(table: Any, library: Library, labels: Sequence[Hashable]) -> Frame:
    names = [plain_name(label) for label in labels]
    for name, count in Counter(map(name_key, names)).items():
        if count > 1:
            raise SumprodError(f"{count} columns are named {name!r}. Give each its own name.")
    return Frame(table, library, names)


def plain_name(label: Hashable) -> Name:
    """Return a column label as a str or an int, which a model file can hold."""
    if type(label) is str:
        return label
    is_integer = isinstance(label, int | np.integer) and not isinstance(label, bool)
    return int(label) if is_integer else str(label)  # type: ignore[call-overload]


def _as_array(table: Any) -> np.ndarray:
    if isinstance(table, np.ma.MaskedArray):
        table = np.ma.filled(table.astype(float if table.dtype.kind in "biuf" else object), np.nan)
    elif isinstance(table, list | tuple):
        table = _from_rows(table)
    elif hasattr(table, "__dask_graph__"):  # NumPy would gather all of it.
        raise SumprodError(
            "This call does not take a Dask collection. Give it each part with .map_partitions(), "
            "or the whole with .compute()."
        )
    elif hasattr(table, "toarray"):
        raise SumprodError("Sparse input is not supported. Make it dense with .toarray().")
    elif not hasattr(table, "__array__"):
        cure = "Pass a pandas, Polars or Arrow table, or a 2-D array."
        if isinstance(table, str) or hasattr(table, "__fspath__") or hasattr(table, "batches"):
            cure = "Read the file with sumprod.read_table first."
        elif hasattr(table, "collect"):
            cure = "Call .collect() on it first."
        raise SumprodError(f"Expected a table, not {type(table).__name__}. {cure}")
    array = np.asarray(table)
    if array.ndim != 2:
        raise SumprodError(
            f"Expected a 2-D table, not a {array.ndim}-D array. Reshape your data with "
            ".reshape(-1, 1) if it is one column, or .reshape(1, -1) if it is one row."
        )
    if array.dtype.kind == "c":
        raise SumprodError("Complex data not supported. Give each part a column of its own.")
    return array


def _from_rows(rows: Sequence[Any]) -> np.ndarray:
    try:
        array = np.array(rows)
    except ValueError:
        raise SumprodError("The rows differ in length. Put None in each missing cell.") from None
    # NumPy would turn the numbers in a row with text into text.
    return np.array(rows, dtype=object) if array.dtype.kind in "US" else array


def build(library: Library, columns: Mapping[Any, pd.Series]) -> Any:
    """Return a table of this library, or of pandas if it is not installed."""
    if library == "polars" and find_spec("polars"):
        return columnar.polars_table(columns)
    if library == "arrow" and find_spec("pyarrow"):
        return columnar.arrow_table(columns)
    return pd.DataFrame(columns)
