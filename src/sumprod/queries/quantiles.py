"""Quantiles of mixtures of a numeric column's leaves."""

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.leaves.number_leaves import NumberLeaves

_FAR_POINTS = np.geomspace(5, 1e15, 24)  # on the latent axis
_FEWEST_POINTS, _MOST_POINTS = 33, 401  # near its centre
_TOLERANCE = 1e-9
_MOST_STEPS = 100


class Inverter:
    """Brackets every quantile by one matrix product, then closes in by false position."""

    def __init__(self, leaves: NumberLeaves, n_rows: int = 1) -> None:
        """A finer bracket costs more to prepare, and saves each row some steps."""
        near = np.linspace(-4, 4, min(max(n_rows, _FEWEST_POINTS), _MOST_POINTS))
        self.leaves, self.grid, atoms = leaves, leaves.axis.grid, leaves.axis.atoms
        self.least = min(part.least for part in leaves.parts)
        self.greatest = max(part.greatest for part in leaves.parts)
        before = atoms - self.grid.step if self.grid.step else np.nextafter(atoms, -np.inf)
        points = np.r_[
            leaves.axis.warp.inverse(np.r_[-_FAR_POINTS, near, _FAR_POINTS]), atoms, before
        ]
        self.points = np.unique(self.grid.nearest(points))
        self.cdf = np.exp(leaves.log_between(-np.inf, self.points[:, None])).T

    def __call__(self, weights: FloatArray, levels: FloatArray) -> FloatArray:
        cdf = weights @ self.cdf
        if len(weights) == 1:  # All at once: each step has a fixed cost.
            rows = np.zeros(len(levels), int)
            found = self._solve(weights[rows], cdf[rows], levels)[None]
        else:
            each = (self._solve(weights, cdf, np.full(len(cdf), level)) for level in levels)
            found = np.column_stack([*each])
        first, last = self.grid.within(self.least, self.greatest)
        return np.where(levels == 0, first, np.where(levels == 1, last, found.clip(first, last)))

    def _solve(self, weights: FloatArray, cdf: FloatArray, levels: FloatArray) -> FloatArray:
        """Return one quantile of each row."""
        step, rows = self.grid.step, np.arange(len(cdf))
        above = (cdf < levels[:, None] * (1 - _TOLERANCE)).sum(axis=1).clip(1, len(self.points) - 1)
        ends = self.points[[above - 1, above]]  # Short of the level, and at or past it.
        gaps = cdf[rows, [above - 1, above]] - levels
        for _ in range(_MOST_STEPS):
            low, high = ends[:, rows]
            spacing = np.maximum(step, np.spacing(np.maximum(abs(low), abs(high))))
            open_ = (high - low > 1.5 * spacing) & (gaps[0, rows] < 0) & (gaps[1, rows] > 0)
            rows, low, high, spacing = rows[open_], low[open_], high[open_], spacing[open_]
            if not len(rows):
                break
            share = gaps[0, rows] / (gaps[0, rows] - gaps[1, rows])
            x = self.grid.nearest(
                np.clip(low + (high - low) * share, low + spacing, high - spacing)
            )
            level = levels[rows]
            gap = self.leaves.cdf(x, weights[rows]) - level
            gap[abs(gap) < _TOLERANCE * np.minimum(level, 1 - level) + 1e-15] = 0
            side = (gap >= 0).astype(int)
            # Anderson and Björck's rule: shrink the gap of the end that stays, or it would stall.
            shrink = 1 - gap / gaps[side, rows]
            gaps[1 - side, rows] *= np.where(shrink > 0.5, shrink, 0.5)
            ends[side, rows], gaps[side, rows] = x, gap
        return ends[1]
