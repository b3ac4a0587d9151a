"""Polars and Arrow columns as pandas Series, and back. Neither library needs the other."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def from_polars(column: Any) -> pd.Series:
    """Return a Polars Series in pandas, with every digit, time zone and order of levels."""
    import polars as pl

    dtype = column.dtype
    if dtype == pl.Enum:
        codes = column.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        levels = dtype.categories.to_list()
        return pd.Series(pd.Categorical.from_codes(codes, levels, ordered=True))
    if dtype == pl.Categorical:
        return pd.Series(pd.Categorical(column.cast(pl.String).to_numpy()))
    if dtype == pl.Datetime and dtype.time_zone:
        return pd.Series(column.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    if dtype == pl.Int128 or dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    if column.null_count() and (dtype.is_integer() or dtype == pl.Boolean):
        nullable = pd.array(column.fill_null(strategy="zero").to_numpy(), copy=True)
        nullable[column.is_null().to_numpy()] = pd.NA
        return pd.Series(nullable)
    return pd.Series(column.to_numpy(), copy=False)


def to_polars(name: str, series: pd.Series, dtype: Any = None) -> Any:
    """Return a Polars Series, in `dtype` if its values fit."""
    import polars as pl

    if isinstance(series.dtype, pd.CategoricalDtype):
        labels = [str(label) for label in series.cat.categories]
        texts = pl.Series(name, [*labels, None], dtype=pl.String).gather(
            series.cat.codes.to_numpy()
        )
        if series.cat.ordered:
            return texts.cast(pl.Enum(labels))
        return texts.cast(dtype or pl.Categorical)
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        instants = to_polars(name, series.dt.tz_convert(None)).dt.replace_time_zone("UTC")
        zone = str(series.dt.tz)  # Polars has no fixed offsets, such as UTC+02:00.
        column = instants if zone.startswith("UTC") else instants.dt.convert_time_zone(zone)
    elif series.dtype.kind in "mM":
        coarse = series.dt.unit == "s"  # Polars has no unit coarser than milliseconds.
        column = pl.Series(name, (series.dt.as_unit("ms") if coarse else series).to_numpy())
    elif series.dtype.kind in "biuf":
        plain: Any = getattr(series.dtype, "numpy_dtype", series.dtype)
        column = pl.Series(name, series.to_numpy(dtype=plain, na_value=plain.type(0)))
        column = column.scatter(np.flatnonzero(series.isna()), None) if series.hasnans else column
    else:
        cells = series.astype(object).where(series.notna(), None).tolist()
        column = pl.Series(name, cells, dtype=pl.String if series.isna().all() else None)
    if dtype is None:
        return column
    is_same_family = dtype.base_type() == column.dtype.base_type()
    is_day = dtype == pl.Date and column.dtype == pl.Datetime
    return column.cast(dtype) if is_same_family or is_day else column


def replace_in_polars(table: Any, columns: Mapping[int, pd.Series]) -> Any:
    """Return a Polars table with these columns replaced."""
    names, dtypes = table.columns, table.dtypes
    return table.with_columns(to_polars(names[i], new, dtypes[i]) for i, new in columns.items())


def polars_table(columns: Mapping[Any, pd.Series]) -> Any:
    """Return a Polars table of these columns."""
    import polars as pl

    return pl.DataFrame([to_polars(str(name), series) for name, series in columns.items()])


def from_arrow(column: Any) -> pd.Series:
    """Return an Arrow array in pandas, with every digit."""
    import pyarrow as pa

    if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
        nullable = pd.array(np.zeros(0, column.type.to_pandas_dtype())).dtype
        return column.to_pandas(types_mapper=lambda _: nullable)
    return column.to_pandas(date_as_object=False)


def to_arrow(series: pd.Series, dtype: Any = None) -> Any:
    """Return an Arrow array, in `dtype` if its values fit."""
    import pyarrow as pa

    column = pa.array(series, from_pandas=True)
    if dtype is None:
        return column.cast(pa.string()) if pa.types.is_large_string(column.type) else column
    try:
        return column.cast(dtype)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return column


def replace_in_arrow(table: Any, columns: Mapping[int, pd.Series]) -> Any:
    """Return an Arrow table or record batch with these columns replaced."""
    import pyarrow as pa

    arrays, fields = list(table.columns), list(table.schema)
    for position, series in columns.items():
        arrays[position] = to_arrow(series, fields[position].type)
        fields[position] = fields[position].with_type(arrays[position].type)
    return type(table).from_arrays(arrays, schema=pa.schema(fields, table.schema.metadata))


def arrow_table(columns: Mapping[Any, pd.Series]) -> Any:
    """Return an Arrow table of these columns."""
    import pyarrow as pa

    return pa.table({str(name): to_arrow(series) for name, series in columns.items()})


def holds_days(table: Any, position: int) -> bool:
    """Whether a Polars or Arrow column holds calendar dates, which pandas has no dtype for."""
    is_polars = hasattr(table, "to_series")
    dtype = table.to_series(position).dtype if is_polars else table.column(position).type
    return str(dtype).startswith(("date32", "date64")) or str(dtype) == "Date"
