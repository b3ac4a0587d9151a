"""The leaves of a column of unordered levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.engine.blocks import split
from sumprod.engine.layout import BINARY, CODE
from sumprod.leaves.column import Event, Factor

_FEW_LEVELS = 12  # Comparing with each is quicker than a search.
_CELLS_IN_CACHE = 2**18


@dataclass(frozen=True, eq=False)
class LevelLeaves:
    """Code L, one past the last level, is any level not seen.

    It scores `log_unseen` in every leaf, so it says nothing of the rest of its row. It has no
    probability and is never sampled.
    """

    probabilities: FloatArray  # (n_leaves, L)
    log_unseen: float

    @property
    def n_leaves(self) -> int:
        return len(self.probabilities)

    @property
    def n_levels(self) -> int:
        return self.probabilities.shape[1]

    def _logs(self) -> FloatArray:
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities)

    @cached_property
    def factors(self) -> tuple[Factor]:
        logs = self._logs()
        if self.n_levels == 2 and np.isfinite(logs).all():
            return (Factor(BINARY, 2, np.diff(logs, prepend=0).ravel()),)
        return (Factor(CODE, 1, logs.T.ravel()),)

    @property
    def code_stride(self) -> int:
        """A table has a row for each code, so the engine is given codes times its length."""
        return self.n_leaves if self.factors[0].form == CODE else 1

    def log_point(self, x: FloatArray) -> FloatArray:
        logs = np.pad(self._logs(), ((0, 0), (0, 1)), constant_values=self.log_unseen)
        return logs[np.arange(self.n_leaves), x.astype(np.intp)]

    def _within(self, event: Event) -> BoolArray:
        levels = np.arange(self.n_levels)
        return np.logical_or.reduce((event[:, :1] <= levels) & (levels <= event[:, 1:]))

    def log_probability(self, event: Event) -> FloatArray:
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities @ self._within(event))

    def restricted(self, event: Event) -> "LevelLeaves":
        kept = self.probabilities * self._within(event)
        return LevelLeaves(kept / np.maximum(kept.sum(axis=1, keepdims=True), 1e-300), -np.inf)

    def sample(self, leaves: IntArray, rng: Generator) -> FloatArray:
        points = np.clip(rng.random(len(leaves)), 1e-9, 1 - 1e-9)
        if self.n_levels <= _FEW_LEVELS:
            cumulative = self.probabilities.T.cumsum(axis=0)
            points *= cumulative[-1].take(leaves)
            return sum((bar.take(leaves) < points for bar in cumulative[:-1]), 0 * points)
        # Leaf k's distribution function lies in [k, k + 1], so one search serves all the leaves.
        used, index = np.unique(leaves, return_inverse=True)
        cumulative = self.probabilities[used].cumsum(axis=1)
        ladder = cumulative / cumulative[:, -1:] + np.arange(len(used))[:, None]
        return (np.searchsorted(ladder.ravel(), index + points) % self.n_levels).astype(float)

    def modes(self) -> tuple[FloatArray, FloatArray]:
        return self.probabilities.argmax(axis=1).astype(float), self._logs().max(axis=1)

    def summary(self) -> FloatArray:
        return self.probabilities[:, 1:]

    def fill(self, summaries: FloatArray) -> FloatArray:
        first = 1 - summaries.sum(axis=1, keepdims=True)
        return np.hstack([first, summaries]).argmax(axis=1).astype(float)

    def tail_probability(self, x: FloatArray, weights: FloatArray) -> FloatArray:
        """A level is as extreme as x if it is no more probable."""
        seen, rarer = x < self.n_levels, np.empty(len(x))
        codes = np.where(seen, x, 0).astype(np.intp)
        for rows in split(len(x), max(_CELLS_IN_CACHE // self.n_levels, 32)):
            mixed = weights[rows] @ self.probabilities
            own = np.take_along_axis(mixed, codes[rows, None], axis=1)
            rarer[rows] = np.einsum("ij,ij->i", mixed, mixed <= own)
        return np.where(seen, rarer, np.exp(self.log_unseen))
