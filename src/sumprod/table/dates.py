"""Dates as people write them, and the time axis on which they are modelled."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray

# The precisions that dates are rounded to, coarsest first, as pandas names them.
STEPS = ("D", "min", "s", "us")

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
            chosen = pending & np.array([text[4] == "-" if text[4:] else False for text in texts])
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


def to_seconds(times: pd.DatetimeIndex, zone: str) -> FloatArray:
    """Return seconds since 1970: UTC for a column with a zone, else the time on the clock."""
    if zone and times.tz is None:
        times = _localize(times, zone)
    clock = times.tz_convert(None) if zone else times.tz_localize(None)
    return np.asarray((clock.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def from_seconds(seconds: FloatArray, zone: str, step: str, unit: str = "us") -> pd.DatetimeIndex:
    """Invert `to_seconds`, rounding to `step` and keeping to the years that `unit` can hold."""
    first, last = (-9.2e9, 9.2e9) if unit == "ns" else (-6.2e10, 2.53e11)
    ticks = np.rint(np.clip(seconds, first, last) * 1e6)
    times = pd.DatetimeIndex(ticks.astype("datetime64[us]"))
    if not zone:
        times = times.round(step)
    elif step == "D":  # Midnight is a time on the local clock.
        local = times.tz_localize("UTC").tz_convert(zone).tz_localize(None)
        times = _localize(local.round(step), zone)
    else:
        times = times.round(step).tz_localize("UTC").tz_convert(zone)
    precision: Any = unit
    return times.as_unit(precision)


def _localize(times: pd.DatetimeIndex, zone: str) -> pd.DatetimeIndex:
    summer = np.ones(len(times), dtype=bool)
    return times.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")


def step_of(times: pd.DatetimeIndex) -> str:
    """Return the coarsest of `STEPS` that loses nothing."""
    clock = times.dropna().tz_localize(None).to_numpy()
    for step, unit in zip(STEPS, ("D", "m", "s"), strict=False):
        if all((part == part.astype(f"datetime64[{unit}]")).all() for part in (clock[:64], clock)):
            return step
    return STEPS[-1]


def zone_of(times: pd.DatetimeIndex) -> str:
    """Return the name of the time zone: empty for none, and UTC for one with no portable name."""
    if times.tz is None:
        return ""
    return str(times.tz) if is_zone(str(times.tz)) else "UTC"


def is_zone(name: str) -> bool:
    """Whether `name` is a fixed offset or a zone in the IANA database."""
    if re.fullmatch(r"UTC(?:[-+](?:[01]\d|2[0-3]):[0-5]\d)?", name):
        return True
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True
