"""From an encoded matrix back to the user's kind of table."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from sumprod.arrays import BoolArray, FloatArray
from sumprod.table.dates import from_seconds
from sumprod.table.encode import encode_series, locate, spelling_of
from sumprod.table.frames import as_frame, build
from sumprod.table.gaps import MEASUREMENT_GAPS
from sumprod.table.levels import level_codes, plain_level
from sumprod.table.numerals import spell_number
from sumprod.table.schema import Column, Schema
from sumprod.table.text import Spelling, as_dates, as_numbers, distinct, spread, stripped


def decode_column(column: Column, values: FloatArray) -> np.ndarray:
    """Return the levels, numbers or dates that encoded values stand for.

    NaN stays missing. Dates with a time zone are `pandas.Timestamp` objects.
    """
    return _decode(column, np.asarray(values, dtype=np.float64)).to_numpy()


def _decode(column: Column, values: FloatArray) -> pd.Series:
    if column.levels:
        same_type = len(set(map(type, column.levels))) == 1
        levels = pd.Series(column.levels, dtype=None if same_type else object)
        codes = np.where(values < len(levels), values, -1).astype(np.intp)
        return pd.Series(spread(levels.array, codes))
    if column.kind == "datetime":
        unit = column.dtype[11:-1] if column.dtype.startswith("datetime") else "us"
        return pd.Series(from_seconds(values, column.zone, column.step, unit))
    if column.dtype.startswith("timedelta"):
        return pd.Series(pd.to_timedelta(np.clip(values, -9e9, 9e9), unit="s").round("us"))
    if column.kind == "integer":
        whole = np.rint(values)
        return pd.Series(whole.astype(np.int64) if (np.abs(whole) < 2.0**63).all() else whole)
    return pd.Series(values)


def _cast(series: pd.Series, dtype: Any) -> pd.Series:
    """Return `series` in `dtype`, or as it is if that would change its values."""
    target = pd.api.types.pandas_dtype(dtype)
    if target.kind in "biuf" and series.dtype.kind == "O" and str in set(map(type, series)):
        return series  # "007" is not 7.
    with suppress(TypeError, ValueError, OverflowError), np.errstate(all="ignore"):
        cast = series.astype(target)
        if target.kind == "f" and np.isinf(cast).any():
            return series
        if target.kind not in "biu" or (cast == series)[series.notna()].all():
            return series if series.hasnans and not cast.hasnans else cast
    return series


def new_table(schema: Schema, values: FloatArray) -> Any:
    """Return new rows as the kind of table that was fitted. Set-aside columns are empty."""
    if schema.library == "numpy":
        return _new_array(schema, values)
    encoded = iter(values.T)
    columns = {
        column.name: _empty(column, len(values))
        if column.kind == "ignore"
        else _in_fitted_dtype(column, _decode(column, next(encoded)))
        for column in schema.columns
    }
    return build(schema.library, columns)


def _in_fitted_dtype(column: Column, series: pd.Series) -> pd.Series:
    if column.dtype in ("category", "ordered") and column.levels:
        return series.astype(pd.CategoricalDtype(list(column.levels), column.dtype == "ordered"))
    if column.dtype == "date":
        return pd.to_datetime(series).dt.date
    if column.dtype.startswith("datetime") and column.levels:
        times = pd.to_datetime(series, format="ISO8601", utc=bool(column.zone))
        return times.dt.tz_convert(column.zone) if column.zone else times
    # A column of whole numbers is usually float only because it had gaps.
    has_integers = series.dtype.kind == "i" and column.dtype.startswith("float")
    if column.kind == "datetime" or column.dtype in ("", "category", "ordered") or has_integers:
        return series
    return _cast(series, column.dtype)


def _empty(column: Column, n_rows: int) -> pd.Series:
    dtype: Any = {"bool": "boolean"}.get(column.dtype, column.dtype)
    if dtype.startswith(("int", "uint")):
        dtype = dtype.replace("uint", "UInt").replace("int", "Int")
    elif dtype in ("", "date", "category", "ordered", "str"):
        dtype = pd.Series([""]).dtype if dtype == "str" else object
    return pd.Series(index=pd.RangeIndex(n_rows), dtype=dtype)


def _new_array(schema: Schema, values: FloatArray) -> np.ndarray:
    dtype = schema.columns[0].dtype or "float64"
    has_text = any(isinstance(level, str) for c in schema.modelled for level in c.levels)
    has_dates = any(column.kind == "datetime" for column in schema.modelled)
    is_numeric = not (has_text or has_dates) and dtype.startswith(("bool", "int", "uint", "float"))
    shape = (len(values), len(schema.columns))
    array = np.full(shape, np.nan if is_numeric else None, order="F")
    targets = (i for i, column in enumerate(schema.columns) if column.kind != "ignore")
    for target, column, encoded in zip(targets, schema.modelled, values.T, strict=True):
        if is_numeric and column.levels and not np.isnan(encoded).any():  # Pandas would be slow.
            array[:, target] = np.take(column.levels, encoded.astype(np.intp))
        else:
            array[:, target] = _decode(column, encoded).to_numpy(dtype=array.dtype)
    if not is_numeric:
        return array
    return (
        _cast(pd.Series(array.ravel("F"), copy=False), dtype)
        .to_numpy(copy=True)
        .reshape(shape, order="F")
    )


def fill(table: Any, schema: Schema, values: FloatArray) -> Any:
    """Return a copy of `table` whose missing cells are taken from the encoded matrix `values`.

    A column changes dtype only if its own cannot hold the new cells.
    """
    frame = as_frame(table)
    spelling = spelling_of(frame)
    filled = {}
    for column, source, encoded in zip(
        schema.modelled, locate(frame, schema), values.T, strict=True
    ):
        if source is None:
            continue
        series = frame.series(source)
        is_number = column.kind != "datetime" and not column.dtype.startswith("timedelta")
        if series.dtype == np.float64 and is_number and str not in map(type, column.levels):
            # Pandas would cost a wide table a millisecond a column.
            numbers = series.to_numpy(copy=True)
            at = np.flatnonzero(np.isnan(numbers))
            if len(at) < len(numbers) and not np.isnan(new := encoded[at]).any():
                if column.levels:
                    new = np.take(column.levels, new.astype(np.intp))
                numbers[at] = np.rint(new) if column.kind == "integer" else new
                filled.update({source: pd.Series(numbers, copy=False)} if len(at) else {})
                continue
        gaps = np.isnan(encode_series(column, series, spelling)) & ~np.isnan(encoded)
        if gaps.any():
            cells = _cells_like(series, column, encoded[gaps], spelling)
            filled[source] = _insert(series, gaps, cells)
    result = frame.replaced(filled)
    return result.tolist() if isinstance(table, list) else result


def _cells_like(
    series: pd.Series, column: Column, values: FloatArray, spelling: Spelling
) -> pd.Series:
    """Decode values in the form that the column's own cells have."""
    decoded = _decode(column, values)
    if series.dtype.kind != "O":
        return decoded
    is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
    cells = series.cat.categories.tolist() if is_categorical else distinct(series)[1]
    observed = [cell for cell in stripped(cells) if cell not in MEASUREMENT_GAPS]
    is_text = all(isinstance(cell, str) for cell in observed)
    is_text &= bool(observed) or isinstance(series.dtype, pd.StringDtype)
    spelling = spelling.otherwise(Spelling(column.decimal or ".", column.day_first))
    if column.levels:
        own = dict(zip(level_codes(column, cells, spelling.decimal), cells, strict=True))
        levels = map(str, column.levels) if is_text else column.levels
        options = [own.get(code, level) for code, level in enumerate(levels)]
        return pd.Series(options, dtype=object).take(values.astype(np.intp))
    if not is_text:
        holds_days = pd.api.types.infer_dtype(observed) == "date" and column.kind == "datetime"
        holds_decimals = pd.api.types.infer_dtype(observed) == "decimal"
        if holds_decimals:  # Quantized to the column's scale, which Arrow and Polars insist on.
            return decoded.map(lambda x: type(observed[0])(str(x)).quantize(observed[0]))
        return decoded.dt.date if holds_days else decoded
    if column.kind == "datetime":
        dates = as_dates(column.name, observed[:2000], bool(spelling.day_first))[0]
        if dates.times.tz is not None and column.zone:
            decoded = decoded.dt.tz_convert(dates.times.tz)
        return decoded.dt.strftime(dates.pattern) if dates.pattern else decoded.map(plain_level)
    decimal = as_numbers(column.name, observed, spelling.decimal)[1] or spelling.decimal or "."
    if observed and all(cell.endswith("%") for cell in observed):
        percents = (float(f"{100 * value:.15g}") for value in decoded)
        return pd.Series([f"{spell_number(value, decimal)}%" for value in percents], dtype=object)
    return pd.Series([spell_number(value, decimal) for value in decoded], dtype=object)


def _insert(series: pd.Series, gaps: BoolArray, cells: pd.Series) -> pd.Series:
    if isinstance(series.dtype, pd.CategoricalDtype):
        known = series.cat.categories
        result = series.cat.add_categories([cell for cell in cells.unique() if cell not in known])
        result[gaps] = cells.to_numpy()
        return result
    if series.dtype.kind == "M":
        times = pd.DatetimeIndex(pd.to_datetime(cells, format="ISO8601"))
        if times.tz is None or series.dt.tz is None:
            times = times.tz_localize(None).tz_localize(series.dt.tz, "NaT", "shift_forward")
        cells = pd.Series(times if times.tz is None else times.tz_convert(series.dt.tz))
    cells = _cast(cells, series.dtype)
    if series.isna().all():  # A column of nothing but gaps got its dtype by chance.
        return pd.Series(spread(cells.array, np.where(gaps, np.cumsum(gaps) - 1, -1)))
    common = pd.concat([series.iloc[:1], cells.iloc[:1]]).dtype
    result = series.astype(common).copy()
    result[gaps] = cells.astype(common).array
    return result


def like(table: Any, values: FloatArray, names: Sequence[Hashable]) -> Any:
    """Return `values` under these column names, as the same kind of table with the same index."""
    frame = as_frame(table)
    values = np.asarray(values, dtype=np.float64)
    if frame.library == "numpy":
        return values
    if frame.library == "pandas":
        return pd.DataFrame(values, index=table.index, columns=list(names))
    return build(frame.library, dict(zip(names, map(pd.Series, values.T), strict=True)))
