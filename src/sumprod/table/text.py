"""What a column of text holds: numbers, dates, truth values or labels.

Each distinct cell is parsed once, and the results are spread over the rows by code.
"""

import re
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.errors import SumprodError
from sumprod.table.dates import Dates, is_date_like, parse_dates
from sumprod.table.gaps import GAPS, MEASUREMENT_GAPS, gaps_among
from sumprod.table.numerals import EXACT_LIMIT, is_number, is_whole, parse_numbers

TRUTHS = {"true": True, "false": False}
INTEGER = re.compile(r"[-+]?[0-9]{1,400}")
_NUMBER_TYPES = (int, float, Decimal, np.number, np.bool_)
_PROBE = 30


class Spelling(NamedTuple):
    """How to read 1,234 and 01/02/2024 in a column that does not show it. None is unknown."""

    decimal: str | None = None
    day_first: bool | None = None

    def otherwise(self, other: "Spelling") -> "Spelling":
        """Fill what is unknown here from `other`."""
        day_first = other.day_first if self.day_first is None else self.day_first
        return Spelling(self.decimal or other.decimal, day_first)


class AmbiguousError(SumprodError):
    """A column reads in two ways, with different values."""


def distinct(series: pd.Series) -> tuple[IntArray, list[Any]]:
    """Return each row's code (-1 for null) and the distinct cells that the codes stand for."""
    try:
        codes, cells = series.factorize()
    except (TypeError, NotImplementedError):  # Lists and dicts cannot be hashed.
        codes, cells = series.astype(object).map(str, na_action="ignore").factorize()
    return codes, cells.tolist()


def stripped(cells: Sequence[Any]) -> list[Any]:
    """Return the cells without the space around text."""
    with suppress(TypeError):  # Three times as quick, where all are text.
        return list(map(str.strip, cells))
    return [cell.strip() if isinstance(cell, str) else cell for cell in cells]


def spread(values: Any, codes: IntArray) -> Any:
    """Return the value for each code, and a null for code -1."""
    if isinstance(values, pd.api.extensions.ExtensionArray):  # pandas 2's `take` warns of some.
        return values.take(codes, allow_fill=True)
    return pd.api.extensions.take(values, codes, allow_fill=True)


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
        if any(re.fullmatch(r"-?\d*\.(?:\d\d?|\d{4,})", text) for text in texts):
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


def split_gaps(
    codes: IntArray, cells: Sequence[Any], gaps: Collection[Any]
) -> tuple[IntArray, list[Any]]:
    """Remove the cells that are in `gaps`, and give their rows code -1."""
    kept: BoolArray = ~np.fromiter(map(gaps.__contains__, cells), bool, len(cells))
    if kept.all():
        return codes, list(cells)
    renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
    return renumbered[codes], list(compress(cells, kept))


def interpret(
    name: Hashable, series: pd.Series, spelling: Spelling, missing: frozenset[str] = frozenset()
) -> tuple[pd.Series, Spelling]:
    """Return the column in the dtype that its cells call for, and the spelling that they show."""
    all_codes, all_cells = distinct(series)
    all_cells = stripped(all_cells)
    codes, cells = split_gaps(all_codes, all_cells, MEASUREMENT_GAPS | missing)
    probe = cells[:_PROBE]
    if not cells:
        if set(all_cells) <= GAPS | missing:
            return pd.Series(np.full(len(series), np.nan)), Spelling()
    elif all(str(cell).lower() in TRUTHS for cell in cells):
        truths = pd.array([TRUTHS[str(cell).lower()] for cell in cells], dtype="boolean")
        column = pd.Series(spread(truths, codes))
        return (column if column.hasnans else column.astype(bool)), Spelling()
    elif all(map(_may_be_number, probe)):
        numbers, decimal = as_numbers(name, cells, spelling.decimal)
        exact = None if np.isnan(numbers).any() else _with_every_digit(cells, numbers)
        if exact is not None:
            return tidy_numbers(pd.Series(spread(exact, codes))), Spelling(decimal)
    elif all(map(may_be_date, probe)):
        dates, day_first = as_dates(name, cells, spelling.day_first)
        if not dates.times.hasnans:
            return pd.Series(spread(dates.times.array, codes)), Spelling(None, day_first)
    return as_labels(all_codes, all_cells, gaps_among(all_cells) | missing), Spelling()


def as_labels(codes: IntArray, cells: Sequence[Any], gaps: Collection[str]) -> pd.Series:
    """Return a text column, in pandas's default dtype for text."""
    labels = pd.Series(["", *(None if cell in gaps else str(cell) for cell in cells)])
    return pd.Series(spread(labels.array[1:], codes))


def tidy_numbers(series: pd.Series) -> pd.Series:
    """Return whole numbers as int64, if they have no gaps."""
    if series.dtype.kind in "iu":
        return series if series.hasnans else series.astype(series.dtype.name.lower())  # type: ignore[call-overload]
    values = series.to_numpy()
    return series.astype(np.int64) if is_whole(values) and not series.hasnans else series


def may_be_date(cell: object) -> bool:
    """Whether the cell is a date, or text of that shape."""
    return is_date_like(cell) if isinstance(cell, str) else isinstance(cell, date)


def _may_be_number(cell: object) -> bool:
    return is_number(cell) if isinstance(cell, str) else isinstance(cell, _NUMBER_TYPES)


def _with_every_digit(cells: Sequence[Any], numbers: FloatArray) -> Any:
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
