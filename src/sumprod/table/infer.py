"""Deciding what kind of column each column is."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sumprod.arrays import IntArray
from sumprod.errors import SumprodError, SumprodWarning
from sumprod.table import dates
from sumprod.table.columnar import holds_days
from sumprod.table.encode import encode_series, refuse_infinite, spelling_of
from sumprod.table.frames import Frame, as_frame
from sumprod.table.gaps import gaps_among
from sumprod.table.identifiers import is_numeric_identifier, is_postcode, why_text_is_set_aside
from sumprod.table.levels import in_order, level_codes, plain_level
from sumprod.table.numerals import is_number, is_whole
from sumprod.table.position import row_named
from sumprod.table.schema import (
    DTYPES,
    KINDS,
    LEVEL_KINDS,
    MAX_COLUMNS,
    MAX_LEVELS,
    Column,
    Kind,
    Level,
    Name,
    Schema,
    listing,
    suggest,
)
from sumprod.table.strays import warn_of_packed_dates, warn_of_strays
from sumprod.table.text import AmbiguousError, Spelling, distinct, interpret


def infer_schema(table: Any, column_types: Any = None) -> Schema:
    """Return how each column of `table` is to be modelled.

    `column_types` is one kind for all columns, or a dict that gives some columns a kind, or a
    list of levels from lowest to highest.
    """
    frame = as_frame(table)
    _check_size(frame)
    declared = _declarations(frame, column_types)
    spelling = spelling_of(frame).otherwise(Spelling(decimal="."))
    columns = []
    for position, name in enumerate(frame.names):
        column = _infer_column(name, frame.series(position), declared.get(name), spelling)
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


def _declarations(frame: Frame, column_types: Any) -> dict[Name, Any]:
    if column_types is None:
        return {}
    if isinstance(column_types, str):
        column_types = dict.fromkeys(frame.names, column_types)
    if not isinstance(column_types, Mapping):
        raise SumprodError("column_types must be one kind, or a dict from column to kind.")
    known = Schema.of_names(frame.names)
    for kind in column_types.values():
        if not pd.api.types.is_list_like(kind, allow_sets=False) and kind not in KINDS:
            raise SumprodError(f"{kind!r} is not a kind of column. {suggest(kind, KINDS)}")
    return {known[name].name: kind for name, kind in column_types.items()}


def _infer_column(name: Name, raw: pd.Series, declared: Any, spelling: Spelling) -> Column:
    if raw.dtype.kind == "c":
        raise SumprodError(f"Complex data not supported: split column {name!r} into two.")
    if not isinstance(declared, str | None):
        return _with_order(name, raw, list(declared))
    if declared == "ignore":
        return Column(name, "ignore", note="declared", dtype=_dtype_of(raw))

    series, shown = raw, Spelling()
    if raw.dtype == object and pd.api.types.infer_dtype(raw) == "floating":
        series = raw.where(raw.notna(), np.nan).astype(np.float64)
    elif pd.api.types.is_string_dtype(raw.dtype):
        try:
            typed, shown = interpret(name, raw, spelling)
            series = raw if typed.dtype.kind == "O" else typed
        except AmbiguousError:
            if declared not in LEVEL_KINDS:
                raise
    column = Column(name, "ignore", (), "", _dtype_of(series), "", "us", *shown)
    if series.dtype.kind == "M":
        times = pd.DatetimeIndex(series)
        column = replace(column, zone=dates.zone_of(times), step=dates.step_of(times))
        if raw.dtype == object and pd.api.types.infer_dtype(raw) == "date":
            column = replace(column, dtype="date")
    if series.dtype.kind == "f":
        refuse_infinite(name, series.to_numpy(dtype=np.float64, na_value=np.nan))

    if declared in LEVEL_KINDS:
        return _declared_levels(column, series, declared)
    if declared:
        return _declared_measurement(replace(column, kind=declared), series, spelling)
    return (
        _from_labels(column, series) if series.dtype.kind == "O" else _from_values(column, series)
    )


def _dtype_of(series: pd.Series) -> str:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "ordered" if dtype.ordered else "category"
    if dtype.kind == "M":
        return f"datetime64[{series.dt.unit}]"
    return dtype.name if dtype.name in DTYPES else "object"


def _from_values(column: Column, series: pd.Series) -> Column:
    observed = series.dropna() if series.hasnans else series
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        observed = observed.dt.tz_convert(None)
    values = np.ascontiguousarray(observed.to_numpy())
    if len(values) == 0:
        return replace(column, note="empty")
    low, high = values.min(), values.max()
    if low == high:
        return replace(column, note="constant")
    if values.dtype.kind in "mM":
        if values.dtype.kind == "m":
            return replace(column, kind="real", note="seconds")
        return replace(column, kind="datetime")
    if all(((part == low) | (part == high)).all() for part in (values[:64], values)):
        return replace(column, kind="binary", levels=(plain_level(low), plain_level(high)))
    if values.dtype.kind == "f" and not is_whole(values):
        return replace(column, kind="real")
    if is_postcode(column.name, values):
        return _from_labels(column, series)
    if is_numeric_identifier(column.name, values):
        return replace(column, note="identifier")
    warn_of_packed_dates(column.name, values)
    return replace(column, kind="integer" if is_whole(np.array([low, high], float)) else "real")


def _count_levels(series: pd.Series) -> tuple[list[Level], IntArray]:
    """Return the levels in order of first appearance, and how many rows have each."""
    codes, cells = distinct(series)
    counts: dict[Level, int] = {}
    for cell, count in zip(cells, np.bincount(codes + 1)[1:].tolist(), strict=True):
        level = plain_level(cell)
        counts[level] = counts.get(level, 0) + count
    for gap in gaps_among(counts):
        counts.pop(gap, None)
    return list(counts), np.array(list(counts.values()), dtype=np.int64)


def _arranged(series: pd.Series, levels: list[Level]) -> tuple[Level, ...]:
    """Put levels in a categorical's own order, with its unused ones if that order has meaning."""
    if not isinstance(series.dtype, pd.CategoricalDtype):
        return tuple(in_order(levels))
    listed, _ = _count_levels(series.cat.categories.to_series())
    seen = set(levels)
    kept = [level for level in listed if series.cat.ordered or level in seen]
    return (*kept, *in_order(list(seen.difference(kept))))


def _from_labels(column: Column, series: pd.Series) -> Column:
    levels, counts = _count_levels(series)
    if len(levels) < 2:
        return replace(column, note="constant" if levels else "empty")
    if series.dtype == object and not pd.api.types.is_scalar(series.dropna().iloc[0]):
        return replace(column, note="nested values")
    is_ordered = column.dtype == "ordered" and len(series.cat.categories) <= MAX_LEVELS
    if not is_ordered:
        if column.dtype != "category":
            warn_of_strays(column.name, levels)
        if reason := why_text_is_set_aside(levels, counts):
            return replace(column, note=reason)
    arranged = _arranged(series, levels)
    kind: Kind = "binary" if len(arranged) == 2 else "ordinal" if is_ordered else "category"
    return replace(column, kind=kind, levels=arranged)


def _declared_levels(column: Column, series: pd.Series, kind: Kind) -> Column:
    levels = _arranged(series, _count_levels(series)[0])
    if kind == "binary" and set(levels) <= {0, 1}:
        levels = (False, True) if series.dtype.kind == "b" else (0, 1)
    if not levels:
        return replace(column, note="empty")
    if kind == "binary" and len(levels) == 1:
        kind = "category"  # The other level has no name.
    limit = 2 if kind == "binary" else MAX_LEVELS
    if len(levels) > limit:
        raise SumprodError(
            f"Column {column.name!r} has {len(levels):,} levels ({listing(levels, 3)}), and "
            f"{kind!r} allows {limit:,}. Give it another kind in column_types."
        )
    has_order = column.dtype == "ordered" or all(is_number(str(level)) for level in levels)
    if kind == "ordinal" and series.dtype.kind == "O" and len(levels) > 2 and not has_order:
        warnings.warn(
            f"Column {column.name!r} is taken to run {listing(levels)}. For another order, give "
            "column_types the list of its levels.",
            SumprodWarning,
            stacklevel=2,
        )
    return replace(column, kind=kind, levels=levels)


def _with_order(name: Name, series: pd.Series, order: Sequence[Any]) -> Column:
    levels = tuple(map(plain_level, order))
    if not 0 < len(levels) <= MAX_LEVELS or len(set(levels)) < len(levels):
        raise SumprodError(f"List 1 to {MAX_LEVELS:,} levels for column {name!r}, each once.")
    column = Column(name, "ordinal", levels, dtype=_dtype_of(series))
    _, cells = distinct(series)
    unlisted = np.flatnonzero(level_codes(column, cells) == len(levels))
    if len(unlisted):
        raise SumprodError(
            f"Column {name!r} has {listing(cells[i] for i in unlisted)}, which its list of levels "
            "lacks. Add to the list in column_types."
        )
    return column


def _declared_measurement(column: Column, series: pd.Series, spelling: Spelling) -> Column:
    values = encode_series(column, series, spelling)
    if column.kind == "integer" and (fractions := np.floor(values) < values).any():
        row = int(fractions.argmax())
        raise SumprodError(
            f"Column {column.name!r} is declared integer but has {values[row]} in "
            f"{row_named(row)}. Declare it real."
        )
    return column if series.dtype.kind != "O" else replace(column, dtype="")
