"""The leaves of a numeric column: each a mixture of atoms and laws, in the table's own units."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.leaves.axis import Axis
from sumprod.leaves.column import Encoded, Event, Factor
from sumprod.leaves.moments import leaf_moments
from sumprod.leaves.parts import Part, Values, log_between, log_point
from sumprod.leaves.points import PointEncoder

# A value that the column cannot take has no probability and is never sampled. Like an unseen level
# it still scores: as it would with no bounds, plus this.
LOG_STRAY = -10.0
_NOMINAL_CELL = 0.01  # on the latent axis, for a column that was not rounded


@dataclass(frozen=True, eq=False)
class NumberLeaves:
    axis: Axis
    parts: tuple[Part, ...]

    @property
    def n_leaves(self) -> int:
        return len(self.parts[0].log_weight)

    def log_point(self, x: FloatArray) -> FloatArray:
        return log_point(self.axis, self.parts, x)

    def log_between(self, least: Values, greatest: Values) -> FloatArray:
        return log_between(self.parts, least, greatest)

    def _ranges(self, event: Event) -> Event:
        """Widen an event's points to take in the values that they stand for."""
        return np.where(
            event[:, :1] == event[:, 1:], np.column_stack(self.axis.around(event[:, 0])), event
        )

    def log_probability(self, event: Event) -> FloatArray:
        return np.logaddexp.reduce(
            self.log_between(*np.hsplit(self._ranges(event), 2)), initial=-np.inf
        )

    def restricted(self, event: Event) -> "NumberLeaves":
        log_total = np.maximum(self.log_probability(event), -1e300)
        parts = (
            Part(self.axis, law, log_weight - log_total, max(least, start), min(greatest, stop))
            for _, law, log_weight, least, greatest in self.parts
            for start, stop in self._ranges(event)
        )
        kept = tuple(p for p in parts if p.log_between(-np.inf, np.inf).max() > -np.inf)
        return NumberLeaves(self.axis, kept)

    def is_stray(self, x: FloatArray) -> BoolArray:
        grid = self.axis.grid
        return (x < grid.lowest) | (x > grid.highest) | (self.axis.counted & (x % 1 > 0))

    @cached_property
    def unbounded(self) -> "NumberLeaves":
        """The same leaves with the bounds of their latent laws lifted, for stray values."""
        parts = (
            p._replace(least=-np.inf, greatest=np.inf) if p.is_latent else p for p in self.parts
        )
        return NumberLeaves(self.axis, tuple(parts))

    @cached_property
    def _encoder(self) -> PointEncoder:
        return PointEncoder(self.axis, self.unbounded.parts)

    @property
    def factors(self) -> tuple[Factor, ...]:
        return self._encoder.factors

    def encode(self, cells: FloatArray) -> Encoded:
        factors, variables, log_constant = self._encoder.encode(cells)
        return Encoded(factors, variables, log_constant + self.is_stray(cells) * LOG_STRAY)

    @cached_property
    def moments(self) -> tuple[FloatArray, FloatArray]:
        """Each leaf's mean and variance."""
        return leaf_moments(self.axis, self.parts)

    def summary(self) -> FloatArray:
        return self.moments[0][:, None] - self.axis.warp.centre

    def fill(self, summaries: FloatArray) -> FloatArray:
        grid, mean = self.axis.grid, summaries[:, 0] + self.axis.warp.centre
        return np.clip(grid.nearest(mean), grid.lowest, grid.highest) + 0.0

    @cached_property
    def _cumulative_shares(self) -> FloatArray:
        return np.exp([part.log_between(-np.inf, np.inf) for part in self.parts]).cumsum(axis=0)

    def sample(self, leaves: IntArray, rng: Generator) -> FloatArray:
        if len(self.parts) == 1:
            return self.parts[0].sample(leaves, rng)
        shares = self._cumulative_shares[:, leaves]
        chosen = (shares < shares[-1] * (1 - rng.random(len(leaves)))).sum(axis=0)
        values = np.empty(len(leaves))
        for index, part in enumerate(self.parts):
            values[chosen == index] = part.sample(leaves[chosen == index], rng)
        return values

    @property
    def log_cell_width(self) -> float:
        """What turns a density into a mass that can be compared with an atom's, in any unit."""
        axis = self.axis
        return float(np.log(axis.resolution or _NOMINAL_CELL / axis.warp.slope(axis.warp.centre)))

    def modes(self) -> tuple[FloatArray, FloatArray]:
        axis, steps = self.axis, np.linspace(-2, 2, 17)[:, None]
        candidates = [np.broadcast_to(axis.atoms[:, None], (len(axis.atoms), self.n_leaves))]
        for part in self.parts:
            mean, variance = part.law.moments()
            if part.is_latent:
                candidates.append(axis.warp.inverse(mean + steps * np.sqrt(variance)))
            elif part.is_count:
                candidates.append(mean + steps * np.sqrt(variance))
        x = np.clip(axis.grid.nearest(np.vstack(candidates)), axis.grid.lowest, axis.grid.highest)
        scores = self.log_point(x) + self.is_density(x) * self.log_cell_width
        return x[scores.argmax(axis=0), np.arange(self.n_leaves)] + 0.0, scores.max(axis=0)

    def is_density(self, x: FloatArray) -> BoolArray:
        return ~np.isin(x, self.axis.atoms) & (not self.axis.counted)

    def cdf(self, x: FloatArray, weights: FloatArray) -> FloatArray:
        """Return P(X ≤ x) under each row's mixture of the leaves."""
        values, index = np.unique(x, return_inverse=True)
        below = reduce(np.add, (part.cdf(values[:, None]) for part in self.parts))
        return np.vecdot(weights, below[index])

    def tails(self, x: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return P(X ≤ x) and P(X ≥ x) under each row's mixture of the leaves."""
        values, index = np.unique(x, return_inverse=True)
        by_part = [part.tails(values[:, None]) for part in self.parts]
        below, above = (reduce(np.add, side) for side in zip(*by_part, strict=True))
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
        """A continuous value right at a bound has no tail beyond it, so it moves in by one cell."""
        grid, width = self.axis.grid, np.exp(self.log_cell_width)
        inward = 0 if grid.step else (x == grid.lowest) * width - (x == grid.highest) * width
        return np.where(np.isin(x, self.axis.atoms), x, grid.nearest(x) + inward)
