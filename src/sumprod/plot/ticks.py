"""Where the ticks of a side stand, and how they read."""

from typing import Any

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.plot.canvas import library

_DAY = 86_400
_DATE_FORMATS = {  # for ticks a year, a month, a day, an hour, a minute and a second apart
    "formats": ["%Y", "%b\n%Y", "%d %b", "%H:%M", "%H:%M", "%S.%f"],
    "zero_formats": ["", "%b\n%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"],
    "offset_formats": ["", "", "%Y", "%Y", "%d %b %Y", "%d %b %Y %H:%M"],
}


def day_numbers(seconds: FloatArray) -> FloatArray:
    return seconds / _DAY + library("dates").date2num(np.datetime64(0, "s"))


def of_dates(axis: Any, zone: str) -> None:
    dates = library("dates")
    locator = dates.AutoDateLocator(zone, minticks=3, maxticks=7)
    axis.axis_date(zone)
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator, zone, **_DATE_FORMATS))


def of_powers(axis: Any, low: float, high: float) -> None:
    """Mark 0 and at most six powers of ten; over fewer than three decades, their triples too."""
    first, last = np.log10([low, high])
    powers = np.arange(np.floor(first), last, 1 + (last - first) // 6)
    values = np.outer(10**powers, [1, 3] if last - first < 3 else [1]).ravel()
    axis.set_ticks(np.r_[0, values[values >= 10**first]])
    axis.set_minor_locator(library("ticker").NullLocator())
    axis.set_major_formatter(_brief)


def of_numbers(axis: Any, low: float, high: float, is_whole: bool) -> None:
    locator = library("ticker").MaxNLocator("auto", integer=is_whole, steps=[1, 2, 5, 10])
    axis.set_major_locator(locator)
    # Far from 0, short labels would all read alike, and Matplotlib's offset does better.
    if 2e4 < high - low < 1e9 and max(abs(low), abs(high)) < 100 * (high - low):
        axis.set_major_formatter(_brief)


def _brief(x: float, _: Any) -> str:
    if 1e4 <= abs(x) < 1e9:
        return f"{x / 1e3:g}k" if abs(x) < 1e6 else f"{x / 1e6:g}M"
    return f"{x:g}"
