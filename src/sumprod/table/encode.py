"""From a table to the matrix of floats that models work on."""

from collections.abc import Collection, Hashable
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray, IntArray
from sumprod.errors import SumprodError
from sumprod.table.dates import to_seconds
from sumprod.table.frames import Frame, as_frame
from sumprod.table.gaps import MEASUREMENT_GAPS
from sumprod.table.levels import level_codes
from sumprod.table.position import row_named, warn_once
from sumprod.table.schema import Column, Schema, listing, name_key, suggest
from sumprod.table.text import Spelling, as_dates, as_numbers, distinct, split_gaps, stripped

# The key in `DataFrame.attrs` under which a table of verbatim text carries its file's spelling.
SPELLING_KEY = "sumprod.spelling"
_BLOCK_CELLS = 1 << 16


def encode(table: Any, schema: Schema, *, optional: Collection[Hashable] = ()) -> FloatArray:
    """Return a C-ordered (n_rows, n_modelled) matrix, with NaN for every missing cell.

    Levels become their codes and dates become seconds since 1970. The columns named in
    `optional` may be absent without a warning.
    """
    frame = as_frame(table)
    if frame.library == "numpy" and frame.native.dtype.kind in "biuf":
        _check_width(frame, schema)
        return _encode_numbers(frame.native, schema)
    sources = locate(frame, schema)
    if not _is_positional(frame, schema):
        _report_mismatch(frame, schema, sources, optional)
    spelling = spelling_of(frame)
    matrix = np.empty((len(frame), len(sources)))
    for j, (column, source) in enumerate(zip(schema.modelled, sources, strict=True)):
        absent = source is None
        matrix[:, j] = np.nan if absent else encode_series(column, frame.series(source), spelling)
    return matrix


def spelling_of(frame: Frame) -> Spelling:
    """Return the spelling of the file that a table of verbatim text was read from."""
    return Spelling(*frame.native.attrs.get(SPELLING_KEY, ()) if frame.library == "pandas" else ())


def locate(frame: Frame, schema: Schema) -> list[Any]:
    """Return where each modelled column is in `frame`, or None if it is absent."""
    if _is_positional(frame, schema):
        _check_width(frame, schema)
        return [i for i, column in enumerate(schema.columns) if column.kind != "ignore"]
    positions = {name_key(name): position for position, name in enumerate(frame.names)}
    return [positions.get(name_key(column.name)) for column in schema.modelled]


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
    extra = [name for name in frame.names if name not in schema]
    if absent and set(sources) == {None}:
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
    if series.dtype.kind == "c":
        raise SumprodError(f"Complex data not supported: column {column.name!r} must be real.")
    if series.dtype.kind in "biuf" and column.kind != "datetime":
        values = series.to_numpy(dtype=np.float64, na_value=np.nan)
        refuse_infinite(column.name, values)
        if not column.levels:
            return values
    if column.levels:
        codes, cells = distinct(series)
        found = np.asarray(level_codes(column, cells, spelling.decimal))
        _warn_of_case(column, [cells[i] for i in np.flatnonzero(found == len(column.levels))])
        return np.append(found, np.nan)[codes]
    if series.dtype.kind == "M" and column.kind == "datetime":
        return to_seconds(pd.DatetimeIndex(series), column.zone)
    if series.dtype.kind == "m" and column.kind != "datetime":
        return np.asarray(series.to_numpy() / np.timedelta64(1, "s"))

    codes, cells = distinct(series)
    codes, cells = split_gaps(codes, stripped(cells), MEASUREMENT_GAPS)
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


def _warn_of_case(column: Column, unseen: list[Any]) -> None:
    """Warn of an unseen level that is a known one in other letters: it would be no evidence."""
    known = {str(level).casefold(): level for level in column.levels} if unseen else {}
    for cell in unseen:
        if isinstance(cell, str) and (key := cell.strip().casefold()) in known:
            warn_once(
                ("case", column.name),
                f"Column {column.name!r} has {cell!r:.60}, which counts as an unseen level. "
                f"Case matters: the model knows {known[key]!r:.60}.",
            )
            return


def _parse(column: Column, cells: list[Any], spelling: Spelling) -> FloatArray:
    spelling = spelling.otherwise(Spelling(column.decimal or ".", column.day_first))
    if column.kind == "datetime":
        return to_seconds(as_dates(column.name, cells, spelling.day_first)[0].times, column.zone)
    if column.dtype.startswith("timedelta"):
        cells = [cell.total_seconds() if isinstance(cell, timedelta) else cell for cell in cells]
    return as_numbers(column.name, cells, spelling.decimal, codes=True)[0]


def _expected(column: Column) -> str:
    return "a date such as 2024-01-31" if column.kind == "datetime" else "a number"


def refuse_infinite(name: Hashable, values: FloatArray, first_row: int = 0) -> None:
    """Raise an error that names the first infinite cell, if there is one."""
    infinite = np.isinf(values)
    if infinite.any():
        row = int(infinite.argmax())
        raise SumprodError(
            f"Column {name!r} has {values[row]} in {row_named(first_row + row)}. "
            "Replace it with a finite number, or with NaN if it is missing."
        )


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


class _Plan(NamedTuple):
    """How to encode an array of numbers with no Python loop over its columns."""

    sources: IntArray  # (n_modelled,)
    paired: IntArray  # The modelled columns with two numbers as levels,
    first: FloatArray  # the number that has code 0 in each,
    second: FloatArray  # and the number that has code 1.
    others: list[int]  # The other columns that do not encode as themselves.
    is_plainly_binary: bool  # Every column has the levels 0 and 1.


def _plan(schema: Schema) -> _Plan:
    if "plan" not in schema.cache:
        pairs, others = {}, []
        for j, column in enumerate(schema.modelled):
            # Small integers are equal at every precision.
            if len(column.levels) == 2 and all(
                level in range(-999, 999) for level in column.levels
            ):
                pairs[j] = column.levels
            elif column.levels or column.kind == "datetime":
                others.append(j)
        sources = np.flatnonzero([column.kind != "ignore" for column in schema.columns])
        first, second = np.array(list(pairs.values()), dtype=np.float64).reshape(-1, 2).T
        plain = len(pairs) == len(sources) and set(pairs.values()) == {(0, 1)}
        paired = np.array(list(pairs), np.intp)
        schema.cache["plan"] = _Plan(sources, paired, first, second, others, plain)
    return schema.cache["plan"]


def _holds_only_bits(cells: np.ndarray) -> bool:
    """Whether every cell is 0, 1 or missing."""
    if cells.dtype.kind in "bu":
        return cells.max() <= 1
    return not ((cells != 0) & (cells != 1) & (cells == cells)).any()


def _encode_numbers(array: np.ndarray, schema: Schema) -> FloatArray:
    plan = _plan(schema)
    matrix = np.empty((len(array), len(plan.sources)))
    every_column = len(plan.sources) == array.shape[1]
    height = max(1, _BLOCK_CELLS // array.shape[1])
    for start in range(0, len(array), height):
        rows, block = array[start : start + height], matrix[start : start + height]
        block[:] = rows if every_column else rows.take(plan.sources, axis=1)
        if plan.is_plainly_binary and _holds_only_bits(rows if every_column else block):
            continue
        if np.isinf(block).any():
            j = int(np.isinf(block).any(axis=0).argmax())
            refuse_infinite(schema.modelled[j].name, block[:, j], start)
        if len(plan.paired):
            cells = block.take(plan.paired, axis=1)
            codes = 2.0 - 2.0 * (cells == plan.first) - (cells == plan.second)
            codes[np.isnan(cells)] = np.nan
            block[:, plan.paired] = codes
    for j in plan.others:
        series = pd.Series(array[:, plan.sources[j]], copy=False)
        matrix[:, j] = encode_series(schema.modelled[j], series, Spelling())
    return matrix
