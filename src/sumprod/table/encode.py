"""From a table to the matrix of floats that models work on."""

from collections.abc import Collection, Hashable, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError
from sumprod.table.cells import array_of, distinct, stripped, without_gaps
from sumprod.table.dates import unpack_dates
from sumprod.table.few_rows import encode_plain
from sumprod.table.frames import Frame, as_frame
from sumprod.table.gaps import MEASUREMENT_GAPS
from sumprod.table.levels import level_codes
from sumprod.table.number_array import encode_numbers
from sumprod.table.position import refuse_infinite, row_named, warn_once
from sumprod.table.schema import Column, Schema, folded, listing, name_key, suggest
from sumprod.table.text import SPELLING_KEY, Spelling, as_dates, as_numbers
from sumprod.table.time_axis import to_seconds


def encode(table: Any, schema: Schema, *, optional: Collection[Hashable] = ()) -> FloatArray:
    """Return a C-ordered (n_rows, n_modelled) matrix, with NaN for every missing cell.

    Levels become their codes and dates become seconds since 1970. The columns named in
    `optional` may be absent without a warning.
    """
    frame = as_frame(table)
    spelling = spelling_of(frame)
    if frame.library == "numpy" and frame.native.dtype.kind in "biuf":
        _check_width(frame, schema)
        matrix, pending = encode_numbers(frame.native, schema)
    else:
        sources = locate(frame, schema)
        if not _is_positional(frame, schema):
            _report_mismatch(frame, schema, sources, optional)
        matrix, pending = np.empty((len(frame), len(sources))), dict(enumerate(sources))
        for j, values in encode_plain(frame, schema, sources).items():
            matrix[:, j] = values
            del pending[j]
    for j, source in pending.items():
        if source is None:
            matrix[:, j] = np.nan
        else:
            matrix[:, j] = encode_series(schema.modelled[j], frame.series(source), spelling)
    return matrix


def spelling_of(frame: Frame) -> Spelling:
    """Return the spelling of the file that a table of verbatim text was read from."""
    return Spelling(*frame.native.attrs.get(SPELLING_KEY, ()) if frame.library == "pandas" else ())


def locate(frame: Frame, schema: Schema) -> list[Any]:
    """Return where each modelled column is in `frame`, or None if it is absent."""
    if _is_positional(frame, schema):
        _check_width(frame, schema)
        return [i for i, column in enumerate(schema.columns) if column.kind != "ignore"]
    return locate_by_name(frame, schema, schema.modelled)


def locate_by_name(frame: Frame, schema: Schema, columns: Sequence[Column]) -> list[Any]:
    positions = {name_key(name): position for position, name in enumerate(frame.names)}
    sources = [positions.get(name_key(column.name)) for column in columns]
    if None in sources:  # The name may be there in another letter case.
        spare = {folded(key): at for key, at in positions.items() if key not in schema}
        for j, column in enumerate(columns):
            if sources[j] is None:
                sources[j] = spare.pop(folded(name_key(column.name)), None)
    return sources


def _is_positional(frame: Frame, schema: Schema) -> bool:
    """Whether one side is an array, and so has no names to match."""
    if frame.library == "numpy":
        return True
    return schema.library == "numpy" and not any(name in schema for name in frame.names)


def _check_width(frame: Frame, schema: Schema) -> None:
    if len(frame.names) != len(schema.columns):  # scikit-learn's checks look for this wording.
        raise SumprodError(
            f"X has {len(frame.names)} features, but sumprod is expecting {len(schema.columns)} "
            "features as input. Give every fitted column in order, with NaN for unknown cells."
        )


def _report_mismatch(
    frame: Frame, schema: Schema, sources: list[Any], optional: Collection[Hashable]
) -> None:
    expected = set(map(name_key, optional))
    absent = [
        column.name
        for column, source in zip(schema.modelled, sources, strict=True)
        if source is None and name_key(column.name) not in expected
    ]
    used = set(sources)
    extra = [name for i, name in enumerate(frame.names) if i not in used and name not in schema]
    if absent and used == {None}:
        raise SumprodError(
            f"The table has none of the model's columns ({listing(absent, 3)}); it has "
            f"{listing(frame.names, 3) or 'no columns'}. Check its header."
        )
    notes = [f"Absent columns are taken as missing: {listing(absent)}."] if absent else []
    notes += [f"Columns that the model lacks are not used: {listing(extra)}."] if extra else []
    if notes:
        warn_once("columns", " ".join(notes))


def encode_series(column: Column, series: pd.Series, spelling: Spelling) -> FloatArray:
    """Return one column of the encoded matrix. It may share memory with `series`."""
    array = array_of(series)
    held, is_date = array.dtype.kind, column.kind == "datetime"
    if held == "c":
        raise SumprodError(f"Complex data not supported: column {column.name!r} must be real.")
    if held in "biuf" and not is_date:
        values = series.to_numpy(dtype=np.float64, na_value=np.nan)
        refuse_infinite(column.name, values)
        if not column.levels:
            return values
    if column.levels:
        codes, cells = distinct(array)
        return np.append(level_codes(column, cells, spelling.decimal), np.nan)[codes]
    if held == "M" and is_date:
        return to_seconds(pd.DatetimeIndex(array), column.zone, column.step)
    if held == "m" and not is_date:
        return np.asarray(series.to_numpy() / np.timedelta64(1, "s"))

    codes, cells = distinct(array)
    codes, cells = without_gaps(codes, stripped(cells), MEASUREMENT_GAPS)
    parsed = _parse(column, cells, spelling)
    if np.isnan(parsed).any():
        first = int(np.isnan(parsed).argmax())
        raise SumprodError(
            f"Column {column.name!r} has {cells[first]!r:.60} in "
            f"{row_named(int((codes == first).argmax()))}, which is not {_expected(column)}. "
            "Correct it or leave it empty."
        )
    values = np.append(parsed, np.nan)[codes]
    refuse_infinite(column.name, values)
    return values


def _parse(column: Column, cells: list[Any], spelling: Spelling) -> FloatArray:
    """Return the number or the time of each cell, or NaN if it is none."""
    spelling = spelling.or_as_fitted(column)
    if column.kind == "datetime":
        times = as_dates(column.name, cells, spelling.day_first)[0].times
        seconds = to_seconds(times, column.zone, column.step)
        if not column.packed:
            return seconds
        unpacked = unpack_dates(as_numbers(column.name, cells, ".")[0])
        return np.fmax(seconds, to_seconds(unpacked, column.zone, column.step))
    if column.dtype.startswith("timedelta"):
        cells = [cell.total_seconds() if isinstance(cell, timedelta) else cell for cell in cells]
    return as_numbers(column.name, cells, spelling.decimal, codes=True)[0]


def _expected(column: Column) -> str:
    return "a date such as 2024-01-31" if column.kind == "datetime" else "a number"


def encode_value(column: Column, value: Any) -> float:
    """Return one value of a query as `encode` would, but refuse a level that was not seen."""
    if not pd.api.types.is_scalar(value):
        raise SumprodError(f"Column {column.name!r} takes one value here, not {value!r:.60}.")
    if pd.isna(value):
        return np.nan
    if column.levels:
        code = float(level_codes(column, [value])[0])
        if code == len(column.levels):
            raise SumprodError(
                f"Column {column.name!r} has no level {value!r}. {suggest(value, column.levels)}"
            )
        return code
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Series([value]).iloc[0]
    # A query may end a range at infinity, on the time axis too.
    if isinstance(value, float) and np.isinf(value):
        return value
    number = float(_parse(column, stripped([value]), Spelling())[0])
    if np.isnan(number):
        raise SumprodError(f"Column {column.name!r} takes {_expected(column)}, not {value!r:.60}.")
    return number
