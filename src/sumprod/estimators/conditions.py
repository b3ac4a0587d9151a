"""Conditions as users write them: a value, a set of values, or a range."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from sumprod.errors import SumprodError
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


def level_numbers(column: Column) -> np.ndarray | None:
    """Return the levels of a column as numbers, if that is what they are."""
    if column.levels and not any(isinstance(level, str) for level in column.levels):
        return np.array(column.levels, float)
    return None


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
                f"{condition!r} is not a value of column {column.name!r}. To ask about missing "
                "cells, fit with model_missing=True; for an open range, use Between."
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
    numbers = level_numbers(column)
    if numbers is None and column.kind in ("binary", "category"):
        raise SumprodError(
            f"Column {column.name!r} has levels with no order, so it takes no range. "
            "Give a set of levels, or declare it ordinal."
        )
    by_value = numbers is not None and (column.kind != "ordinal" or (np.diff(numbers) > 0).all())
    scale = Column(column.name, "real") if by_value else column
    low = -np.inf if between.low is None else encode_value(scale, between.low)
    high = np.inf if between.high is None else encode_value(scale, between.high)
    if not low <= high:
        raise SumprodError(
            f"The range for column {column.name!r} runs from {between.low!r} to {between.high!r}. "
            "Put the lower end first, and use None for an open end."
        )
    low = _after(low) if between.exclude_low else low
    high = -_after(-high) if between.exclude_high else high
    if numbers is not None and by_value:
        return np.repeat(
            np.flatnonzero((low <= numbers) & (numbers <= high))[:, None] * 1.0, 2, axis=1
        )
    return np.array([[low, high]] if low <= high else [], float).reshape(-1, 2)
