"""The weights of all sums at once: on the simplex, and under Dirichlet priors that are learned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.special import digamma

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.layers import ranges, starts, sum_starts
from sumprod.engine.gamma import draw_gammas
from sumprod.engine.layout import SUM, Layers
from sumprod.leaves.categorical import LEAST_PROBABILITY

# The Gamma prior of a learned concentration: its shape, and its mean times the number of inputs.
_PRIOR_SHAPE, _PRIOR_TOTAL = 2.0, 3.0
_ROWS_A_PRIOR_ROW = 40  # With few rows a unit the total is less, or it would wash out dependence.


@dataclass(frozen=True, eq=False)
class Sums:
    """The sum units of some layers. A layer's units share one concentration for each input."""

    layers: Layers

    @cached_property
    def start(self) -> IntArray:
        return sum_starts(self.layers)

    @cached_property
    def widths(self) -> IntArray:
        return self.layers.width[self.layers.kind == SUM]

    @cached_property
    def n_inputs(self) -> IntArray:
        return np.diff(self.layers.weight_start)[self.layers.kind == SUM] // self.widths

    @cached_property
    def input_of(self) -> IntArray:
        """Which concentration each weight has."""
        first = np.repeat(starts(self.n_inputs)[:-1], self.widths)
        return ranges(first, np.diff(self.start)).astype(np.int32)

    def first_concentration(self, fixed: float | None = None) -> FloatArray:
        n_inputs = np.repeat(self.n_inputs, self.n_inputs)
        return _PRIOR_TOTAL / n_inputs if fixed is None else np.full(len(n_inputs), float(fixed))

    def totals(self, amounts: FloatArray, reduction: np.ufunc = np.add) -> FloatArray:
        """Return, in each weight's place, the total over its sum."""
        if not len(amounts):
            return amounts
        return np.repeat(reduction.reduceat(amounts, self.start[:-1]), np.diff(self.start))

    def normalised(self, amounts: FloatArray) -> FloatArray:
        return amounts / self.totals(amounts)

    def projected(self, points: FloatArray) -> FloatArray:
        return project(points, self.start)

    def mean(self, concentration: FloatArray, counts: FloatArray) -> FloatArray:
        return self.normalised(concentration[self.input_of] + counts)

    def draw(self, concentration: FloatArray, counts: FloatArray, rng: Generator) -> FloatArray:
        """Draw w ~ Dirichlet(α + counts), equation 5.9."""
        weights = self.normalised(draw_gammas(concentration[self.input_of] + counts, rng))
        return np.maximum(weights, LEAST_PROBABILITY)

    def learn(self, concentration: FloatArray, counts: FloatArray) -> FloatArray:
        """Take one fixed-point step towards the concentrations that best explain the counts.

        This is empirical Bayes for the Dirichlet-multinomial (Minka 2000), under a Gamma prior. It
        lets a rarely visited state borrow the habits of the layer's other states.
        """
        used = np.flatnonzero(counts)
        own = concentration[self.input_of[used]]
        support = own * (digamma(own + counts[used]) - digamma(own))
        support = np.bincount(self.input_of[used], support, len(concentration))
        total = np.repeat(np.add.reduceat(concentration, starts(self.n_inputs)[:-1]), self.widths)
        rows, first_unit = np.add.reduceat(counts, self.start[:-1]), starts(self.widths)[:-1]
        exposure = np.add.reduceat(digamma(total + rows) - digamma(total), first_unit)
        usual = np.add.reduceat(rows, first_unit) / self.widths / _ROWS_A_PRIOR_ROW
        rate = _PRIOR_SHAPE * self.n_inputs / usual.clip(0.1 * _PRIOR_TOTAL, _PRIOR_TOTAL)
        return (support + _PRIOR_SHAPE) / np.repeat(exposure + rate, self.n_inputs)


def project(points: FloatArray, start: IntArray) -> FloatArray:
    """Return the nearest point on the simplex to each run of numbers; -inf becomes 0.

    It is max(x - τ, 0). Dropping what lies below τ raises τ, until nothing does (Michelot 1986).
    """
    lengths, kept = np.diff(start), points > -np.inf
    while True:
        total, n_kept = (
            np.add.reduceat(x, start[:-1]) for x in (np.where(kept, points, 0), 1 * kept)
        )
        shifted = points - np.repeat((total - 1) / n_kept, lengths)
        if (shifted[kept] >= 0).all():
            return np.where(kept, shifted, 0)
        kept &= shifted > 0
