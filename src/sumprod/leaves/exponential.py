"""Exponential leaves under a Gamma prior on the rate."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from sumprod.arrays import FloatArray
from sumprod.leaves.family import log_complement


def _log_above(tail: FloatArray, upper: Any) -> FloatArray:
    with np.errstate(divide="ignore"):
        return np.where(upper, np.log(tail), np.log1p(-tail))


class ExponentialLaw(NamedTuple):
    """P(X > x) = exp(-(x - origin) / scale)."""

    origin: FloatArray
    scale: FloatArray

    def curve(self) -> FloatArray:
        return np.stack([-np.log(self.scale), self.origin, 1 / self.scale, 0 * self.scale], axis=-1)

    def fine_width(self) -> FloatArray:
        return 0.3 * self.scale

    def log_density(self, x: FloatArray) -> FloatArray:
        inside = (self.origin - x) / self.scale - np.log(self.scale)
        return np.where(x >= self.origin, inside, -np.inf)

    def log_tails(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        above = np.minimum(self.origin - x, 0) / self.scale
        return log_complement(above), above

    def quantile(self, tail: FloatArray, upper: Any) -> FloatArray:
        return self.origin - self.scale * _log_above(tail, upper)

    def moments(self) -> tuple[FloatArray, FloatArray]:
        return self.origin + self.scale, self.scale**2

    def sample(self, rng: Generator) -> FloatArray:
        return self.origin + rng.exponential(self.scale)


class Lomax(NamedTuple):
    """P(X > x) = (1 + (x - origin) / scale)^-shape."""

    origin: FloatArray
    scale: FloatArray
    shape: FloatArray

    def curve(self) -> FloatArray:
        """Return the engine's parameters of a decay."""
        height = np.log(self.shape / self.scale)
        return np.stack([height, self.origin, 1 / self.scale, self.shape + 1], axis=-1)

    def fine_width(self) -> FloatArray:
        """Return the widest interval whose mass three-point quadrature gives to 1e-9."""
        return 0.3 * self.scale / (self.shape + 4)

    def _log_growth(self, x: FloatArray) -> FloatArray:
        return np.log1p(np.maximum(x - self.origin, 0) / self.scale)

    def log_density(self, x: FloatArray) -> FloatArray:
        inside = np.log(self.shape / self.scale) - (self.shape + 1) * self._log_growth(x)
        return np.where(x >= self.origin, inside, -np.inf)

    def log_tails(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        above = -self.shape * self._log_growth(x)
        return log_complement(above), above

    def quantile(self, tail: FloatArray, upper: Any) -> FloatArray:
        return self.origin + self.scale * np.expm1(-_log_above(tail, upper) / self.shape)

    def moments(self) -> tuple[FloatArray, FloatArray]:
        excess = self.scale / (self.shape - 1)
        return self.origin + excess, excess**2 * self.shape / (self.shape - 2)

    def sample(self, rng: Generator) -> FloatArray:
        return self.origin + self.scale * rng.pareto(self.shape)


class Exponential(NamedTuple):
    """x - origin ~ Exponential(λ) and λ ~ Gamma(shape, rate). Statistics: (1, x)."""

    origin: FloatArray
    shape: FloatArray  # above 2, so that an empty leaf has a variance
    rate: FloatArray

    def statistics(self, x: FloatArray) -> FloatArray:
        return np.stack([np.ones_like(x), x], axis=-1)

    def posterior(self, statistics: FloatArray) -> "Exponential":
        n, total = statistics[..., 0], statistics[..., 1]
        rate = self.rate + np.maximum(total - n * self.origin, 0)
        return Exponential(np.broadcast_to(self.origin, rate.shape), self.shape + n, rate)

    def _log_normaliser(self) -> FloatArray:
        return gammaln(self.shape) - self.shape * np.log(self.rate)

    def log_marginal(self, statistics: FloatArray) -> FloatArray:
        return self.posterior(statistics)._log_normaliser() - self._log_normaliser()

    def draw(self, rng: Generator) -> FloatArray:
        rate = rng.standard_gamma(self.shape) / self.rate
        return np.stack([np.log(rate) + rate * self.origin, -rate], axis=-1)

    def predictive(self) -> Lomax:
        return Lomax(self.origin, self.rate, self.shape)

    def at(self, parameters: FloatArray) -> ExponentialLaw:
        return ExponentialLaw(self.origin, -1 / parameters[..., 1])

    def tuned(self, factor: FloatArray) -> "Exponential":
        """Scale how alike the leaves' rates are; an empty leaf keeps its mean."""
        shape = 3 + (self.shape - 3) * factor
        return Exponential(self.origin, shape, self.rate * (shape - 1) / (self.shape - 1))
