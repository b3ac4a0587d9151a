"""The contract between a circuit and all the leaves it has on one column.

Cells are numbers: a level is its code, and a date its seconds. NaN is missing.
"""

from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray

# Disjoint closed intervals, one a row: a point is (x, x), and a set is several points.
Event = FloatArray
EVERYTHING: Event = np.array([[-np.inf, np.inf]])


class Factor(NamedTuple):
    """One of the engine's variables. Leaf k's parameters begin at `k * stride`.

    A variable with no parameters is there only for its neighbour to read.
    """

    form: int
    stride: int
    parameters: FloatArray


class Encoded(NamedTuple):
    """Cells as the engine reads them. The same factors come back whenever they can serve."""

    factors: tuple[Factor, ...]
    cells: list[FloatArray]  # one for each factor
    log_constant: FloatArray  # the part of a cell's log-value that all leaves share


class ColumnLeaves(Protocol):
    @property
    def n_leaves(self) -> int: ...

    @property
    def factors(self) -> tuple[Factor, ...]:
        """The variables that a point becomes."""

    def log_point(self, x: FloatArray) -> FloatArray:
        """Return what a cell scores in each leaf; `x` broadcasts against the leaves."""

    def log_probability(self, event: Event) -> FloatArray: ...

    def restricted(self, event: Event) -> Self:
        """Return every leaf given the event; a leaf that rules it out is left arbitrary."""

    def sample(self, leaves: IntArray, rng: Generator) -> FloatArray: ...

    def modes(self) -> tuple[FloatArray, FloatArray]:
        """Return each leaf's most probable value and its log-score."""

    def summary(self) -> FloatArray:
        """Return (n_leaves, n_outputs) expectations, from whose mixture `fill` picks a value."""

    def fill(self, summaries: FloatArray) -> FloatArray: ...

    def tail_probability(self, x: FloatArray, weights: FloatArray) -> FloatArray:
        """Return the chance of a cell as extreme as x, under each row's mixture of the leaves."""
