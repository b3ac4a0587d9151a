"""Which plug-in family each column's leaves have, and the columns of a circuit made of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.layout import BINARY, CODE, QUADRATIC
from sumprod.leaves import plugin
from sumprod.leaves.axis import Axis, Grid, Warp
from sumprod.leaves.categorical import Levels
from sumprod.leaves.column import ColumnLeaves
from sumprod.leaves.domain import Domain
from sumprod.leaves.family import take
from sumprod.leaves.gaussian import Student
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.leaves.predictive import LEAST_SHARE, Mixture, by_column, joined_column
from sumprod.leaves.variables import Variables, padded_size

KINDS: dict[str, Literal["real", "integer"]] = {  # of column, for each plain numeric family
    "gaussian": "real",
    "exponential": "real",
    "binomial": "integer",
    "poisson": "integer",
}
LEAST_SPREAD = 0.01
MOST_COUNT = 10**5  # of a binomial's trials and a Poisson's mean


class Choice(NamedTuple):
    """One column's family. A Gaussian column with point masses has a categorical gate in front."""

    family: str
    least_spread: float = LEAST_SPREAD  # of a Gaussian or an exponential, on the latent axis


def usual_choice(domain: Domain) -> Choice:
    if domain.axis is None and len(domain.counts) == 2:
        return Choice("bernoulli")
    return Choice("categorical" if domain.is_coded else "gaussian")


def plain_domain(
    family: str, least: float, greatest: float, centre: float, spread: float
) -> Domain:
    """Return all the values that a numeric family can take, with no grid, warp or point mass.

    `least` and `greatest` are the range that matters; a binomial's trials are `greatest`. The
    latent value is (x - centre) / spread for a Gaussian, and x / spread for an exponential.
    """
    counted, origin = family in ("binomial", "poisson"), centre if family != "exponential" else 0.0
    lowest = -np.inf if family == "gaussian" else 0.0
    grid = Grid(float(counted), 0.0, lowest, greatest if family == "binomial" else np.inf)
    warp, seen = Warp(origin, spread, origin, origin, 0.0, 1.0), (min(least, origin), greatest)
    return Domain(np.zeros(1), Axis(grid, warp, float(counted), np.empty(0), False, counted, seen))


class _Variable(NamedTuple):
    form: int
    size: int  # tallies a leaf
    family: type
    setting: float  # the family's one field
    usual: ArrayLike  # the tallies of the row that smoothing adds


class Parametric(Variables):
    """Unless `exact`, leaves of counts or listed values keep a sliver for values beyond them."""

    def __init__(
        self, domains: Sequence[Domain], choices: Sequence[Choice], exact: bool = False
    ) -> None:
        self.choices, self.exact = tuple(choices), exact
        listed = [
            (column, variable)
            for column, pair in enumerate(zip(domains, choices, strict=True))
            for variable in _variables(*pair)
        ]
        super().__init__(domains, [(j, own.form, own.size, own.family) for j, own in listed])
        groups = [[listed[index][1] for index in own] for own in self.grouped]
        self._plugins = [
            group[0].family(np.array([own.setting for own in group], float)) for group in groups
        ]
        # For each group, the (n_members, size) tallies of the row that smoothing adds.
        self.usual = [np.array([own.usual for own in group]) for group in groups]

    def plugin(self, group: int, members: IntArray) -> plugin.Plugin:
        return take(self._plugins[group], members)

    def encode(self, column: int, cells: FloatArray, rng: Generator) -> Iterator[FloatArray]:
        if self.choices[column].family in ("binomial", "poisson"):
            return iter([cells])
        return super().encode(column, cells, rng)

    def columns(self, groups: Sequence[tuple[IntArray, FloatArray]]) -> tuple[ColumnLeaves, ...]:
        """Return each column's leaves, given each group's ascending members and free parameters."""
        mixtures: list[Mixture] = [
            [(np.ones(len(member)), self.plugin(index, member).law(free))]
            for index, (member, free) in enumerate(groups)
        ]
        ends = by_column(self, [member for member, _ in groups], mixtures)
        return tuple(self._column(column, *own) for column, own in enumerate(ends))

    def _column(self, column: int, first: Mixture, last: Mixture) -> ColumnLeaves:
        domain, family, ((share, law),) = self.domains[column], self.choices[column].family, last
        if family == "bernoulli":
            chance = law.moments()[0]
            first = last = [(share, Levels(np.column_stack([1 - chance, chance])))]
        elif domain.axis and family in ("categorical", "binomial") and not self.exact:
            broad = Student(0 * share, share, 5 * share)
            first = last = [(share - LEAST_SHARE, law), (share * LEAST_SHARE, broad)]
        leaves = joined_column(domain, first, last)
        if self.exact and isinstance(leaves, LevelLeaves) and not domain.counts.any():
            return replace(leaves, log_unseen=-np.inf)  # With no table, the leaves are the truth.
        return leaves


def _variables(domain: Domain, choice: Choice) -> Iterator[_Variable]:
    axis, (family, spread), counts = domain.axis, choice, domain.code_counts
    shares = np.sqrt(counts + 0.5) / np.sqrt(counts + 0.5).sum()  # flattened, for rare levels
    if family == "categorical" or domain.has_atoms:
        size = padded_size(len(counts))
        usual = np.pad(shares, (0, size - len(counts)))
        yield _Variable(CODE, size, plugin.CategoricalPlugin, len(counts), usual)
    if axis is None:
        if family == "bernoulli":
            yield _Variable(BINARY, 2, plugin.BinomialPlugin, 1, (1, shares[1]))
    elif family == "gaussian":
        yield _Variable(QUADRATIC, 3, plugin.GaussianPlugin, spread, (1, 0, 1))
    elif family == "exponential":
        yield _Variable(BINARY, 2, plugin.ExponentialPlugin, spread, (1, 1))
    elif family == "poisson":
        yield _Variable(BINARY, 2, plugin.PoissonPlugin, MOST_COUNT, (1, axis.warp.centre + 0.1))
    elif family == "binomial":
        trials = axis.grid.highest
        usual_count = 0.9 * axis.warp.centre + 0.05 * trials  # never at either end
        yield _Variable(BINARY, 2, plugin.BinomialPlugin, trials, (1, usual_count))
