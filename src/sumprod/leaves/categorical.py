"""Categorical leaves under a Dirichlet prior."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.engine.gamma import draw_gammas, log_gamma

# A drawn probability is kept above this, so that its logarithm is safe in single precision.
LEAST_PROBABILITY = 1e-12


class Levels(NamedTuple):
    """A distribution over 0, 1, ..., L - 1."""

    probabilities: FloatArray  # (n_leaves, L)

    def _log_at(self, table: FloatArray, index: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore"):
            return np.log(table[np.arange(len(table)), np.asarray(index).astype(np.intp)])

    def log_density(self, x: FloatArray) -> FloatArray:
        return self._log_at(self.probabilities, x)

    def _tails(self) -> tuple[FloatArray, FloatArray]:
        """Return the mass below and from each of the levels 0 to L."""
        below, above = np.zeros((2, len(self.probabilities), self.probabilities.shape[1] + 1))
        below[:, 1:] = self.probabilities.cumsum(axis=1)
        above[:, -2::-1] = self.probabilities[:, ::-1].cumsum(axis=1)
        return below, above

    def log_tails(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        index = np.clip(np.floor(x) + 1, 0, self.probabilities.shape[1])
        below, above = self._tails()
        return self._log_at(below, index), self._log_at(above, index)

    def quantile(self, tail: FloatArray, upper: Any) -> FloatArray:
        below, above = self._tails()
        tail = np.asarray(tail)[..., None]
        passed = np.where(np.asarray(upper)[..., None], above > tail, below < tail)
        return passed[..., 1:-1].sum(axis=-1).astype(float)

    def moments(self) -> tuple[FloatArray, FloatArray]:
        levels = np.arange(self.probabilities.shape[1])
        mean = self.probabilities @ levels
        return mean, (self.probabilities * (levels - mean[:, None]) ** 2).sum(axis=1)

    def sample(self, rng: Generator) -> FloatArray:
        cumulative = self.probabilities.cumsum(axis=1)  # Atoms end below 1: the rest is latent.
        points = cumulative[:, -1] * (1 - rng.random(len(cumulative)))
        return (cumulative[:, :-1] < points[:, None]).sum(axis=1, dtype=float)


class Categorical(NamedTuple):
    """Statistics: the count of each level."""

    concentration: FloatArray  # (..., L)

    def statistics(self, x: FloatArray) -> FloatArray:
        return 1.0 * (x[..., None] == np.arange(self.concentration.shape[-1]))

    def posterior(self, statistics: FloatArray) -> "Categorical":
        return Categorical(self.concentration + statistics)

    def log_marginal(self, statistics: FloatArray) -> FloatArray:
        prior, total = self.concentration, self.concentration.sum(axis=-1)
        levels = (log_gamma(prior + statistics) - log_gamma(prior)).sum(axis=-1)
        return levels + log_gamma(total) - log_gamma(total + statistics.sum(axis=-1))

    def draw(self, rng: Generator) -> FloatArray:
        return np.log(draw_dirichlet(self.concentration, rng))

    def predictive(self) -> Levels:
        return Levels(self.concentration / self.concentration.sum(axis=-1, keepdims=True))

    def at(self, parameters: FloatArray) -> Levels:
        return Categorical(np.exp(parameters)).predictive()

    def tuned(self, factor: FloatArray) -> "Categorical":
        return Categorical(self.concentration * factor[..., None])


def draw_dirichlet(concentration: FloatArray, rng: Generator) -> FloatArray:
    gammas = draw_gammas(concentration, rng)
    return np.maximum(gammas / gammas.sum(axis=-1, keepdims=True), LEAST_PROBABILITY)
