"""Conditions as users write them: a value, a set of values, or a range."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from sumprod.errors import SumprodError
from sumprod.estimators.numeric import ordering_numbers
from sumprod.leaves.column import Event
from sumprod.table.encode import encode_value
from sumprod.table.schema import Column


@dataclass(frozen=True)
class Between:
    """The values from `low` to `high`, both included; None leaves an end open.

    `Between(0, None, exclude_low=True)` is "more than 0".
    """

    low: Any = None
    high: Any = None
    _: KW_ONLY
    exclude_low: bool = False
    exclude_high: bool = False


@dataclass(frozen=True)
class Not:
    """Everything that a value, a set of values or a `Between` leaves out."""

    condition: Any


def is_point(condition: Any) -> bool:
    is_many = isinstance(condition, Collection) and not isinstance(condition, str | bytes)
    return not (is_many or isinstance(condition, Between | Not))


def as_event(column: Column, condition: Any) -> Event:
    """Return the disjoint, ascending intervals of encoded values that meet a condition."""
    if isinstance(condition, Not):
        inside = as_event(column, condition.condition)
        starts, stops = np.r_[-np.inf, _after(inside[:, 1])], np.r_[-_after(-inside[:, 0]), np.inf]
        return np.c_[starts, stops][(starts <= stops) & (starts < np.inf) & (stops > -np.inf)]
    if isinstance(condition, Between):
        return _range(column, condition)
    if is_point(condition):
        point = encode_value(column, condition)
        if not np.isfinite(point):
            raise SumprodError(
                f"{condition!r} is not a value of column {column.name!r}. For an open range use "
                "Between; None alone means missing if model_missing=True and the column had gaps."
            )
        return np.array([[point, point]])
    if isinstance(condition, Mapping):
        raise SumprodError(f"Give column {column.name!r} a value, a set or a Between, not a dict.")
    if isinstance(condition, tuple) and len(condition) == 2 and not column.levels:
        raise SumprodError(
            f"{condition!r} for column {column.name!r} could be a range or two values. "
            "Write Between(low, high) or {one, other}."
        )
    return _merged([interval for part in condition for interval in as_event(column, part)])


def _after(x: Any) -> Any:
    """Return the next number up; a step from 0 must survive arithmetic, so it is not subnormal."""
    return np.where(x == 0, 1e-300, np.where(np.isinf(x), x, np.nextafter(x, np.inf)))


def _merged(intervals: list[np.ndarray]) -> Event:
    merged: list[list[float]] = []
    for start, stop in sorted(map(tuple, intervals)):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], stop)
        else:
            merged.append([start, stop])
    return np.array(merged, float).reshape(-1, 2)


def _range(column: Column, between: Between) -> Event:
    numbers = ordering_numbers(column)
    scale = column if numbers is None else Column(column.name, "real")
    low = -np.inf if between.low is None else encode_value(scale, between.low)
    high = np.inf if between.high is None else encode_value(scale, between.high)
    if not low <= high:
        raise SumprodError(
            f"The range for column {column.name!r} runs from {between.low!r} to {between.high!r}. "
            "Put the lower end first, and use None for an open end."
        )
    low = _after(low) if between.exclude_low else low
    high = -_after(-high) if between.exclude_high else high
    if numbers is not None:
        codes = np.flatnonzero((low <= numbers) & (numbers <= high)).astype(float)
        return np.column_stack([codes, codes])
    return np.array([[low, high]] if low <= high else [], float).reshape(-1, 2)
