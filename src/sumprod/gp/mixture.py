"""The predictive distribution: a mixture of Gaussians for each row."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from sumprod.arrays import FloatArray

_MOST_STEPS = 200
_TOLERANCE = 1e-12
_HALVE_EVERY = 4  # steps, whatever Newton's step is: it can circle between modes


class Mixture(NamedTuple):
    log_weights: FloatArray  # (n_rows, n_components)
    means: FloatArray
    variances: FloatArray

    def mean(self) -> FloatArray:
        """Equation 6.9."""
        return np.vecdot(np.exp(self.log_weights), self.means)

    def variance(self) -> FloatArray:
        """Equation 6.10."""
        spread = (self.means - self.mean()[:, None]) ** 2
        return np.vecdot(np.exp(self.log_weights), self.variances + spread)

    def log_density(self, targets: FloatArray) -> FloatArray:
        squares = (targets[:, None] - self.means) ** 2 / self.variances
        terms = self.log_weights - 0.5 * (squares + np.log(2 * np.pi * self.variances))
        return logsumexp(terms, axis=1)

    def pooled(self, count: int) -> "Mixture":
        """Return the even mixture of each `count` rows in turn."""
        weights, *moments = (field.reshape(-1, count * field.shape[1]) for field in self)
        return Mixture(weights - np.log(count), *moments)

    def quantile(self, q: float) -> FloatArray:
        """Invert the cdf by Newton's method, halving a bracket wherever a step would leave it."""
        if q > 0.5:  # Only the lower tail of a cdf is precise.
            return -self._replace(means=-self.means).quantile(1 - q)
        if q == 0:
            return np.full(len(self.means), -np.inf)
        weights, widths = np.exp(self.log_weights), np.sqrt(self.variances)
        own = self.means + widths * ndtri(q)
        low, high, x = own.min(axis=1), own.max(axis=1), np.vecdot(weights, own)
        rows = np.arange(len(x))
        for step in range(_MOST_STEPS):
            z = (x[rows, None] - self.means[rows]) / widths[rows]
            gap = np.vecdot(weights[rows], ndtr(z)) - q
            slope = np.vecdot(weights[rows], np.exp(-0.5 * z**2) / widths[rows])
            low[rows[gap < 0]], high[rows[gap > 0]] = x[rows[gap < 0]], x[rows[gap > 0]]
            width = high[rows] - low[rows]
            is_open = (abs(gap) > _TOLERANCE * q) & (width > 4 * np.spacing(abs(x[rows])))
            rows, gap, slope = rows[is_open], gap[is_open], slope[is_open]
            if not len(rows):
                break
            guess = x[rows] - gap * np.sqrt(2 * np.pi) / np.maximum(slope, 1e-300)
            inside = (low[rows] < guess) & (guess < high[rows]) & ((step + 1) % _HALVE_EVERY > 0)
            x[rows] = np.where(inside, guess, (low[rows] + high[rows]) / 2)
        return x
