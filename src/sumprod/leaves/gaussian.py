"""Gaussian leaves under a normal-inverse-gamma prior (Trapp 2020, appendix C.1)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, log_ndtr, ndtri, stdtrit

from sumprod.arrays import BoolArray, FloatArray
from sumprod.engine.student import log_upper_tail
from sumprod.leaves.family import Tails, log_complement

_WIDEST = 10.0  # A prior that no leaf uses could drift so wide as to spoil every mean.
_FARTHEST = 1e150  # scales from the centre; it is squared
_LOG_2PI = np.log(2 * np.pi)


def _either_side(is_left: BoolArray, log_beyond: FloatArray) -> Tails:
    """Return the log-tails of a symmetric law, given the smaller."""
    log_within = log_complement(log_beyond)
    return np.where(is_left, log_beyond, log_within), np.where(is_left, log_within, log_beyond)


class Student(NamedTuple):
    centre: FloatArray
    scale: FloatArray
    dof: FloatArray

    def _log_peak(self) -> FloatArray:
        """Large gamma functions cancel in their ratio, so there Stirling's series takes over."""
        half, z = self.dof / 2, 1 / self.dof
        ratio = gammaln(half + 0.5) - gammaln(half) - np.log(half) / 2
        series = z * (-1 / 4 + z * z * (1 / 24 - z * z / 20))
        return np.where(self.dof > 100, series, ratio) - _LOG_2PI / 2

    def fine_width(self) -> FloatArray:
        """Return the widest interval whose mass three-point quadrature gives to 1e-9 · |log p|."""
        return self.scale * np.minimum(0.15, 0.45 / np.cbrt(self.dof))

    def curve(self) -> FloatArray:
        """Return the engine's parameters of a bell."""
        height, sharpness = self._log_peak() - np.log(self.scale), 1 / self.scale / self.dof**0.5
        return np.stack([height, self.centre, sharpness, (self.dof + 1) / 2], axis=-1)

    def log_density(self, x: FloatArray) -> FloatArray:
        height, centre, sharpness, power = np.moveaxis(self.curve(), -1, 0)
        return height - power * np.log1p((sharpness * (x - centre)) ** 2)

    def log_beyond(self, x: FloatArray) -> FloatArray:
        """Return the log of the smaller tail."""
        t = abs(x - self.centre) / self.scale
        beyond = log_upper_tail(np.minimum(t, _FARTHEST), self.dof, self._log_peak())
        return np.where(t == np.inf, -np.inf, beyond)

    def log_tails(self, x: FloatArray) -> Tails:
        return _either_side(x < self.centre, self.log_beyond(x))

    def quantile(self, tail: FloatArray, upper: Any) -> FloatArray:
        return self.centre + np.where(upper, -1, 1) * self.scale * stdtrit(self.dof, tail)

    def moments(self) -> tuple[FloatArray, FloatArray]:
        return self.centre, self.scale**2 * self.dof / (self.dof - 2)

    def sample(self, rng: Generator) -> FloatArray:
        return self.centre + self.scale * rng.standard_t(self.dof)


class Normal(NamedTuple):
    centre: FloatArray
    scale: FloatArray

    def fine_width(self) -> FloatArray:
        """As Student's, within five scales; to hold to that further out would tabulate all."""
        return 0.1 * self.scale

    def curve(self) -> FloatArray:
        height, sharpness = -np.log(self.scale) - _LOG_2PI / 2, 0.5**0.5 / self.scale
        return np.stack([height, self.centre, sharpness, np.zeros_like(height)], axis=-1)

    def _standardised(self, x: FloatArray) -> FloatArray:
        z = (x - self.centre) / self.scale
        return np.where(np.isinf(x), x, np.clip(z, -_FARTHEST, _FARTHEST))

    def log_density(self, x: FloatArray) -> FloatArray:
        return -np.log(self.scale) - (_LOG_2PI + self._standardised(x) ** 2) / 2

    def log_beyond(self, x: FloatArray) -> FloatArray:
        return log_ndtr(-abs(self._standardised(x)))

    def log_tails(self, x: FloatArray) -> Tails:
        return _either_side(x < self.centre, self.log_beyond(x))

    def quantile(self, tail: FloatArray, upper: Any) -> FloatArray:
        return self.centre + np.where(upper, -1, 1) * self.scale * ndtri(tail)

    def moments(self) -> tuple[FloatArray, FloatArray]:
        return self.centre, self.scale**2

    def sample(self, rng: Generator) -> FloatArray:
        return rng.normal(self.centre, self.scale)


class Gaussian(NamedTuple):
    """σ² ~ InverseGamma(shape, rate) and μ ~ N(mean, σ² / strength). Statistics: (1, x, x²)."""

    mean: FloatArray
    strength: FloatArray
    shape: FloatArray
    rate: FloatArray

    def statistics(self, x: FloatArray) -> FloatArray:
        return np.stack([np.ones_like(x), x, x * x], axis=-1)

    def posterior(self, statistics: FloatArray) -> "Gaussian":
        n, total, squares = statistics[..., 0], statistics[..., 1], statistics[..., 2]
        strength = self.strength + n
        mean = (self.strength * self.mean + total) / strength
        scatter = squares + self.strength * self.mean**2 - strength * mean**2
        return Gaussian(mean, strength, self.shape + n / 2, self.rate + np.maximum(scatter, 0) / 2)

    def _log_normaliser(self) -> FloatArray:
        return gammaln(self.shape) - self.shape * np.log(self.rate) - np.log(self.strength) / 2

    def log_marginal(self, statistics: FloatArray) -> FloatArray:
        gain = self.posterior(statistics)._log_normaliser() - self._log_normaliser()
        return gain - statistics[..., 0] * _LOG_2PI / 2

    def draw(self, rng: Generator) -> FloatArray:
        precision = rng.standard_gamma(self.shape) / self.rate
        mean = self.mean + rng.standard_normal(precision.shape) / np.sqrt(self.strength * precision)
        constant = (np.log(precision) - _LOG_2PI - precision * mean**2) / 2
        return np.stack([constant, precision * mean, -precision / 2], axis=-1)

    def predictive(self) -> Student:
        scale = np.sqrt(self.rate / self.shape * (1 + 1 / self.strength))
        return Student(self.mean, scale, 2 * self.shape)

    def at(self, parameters: FloatArray) -> Normal:
        variance = -0.5 / parameters[..., 2]
        return Normal(parameters[..., 1] * variance, variance**0.5)

    def tuned(self, factor: FloatArray) -> "Gaussian":
        """Scale a leaf's typical variance; the spread of the leaves' means stays as it is."""
        factor = np.minimum(factor, _WIDEST)
        return self._replace(strength=self.strength * factor, rate=self.rate * factor)
