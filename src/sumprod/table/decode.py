"""From an encoded matrix back to the user's kind of table."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sumprod.arrays import BoolArray, FloatArray
from sumprod.table.cells import are_among, array_of, distinct, series_of, spread, stripped
from sumprod.table.dates import pack_dates
from sumprod.table.dtypes import cast, empty_column, in_fitted_dtype, inserted
from sumprod.table.encode import encode_series, locate, spelling_of
from sumprod.table.few_rows import encode_plain
from sumprod.table.frames import as_frame, build
from sumprod.table.gaps import MEASUREMENT_GAPS
from sumprod.table.imitation import like_neighbours
from sumprod.table.schema import Column, Schema
from sumprod.table.text import Spelling
from sumprod.table.time_axis import from_seconds

_MAX_DURATION_SECONDS = 9e9  # about what pandas holds in nanoseconds


def decode_column(column: Column, values: FloatArray) -> np.ndarray:
    """Return the levels, numbers or dates that encoded values stand for.

    NaN stays missing. Dates with a time zone are `pandas.Timestamp` objects.
    """
    return _decode(column, np.array(values, dtype=np.float64)).to_numpy()


def _decode(column: Column, values: FloatArray) -> pd.Series:
    """The result may share memory with `values`."""
    if column.levels:
        codes = np.where(values < len(column.levels), values, -1).astype(np.intp)
        return series_of(spread(column.level_array, codes))
    if column.kind == "datetime":
        unit = np.datetime_data(column.dtype)[0] if column.dtype.startswith("datetime") else "us"
        return pd.Series(from_seconds(values, column.zone, column.step, unit))
    if column.dtype.startswith("timedelta"):
        seconds = np.clip(values, -_MAX_DURATION_SECONDS, _MAX_DURATION_SECONDS)
        return pd.Series(pd.to_timedelta(seconds, unit="s").round("us"))
    if column.kind == "integer":
        whole = np.rint(values)
        return series_of(whole.astype(np.int64) if (np.abs(whole) < 2.0**63).all() else whole)
    return series_of(values)


def _as_fitted(column: Column, values: FloatArray) -> pd.Series:
    """Decode, but leave dates packed into numbers if the fitted table had them so."""
    series = _decode(column, values)
    return pack_dates(series) if column.packed else series


def new_table(schema: Schema, values: FloatArray) -> Any:
    """Return new rows as the kind of table that was fitted. Set-aside columns are empty."""
    if schema.library == "numpy":
        return _new_array(schema, values)
    encoded = map(np.array, values.T)
    columns = {
        column.name: empty_column(column, len(values))
        if column.kind == "ignore"
        else in_fitted_dtype(column, _as_fitted(column, next(encoded)))
        for column in schema.columns
    }
    return build(schema.library, columns)


def _new_array(schema: Schema, values: FloatArray) -> np.ndarray:
    dtype = schema.columns[0].dtype or "float64"
    has_text = any(isinstance(level, str) for c in schema.modelled for level in c.levels)
    has_dates = any(c.kind == "datetime" and not c.packed for c in schema.modelled)
    is_numeric = not (has_text or has_dates) and dtype.startswith(("bool", "int", "uint", "float"))
    shape = (len(values), len(schema.columns))
    array = np.full(shape, np.nan if is_numeric else None, order="F")
    targets = (i for i, column in enumerate(schema.columns) if column.kind != "ignore")
    for target, column, encoded in zip(targets, schema.modelled, values.T, strict=True):
        if is_numeric and column.levels and not np.isnan(encoded).any():  # Pandas would be slow.
            array[:, target] = np.take(column.levels, encoded.astype(np.intp))
        else:
            array[:, target] = _as_fitted(column, encoded).to_numpy(dtype=array.dtype)
    if not is_numeric:
        return array
    return cast(series_of(array.ravel("F")), dtype).to_numpy(copy=True).reshape(shape, order="F")


def fill(table: Any, schema: Schema, values: FloatArray) -> Any:
    """Return a copy of `table` whose missing cells are taken from the encoded matrix `values`.

    A column changes dtype only if its own cannot hold the new cells.
    """
    frame, filled = as_frame(table), {}
    spelling, sources = spelling_of(frame), locate(frame, schema)
    plain = encode_plain(frame, schema, sources)
    for j, (column, source) in enumerate(zip(schema.modelled, sources, strict=True)):
        if source is None or (j in plain and not any(map(math.isnan, plain[j]))):
            continue
        series, encoded = frame.series(source), values[:, j]
        gaps = _gaps(column, series, spelling)
        gaps[gaps] = ~np.isnan(encoded[gaps])
        if not gaps.any():
            continue
        is_numeric = series.dtype.kind in "iuf"
        cells = (_as_fitted if is_numeric else _decode)(column, encoded[gaps])
        if series.dtype.kind == "O":
            cells = like_neighbours(cells, series, column, spelling)
        filled[source] = inserted(series, gaps, cells)
    result = frame.replaced(filled)
    return result.tolist() if isinstance(table, list) else result


def _gaps(column: Column, series: pd.Series, spelling: Spelling) -> BoolArray:
    """Mark the cells that `encode` takes as missing, without parsing the others."""
    if series.dtype.kind != "O":
        return np.array(pd.isna(array_of(series)))
    if column.levels:
        return np.isnan(encode_series(column, series, spelling))
    codes, cells = distinct(array_of(series))
    return np.append(are_among(stripped(cells), MEASUREMENT_GAPS), True)[codes]


def like(table: Any, values: FloatArray, names: Sequence[Hashable]) -> Any:
    """Return `values` under these column names, as the same kind of table with the same index.

    The result may share memory with `values`.
    """
    frame = as_frame(table)
    values = np.asarray(values, dtype=np.float64)
    if frame.library == "numpy":
        return values
    if frame.library == "pandas":
        return pd.DataFrame(values, index=table.index, columns=list(names), copy=False)
    return build(frame.library, dict(zip(names, map(series_of, values.T), strict=True)))
