"""Poisson leaves under a Gamma prior on the mean."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import betainc, betaln, gammaln

from sumprod.arrays import FloatArray
from sumprod.leaves.categorical import LEAST_PROBABILITY
from sumprod.leaves.counts import PoissonLaw, count_quantile, count_tails, n_up_to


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
        below = betainc(self.shape, n_up_to(x), self.rate / (1 + self.rate))
        return count_tails(x, below, betainc(n_up_to(x), self.shape, 1 / (1 + self.rate)))

    def quantile(self, tail: FloatArray, upper: Any) -> FloatArray:
        return count_quantile(self, tail, upper)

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

    def at(self, parameters: FloatArray) -> PoissonLaw:
        return PoissonLaw(-parameters[..., 0])

    def tuned(self, factor: FloatArray) -> "Poisson":
        return Poisson(self.shape * factor, self.rate * factor)
