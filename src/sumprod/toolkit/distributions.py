"""Leaf nodes: each a distribution over one named column."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sumprod.checks import require_number, require_whole
from sumprod.errors import SumprodError
from sumprod.leaves.column import ColumnLeaves
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.leaves.parametric import MOST_COUNT
from sumprod.table.frames import plain_name
from sumprod.table.levels import plain_level
from sumprod.table.schema import Column, Level, Name
from sumprod.toolkit.nodes import Node

_LARGEST, _SMALLEST = 1e150, 1e-150  # Their squares are still floats.
_LEVELS_SHOWN = 6


class Leaf(Node):
    """A distribution over one column."""

    column: Name
    family: str
    parameters: tuple[str, ...]  # the attributes that say which of its family it is

    def _begin(self, column: Hashable, name: str | None, **fields: Any) -> None:
        if not isinstance(column, str | int | np.integer):
            raise SumprodError(
                f"A {type(self).__name__} takes one column's name first, not {column!r:.60}."
            )
        self._set(column=plain_name(column), columns=(plain_name(column),), name=name, **fields)

    def _details(self) -> str:
        shown = (f"{name}={getattr(self, name):.6g}" for name in self.parameters)
        return ", ".join([repr(self.column), *shown])


class Gaussian(Leaf):
    """A normal distribution, on a real column."""

    family, parameters = "gaussian", ("mean", "std")
    mean: float
    std: float

    def __init__(
        self, column: Hashable, mean: float = 0.0, std: float = 1.0, *, name: str | None = None
    ) -> None:
        mean = require_number("A Gaussian's mean", mean, -_LARGEST, _LARGEST)
        std = require_number("A Gaussian's std", std, _SMALLEST, _LARGEST)
        self._begin(column, name, mean=mean, std=std)


class Exponential(Leaf):
    """The density is rate · exp(-rate · x), from 0 up."""

    family, parameters = "exponential", ("rate",)
    rate: float

    def __init__(self, column: Hashable, rate: float = 1.0, *, name: str | None = None) -> None:
        rate = require_number("An Exponential's rate", rate, _SMALLEST, _LARGEST)
        self._begin(column, name, rate=rate)


class Poisson(Leaf):
    """Counts whose mean is `rate`, on an integer column."""

    family, parameters = "poisson", ("rate",)
    rate: float

    def __init__(self, column: Hashable, rate: float = 1.0, *, name: str | None = None) -> None:
        rate = require_number("A Poisson's rate", rate, _SMALLEST, MOST_COUNT)
        self._begin(column, name, rate=rate)


class Binomial(Leaf):
    """The successes in `n` trials of chance `p`, which is strictly between 0 and 1."""

    family, parameters = "binomial", ("n", "p")
    n: int
    p: float

    def __init__(
        self, column: Hashable, n: int, p: float = 0.5, *, name: str | None = None
    ) -> None:
        n = require_whole("A Binomial's n", n, 1, MOST_COUNT)
        if require_number("A Binomial's p", p, 0, 1) in (0, 1):
            raise SumprodError("A Binomial's p must not be 0 or 1. Use an Indicator for certainty.")
        self._begin(column, name, n=n, p=float(p))


class Categorical(Leaf):
    """`probabilities` is a dict by level, or a list for the levels 0, 1, 2, ...

    A level that it leaves out has probability 0, and keeps it under EM and gradients.
    """

    family = "categorical"
    _pairs: tuple[tuple[Level, float], ...]

    def __init__(
        self,
        column: Hashable,
        probabilities: Mapping[Any, float] | Sequence[float],
        *,
        name: str | None = None,
    ) -> None:
        if not pd.api.types.is_list_like(probabilities, allow_sets=False):
            raise SumprodError("A Categorical takes a dict of probabilities by level, or a list.")
        given = (
            probabilities.items() if hasattr(probabilities, "items") else enumerate(probabilities)
        )
        pairs = [(_level(key), require_number("A probability", p, 0, 1)) for key, p in given]
        total = sum(dict(pairs).values())
        if abs(total - 1) > 1e-6:
            raise SumprodError(
                f"The probabilities of a leaf on {column!r} add up to {total:g}. Make that 1."
            )
        self._begin(column, name, _pairs=tuple((level, p / total) for level, p in pairs))

    @property
    def probabilities(self) -> dict[Level, float]:
        return dict(self._pairs)

    def _details(self) -> str:
        shown = [f"{level!r}: {p:.6g}" for level, p in self._pairs[:_LEVELS_SHOWN]]
        shown += ["..."] * (len(self._pairs) > _LEVELS_SHOWN)
        return f"{self.column!r}, {{{', '.join(shown)}}}"


class Bernoulli(Categorical):
    """The level 1, or True, has probability `p`."""

    parameters = ("p",)
    p: float

    def __init__(self, column: Hashable, p: float = 0.5, *, name: str | None = None) -> None:
        p = require_number("A Bernoulli's p", p, 0, 1)
        self._begin(column, name, p=p, _pairs=((0, 1 - p), (1, p)))

    _details = Leaf._details


class Indicator(Categorical):
    """It is 1 where its column has this `value`, and 0 elsewhere (Trapp 2020, definition 3.1)."""

    value: Level

    def __init__(self, column: Hashable, value: Any, *, name: str | None = None) -> None:
        self._begin(column, name, value=_level(value), _pairs=((_level(value), 1.0),))

    def _details(self) -> str:
        return f"{self.column!r}, {self.value!r}"


class Learned(Leaf):
    """A learned model's leaf that no plain family describes: it may have bounds, skew or atoms.

    It is leaf `index` of `leaves`. Its `mean` and `std` are in codes for an ordinal column, and in
    seconds for dates.
    """

    family, parameters = "learned", ("mean", "std")
    description: Column
    leaves: NumberLeaves
    index: int

    def __init__(self, description: Column, leaves: ColumnLeaves, index: int) -> None:
        self._begin(description.name, None, description=description, leaves=leaves, index=index)

    @property
    def mean(self) -> float:
        return float(self.leaves.moments[0][self.index])

    @property
    def std(self) -> float:
        return float(self.leaves.moments[1][self.index] ** 0.5)


def _level(value: Any) -> Level:
    if not pd.api.types.is_scalar(value) or pd.isna(value):
        raise SumprodError(f"A level is one word or number, and not missing: not {value!r:.60}.")
    return plain_level(value)
