"""The leaves of a numeric column: each a mixture of atoms and laws, in the table's own units."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.engine.layout import BINARY, CELL, CODE, POINT
from sumprod.engine.leaf_layer import CURVE_SIZE, HEIGHT
from sumprod.leaves.axis import Axis
from sumprod.leaves.column import Encoded, Event, Factor
from sumprod.leaves.domain import atom_codes
from sumprod.leaves.exponential import Lomax
from sumprod.leaves.gaussian import Student
from sumprod.leaves.parts import Part
from sumprod.leaves.poisson import NegativeBinomial

# A value that the column cannot take has no probability and is never sampled. Like an unseen level
# it still scores: as it would with no bounds, plus this.
LOG_STRAY = -10.0
_FINE_CELL = 0.25  # Quadrature is exact to 1e-9 over a cell this share of the narrowest leaf.
_MOST_CELLS = 2048


@dataclass(frozen=True, eq=False)
class NumberLeaves:
    axis: Axis
    parts: tuple[Part, ...]

    @property
    def n_leaves(self) -> int:
        return len(self.parts[0].log_weight)

    def log_between(self, least: FloatArray | float, greatest: FloatArray | float) -> FloatArray:
        return reduce(np.logaddexp, (part.log_between(least, greatest) for part in self.parts))

    def log_probability(self, event: Event) -> FloatArray:
        return np.logaddexp.reduce(self.log_between(event[:, :1], event[:, 1:]), initial=-np.inf)

    def restricted(self, event: Event) -> "NumberLeaves":
        log_total = np.maximum(self.log_probability(event), -1e300)
        parts = (
            Part(self.axis, law, log_weight - log_total, max(least, start), min(greatest, stop))
            for _, law, log_weight, least, greatest in self.parts
            for start, stop in event
        )
        kept = tuple(p for p in parts if p.log_between(-np.inf, np.inf).max() > -np.inf)
        return NumberLeaves(self.axis, kept)

    def is_stray(self, x: FloatArray) -> BoolArray:
        grid = self.axis.grid
        return (x < grid.lowest) | (x > grid.highest) | (self.axis.counted & (x % 1 > 0))

    @cached_property
    def unbounded(self) -> "NumberLeaves":
        """The same leaves with the bounds of their latent laws lifted, for stray values."""
        lifted = {"least": -np.inf, "greatest": np.inf}
        parts = (part._replace(**lifted) if part.is_latent else part for part in self.parts)
        return NumberLeaves(self.axis, tuple(parts))

    def log_point(self, x: FloatArray) -> FloatArray:
        """Return the log-mass of an integer or an atom, and the log-density of any other value."""
        if self.axis.counted:
            return self.log_between(x, x)
        warp, log_density = self.axis.warp, np.array(-np.inf)
        for part in (part for part in self.parts if part.is_latent):
            value = part.log_weight + part.law.log_density(warp.forward(x)) + np.log(warp.slope(x))
            inside = (part.least <= x) & (x <= part.greatest)
            log_density = np.logaddexp(log_density, np.where(inside, value, -np.inf))
        at_atom = np.isin(x, self.axis.atoms)
        return (
            np.where(at_atom, self.log_between(x, x), log_density) if at_atom.any() else log_density
        )

    # Point evidence. The engine looks up atoms and wide cells, and computes the rest.

    @cached_property
    def _narrowest(self) -> float:
        variances = (
            part.law.moments()[1][part.log_weight > -np.inf]
            for part in self.parts
            if part.is_latent
        )
        return np.sqrt(
            min((variance.min(initial=np.inf) for variance in variances), default=np.inf)
        )

    def _is_coarse(self, x: FloatArray) -> BoolArray:
        """Mark the integers whose mass the engine's quadrature cannot give."""
        warp = self.axis.warp
        coarse = (warp.slope(x) > _FINE_CELL * self._narrowest) & (abs(warp.forward(x)) < 1e6)
        for part in self.parts:
            if isinstance(part.law, NegativeBinomial):
                coarse |= (part.least <= x) & (x <= part.greatest)
        return coarse

    def _cells_near_centre(self, least: float, greatest: float) -> FloatArray:
        centre = np.rint(self.axis.warp.centre)
        return np.arange(max(least, centre - _MOST_CELLS), min(greatest, centre + _MOST_CELLS) + 1)

    @cached_property
    def _tabulated(self) -> FloatArray:
        cells = self._cells_near_centre(*self.axis.seen) if self.axis.counted else np.empty(0)
        return np.union1d(self.axis.atoms, cells[self._is_coarse(cells)])

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        curves = np.zeros((self.n_leaves, 2, CURVE_SIZE))
        curves[..., HEIGHT] = -np.inf
        for part in self.parts:
            if isinstance(part.law, Student | Lomax):
                curve = curves[:, int(isinstance(part.law, Lomax))]
                curve[:] = part.law.curve()
                curve[:, HEIGHT] += part.log_weight
        return (
            Factor(CODE, 1, self.log_point(self._tabulated[:, None]).ravel()),
            Factor(CELL if self.axis.counted else POINT, 2 * CURVE_SIZE, curves.ravel()),
            *([Factor(BINARY, 0, np.empty(0))] if self.axis.counted else []),
        )

    def encode(self, cells: FloatArray) -> Encoded:
        warp, factors = self.axis.warp, self.factors
        log_constant = self.is_stray(cells) * LOG_STRAY
        x = np.rint(cells) if self.axis.counted else cells
        codes = atom_codes(self._tabulated, x)
        computed = (codes == len(self._tabulated)) & ~np.isnan(x)
        if self.axis.counted:
            further = computed & self._is_coarse(x)
            if further.any():
                values, index = np.unique(x[further], return_inverse=True)
                table = np.append(factors[0].parameters, self.unbounded.log_point(values[:, None]))
                factors = (Factor(CODE, 1, table), *factors[1:])
                codes[further] += index
                computed &= ~further
        looked_up = np.where(computed | np.isnan(x), np.nan, codes * self.n_leaves)
        x = np.where(computed, x, np.nan)
        u, width = warp.forward(x), warp.slope(x)
        variables = [looked_up, u]
        if self.axis.counted:
            lower, upper = warp.forward(x - 0.5), warp.forward(x + 0.5)
            width = np.where(upper - lower > 1e-6 * np.maximum(abs(u), 1), upper - lower, width)
            variables = [looked_up, (lower + upper) / 2, width / 2]
        return Encoded(factors, variables, log_constant + np.where(computed, np.log(width), 0))

    # Summaries and draws.

    @cached_property
    def moments(self) -> tuple[FloatArray, FloatArray]:
        """Each leaf's mean and variance."""
        least, greatest = self.axis.seen
        margin, cells = greatest - least + 8, np.empty(0)
        # Rounding moves the mean of a leaf only if it is about as narrow as a cell.
        if self.axis.counted and self.axis.warp.slope(self.axis.warp.centre) > self._narrowest / 2:
            cells = self._cells_near_centre(least - margin, greatest + margin)
        mass, first, second = np.sum([part.power_sums(cells) for part in self.parts], axis=0)
        mean = first / np.maximum(mass, 1e-300)
        variance = np.maximum(second / np.maximum(mass, 1e-300) - mean**2, 0)
        return self.axis.warp.centre + mean, variance

    def summary(self) -> FloatArray:
        return self.moments[0][:, None] - self.axis.warp.centre

    def fill(self, summaries: FloatArray) -> FloatArray:
        grid, mean = self.axis.grid, summaries[:, 0] + self.axis.warp.centre
        return np.clip(grid.nearest(mean), grid.lowest, grid.highest) + 0.0

    def sample(self, leaves: IntArray, rng: Generator) -> FloatArray:
        if len(self.parts) == 1:
            return self.parts[0].sample(leaves, rng)
        log_shares = np.array([part.log_between(-np.inf, np.inf) for part in self.parts])
        shares = np.exp(log_shares[:, leaves]).cumsum(axis=0)
        chosen = (shares < shares[-1] * (1 - rng.random(len(leaves)))).sum(axis=0)
        values = np.empty(len(leaves))
        for index, part in enumerate(self.parts):
            values[chosen == index] = part.sample(leaves[chosen == index], rng)
        return values

    @property
    def log_cell_width(self) -> float:
        """What turns a density into a mass that can be compared with an atom's, in any unit."""
        axis = self.axis
        return np.log(axis.resolution or 0.01 / axis.warp.slope(axis.warp.centre))

    def modes(self) -> tuple[FloatArray, FloatArray]:
        axis, steps = self.axis, np.linspace(-2, 2, 17)[:, None]
        candidates = [np.broadcast_to(axis.atoms[:, None], (len(axis.atoms), self.n_leaves))]
        for part in self.parts:
            mean, variance = part.law.moments()
            if part.is_latent:
                candidates.append(axis.warp.inverse(mean + steps * np.sqrt(variance)))
            elif isinstance(part.law, NegativeBinomial):
                candidates.append(mean + steps * np.sqrt(variance))
        x = np.clip(axis.grid.nearest(np.vstack(candidates)), axis.grid.lowest, axis.grid.highest)
        scores = self.log_point(x) + self.is_density(x) * self.log_cell_width
        return x[scores.argmax(axis=0), np.arange(self.n_leaves)] + 0.0, scores.max(axis=0)

    def is_density(self, x: FloatArray) -> BoolArray:
        return ~np.isin(x, self.axis.atoms) & (not self.axis.counted)

    def tails(self, x: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return P(X ≤ x) and P(X ≥ x) under each row's mixture of the leaves."""
        values, index = np.unique(x, return_inverse=True)
        below, above = np.sum([part.tails(values[:, None]) for part in self.parts], axis=0)
        return np.vecdot(weights, below[index]), np.vecdot(weights, above[index])

    def tail_probability(self, x: FloatArray, weights: FloatArray) -> FloatArray:
        """A value is as extreme as x if it is as far into either tail."""
        stray, tails = self.is_stray(x), np.empty(len(x))
        for rows, leaves in ((~stray, self), (stray, self.unbounded)):
            if rows.any():
                at = x[rows] if leaves.axis.counted else self._snapped(x[rows])
                tails[rows] = np.minimum(2 * np.minimum(*leaves.tails(at, weights[rows])), 1)
        return tails * np.exp(stray * LOG_STRAY)

    def _snapped(self, x: FloatArray) -> FloatArray:
        return np.where(np.isin(x, self.axis.atoms), x, self.axis.grid.nearest(x))
