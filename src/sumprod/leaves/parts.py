"""One law's part in the leaves of a numeric column."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.leaves.axis import Axis
from sumprod.leaves.categorical import Levels
from sumprod.leaves.family import Law, log_mass, sample_between, take
from sumprod.leaves.poisson import NegativeBinomial

# Gauss-Legendre panels in asinh of the distance from a leaf's mean, in standard deviations.
_REACH = np.array([0.7, 1.3, 1.8, 2.3, 2.9, 3.7, 5, 7, 10, 14, 20])
_PANEL_EDGES = np.r_[-_REACH[::-1], 0, _REACH]
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(8)


class Part(NamedTuple):
    """exp(log_weight) times the law's density, for the column's values from `least` to `greatest`.

    A law over levels picks an atom, a negative binomial a count, and any other a latent value.
    """

    axis: Axis
    law: Law
    log_weight: FloatArray  # (n_leaves,)
    least: float
    greatest: float

    @property
    def is_latent(self) -> bool:
        return not isinstance(self.law, Levels | NegativeBinomial)

    def _lower(self, x: FloatArray | float) -> FloatArray:
        """Return the law's value above which the column's is at least x."""
        x = np.maximum(x, self.least)
        if isinstance(self.law, Levels):
            return np.searchsorted(self.axis.atoms, x) - 0.5
        edge = self.axis.grid.edge_below(x)
        return self.axis.warp.forward(edge) if self.is_latent else edge

    def _upper(self, x: FloatArray | float) -> FloatArray:
        x = np.minimum(x, self.greatest)
        if isinstance(self.law, Levels):
            return np.searchsorted(self.axis.atoms, x, "right") - 0.5
        edge = self.axis.grid.edge_above(x)
        return self.axis.warp.forward(edge) if self.is_latent else edge

    def _values(self, draws: FloatArray) -> FloatArray:
        if isinstance(self.law, Levels):
            return self.axis.atoms[np.ceil(draws).astype(np.intp)]
        return self.axis.warp.inverse(draws) if self.is_latent else draws

    def log_between(self, least: FloatArray | float, greatest: FloatArray | float) -> FloatArray:
        return self.log_weight + log_mass(self.law, self._lower(least), self._upper(greatest))

    def tails(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the part's mass at or below x, and at or above it."""
        lower, upper = self._lower(x), self._upper(x)
        at_upper = self.law.log_tails(upper)
        at_lower = at_upper if np.array_equal(lower, upper) else self.law.log_tails(lower)
        cut_below = self.law.log_tails(self._lower(-np.inf))[0]
        cut_above = self.law.log_tails(self._upper(np.inf))[1]
        below = np.exp(self.log_weight + at_upper[0]) - np.exp(self.log_weight + cut_below)
        above = np.exp(self.log_weight + at_lower[1]) - np.exp(self.log_weight + cut_above)
        return np.maximum(below, 0), np.maximum(above, 0)

    def sample(self, leaves: IntArray, rng: Generator) -> FloatArray:
        grid = self.axis.grid
        draws = sample_between(
            take(self.law, leaves), self._lower(-np.inf), self._upper(np.inf), rng
        )
        if isinstance(self.law, Levels):
            return self._values(draws)
        return grid.nearest(self._values(draws)).clip(*grid.within(self.least, self.greatest)) + 0.0

    def power_sums(self, cells: FloatArray) -> FloatArray:
        """Return the (3, n_leaves) integrals of 1, x and x², with x taken from the warp's centre.

        A latent law is summed over `cells`, a run of integers, and integrated beyond them.
        """
        sums = np.zeros((3, len(self.log_weight)))
        spans = [(-np.inf, np.inf)] if self.is_latent else []
        if not self.is_latent:
            cells = self._values(np.arange(self._lower(-np.inf) + 0.5, self._upper(np.inf)))
        elif len(cells):
            spans = [(-np.inf, cells[0] - 1), (cells[-1] + 1, np.inf)]
        if len(cells):
            masses = np.exp(self.log_between(cells[:, None], cells[:, None]))
            sums += (cells - self.axis.warp.centre) ** np.arange(3)[:, None] @ masses
        for least, greatest in spans:
            mass = np.exp(self.log_between(least, greatest))
            if mass.any():
                mean, square = self._latent_moments(self._lower(least), self._upper(greatest))
                sums += mass * np.array([mean**0, mean, square + self.axis.grid.step**2 / 12])
        return sums

    def _latent_moments(
        self, lower: FloatArray, upper: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return E[x] and E[x²] about the warp's centre, given that the latent value is in range."""
        warp = self.axis.warp
        mean, variance = self.law.moments()
        if warp.start == warp.stop and lower == -np.inf and upper == np.inf:
            first = warp.inverse(mean) - warp.centre
            return first, first**2 + variance / warp.slope(warp.centre) ** 2
        spread = np.sqrt(variance)
        limits = np.array([lower, upper, warp.forward(warp.start), warp.forward(warp.stop)])
        limits = np.arcsinh((limits[:, None] - mean) / spread)
        edges = np.vstack(
            [np.broadcast_to(_PANEL_EDGES[:, None], (len(_PANEL_EDGES), len(mean))), limits[2:]]
        )
        edges = np.clip(np.sort(edges, axis=0), limits[0], limits[1])
        half = np.diff(edges, axis=0)[:, None] / 2
        s = edges[:-1, None] + half * (1 + _NODES[:, None])
        u = mean + spread * np.sinh(s)
        log_density = np.maximum(self.law.log_density(u), -1e300)
        weights = np.exp(log_density - log_density.max(axis=(0, 1))) * np.cosh(s)
        weights *= half * _NODE_WEIGHTS[:, None] + 1e-300
        weights /= weights.sum(axis=(0, 1))
        x = warp.inverse(u) - warp.centre
        return (weights * x).sum(axis=(0, 1)), (weights * x * x).sum(axis=(0, 1))
