"""What laws over the counts 0, 1, 2, ... have in common, and the two with fixed parameters."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import betainc, gammainc, gammaincc, gammaln, xlog1py, xlogy

from sumprod.arrays import BoolArray, FloatArray
from sumprod.leaves.family import Law, Tails

_MOST_COUNT = 1e15


def n_up_to(x: FloatArray) -> FloatArray:
    """Return how many counts are at most x, kept where special functions are defined."""
    return np.clip(np.floor(x) + 1, 1, _MOST_COUNT)


def count_tails(x: FloatArray, below: FloatArray, above: FloatArray) -> Tails:
    with np.errstate(divide="ignore"):
        return np.log(np.where(x < 0, 0, below)), np.log(np.where(x < 0, 1, above))


def count_quantile(law: Law, tail: FloatArray, upper: Any) -> FloatArray:
    """Bisect: SciPy's quantiles fail when the mean is tiny."""

    def is_short(x: FloatArray) -> BoolArray:
        below, above = np.exp(law.log_tails(x))
        return np.where(upper, above > tail, below < tail)

    low = np.full(np.broadcast_shapes(np.shape(tail), law.moments()[0].shape), -1.0)
    high = low + 2  # The answer is in (low, high].
    while (short := is_short(high) & (high < _MOST_COUNT)).any():
        low, high = np.where(short, high, low), np.where(short, 4 * high, high)
    while (high - low > 1).any():
        middle = np.ceil((low + high) / 2)
        short = is_short(middle) & (middle < high)
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return high


class PoissonLaw(NamedTuple):
    mean: FloatArray

    def log_density(self, x: FloatArray) -> FloatArray:
        count = np.maximum(x, 0)
        return np.where(x >= 0, xlogy(count, self.mean) - self.mean - gammaln(count + 1), -np.inf)

    def log_tails(self, x: FloatArray) -> Tails:
        return count_tails(x, gammaincc(n_up_to(x), self.mean), gammainc(n_up_to(x), self.mean))

    def quantile(self, tail: FloatArray, upper: Any) -> FloatArray:
        return count_quantile(self, tail, upper)

    def moments(self) -> tuple[FloatArray, FloatArray]:
        return self.mean, self.mean

    def sample(self, rng: Generator) -> FloatArray:
        return rng.poisson(self.mean).astype(float)


class BinomialLaw(NamedTuple):
    trials: FloatArray
    chance: FloatArray

    def log_density(self, x: FloatArray) -> FloatArray:
        n, k = self.trials, np.clip(x, 0, self.trials)
        log_ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        log_p = log_ways + xlogy(k, self.chance) + xlog1py(n - k, -self.chance)
        return np.where(x == k, log_p, -np.inf)

    def log_tails(self, x: FloatArray) -> Tails:
        k, is_all = np.minimum(n_up_to(x), self.trials), x >= self.trials
        below = np.where(is_all, 1, betainc(self.trials - k + 1, k, 1 - self.chance))
        above = np.where(is_all, 0, betainc(k, self.trials - k + 1, self.chance))
        return count_tails(x, below, above)

    def quantile(self, tail: FloatArray, upper: Any) -> FloatArray:
        return count_quantile(self, tail, upper)

    def moments(self) -> tuple[FloatArray, FloatArray]:
        return self.trials * self.chance, self.trials * self.chance * (1 - self.chance)

    def sample(self, rng: Generator) -> FloatArray:
        return rng.binomial(self.trials.astype(np.int64), self.chance).astype(float)
