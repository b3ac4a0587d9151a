"""Putting new cells into the dtype of the user's column, where that changes none of them."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from sumprod.arrays import BoolArray
from sumprod.table.cells import TEXT, array_of, series_of, spread
from sumprod.table.schema import DTYPES, Column


def dtype_name(series: pd.Series) -> str:
    """Return the one of `DTYPES` that stands for a column's dtype."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "ordered" if dtype.ordered else "category"
    if dtype.kind == "M":
        return f"datetime64[{series.dt.unit}]"
    return name if (name := dtype.name) in DTYPES else "object"


def cast(series: pd.Series, dtype: Any) -> pd.Series:
    """Return `series` in `dtype`, or as it is if that would change its values."""
    if series.dtype == dtype:
        return series
    target = pd.api.types.pandas_dtype(dtype)
    if target == np.float64 and series.dtype in (np.int64, np.bool_):  # Common, and always safe.
        return series_of(series.to_numpy(np.float64))
    if target.kind in "biuf" and series.dtype.kind == "O" and str in set(map(type, series)):
        return series  # "007" is not 7.
    with suppress(TypeError, ValueError, OverflowError), np.errstate(all="ignore"):
        result = series.astype(target)
        if target.kind == "f" and np.isinf(result).any():
            return series
        if target.kind not in "biu" or (result == series)[series.notna()].all():
            return series if series.hasnans and not result.hasnans else result
    return series


def in_fitted_dtype(column: Column, series: pd.Series) -> pd.Series:
    """Return decoded cells in the dtype that their column had in the fitted table."""
    if column.dtype in ("category", "ordered") and column.levels:
        return series.astype(pd.CategoricalDtype(list(column.levels), column.dtype == "ordered"))
    if column.dtype == "date":
        return pd.to_datetime(series).dt.date
    if column.dtype.startswith("datetime") and column.levels:
        times = pd.to_datetime(series, format="ISO8601", utc=bool(column.zone))
        return times.dt.tz_convert(column.zone) if column.zone else times
    # A column of whole numbers is usually float only because it had gaps.
    has_integers = series.dtype.kind == "i" and column.dtype.startswith("float")
    if series.dtype.kind == "M" or column.dtype in ("", "category", "ordered") or has_integers:
        return series
    return cast(series, TEXT if column.dtype == "str" else column.dtype)


def empty_column(column: Column, n_rows: int) -> pd.Series:
    """Return gaps, in the nearest dtype to the fitted one that can hold them."""
    dtype: Any = {"bool": "boolean", "str": TEXT}.get(column.dtype, column.dtype)
    if column.dtype.startswith(("int", "uint")):
        dtype = dtype.replace("uint", "UInt").replace("int", "Int")
    elif column.dtype in ("", "date", "category", "ordered"):
        dtype = object
    return pd.Series(index=pd.RangeIndex(n_rows), dtype=dtype)


def inserted(series: pd.Series, gaps: BoolArray, cells: pd.Series) -> pd.Series:
    """Return a copy of `series` with `cells` in its gaps, in a wider dtype if they need one."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        known = series.cat.categories
        series = series.cat.add_categories([cell for cell in cells.unique() if cell not in known])
        return _with_cells(series, gaps, cells.to_numpy())
    if series.dtype.kind == "M":
        cells = _in_zone(cells, series.dt.tz)
    cells = cast(cells, series.dtype)
    if cells.dtype != series.dtype:
        if series.isna().all():  # A column of nothing but gaps got its dtype by chance.
            return series_of(spread(array_of(cells), np.where(gaps, np.cumsum(gaps) - 1, -1)))
        common = pd.concat([series.iloc[:1], cells.iloc[:1]]).dtype
        series, cells = series.astype(common), cells.astype(common)
    return _with_cells(series, gaps, array_of(cells))


def _with_cells(series: pd.Series, gaps: BoolArray, cells: Any) -> pd.Series:
    array = array_of(series).copy()
    array[gaps] = cells
    return series_of(array)


def _in_zone(cells: pd.Series, zone: Any) -> pd.Series:
    times = pd.DatetimeIndex(pd.to_datetime(cells, format="ISO8601"))
    if times.tz is None or zone is None:
        return pd.Series(times.tz_localize(None).tz_localize(zone, "NaT", "shift_forward"))
    return pd.Series(times.tz_convert(zone))
