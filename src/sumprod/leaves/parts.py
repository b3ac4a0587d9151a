"""One law's part in the leaves of a numeric column."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.leaves.axis import Axis
from sumprod.leaves.categorical import Levels
from sumprod.leaves.exponential import ExponentialLaw, Lomax
from sumprod.leaves.family import Law, log_mass, sample_between, take
from sumprod.leaves.gaussian import Normal, Student

Values: TypeAlias = FloatArray | float
Bell: TypeAlias = Student | Normal
Decay: TypeAlias = Lomax | ExponentialLaw
_GAUSS_RULE = ((-(0.15**0.5), 5 / 18), (0.0, 4 / 9), (0.15**0.5, 5 / 18))  # over (-½, ½)
_LOG_HUGE = 600.0  # A leaf that is restricted to a far tail has a weight beyond any float.


class _Cut(NamedTuple):
    """A latent value under weighted bells. Masses follow from two cuts with no logarithms."""

    is_left: BoolArray  # of each bell's centre
    signed_tail: FloatArray  # the mass further from the centre; negative on the right


class Part(NamedTuple):
    """exp(log_weight) times the law's density, for the column's values from `least` to `greatest`.

    A law over levels picks an atom, a bell or a decay a latent value, and any other a count.
    """

    axis: Axis
    law: Law
    log_weight: FloatArray  # (n_leaves,)
    least: float
    greatest: float

    @property
    def is_latent(self) -> bool:
        return isinstance(self.law, Bell | Decay)

    @property
    def is_count(self) -> bool:
        return not (self.is_latent or isinstance(self.law, Levels))

    def edges(self, least: Values, greatest: Values) -> tuple[FloatArray, FloatArray]:
        """Return the law's values between which the column's is in a range, and in the part's."""
        least, greatest = np.maximum(least, self.least), np.minimum(greatest, self.greatest)
        grid, warp, atoms = self.axis.grid, self.axis.warp, self.axis.atoms
        if isinstance(self.law, Levels):
            return atoms.searchsorted(least) - 0.5, atoms.searchsorted(greatest, "right") - 0.5
        lower, upper = grid.edge_below(least), grid.edge_above(greatest)
        return (warp.forward(lower), warp.forward(upper)) if self.is_latent else (lower, upper)

    def fine_width(self, u: FloatArray) -> FloatArray:
        """Return how wide a latent interval at u may be for three-point quadrature to be exact."""
        assert isinstance(self.law, Bell | Decay)
        finest = self.law.fine_width()[self.log_weight > -np.inf].min(initial=np.inf)
        return np.maximum(finest, 1e-6 * abs(u))

    def log_between(self, least: Values, greatest: Values) -> FloatArray:
        lower, upper = self.edges(least, greatest)
        if self.is_count and (upper - lower <= 1).all():  # Tails are slow, and underflow far out.
            single = self.law.log_density(np.where(upper > lower, lower + 0.5, -1))
            return self.log_weight + single
        if not self.is_latent:
            return self.log_weight + log_mass(self.law, lower, upper)
        from_start, to_end = (lower == -np.inf).all(), (upper == np.inf).all()
        if not (from_start or to_end):
            found = self._mend_narrow(log_mass(self.law, lower, upper), least, greatest)
            return self.log_weight + found
        # An open range is a single tail, or everything: nothing cancels.
        log_weight = self.log_weight + np.zeros(np.broadcast(lower, upper).shape)
        if not to_end:
            return log_weight + self.law.log_tails(upper)[0]
        return log_weight if from_start else log_weight + self.law.log_tails(lower)[1]

    def _mend_narrow(self, log_masses: FloatArray, least: Values, greatest: Values) -> FloatArray:
        """Integrate the density over ranges so narrow that their two tails would cancel."""
        least, greatest = np.maximum(least, self.least), np.minimum(greatest, self.greatest)
        with np.errstate(all="ignore"):  # Open and empty ranges give NaN, and are not narrow.
            first, last = self.axis.grid.within(least, greatest)
            length = last - first + self.axis.grid.step
            middle, width = self.axis.warp.stretch((first + last) / 2, length)
            narrow = (least <= greatest) & (width > 0) & (width < self.fine_width(middle))
            if not narrow.any():
                return log_masses
            terms = (
                self.law.log_density(middle + node * width) + np.log(weight * width)
                for node, weight in _GAUSS_RULE
            )
            return np.where(narrow, reduce(np.logaddexp, terms), log_masses)

    def log_density(self, x: FloatArray) -> FloatArray:
        """Return a latent part's log-density in the column's own units."""
        warp = self.axis.warp
        found = self.log_weight + self.law.log_density(warp.forward(x)) + np.log(warp.slope(x))
        return np.where((self.least <= x) & (x <= self.greatest), found, -np.inf)

    def cdf(self, x: FloatArray) -> FloatArray:
        """Return the part's mass at or below x."""
        if not isinstance(self.law, Bell):
            return np.exp(self.log_weight + log_mass(self.law, *self.edges(-np.inf, x)))
        start, stop = self.edges(-np.inf, np.inf)
        upper = np.clip(self.edges(x, x)[1], start, stop)
        return self._mass_between(self._cut(start), self._cut(upper))

    def tails(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the part's mass at or below x, and at or above it."""
        if not isinstance(self.law, Bell):
            above = self.log_weight + log_mass(self.law, *self.edges(x, np.inf))
            return self.cdf(x), np.exp(above)
        start, stop = self.edges(-np.inf, np.inf)
        lower, upper = np.clip(self.edges(x, x), start, stop)
        at_upper = self._cut(upper)
        at_lower = self._cut(lower) if self.axis.grid.step else at_upper
        below = self._mass_between(self._cut(start), at_upper)
        return below, self._mass_between(at_lower, self._cut(stop))

    def _cut(self, u: FloatArray) -> _Cut:
        assert isinstance(self.law, Bell)
        is_left = u < self.law.centre
        if np.isinf(u).all():
            return _Cut(is_left, np.zeros(is_left.shape))
        tail = np.exp(np.minimum(self.log_weight + self.law.log_beyond(u), _LOG_HUGE))
        return _Cut(is_left, np.where(is_left, tail, -tail))

    def _mass_between(self, lower: _Cut, upper: _Cut) -> FloatArray:
        whole = np.exp(np.minimum(self.log_weight, _LOG_HUGE))
        has_centre = lower.is_left & ~upper.is_left
        return np.maximum(upper.signed_tail - lower.signed_tail + has_centre * whole, 0)

    def sample(self, leaves: IntArray, rng: Generator) -> FloatArray:
        grid, (lower, upper) = self.axis.grid, self.edges(-np.inf, np.inf)
        draws = sample_between(take(self.law, leaves), lower, upper, rng)
        if isinstance(self.law, Levels):
            return self.axis.atoms[draws.clip(lower + 0.5, upper - 0.5).astype(np.intp)]
        values = self.axis.warp.inverse(draws) if self.is_latent else draws
        return grid.nearest(values).clip(*grid.within(self.least, self.greatest)) + 0.0


def log_between(parts: Sequence[Part], least: Values, greatest: Values) -> FloatArray:
    return reduce(np.logaddexp, (part.log_between(least, greatest) for part in parts))


def log_point(axis: Axis, parts: Sequence[Part], x: FloatArray) -> FloatArray:
    """Return the log-mass of an integer or an atom, and the log-density of any other value."""
    if axis.counted:
        return log_between(parts, x, x)
    densities = [part.log_density(x) for part in parts if part.is_latent]
    found = reduce(np.logaddexp, densities or [np.zeros_like(x + parts[0].log_weight) - np.inf])
    at_atom = np.isin(x, axis.atoms)
    if not at_atom.any():
        return found
    return np.where(at_atom, log_between(parts, *axis.around(x)), found)
