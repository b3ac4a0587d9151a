"""Dates as people write them."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?\s?(?:Z|[-+][\d:]{2,5})?)?")
_OFFSET = re.compile(r":\d\d(?:\.\d+)?\s?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$")
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
# Cheap to test, and keeps versions (1.2.10) and codes away from the patterns below.
_DATE_LIKE = re.compile(
    r"(?:\d{1,4}([-/])\d\d?\1\d{1,4}|\d\d?\.\d\d?\.\d{4}|\d{4}\.\d\d\.\d\d|\d\d\.\d\d\.\d\d"
    rf"|(?:[A-Za-z]{{3,9}}, )?(?:\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )\d{{2,4}})"
    rf"(?:,?[ T]\d\d?:\d\d.*)?|(?:19|20)\d\d-(?:0\d|1[012])|{_MONTH}[- ]\d{{4}}"
)
_UNAMBIGUOUS = [
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    "%d.%m.%Y",
    "%d.%m.%y",
    "%Y-%m",
    *(
        weekday + day.replace("%b", month)
        for weekday in ("", "%a, ", "%A, ")
        for month in ("%b", "%B")
        for day in ("%d %b %Y", "%d-%b-%Y", "%d %b %y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y")
    ),
    *("%b %Y", "%B %Y", "%b-%Y"),
]
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p")
_TIMES = [
    "",
    *(
        gap + clock + zone
        for gap in (" ", "T", ", ")
        for zone in ("", "%z", " %z", " %Z")
        for clock in _CLOCKS
    ),
]
_MAX_PATTERNS = 8
_PACKED_RANGE = (1900_01_01, 2100_12_31)


class Dates(NamedTuple):
    """Parsed text: NaT where it is no date, and the strftime pattern of the first date."""

    times: pd.DatetimeIndex
    pattern: str


def is_date_like(text: str) -> bool:
    """Whether `text` has the shape of a date, valid or not."""
    return _DATE_LIKE.fullmatch(text) is not None


@lru_cache(maxsize=256)
def _pattern_of(text: str, day_first: bool) -> str | None:
    first, second = ("%d", "%m") if day_first else ("%m", "%d")
    days = [mark.join((first, second, year)) for mark in "/-" for year in ("%Y", "%y")]
    day_text = re.split(r",?[ T](?=\d\d?:)", text)[0]
    day = next((day for day in days + _UNAMBIGUOUS if _fits(day_text, day)), None)
    return day and next((day + time for time in _TIMES if _fits(text, day + time)), None)


def _fits(text: str, pattern: str) -> bool:
    try:
        datetime.strptime(text, pattern)
    except ValueError:
        return False
    return True


def parse_dates(texts: Sequence[str], day_first: bool) -> Dates:
    """Read 01/02/2024 in the given order. One offset is kept; several become UTC."""
    cells = np.array(texts, dtype=object)
    times = np.full(len(cells), "NaT", dtype="datetime64[us]")
    pending = np.array([is_date_like(text) for text in texts], dtype=bool)
    patterns = []
    for _ in range(_MAX_PATTERNS):  # Spreadsheets leave the time out at midnight, and so on.
        if not pending.any():
            break
        first = int(pending.argmax())
        pattern = _pattern_of(texts[first], day_first)
        if _ISO.fullmatch(texts[first]):
            chosen = pending & np.array([text[4:5] == "-" for text in texts])
            reader: str | None = "ISO8601"
        else:
            chosen, reader = pending, pattern
        if reader:
            parsed = pd.to_datetime(cells[chosen], format=reader, errors="coerce", utc=True)
            times[chosen] = parsed.tz_localize(None).as_unit("us").to_numpy()
            patterns.append(pattern or "%Y-%m-%d %H:%M:%S.%f")
        pending &= np.isnat(times)
        pending[first] = False
    index = pd.DatetimeIndex(times)
    dated = cells[~np.isnat(times)]
    offsets = set(map(offset_of, dated))
    if offsets - {""}:
        zone = pd.Timestamp(f"2000-01-01 00:00 {min(offsets)}").tz if len(offsets) == 1 else "UTC"
        index = index.tz_localize("UTC").tz_convert(zone)
    return Dates(index, patterns[0] if patterns else "")


def offset_of(text: str) -> str:
    """Return the offset from UTC at the end of a date, as it is spelled, or nothing."""
    return match[1] if (match := _OFFSET.search(text)) else ""


def are_packed_dates(values: np.ndarray) -> bool:
    """Whether every number is a date such as 20240131. Of others as large, one in 27 is."""
    first, last = _PACKED_RANGE
    is_in_range = len(values) > 0 and first <= float(values.min()) <= float(values.max()) <= last
    return is_in_range and not unpack_dates(pd.unique(values)).hasnans


def unpack_dates(values: np.ndarray) -> pd.DatetimeIndex:
    """Return the date of each number such as 20240131, and NaT for any other."""
    has_eight_digits = (values >= 1e7) & (values < 1e8) & (np.floor(values) == values)
    whole = np.where(has_eight_digits, values, 0).astype(np.int64)
    year, month, day = whole // 10_000, whole // 100 % 100, whole % 100
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months + (day - 1).astype("timedelta64[D]")
    is_date = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return pd.DatetimeIndex(np.where(is_date, days, np.datetime64("NaT", "us")))


def pack_dates(times: pd.Series) -> pd.Series:
    """Invert `unpack_dates`."""
    numbers = times.dt.year * 10_000 + times.dt.month * 100 + times.dt.day
    return numbers if numbers.hasnans else numbers.astype(np.int64)
