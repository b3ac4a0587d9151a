"""Checks of the plain settings that learners take."""

from collections.abc import Collection, Hashable
from math import inf
from numbers import Integral, Real
from typing import Any

from sumprod.errors import SumprodError


def _shown(value: Any) -> str:
    return " ".join(repr(value).split())[:80]


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not (isinstance(value, Hashable) and value in choices):
        raise SumprodError(
            f"{name} must be {' or '.join(map(repr, choices))}, not {_shown(value)}."
        )


def require_number(name: str, value: Any, least: float, greatest: float) -> float:
    return float(_require(name, value, least, greatest, Real, "a number"))


def require_whole(name: str, value: Any, least: int, greatest: float = inf) -> int:
    """Return a plain int: a narrow NumPy integer would overflow when sizes are multiplied."""
    return int(_require(name, value, least, greatest, Integral, "a whole number"))


def _require(name: str, value: Any, least: float, greatest: float, kind: Any, noun: str) -> Any:
    if isinstance(value, bool) or not (isinstance(value, kind) and least <= value <= greatest):
        span = f"from {least:g} to {greatest:g}" if greatest < inf else f"of at least {least:g}"
        raise SumprodError(f"{name} must be {noun} {span}, not {_shown(value)}.")
    return value
