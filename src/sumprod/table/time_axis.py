"""The axis on which dates are modelled: seconds since 1970.

In a column of month starts or month ends every month is equally long, so that its dates lie on a
regular grid, as days do.
"""

import re
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray

# The steps that dates are rounded to, as pandas names them.
STEPS = ("MS", "ME", "D", "min", "s", "us")
_TO_MONTH_START = {"MS": np.timedelta64(0, "D"), "ME": np.timedelta64(1, "D")}
_MONTH_SECONDS = 2_629_746  # The mean over the calendar's 400 years.
_FEWEST_MONTHS = 3
_NANOSECOND_RANGE = (-9.2e9, 9.2e9)  # the years 1678 to 2261
_FOUR_DIGIT_RANGE = (-6.2e10, 2.53e11)


def to_seconds(times: pd.DatetimeIndex, zone: str, step: str) -> FloatArray:
    """Return seconds since 1970: UTC for a column with a zone, else the time on the clock."""
    if zone and times.tz is None:
        times = _localize(times, zone)
    if step in _TO_MONTH_START:
        clock = _clock(times.tz_convert(zone) if zone else times) + _TO_MONTH_START[step]
        month = clock.astype("datetime64[M]")
        length = (month + 1).astype("datetime64[D]") - month
        return (month.astype(np.int64) + (clock - month) / length) * _MONTH_SECONDS
    clock = _clock(times.tz_convert("UTC") if zone else times)
    return (clock - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def from_seconds(seconds: FloatArray, zone: str, step: str, unit: Any = "us") -> pd.DatetimeIndex:
    """Invert `to_seconds`, rounding to `step` and keeping to the years that `unit` can hold."""
    seconds = np.clip(seconds, *(_NANOSECOND_RANGE if unit == "ns" else _FOUR_DIGIT_RANGE))
    if step in _TO_MONTH_START:
        months = np.rint(seconds / _MONTH_SECONDS).astype("datetime64[M]")
        times = pd.DatetimeIndex(months - _TO_MONTH_START[step])
        return (_localize(times, zone) if zone else times).as_unit(unit)
    times = pd.DatetimeIndex(np.rint(seconds * 1e6).astype("datetime64[us]"))
    if not zone:
        times = times.round(step)
    elif step == "D":  # Midnight is a time on the local clock.
        local = times.tz_localize("UTC").tz_convert(zone).tz_localize(None)
        times = _localize(local.round(step), zone)
    else:
        times = times.round(step).tz_localize("UTC").tz_convert(zone)
    return times.as_unit(unit)


def _clock(times: pd.DatetimeIndex) -> np.ndarray:
    return (times if times.tz is None else times.tz_localize(None)).to_numpy()


def _localize(times: pd.DatetimeIndex, zone: str) -> pd.DatetimeIndex:
    summer = np.ones(len(times), dtype=bool)
    return times.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")


def step_of(times: pd.DatetimeIndex) -> str:
    """Return the coarsest of `STEPS` that loses nothing."""
    clock = _clock(times.dropna())
    if not _are_whole(clock, "D"):
        return "min" if _are_whole(clock, "m") else "s" if _are_whole(clock, "s") else "us"
    for step, shift in _TO_MONTH_START.items():
        if _are_whole(clock + shift, "M") and len(pd.unique(clock)) >= _FEWEST_MONTHS:
            return step
    return "D"


def are_days(times: pd.DatetimeIndex) -> bool:
    """Whether every time is a midnight."""
    return _are_whole(_clock(times.dropna()), "D")


def _are_whole(clock: np.ndarray, unit: str) -> bool:
    parts = (clock[:64], clock)  # Most columns fail on their first values.
    return all((part == part.astype(f"datetime64[{unit}]")).all() for part in parts)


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
