"""Numbers that come with their uncertainty."""

from numbers import Real
from typing import Any, NamedTuple

from sumprod.errors import SumprodError


class Interval(NamedTuple):
    """An answer, and the central credible interval of it over draws of the parameters."""

    estimate: Any
    lower: Any
    upper: Any


class Estimate(float):
    """A number with the standard error of its Monte Carlo estimate, which is 0 if it is exact."""

    standard_error: float

    def __new__(cls, value: float, standard_error: float = 0.0) -> "Estimate":
        estimate = super().__new__(cls, value)
        estimate.standard_error = standard_error
        return estimate


def check_level(level: Any) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise SumprodError(f"interval must lie between 0 and 1, such as 0.9, not {level!r}.")
