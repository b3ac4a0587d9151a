"""The prior over an infinite tree's leaves, and the paper's Normal-Normal family."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.engine.layout import QUADRATIC
from sumprod.leaves.domain import Domain
from sumprod.leaves.gaussian import Normal
from sumprod.leaves.prior import Group, LeafPrior, Option

_LEAF_VARIANCE = 0.1  # on the latent axis, where the whole column has 1, until it is learned


class NormalNormal(NamedTuple):
    """x ~ N(μ, variance) and μ ~ N(mean, variance / strength). Statistics: (1, x, x²)."""

    mean: FloatArray
    strength: FloatArray
    variance: FloatArray

    def statistics(self, x: FloatArray) -> FloatArray:
        return x[..., None] ** np.arange(3)

    def posterior(self, statistics: FloatArray) -> "NormalNormal":
        strength = self.strength + statistics[..., 0]
        mean = (self.strength * self.mean + statistics[..., 1]) / strength
        return NormalNormal(mean, strength, self.variance + 0 * mean)

    def log_marginal(self, statistics: FloatArray) -> FloatArray:
        n, squares, after = statistics[..., 0], statistics[..., 2], self.posterior(statistics)
        scatter = squares + self.strength * self.mean**2 - after.strength * after.mean**2
        log_volume = n * np.log(2 * np.pi * self.variance) + np.log(after.strength / self.strength)
        return -(log_volume + np.maximum(scatter, 0) / self.variance) / 2

    def draw(self, rng: Generator) -> FloatArray:
        mean, precision = rng.normal(self.mean, self._mean_variance() ** 0.5), 1 / self.variance
        constant = np.log(precision / 2 / np.pi) - precision * mean**2
        return np.stack([constant, 2 * precision * mean, -precision], axis=-1) / 2

    def _mean_variance(self) -> FloatArray:
        return self.variance / self.strength

    def predictive(self) -> Normal:
        return Normal(self.mean, np.sqrt(self.variance + self._mean_variance()))

    def at(self, parameters: FloatArray) -> Normal:
        return Normal(parameters[..., 1] * self.variance, np.sqrt(self.variance))

    def tuned(self, factor: FloatArray) -> "NormalNormal":
        """Scale the leaves' variance, up to twice the column's; their means keep their spread."""
        factor = np.minimum(factor, 2 / _LEAF_VARIANCE)
        return NormalNormal(self.mean, self.strength * factor, self.variance * factor)


class TreePrior(LeafPrior):
    """A number on its latent axis has Gaussian leaves only, with a `known_variance` or without."""

    def __init__(self, domains: Sequence[Domain], thesis: bool, known_variance: bool) -> None:
        super().__init__(domains, thesis)
        self.known_variance = known_variance
        self.groups = tuple(map(self._only_gaussian, self.groups))

    def with_groups(self, groups: Iterable[Group]) -> "TreePrior":
        prior = copy(self)
        prior.groups = tuple(groups)
        return prior

    def form_of(self, group: Group) -> int:
        return int(self.form[group.variables[0]])

    def _only_gaussian(self, group: Group) -> Group:
        if self.form_of(group) != QUADRATIC:
            return group
        if not self.known_variance:
            return group._replace(options=group.options[:1])
        variance = np.full(len(group.variables), _LEAF_VARIANCE)
        return group._replace(options=(Option(NormalNormal(0 * variance, variance, variance)),))

    @cached_property
    def sampled(self) -> "TreePrior":
        """The prior that the sampler sees: an integer with few values is categorical in it.

        Predictions weigh that against the smooth families, which give unseen integers some mass.
        """
        return self.with_groups(group._replace(options=group.options[:1]) for group in self.groups)
