"""Bernoulli leaves under a Beta prior."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.engine.gamma import draw_gammas, log_gamma
from sumprod.leaves.categorical import LEAST_PROBABILITY, Levels


class Bernoulli(NamedTuple):
    """Statistics: (1, x). Fields are the prior's counts of each value."""

    zeros: FloatArray
    ones: FloatArray

    def statistics(self, x: FloatArray) -> FloatArray:
        return np.stack([np.ones_like(x), x], axis=-1)

    def posterior(self, statistics: FloatArray) -> "Bernoulli":
        n, ones = statistics[..., 0], statistics[..., 1]
        return Bernoulli(self.zeros + np.maximum(n - ones, 0), self.ones + ones)

    def _log_normaliser(self) -> FloatArray:
        return log_gamma(self.zeros) + log_gamma(self.ones) - log_gamma(self.zeros + self.ones)

    def log_marginal(self, statistics: FloatArray) -> FloatArray:
        return self.posterior(statistics)._log_normaliser() - self._log_normaliser()

    def draw(self, rng: Generator) -> FloatArray:
        odds = draw_gammas(self.ones, rng) / np.maximum(draw_gammas(self.zeros, rng), 1e-200)
        odds = np.clip(odds, LEAST_PROBABILITY, 1 / LEAST_PROBABILITY)
        return np.stack([-np.log(1 + odds), np.log(odds)], axis=-1)

    def predictive(self) -> Levels:
        counts = np.stack([self.zeros, self.ones], axis=-1)
        return Levels(counts / (self.zeros + self.ones)[..., None])

    def at(self, parameters: FloatArray) -> Levels:
        return Levels(np.exp(parameters.cumsum(axis=-1)))

    def tuned(self, factor: FloatArray) -> "Bernoulli":
        return Bernoulli(self.zeros * factor, self.ones * factor)
