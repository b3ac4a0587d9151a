"""Poisson leaves under a Gamma prior on the mean."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import betainc, betaln, gammaln

from sumprod.arrays import BoolArray, FloatArray
from sumprod.leaves.categorical import LEAST_PROBABILITY
from sumprod.leaves.family import CERTAIN

_MOST_COUNT = 1e15


class NegativeBinomial(NamedTuple):
    """A Poisson whose mean is Gamma(shape, rate)."""

    shape: FloatArray
    rate: FloatArray

    def log_density(self, x: FloatArray) -> FloatArray:
        count = np.maximum(x, 0)
        log_ways = -betaln(self.shape, count + 1) - np.log(self.shape + count)
        log_p = log_ways - self.shape * np.log1p(1 / self.rate) - count * np.log1p(self.rate)
        return np.where(x >= 0, log_p, -np.inf)

    def log_tails(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        n_values = np.clip(np.floor(x) + 1, 1, _MOST_COUNT)
        below = np.where(x < 0, 0, betainc(self.shape, n_values, self.rate / (1 + self.rate)))
        above = np.where(x < 0, 1, betainc(n_values, self.shape, 1 / (1 + self.rate)))
        with np.errstate(divide="ignore"):
            return np.log(below), np.log(above)

    def quantile(self, tail: FloatArray, upper: Any) -> FloatArray:
        def is_short(x: FloatArray) -> BoolArray:
            below, above = np.exp(self.log_tails(x))
            return np.where(upper, above > tail, below < tail)

        # Bisect: SciPy's quantile fails when the mean is tiny. The answer is in (low, high].
        low = np.full(np.broadcast_shapes(np.shape(tail), self.shape.shape), -1.0)
        high = low + 2
        while (short := is_short(high) & (high < _MOST_COUNT)).any():
            low, high = np.where(short, high, low), np.where(short, 4 * high, high)
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            short = is_short(middle) & (middle < high)
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return high

    def moments(self) -> tuple[FloatArray, FloatArray]:
        mean = self.shape / self.rate
        return mean, mean * (1 + 1 / self.rate)

    def sample(self, rng: Generator) -> FloatArray:
        return rng.poisson(rng.standard_gamma(self.shape) / self.rate).astype(float)


class Poisson(NamedTuple):
    """The mean is Gamma(shape, rate). Statistics: (1, x). The base measure is 1 / x!."""

    shape: FloatArray
    rate: FloatArray

    def statistics(self, x: FloatArray) -> FloatArray:
        return np.stack([np.ones_like(x), x], axis=-1)

    def posterior(self, statistics: FloatArray) -> "Poisson":
        return Poisson(self.shape + statistics[..., 1], self.rate + statistics[..., 0])

    def _log_normaliser(self) -> FloatArray:
        return gammaln(self.shape) - self.shape * np.log(self.rate)

    def log_marginal(self, statistics: FloatArray) -> FloatArray:
        return self.posterior(statistics)._log_normaliser() - self._log_normaliser()

    def draw(self, rng: Generator) -> FloatArray:
        mean = np.maximum(rng.standard_gamma(self.shape) / self.rate, LEAST_PROBABILITY)
        return np.stack([-mean, np.log(mean)], axis=-1)

    def predictive(self) -> NegativeBinomial:
        return NegativeBinomial(self.shape, self.rate)

    def at(self, parameters: FloatArray) -> NegativeBinomial:
        return NegativeBinomial(np.full_like(self.shape, CERTAIN), -CERTAIN / parameters[..., 0])

    def tuned(self, factor: FloatArray) -> "Poisson":
        return Poisson(self.shape * factor, self.rate * factor)
