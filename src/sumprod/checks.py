"""Checks of the plain settings that learners take."""

from collections.abc import Collection, Hashable
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.random import Generator

from sumprod.errors import SumprodError


def _shown(value: Any) -> str:
    return " ".join(repr(value).split())[:80]


def generator(random_state: Any) -> Generator:
    """Accept what scikit-learn accepts, and NumPy's generators."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**32, size=4, dtype=np.int64)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise SumprodError(
            "random_state must be None, a whole number from 0 or a generator, "
            f"not {random_state!r}."
        ) from None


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
