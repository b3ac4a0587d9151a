"""The few rows of a large table that a sample would miss, and its schema must not."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sumprod.arrays import IntArray
from sumprod.table.dates import unpack_dates
from sumprod.table.encode import encode_series, spelling_of
from sumprod.table.frames import as_frame
from sumprod.table.identifiers import LONGEST_MEASURED_RUN
from sumprod.table.schema import MAX_LEVELS, Column, Name, Schema

_FEW_NUMBERS = 64  # distinct values; a number with more is known by its extremes


class Watch(NamedTuple):
    """What to look for in one column."""

    column: Column
    known: pd.Index  # its values in the sample
    most_new: int  # how many other values to find


def watches(sample: Any, schema: Schema) -> list[Watch | None]:
    """Return a watch for each column that is modelled, or that one more value could bring in."""
    frame, found = as_frame(sample), list[Watch | None]()
    for position, column in enumerate(schema.columns):
        if column.kind == "ignore" and column.note not in ("constant", "empty"):
            found.append(None)
            continue
        series = frame.series(position)
        known = pd.Index(series.unique(), dtype=object)
        if column.levels or column.kind == "ignore":
            is_number = series.dtype.kind in "fmM" and column.kind == "ignore"
            found.append(Watch(column, known, _FEW_NUMBERS if is_number else MAX_LEVELS + 1))
        elif len(known) <= _FEW_NUMBERS:
            found.append(Watch(column, known, _FEW_NUMBERS))
        else:
            found.append(Watch(column, known[:0], 0))
    return found


def exceptional_rows(table: Any, watched: list[Watch | None]) -> IntArray:
    """Return the first row with each new value, and with each number's extremes, gap and fraction.

    Applied again to the rows found in consecutive blocks, it gives those of the whole table.
    """
    frame, rows = as_frame(table), [np.empty(0, np.int64)]
    for position, watch in enumerate(watched if len(frame) else ()):
        if watch is None:
            continue
        series = frame.series(position)
        if watch.most_new:
            first = np.flatnonzero(~series.duplicated().to_numpy())
            new = ~pd.Index(series.iloc[first], dtype=object).isin(watch.known)
            rows.append(first[new][: watch.most_new])
        column = watch.column
        if column.levels or column.kind == "ignore":  # A number may yet prove a measurement.
            is_settled = bool(column.levels) and not len(rows[-1])
            if is_settled or series.dtype.kind not in "iufmM":
                continue
            column = Column(column.name, "datetime" if series.dtype.kind == "M" else "real")
        read_as = Column(column.name, "real") if column.packed else column
        x = encode_series(read_as, series, spelling_of(frame))
        if column.packed:  # One number that is no date makes it a column of integers.
            rows.append(np.flatnonzero(unpack_dates(x).isna() & ~np.isnan(x))[:1])
        gaps, fractions = np.isnan(x), np.floor(x) < x
        rows += [np.array([mask.argmax()]) for mask in (gaps, fractions) if mask.any()]
        if not gaps.all():
            rows.append(np.array([np.nanargmin(x), np.nanargmax(x)]))
    return np.unique(np.concatenate(rows))


def row_counters(sample: Any, schema: Schema, n_rows: int) -> list[Name]:
    """Return the columns that number the table's rows. The sample has their extremes."""
    frame, found = as_frame(sample), []
    for position, column in enumerate(schema.columns if n_rows > LONGEST_MEASURED_RUN else ()):
        if column.kind == "integer":
            x = encode_series(column, frame.series(position), spelling_of(frame))
            if np.ptp(x) + 1 == n_rows and len(np.unique(x)) == len(x):
                found.append(column.name)
    return found
