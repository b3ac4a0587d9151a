"""Leaf families with one value of their parameters, for EM and for gradients.

A leaf's `free` parameters are unconstrained, and as many as its tallies; unused ones stay 0. The
log-likelihood is natural(free) · tallies, up to a constant. Fields broadcast over the leaves.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from sumprod.arrays import FloatArray
from sumprod.leaves.categorical import LEAST_PROBABILITY, Levels
from sumprod.leaves.counts import BinomialLaw, PoissonLaw
from sumprod.leaves.exponential import ExponentialLaw
from sumprod.leaves.family import Law
from sumprod.leaves.gaussian import Normal

FURTHEST_LOG = 40.0  # of an odds, a rate or a spread


class Plugin(Protocol):
    def natural(self, free: FloatArray) -> FloatArray:
        """Return the engine's parameters."""

    def estimate(self, tallies: FloatArray) -> FloatArray:
        """Return the free parameters of greatest likelihood (Trapp 2020, equation 3.23)."""

    def gradient(self, free: FloatArray, tallies: FloatArray) -> FloatArray: ...

    def clipped(self, free: FloatArray) -> FloatArray:
        """Return the nearest parameters that are allowed."""

    def law(self, free: FloatArray) -> Law: ...


def _joined(size: int, *fields: FloatArray) -> FloatArray:
    return np.stack([*fields, *[np.zeros_like(fields[0])] * (size - len(fields))], axis=-1)


def _bounded(free: FloatArray) -> FloatArray:
    return free.clip(-FURTHEST_LOG, FURTHEST_LOG)


def _mean(tallies: FloatArray) -> FloatArray:
    return np.maximum(tallies[..., 1] / tallies[..., 0], LEAST_PROBABILITY)


class BinomialPlugin(NamedTuple):
    """The free parameter is the log-odds. With one trial it is a Bernoulli."""

    trials: FloatArray

    def natural(self, free: FloatArray) -> FloatArray:
        return _joined(2, -self.trials * np.log1p(np.exp(free[..., 0])), free[..., 0])

    def estimate(self, tallies: FloatArray) -> FloatArray:
        return _joined(2, logit(np.minimum(_mean(tallies) / self.trials, 1 - LEAST_PROBABILITY)))

    def gradient(self, free: FloatArray, tallies: FloatArray) -> FloatArray:
        return _joined(2, tallies[..., 1] - tallies[..., 0] * self.trials * expit(free[..., 0]))

    def clipped(self, free: FloatArray) -> FloatArray:
        return _bounded(free)

    def law(self, free: FloatArray) -> Law:
        return BinomialLaw(self.trials + 0 * free[..., 0], expit(free[..., 0]))


class CategoricalPlugin(NamedTuple):
    """The free parameters are logits. One that is -inf stays so, as in an indicator."""

    n_codes: FloatArray  # the rest are padding

    def natural(self, free: FloatArray) -> FloatArray:
        return log_softmax(free, axis=-1)

    def estimate(self, tallies: FloatArray) -> FloatArray:
        shares = np.maximum(tallies / tallies.sum(axis=-1, keepdims=True), LEAST_PROBABILITY)
        return np.where(
            np.arange(shares.shape[-1]) < self.n_codes[:, None], np.log(shares), -np.inf
        )

    def gradient(self, free: FloatArray, tallies: FloatArray) -> FloatArray:
        tallies = np.where(free > -np.inf, tallies, 0)
        return tallies - tallies.sum(axis=-1, keepdims=True) * softmax(free, axis=-1)

    def clipped(self, free: FloatArray) -> FloatArray:
        return np.where(free > -np.inf, _bounded(free), free)

    def law(self, free: FloatArray) -> Law:
        return Levels(softmax(free, axis=-1))


class GaussianPlugin(NamedTuple):
    """The free parameters are the mean and the log of the standard deviation."""

    least_spread: FloatArray

    def natural(self, free: FloatArray) -> FloatArray:
        mean, precision = free[..., 0], np.exp(-2 * free[..., 1])
        constant = -free[..., 1] - (np.log(2 * np.pi) + precision * mean**2) / 2
        return _joined(3, constant, precision * mean, -precision / 2)

    def estimate(self, tallies: FloatArray) -> FloatArray:
        mean, square = tallies[..., 1] / tallies[..., 0], tallies[..., 2] / tallies[..., 0]
        return _joined(3, mean, np.log(np.maximum(square - mean**2, self.least_spread**2)) / 2)

    def gradient(self, free: FloatArray, tallies: FloatArray) -> FloatArray:
        n, total, squares = np.moveaxis(tallies, -1, 0)
        mean, precision = free[..., 0], np.exp(-2 * free[..., 1])
        scatter = squares - 2 * mean * total + n * mean**2
        return _joined(3, precision * (total - n * mean), precision * scatter - n)

    def clipped(self, free: FloatArray) -> FloatArray:
        log_spread = free[..., 1].clip(np.log(self.least_spread), FURTHEST_LOG)
        return _joined(3, free[..., 0].clip(-1e6, 1e6), log_spread)

    def law(self, free: FloatArray) -> Law:
        return Normal(free[..., 0], np.exp(free[..., 1]))


class PoissonPlugin(NamedTuple):
    """The free parameter is the log of the mean."""

    most_mean: FloatArray

    def natural(self, free: FloatArray) -> FloatArray:
        return _joined(2, -np.exp(free[..., 0]), free[..., 0])

    def estimate(self, tallies: FloatArray) -> FloatArray:
        return self.clipped(_joined(2, np.log(_mean(tallies))))

    def gradient(self, free: FloatArray, tallies: FloatArray) -> FloatArray:
        return _joined(2, tallies[..., 1] - tallies[..., 0] * np.exp(free[..., 0]))

    def clipped(self, free: FloatArray) -> FloatArray:
        return _joined(2, free[..., 0].clip(-FURTHEST_LOG, np.log(self.most_mean)))

    def law(self, free: FloatArray) -> Law:
        return PoissonLaw(np.exp(free[..., 0]))


class ExponentialPlugin(NamedTuple):
    """The values start at 0. The free parameter is the log of their mean."""

    least_spread: FloatArray

    def natural(self, free: FloatArray) -> FloatArray:
        return _joined(2, -free[..., 0], -np.exp(-free[..., 0]))

    def estimate(self, tallies: FloatArray) -> FloatArray:
        return self.clipped(_joined(2, np.log(_mean(tallies))))

    def gradient(self, free: FloatArray, tallies: FloatArray) -> FloatArray:
        return _joined(2, tallies[..., 1] * np.exp(-free[..., 0]) - tallies[..., 0])

    def clipped(self, free: FloatArray) -> FloatArray:
        return _joined(2, free[..., 0].clip(np.log(self.least_spread), FURTHEST_LOG))

    def law(self, free: FloatArray) -> Law:
        return ExponentialLaw(0 * free[..., 0], np.exp(free[..., 0]))
