"""Deciding what kind of column each column is."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError
from sumprod.table import declared, time_axis
from sumprod.table.bands import are_bands
from sumprod.table.cells import Array, array_of, distinct, series_of, stripped
from sumprod.table.columnar import holds_days
from sumprod.table.dates import are_packed_dates, unpack_dates
from sumprod.table.dtypes import dtype_name
from sumprod.table.encode import spelling_of
from sumprod.table.frames import Frame, as_frame
from sumprod.table.identifiers import is_numeric_identifier, why_text_is_set_aside
from sumprod.table.levels import arranged, count_levels, plain_level
from sumprod.table.names import ceiling_of, is_postcode, names_no_date
from sumprod.table.numerals import is_whole
from sumprod.table.position import refuse_infinite
from sumprod.table.schema import (
    DTYPES,
    LEVEL_KINDS,
    MAX_COLUMNS,
    MAX_LEVELS,
    Column,
    Kind,
    Name,
    Schema,
)
from sumprod.table.strays import warn_of_strays, warn_of_twins, warn_of_units
from sumprod.table.text import AmbiguousError, Spelling, as_values


def infer_schema(table: Any, column_types: Any = None) -> Schema:
    """Return how each column of `table` is to be modelled.

    `column_types` is one kind for all columns, or a dict that gives some columns a kind, or a
    list of levels from lowest to highest.
    """
    frame = as_frame(table)
    _check_size(frame)
    kinds = declared.declarations(frame.names, column_types)
    spelling = spelling_of(frame).otherwise(Spelling(decimal="."))
    columns = []
    for position, name in enumerate(frame.names):
        column = _infer_column(name, frame.series(position), kinds.get(name), spelling)
        if frame.library == "numpy":
            dtype = frame.native.dtype.name
            column = replace(column, dtype=dtype if dtype in DTYPES else "object")
        elif frame.library != "pandas" and holds_days(frame.native, position):
            column = replace(column, dtype="date")
        columns.append(column)
    return Schema(tuple(columns), frame.library)


def _check_size(frame: Frame) -> None:
    shape = (len(frame), len(frame.names))
    for size, what, cure in zip(shape, ("sample", "feature"), ("rows", "columns"), strict=True):
        if size == 0:  # scikit-learn's checks look for this wording.
            raise SumprodError(
                f"The table has no {cure}: 0 {what}(s) (shape={shape}) while a minimum of 1 is "
                "required."
            )
    if shape[1] > MAX_COLUMNS:
        raise SumprodError(
            f"The table has {shape[1]:,} columns and the limit is {MAX_COLUMNS:,}. Select fewer."
        )


def _infer_column(name: Name, raw: pd.Series, kind: Any, spelling: Spelling) -> Column:
    """`kind` is what was declared: None, a kind, or a list of levels."""
    if raw.dtype.kind == "c":
        raise SumprodError(f"Complex data not supported: split column {name!r} into two.")
    if not isinstance(kind, str | None):
        return declared.with_order(Column(name, "ignore", dtype=dtype_name(raw)), raw, list(kind))
    if kind == "ignore":
        return Column(name, "ignore", note="declared", dtype=dtype_name(raw))
    try:
        series, shown = _interpreted(name, raw, spelling)
    except AmbiguousError:
        if kind not in LEVEL_KINDS:
            raise
        series, shown = raw, Spelling()

    # The column counts as set aside until it is given a kind.
    column = Column(name, "ignore", dtype=dtype_name(series), **shown._asdict())
    if series.dtype.kind == "M":
        times = pd.DatetimeIndex(series)
        column = replace(column, zone=time_axis.zone_of(times), step=time_axis.step_of(times))
        if raw.dtype == object and pd.api.types.infer_dtype(raw) == "date":
            column = replace(column, dtype="date")
    if series.dtype.kind == "f":
        refuse_infinite(name, series.to_numpy(dtype=np.float64, na_value=np.nan))

    if kind in LEVEL_KINDS:
        return declared.with_levels(column, series, kind)
    if kind:
        return declared.as_measurement(column, series, kind, spelling)
    array = array_of(series)
    return _from_labels(column, array) if series.dtype.kind == "O" else _from_values(column, array)


def _interpreted(name: Name, raw: pd.Series, spelling: Spelling) -> tuple[pd.Series, Spelling]:
    """Return text or objects as the numbers, dates or truths that they spell, if they all do."""
    if raw.dtype == object and pd.api.types.infer_dtype(raw) == "floating":
        return raw.where(raw.notna(), np.nan).astype(np.float64), Spelling()
    if raw.dtype == object or isinstance(raw.dtype, pd.StringDtype):
        codes, cells = distinct(array_of(raw))
        if found := as_values(name, codes, stripped(cells), spelling):
            return series_of(found[0]), found[1]
    return raw, Spelling()


def _from_values(column: Column, array: Array) -> Column:
    observed = array[~pd.isna(array)]
    has_zone = isinstance(array.dtype, pd.DatetimeTZDtype)
    values = np.asarray(observed.tz_convert(None) if has_zone else observed)
    if len(values) == 0:
        return replace(column, note="empty")
    low, high = values.min(), values.max()
    if low == high:
        return replace(column, note="constant")
    if values.dtype.kind == "m":
        return replace(column, kind="real", note="seconds")
    if values.dtype.kind == "M":
        return replace(column, kind="datetime")
    if ((values == low) | (values == high)).all():
        return replace(column, kind="binary", levels=(plain_level(low), plain_level(high)))
    ceiling = ceiling_of(column.name, low, high)
    if values.dtype.kind == "f" and not is_whole(values):
        return replace(column, kind="real", ceiling=ceiling)
    if is_postcode(column.name, values):
        return _from_labels(column, array)
    if are_packed_dates(values) and not names_no_date(column.name):
        step = time_axis.step_of(unpack_dates(values))
        return replace(column, kind="datetime", step=step, packed=True)
    if is_numeric_identifier(column.name, values):
        return replace(column, note="identifier")
    is_exact = is_whole(np.array([low, high], float))
    return replace(column, kind="integer" if is_exact else "real", ceiling=ceiling)


def _from_labels(column: Column, array: Array) -> Column:
    counts = count_levels(array)
    levels = list(counts)
    if len(levels) < 2:
        return replace(column, note="constant" if levels else "empty")
    if array.dtype == object and not pd.api.types.is_scalar(array[np.argmin(pd.isna(array))]):
        return replace(column, note="nested values")
    is_ordered = column.dtype == "ordered" and len(array.categories) <= MAX_LEVELS
    reason = "" if is_ordered else why_text_is_set_aside(counts)
    if not isinstance(array, pd.Categorical):  # Its owner has chosen its levels and their order.
        is_ordered = not reason and are_bands(levels)
        if not is_ordered:
            warn_of_strays(column.name, levels)
            warn_of_units(column.name, levels)
        if not reason:
            warn_of_twins(column.name, levels)
    if reason:
        return replace(column, note=reason)
    in_order = arranged(array, levels)
    kind: Kind = "binary" if len(in_order) == 2 else "ordinal" if is_ordered else "category"
    return replace(column, kind=kind, levels=in_order)
