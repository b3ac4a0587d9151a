"""What the distinct cells of a column of text spell: numbers, dates or truth values."""

import re
from collections.abc import Hashable, Sequence
from datetime import date
from decimal import Decimal
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray, IntArray
from sumprod.errors import SumprodError
from sumprod.table.cells import Array, spread, without_gaps
from sumprod.table.dates import Dates, is_date_like, parse_dates
from sumprod.table.gaps import GAPS, MEASUREMENT_GAPS
from sumprod.table.numerals import EXACT_LIMIT, is_number, is_whole, parse_numbers
from sumprod.table.schema import Column

TRUTHS = {"true": True, "false": False}
INTEGER = re.compile(r"[-+]?[0-9]{1,400}")
_NUMBER_TYPES = (int, float, Decimal, np.number, np.bool_)
# A fraction that no group of thousands could be mistaken for.
_SURE_FRACTION = re.compile(r"-?\d*\.(?:\d\d?|\d{4,})")
PROBE_CELLS = 30  # So few rule out most readings of a column, and spare the rest from being parsed.
# The key in `DataFrame.attrs` under which a table of verbatim text carries its file's spelling.
SPELLING_KEY = "sumprod.spelling"


class Spelling(NamedTuple):
    """How to read 1,234 and 01/02/2024 in a column that does not show it. None is unknown."""

    decimal: str | None = None
    day_first: bool | None = None

    def otherwise(self, other: "Spelling") -> "Spelling":
        """Fill what is unknown here from `other`."""
        day_first = other.day_first if self.day_first is None else self.day_first
        return Spelling(self.decimal or other.decimal, day_first)

    def or_as_fitted(self, column: Column) -> "Spelling":
        """Fill what is unknown here from how a column was spelled in the fitted table."""
        return self.otherwise(Spelling(column.decimal or ".", column.day_first))


class AmbiguousError(SumprodError):
    """A column reads in two ways, with different values."""


def as_numbers(
    name: Hashable, cells: Sequence[Any], decimal: str | None, *, codes: bool = False
) -> tuple[FloatArray, str | None]:
    """Return each cell's number or NaN, and the decimal mark if the text settles it."""
    is_text = np.fromiter(map(isinstance, cells, repeat(str)), bool, len(cells))
    texts = cells if is_text.all() else [cell for cell in cells if isinstance(cell, str)]
    numbers = np.full(len(cells), np.nan)
    for position in np.flatnonzero(~is_text).tolist():
        if isinstance(cells[position], _NUMBER_TYPES):
            numbers[position] = cells[position]

    with_point = parse_numbers(texts, ".", codes=codes)
    numbers[is_text] = with_point
    joined = "".join(texts)
    if "," not in joined:
        if "." not in joined:
            return numbers, None
        if any(map(_SURE_FRACTION.fullmatch, texts)):
            return numbers, "."
    with_comma = parse_numbers(texts, ",", codes=codes)
    lead = int(np.isnan(with_comma).sum() - np.isnan(with_point).sum())
    shown = None if lead == 0 else "." if lead > 0 else ","
    differ = np.abs(np.nan_to_num(with_point) - np.nan_to_num(with_comma)) > 0
    if not (shown or decimal) and differ.any() and not np.isnan(with_point).any():
        first = int(differ.argmax())
        raise AmbiguousError(
            f"Column {name!r} has {texts[first]!r}, which may be {with_point[first]:g} or "
            f"{with_comma[first]:g}. Name the decimal mark with decimal='.' or decimal=','."
        )
    if (shown or decimal) == ",":
        numbers[is_text] = with_comma
    return numbers, shown


def as_dates(
    name: Hashable, cells: Sequence[Any], day_first: bool | None
) -> tuple[Dates, bool | None]:
    """Return each cell's date or NaT, and whether the day comes first if the text settles it."""
    texts = [cell.isoformat() if isinstance(cell, date) else str(cell) for cell in cells]
    by_day = parse_dates(texts, day_first=True)
    if not any(re.match(r"\d\d?[-/]\d", text) for text in texts):
        return by_day, None
    by_month = parse_dates(texts, day_first=False)
    lead = int(np.sum(by_month.times.isna()) - np.sum(by_day.times.isna()))
    shown = None if lead == 0 else lead > 0
    choice = day_first if shown is None else shown
    differ = np.asarray(by_day.times != by_month.times)
    if choice is None and differ.any() and not by_day.times.hasnans:
        first = int(differ.argmax())
        raise AmbiguousError(
            f"Column {name!r} has {texts[first]!r}, which may be {by_day.times[first]:%d %B} or "
            f"{by_month.times[first]:%d %B}. Give read_table day_first=True or day_first=False, "
            "or write dates as YYYY-MM-DD."
        )
    return (by_day if choice else by_month), shown


def as_values(
    name: Hashable,
    codes: IntArray,
    cells: Sequence[Any],
    spelling: Spelling,
    missing: frozenset[str] = frozenset(),
) -> tuple[Array, Spelling] | None:
    """Return the column that stripped cells make and the spelling they show; None for labels."""
    codes, observed = without_gaps(codes, cells, MEASUREMENT_GAPS | missing)
    probe = observed[:PROBE_CELLS]
    if not observed:
        return (np.full(len(codes), np.nan), Spelling()) if set(cells) <= GAPS | missing else None
    if all(str(cell).lower() in TRUTHS for cell in observed):
        truths = pd.array([TRUTHS[str(cell).lower()] for cell in observed], dtype="boolean")
        return tidy(spread(truths, codes)), Spelling()
    if all(map(_may_be_number, probe)):
        numbers, decimal = as_numbers(name, observed, spelling.decimal)
        exact = None if np.isnan(numbers).any() else _with_every_digit(observed, numbers)
        if exact is not None:
            return tidy(spread(exact, codes)), Spelling(decimal)
    elif all(map(may_be_date, probe)):
        dates, day_first = as_dates(name, observed, spelling.day_first)
        if not dates.times.hasnans:
            return spread(dates.times.array, codes), Spelling(None, day_first)
    return None


def tidy(array: Array) -> Array:
    """Return whole numbers and truths in NumPy's dtypes for them, if they have no gaps."""
    if pd.isna(array).any():
        return array
    if array.dtype.kind == "f":
        return array.astype(np.int64) if is_whole(array) else array
    return array.to_numpy(array.dtype.numpy_dtype)


def may_be_date(cell: object) -> bool:
    """Whether the cell is a date, or text of that shape."""
    return is_date_like(cell) if isinstance(cell, str) else isinstance(cell, date)


def _may_be_number(cell: object) -> bool:
    return is_number(cell) if isinstance(cell, str) else isinstance(cell, _NUMBER_TYPES)


def _with_every_digit(cells: Sequence[Any], numbers: FloatArray) -> Array | None:
    """Return the numbers in a dtype that loses no digit of an integer, or None if there is none."""
    if np.abs(numbers).max() < EXACT_LIMIT:
        return numbers
    if not all(INTEGER.fullmatch(str(cell)) for cell in cells):
        return numbers
    integers = [int(cell) for cell in cells]
    for dtype, low, high in ((np.int64, -(2**63), 2**63), (np.uint64, 0, 2**64)):
        if low <= min(integers) and max(integers) < high:
            return pd.array(np.array(integers, dtype=dtype))
    return None
