"""The contract that every leaf family meets.

A family is a conjugate prior over an exponential family: log p(x) = θ · statistics(x) + base(x).
Its fields are arrays that broadcast over leaves. Statistics and parameters add one last axis.
"""

from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray, IntArray

Fields = TypeVar("Fields")
Tails = tuple[FloatArray, FloatArray]  # log P(X ≤ x) and log P(X > x)


class Law(Protocol):
    """A distribution for each leaf. Arguments broadcast against the leaves."""

    def log_density(self, x: FloatArray) -> FloatArray: ...

    def log_tails(self, x: FloatArray) -> Tails: ...

    def quantile(self, tail: FloatArray, upper: Any) -> FloatArray:
        """Return the x that has probability `tail` below it, or above it where `upper`."""

    def moments(self) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the variance."""

    def sample(self, rng: Generator) -> FloatArray: ...


class Family(Protocol):
    def statistics(self, x: FloatArray) -> FloatArray: ...

    def posterior(self, statistics: FloatArray) -> Self: ...

    def log_marginal(self, statistics: FloatArray) -> FloatArray:
        """Return log ∫ exp(θ · statistics) p(θ) dθ."""

    def draw(self, rng: Generator) -> FloatArray:
        """Return natural parameters θ."""

    def predictive(self) -> Law: ...

    def at(self, parameters: FloatArray) -> Law:
        """Return the distribution that has these natural parameters."""

    def tuned(self, factor: FloatArray) -> Self:
        """Return the prior with its one learnable hyperparameter multiplied by `factor`."""


def take(fields: Fields, leaves: IntArray | slice) -> Fields:
    """Select leaves of a family or a law."""
    return type(fields)(*(field[leaves] for field in fields))  # type: ignore[attr-defined]


def log_complement(log_p: FloatArray) -> FloatArray:
    """Return log(1 - p)."""
    with np.errstate(divide="ignore"):
        return np.log(-np.expm1(np.minimum(log_p, 0.0)))


def _smaller_tails(at_lower: Tails, at_upper: Tails) -> tuple[BoolArray, FloatArray, FloatArray]:
    """An interval is a tail less a tail. Choose the side that loses less to cancellation.

    Return whether that is the right side, the tail with the interval, and the tail without it.
    """
    (below_lower, above_lower), (below_upper, above_upper) = at_lower, at_upper
    right = above_lower < below_upper
    outer = np.where(right, above_lower, below_upper)
    return right, outer, np.where(right, above_upper, below_lower)


def log_mass(law: Law, lower: FloatArray, upper: FloatArray) -> FloatArray:
    """Return log P(lower < X ≤ upper)."""
    _, outer, inner = _smaller_tails(law.log_tails(lower), law.log_tails(upper))
    return outer + log_complement(inner - np.maximum(outer, -1e300))


def sample_between(law: Law, lower: FloatArray, upper: FloatArray, rng: Generator) -> FloatArray:
    """Draw one value a leaf given lower < X ≤ upper; a plain draw that misses is inverted."""
    x = law.sample(rng)
    missed = np.flatnonzero((x <= lower) | (x > upper))
    if len(missed):
        law = take(law, missed)
        right, log_outer, log_inner = _smaller_tails(law.log_tails(lower), law.log_tails(upper))
        outer, inner = np.exp(log_outer), np.exp(log_inner)
        tail = inner + (outer - inner) * rng.random(len(missed))
        edge = np.where(right, lower, upper)  # All the mass of a tail too thin for floats is here.
        found = np.where(tail > 1e-300, law.quantile(np.maximum(tail, 1e-300), right), edge)
        x[missed] = np.clip(found, lower, upper)
    return x
