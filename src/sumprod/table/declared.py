"""Columns whose kind the user gave in `column_types`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError, warn
from sumprod.table.bands import band_of
from sumprod.table.cells import array_of, distinct
from sumprod.table.dates import unpack_dates
from sumprod.table.encode import encode_series
from sumprod.table.levels import arranged, count_levels, level_codes, plain_level
from sumprod.table.position import row_named
from sumprod.table.schema import KINDS, MAX_LEVELS, Column, Kind, Name, Schema, listing, suggest
from sumprod.table.text import Spelling


def declarations(names: Sequence[Name], column_types: Any) -> dict[Name, Any]:
    """Return the kind, or the list of levels, of each column that has one."""
    if column_types is None:
        return {}
    if isinstance(column_types, str):
        column_types = dict.fromkeys(names, column_types)
    if not isinstance(column_types, Mapping):
        raise SumprodError("column_types must be one kind, or a dict from column to kind.")
    known = Schema.of_names(names)
    for kind in column_types.values():
        if not pd.api.types.is_list_like(kind, allow_sets=False) and kind not in KINDS:
            raise SumprodError(f"{kind!r} is not a kind of column. {suggest(kind, KINDS)}")
    return {known[name].name: kind for name, kind in column_types.items()}


def with_levels(column: Column, series: pd.Series, kind: Kind) -> Column:
    """Return a column that was declared binary, category or ordinal."""
    array = array_of(series)
    levels = arranged(array, list(count_levels(array)))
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
    has_order = column.dtype == "ordered" or all(map(band_of, levels))
    if kind == "ordinal" and series.dtype.kind == "O" and len(levels) > 2 and not has_order:
        warn(
            f"Column {column.name!r} is taken to run {listing(levels)}. For another order, list "
            f"all its levels from lowest to highest: column_types={{{column.name!r}: [...]}}."
        )
    return replace(column, kind=kind, levels=levels)


def with_order(column: Column, series: pd.Series, order: Sequence[Any]) -> Column:
    """Return a column whose levels were listed from lowest to highest."""
    name, levels = column.name, tuple(map(plain_level, order))
    if not 0 < len(levels) <= MAX_LEVELS or len(set(levels)) < len(levels):
        raise SumprodError(f"List 1 to {MAX_LEVELS:,} levels for column {name!r}, each once.")
    column = replace(column, kind="ordinal", levels=levels)
    _, cells = distinct(array_of(series))
    unlisted = np.flatnonzero(level_codes(column, cells) == len(levels))
    if len(unlisted):
        raise SumprodError(
            f"Column {name!r} has {listing(cells[i] for i in unlisted)}, which its list of levels "
            "lacks. Add to the list in column_types."
        )
    return column


def as_measurement(column: Column, series: pd.Series, kind: Kind, spelling: Spelling) -> Column:
    """Return a column that was declared integer, real or datetime, if its cells are."""
    column = replace(column, kind=kind)
    if kind == "datetime" and series.dtype.kind in "iuf":
        is_packed = bool(unpack_dates(series.dropna().to_numpy(np.float64)).notna().any())
        column = replace(column, packed=is_packed, step="D")
    values = encode_series(column, series, spelling)
    if kind == "integer" and (fractions := np.floor(values) < values).any():
        row = int(fractions.argmax())
        raise SumprodError(
            f"Column {column.name!r} is declared integer but has {values[row]} in "
            f"{row_named(row)}. Declare it real."
        )
    return column if series.dtype.kind != "O" else replace(column, dtype="")
