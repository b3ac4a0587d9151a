"""Numbers as the engine reads them: it looks up atoms and wide cells, and computes the rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sumprod.arrays import BoolArray, FloatArray
from sumprod.engine.layout import BINARY, CELL, CODE, POINT
from sumprod.engine.leaf_layer import CURVE_SIZE, HEIGHT
from sumprod.leaves.axis import Axis
from sumprod.leaves.column import Encoded, Factor
from sumprod.leaves.domain import atom_codes
from sumprod.leaves.parts import Bell, Decay, Part, log_point


@dataclass(frozen=True, eq=False)
class PointEncoder:
    """The variables are a row of a table, a latent position and, for an integer, half its width.

    There is at most one bell and one decay among the parts, and neither has bounds.
    """

    axis: Axis
    parts: tuple[Part, ...]

    @property
    def _n_leaves(self) -> int:
        return len(self.parts[0].log_weight)

    def _is_coarse(self, x: FloatArray, middle: FloatArray, width: FloatArray) -> BoolArray:
        """Mark the integers whose mass the engine's quadrature cannot give."""
        coarse = np.zeros(len(x), bool)
        for part in self.parts:
            if part.is_latent:
                coarse |= width > part.fine_width(middle)
            elif part.is_count:
                coarse |= (part.least <= x) & (x <= part.greatest)
        return coarse

    @cached_property
    def _tabulated(self) -> FloatArray:
        if not self.axis.counted:
            return self.axis.atoms
        x = self.axis.integers_near_centre(*self.axis.seen)
        return np.union1d(self.axis.atoms, x[self._is_coarse(x, *self.axis.warp.stretch(x, 1.0))])

    def _table(self, values: FloatArray) -> FloatArray:
        return log_point(self.axis, self.parts, values[:, None]).ravel() if len(values) else values

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        curves = np.zeros((self._n_leaves, 2, CURVE_SIZE))
        curves[..., HEIGHT] = -np.inf
        for part in self.parts:
            if isinstance(part.law, Bell | Decay):
                curve = curves[:, int(isinstance(part.law, Decay))]
                curve[:] = part.law.curve()
                curve[:, HEIGHT] += part.log_weight
        return (
            Factor(CODE, 1, self._table(self._tabulated)),
            Factor(CELL if self.axis.counted else POINT, 2 * CURVE_SIZE, curves.ravel()),
            *([Factor(BINARY, 0, np.empty(0))] if self.axis.counted else []),
        )

    def encode(self, cells: FloatArray) -> Encoded:
        warp, factors = self.axis.warp, self.factors
        x = np.rint(cells) if self.axis.counted else cells
        codes = atom_codes(self._tabulated, x)
        computed = (codes == len(self._tabulated)) & ~np.isnan(x)
        if self.axis.counted:
            middle, width = warp.stretch(x, 1.0)
            further = computed & self._is_coarse(x, middle, width)
            if further.any():  # The table grows, for these cells only.
                values, index = np.unique(x[further], return_inverse=True)
                table = np.append(factors[0].parameters, self._table(values))
                factors = (Factor(CODE, 1, table), *factors[1:])
                codes[further] += index
                computed &= ~further
            latent = [middle, width / 2]
        else:
            latent, width = [warp.forward(x)], warp.slope(x)
        looked_up = np.where(computed | np.isnan(x), np.nan, codes * self._n_leaves)
        variables = [looked_up, *(np.where(computed, values, np.nan) for values in latent)]
        return Encoded(factors, variables, np.where(computed, np.log(width), 0))
