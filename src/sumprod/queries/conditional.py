"""One column's distribution given each row of evidence: a mixture of the column's leaves."""

from collections.abc import Callable

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.queries import passes
from sumprod.queries.evidence import Evidence
from sumprod.queries.quantiles import Inverter
from sumprod.queries.rows import Runner

_WEIGHTS_KEPT = 2**24


class Conditional:
    """The column's own cells must be missing in the evidence; an event on it is respected.

    Methods take one argument a row. With a single row of evidence, they take any number.
    """

    def __init__(self, circuit: Circuit, evidence: Evidence, column: int, runner: Runner) -> None:
        self.circuit, self.evidence, self.column, self.runner = circuit, evidence, column, runner
        self.leaves, self.n_rows = evidence.leaves(circuit, column), len(evidence.cells)
        self._kept: dict[int, FloatArray] = {}
        if self.n_rows == 1:
            self._weights(slice(0, 1))  # An impossible condition is refused at once.

    def _weights(self, block: slice) -> FloatArray:
        if block.start in self._kept:
            return self._kept[block.start]
        (weights,) = passes.leaf_weights(self.circuit, self.evidence.rows(block), [self.column])
        weights = np.ascontiguousarray(weights)
        if self.n_rows * self.leaves.n_leaves <= _WEIGHTS_KEPT:
            self._kept[block.start] = weights
        return weights

    def _map(
        self, task: Callable[[slice, FloatArray], FloatArray], n_results: int, *shape: int
    ) -> FloatArray:
        results = np.empty((n_results, *shape))

        def run(block: slice) -> None:
            weights = self._weights(block if self.n_rows > 1 else slice(0, 1))
            wanted = (block.stop - block.start, self.leaves.n_leaves)
            results[block] = task(block, np.broadcast_to(weights, wanted))

        self.runner.map(self.circuit, n_results, run, 4 * self.leaves.n_leaves)
        return results

    def expect(self, table: FloatArray) -> FloatArray:
        """Return each row's average of a (n_leaves, n_outputs) table."""
        return self._map(lambda _, weights: weights @ table, self.n_rows, table.shape[1])

    def masses(self, values: FloatArray) -> FloatArray:
        """Return the (n_rows, n_values) probabilities of these levels or numbers."""
        return self.expect(np.exp(self.leaves.log_point(values[:, None])).T)

    def density(self, x: FloatArray) -> FloatArray:
        def task(block: slice, weights: FloatArray) -> FloatArray:
            values, index = np.unique(x[block], return_inverse=True)
            return np.vecdot(weights, np.exp(self.leaves.log_point(values[:, None]))[index])

        return self._map(task, len(x))

    @property
    def _numbers(self) -> NumberLeaves:
        assert isinstance(self.leaves, NumberLeaves)
        return self.leaves

    def moments(self, means: FloatArray, variances: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each row's mean and variance, from those of the leaves."""
        centre = np.median(means)

        def task(_: slice, weights: FloatArray) -> FloatArray:
            mean = weights @ (means - centre)
            spread = np.vecdot(weights, variances + (means - centre - mean[:, None]) ** 2)
            return np.column_stack([centre + mean, spread])

        mean, variance = self._map(task, self.n_rows, 2).T
        return mean, variance

    def cdf(self, x: FloatArray) -> FloatArray:
        below = self._map(lambda block, weights: self._numbers.cdf(x[block], weights), len(x))
        return np.minimum(below, 1)

    def quantiles(self, levels: FloatArray) -> FloatArray:
        """Return, for each row and level, the least value whose cdf reaches the level."""
        invert = Inverter(self._numbers, self.n_rows)
        return self._map(lambda _, weights: invert(weights, levels), self.n_rows, len(levels))
