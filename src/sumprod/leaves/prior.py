"""The prior over every variable's leaves, in groups that NumPy can treat together.

Each leaf has one latent family out of those on offer, all equally likely. It is summed out by
marginal likelihood, so the predictive is a mixture over families (Trapp 2020, equation 5.28).

A model file has tallies in these groups, and no priors: a change to either changes the format.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.layout import BINARY, CODE, QUADRATIC
from sumprod.leaves.axis import Axis
from sumprod.leaves.bernoulli import Bernoulli
from sumprod.leaves.categorical import Categorical
from sumprod.leaves.domain import Domain
from sumprod.leaves.exponential import Exponential
from sumprod.leaves.family import Family, take
from sumprod.leaves.gaussian import Gaussian
from sumprod.leaves.poisson import Poisson
from sumprod.leaves.variables import Variables, padded_size

MOST_FAMILIES = 3
LARGEST_POISSON_COUNT = 100
_PADDING = 1e-30  # The concentration of a code that exists only to make a group rectangular.
_LEAF_VARIANCE = 0.1  # of a typical leaf on the latent axis, until it is learned
_EXPONENTIAL_SHAPE = 6.0
_NEAR_BOUND = -3.0  # An exponential starts at the bound, which must be near, on a straight axis.


class Option(NamedTuple):
    """A family on offer. The first axis of every array runs over variables.

    If the engine counts codes that stand for numbers, `design` has the family's statistics of each
    code and `base` its log base measure. Otherwise they are empty.
    """

    family: Family
    design: FloatArray = np.empty((1, 0, 0))  # (n, n_codes, n_statistics)
    base: FloatArray = np.empty((1, 0))  # (n, n_codes)

    def select(self, members: IntArray, log_tuning: FloatArray) -> "Option":
        family = take(self.family, members).tuned(np.exp(log_tuning))
        if not self.base.size:
            return Option(family)
        return Option(family, self.design[members], self.base[members])

    def statistics(self, tallies: FloatArray) -> FloatArray:
        return (tallies[..., None, :] @ self.design)[..., 0, :] if self.base.size else tallies

    def log_marginal(self, tallies: FloatArray) -> FloatArray:
        log_marginal = self.family.log_marginal(self.statistics(tallies))
        return log_marginal + np.vecdot(tallies, self.base) if self.base.size else log_marginal

    def posterior(self, tallies: FloatArray) -> Family:
        return self.family.posterior(self.statistics(tallies))

    def draw(self, tallies: FloatArray, rng: Generator) -> FloatArray:
        """Return drawn parameters, one for each of the engine's tallies."""
        natural = self.posterior(tallies).draw(rng)
        if self.base.size:
            return (self.design @ natural[..., None])[..., 0] + self.base
        if natural.shape == tallies.shape:
            return natural
        return np.concatenate([natural, np.zeros_like(natural[..., :1])], axis=-1)


class Group(NamedTuple):
    """Variables with the same families on offer, and `size` tallies a leaf."""

    variables: IntArray
    size: int
    options: tuple[Option, ...]

    def select(self, members: IntArray, log_tuning: FloatArray) -> tuple[Option, ...]:
        """Return the options of some members, under every variable's learned hyperparameters."""
        tunings = log_tuning[self.variables[members]].T
        return tuple(o.select(members, t) for o, t in zip(self.options, tunings, strict=False))


def log_marginal(options: Sequence[Option], tallies: FloatArray) -> FloatArray:
    """Return each leaf's log marginal likelihood, its family summed out."""
    return log_mean([option.log_marginal(tallies) for option in options])


def log_mean(log_values: Sequence[FloatArray]) -> FloatArray:
    if len(log_values) == 1:
        return log_values[0]
    return reduce(np.logaddexp, log_values) - np.log(len(log_values))


def draw_families(options: Sequence[Option], tallies: FloatArray, rng: Generator) -> IntArray:
    scores = np.array([option.log_marginal(tallies) for option in options])
    return (scores + rng.gumbel(size=scores.shape)).argmax(axis=0)


def draw_parameters(options: Sequence[Option], tallies: FloatArray, rng: Generator) -> FloatArray:
    """Draw each leaf's family, then its parameters, from their posterior."""
    draws = [option.draw(tallies, rng) for option in options]
    if len(options) == 1:
        return draws[0]
    return np.choose(draw_families(options, tallies, rng)[..., None], draws)


class _Variable(NamedTuple):
    form: int
    size: int  # tallies a leaf
    options: list[Option]

    @property
    def families(self) -> tuple[type, ...]:
        return tuple(type(option.family) for option in self.options)


class LeafPrior(Variables):
    """With `thesis`, the priors of Trapp 2020, table 5.2; otherwise each centres on its column."""

    def __init__(self, domains: Sequence[Domain], thesis: bool) -> None:
        self.thesis = thesis
        listed = [
            (column, variable)
            for column, domain in enumerate(domains)
            for variable in _variables(domain, thesis)
        ]
        super().__init__(domains, [(j, own.form, own.size, own.families) for j, own in listed])
        self.groups = tuple(
            _group(own, size, [listed[index][1].options for index in own])
            for own, size in zip(self.grouped, self.sizes, strict=True)
        )


def _group(variables: IntArray, size: int, options: list[list[Option]]) -> Group:
    def stack(options: Sequence[Option]) -> Option:
        families, designs, bases = zip(*options, strict=True)
        family = type(families[0])(*map(np.array, zip(*families, strict=True)))
        return Option(family, np.array(designs), np.array(bases))

    return Group(variables, size, tuple(map(stack, zip(*options, strict=True))))


def _variables(domain: Domain, thesis: bool) -> Iterator[_Variable]:
    axis, counts = domain.axis, domain.code_counts
    shares = (counts + 0.5) / (counts + 0.5).sum()
    if axis is None and len(counts) == 2:
        yield _Variable(BINARY, 2, [Option(Bernoulli(*np.where(thesis, 0.5, shares)))])
    elif axis is None or domain.has_atoms:
        size = padded_size(len(counts))
        concentration = np.full(size, _PADDING)
        concentration[: len(counts)] = 0.1 if thesis else shares * np.sqrt(len(counts))
        options = [Option(Categorical(concentration))]
        if axis and domain.is_coded:
            options += _coded_numbers(axis, shares, size, thesis)
        yield _Variable(CODE, size, options)
    if axis and not domain.is_coded:
        options = [Option(_gaussian(thesis))]
        origin = axis.warp.forward(axis.edges()[0])
        if origin > _NEAR_BOUND and axis.warp.is_straight:
            # An empty leaf has the column's mean, which is 0 on the latent axis.
            rate = (_EXPONENTIAL_SHAPE - 1) * np.maximum(-origin, 0.1)
            options.append(Option(Exponential(origin, np.array(_EXPONENTIAL_SHAPE), rate)))
        yield _Variable(QUADRATIC, 3, options)


def _gaussian(thesis: bool) -> Gaussian:
    """Unless `thesis`, an empty leaf has about the variance of the whole column."""
    fields = (
        (0.0, 1.0, 2.0, 3.0) if thesis else (0.0, 1.4 * _LEAF_VARIANCE, 3.0, 3 * _LEAF_VARIANCE)
    )
    return Gaussian(*np.array(fields))


def _coded_numbers(axis: Axis, shares: FloatArray, size: int, thesis: bool) -> list[Option]:
    """Offer smooth families for integers that the engine sees as codes."""
    values = np.resize(axis.atoms, size)
    gaussian, width = _gaussian(thesis), axis.warp.slope(values)
    # A cell's mean log-density bounds its log-mass from below, and keeps the family conjugate.
    design = gaussian.statistics(axis.warp.forward(values))
    design[:, 2] += width**2 / 12
    options = [Option(gaussian, design, np.log(width))]
    if axis.atoms[0] >= 0 and 0 < axis.atoms[-1] <= LARGEST_POISSON_COUNT:
        poisson = Poisson(*np.array((1.0, 1.0 if thesis else 1 / (shares @ axis.atoms))))
        options.append(Option(poisson, poisson.statistics(values), -gammaln(values + 1)))
    return options
