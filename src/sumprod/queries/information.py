"""Mutual information between two columns."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator
from scipy.special import log_softmax, softmax

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.circuit.marginal import marginal
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.queries.draws import central_interval, log_joint
from sumprod.queries.evidence import Evidence
from sumprod.queries.passes import leaf_weights, log_values, require_possible
from sumprod.queries.quantiles import Inverter
from sumprod.queries.rows import Runner, sample, score

_MOST_OUTCOMES = 250_000
_MOST_INTEGERS = 4000
_NEGLIGIBLE_TAIL = 1e-10

LogValue = Callable[[Circuit, Evidence, Runner], FloatArray]


class Information:
    """I(a; b | others, given) = E log [p(a, b, others) p(others) / (p(a, others) p(b, others))].

    The expectation runs over every outcome if they can be listed, and over samples otherwise.
    """

    def __init__(
        self,
        circuit: Circuit,
        columns: Sequence[int],
        given: Evidence,
        n_samples: int,
        rng: Generator,
        runner: Runner,
    ) -> None:
        known = [*np.flatnonzero(~np.isnan(given.cells[0])).tolist(), *given.events]
        kept = list(dict.fromkeys([*columns, *known]))
        self.circuit, self.runner = marginal(circuit, kept), runner
        events = {kept.index(column): event for column, event in given.events.items()}
        self.given = Evidence(given.cells[:, kept], events)
        require_possible(log_values(self.circuit, self.given))

        self.n_varied = len(columns)
        listed = [self._outcomes(column) for column in range(len(columns))]
        self.exact = 0 < np.prod([float(len(values)) for values in listed]) <= _MOST_OUTCOMES
        if self.exact:
            grid = np.stack(np.meshgrid(*listed), axis=-1).reshape(-1, len(columns))
            self.cells = np.repeat(self.given.cells, len(grid), axis=0)
            self.cells[:, : len(columns)] = grid
            self.cells = self.cells[self._without([], score) > -np.inf]
        else:
            self.cells = sample(self.circuit, self.given.repeated(n_samples), rng, runner)
            self.cells[:, len(columns) :] = self.given.cells[:, len(columns) :]

    def _outcomes(self, column: int) -> FloatArray:
        """Return the values that a column can take, or none if they cannot be listed."""
        if not np.isnan(point := self.given.cells[:, column]).any():
            return point
        leaves = self.given.leaves(self.circuit, column)
        if isinstance(leaves, LevelLeaves):
            return np.flatnonzero(leaves.probabilities.any(axis=0)).astype(float)
        assert isinstance(leaves, NumberLeaves)
        if not leaves.axis.counted:
            return np.empty(0)
        tails = np.array([_NEGLIGIBLE_TAIL, 1 - _NEGLIGIBLE_TAIL])
        (weights,) = leaf_weights(self.circuit, self.given, [column])
        least, greatest = Inverter(leaves)(weights, tails)[0]
        if greatest - least > _MOST_INTEGERS:
            return np.empty(0)
        values = np.arange(least, greatest + 1)
        return values[leaves.log_point(values[:, None]).max(axis=1) > -np.inf]

    def _without(self, hidden: list[int], log_value: LogValue) -> FloatArray:
        """Return each outcome's log-value with these columns summed out."""
        cells = self.cells.copy()
        cells[:, hidden] = self.given.cells[:, hidden]
        _, first, index = np.unique(
            np.nan_to_num(cells), axis=0, return_index=True, return_inverse=True
        )
        events = {j: e for j, e in self.given.events.items() if j in hidden or j >= self.n_varied}
        return log_value(self.circuit, Evidence(cells[first], events), self.runner)[index.ravel()]

    def _terms(self, log_value: LogValue) -> tuple[FloatArray, FloatArray]:
        """Return the log-value and the log-ratio of each outcome."""
        both = self._without([], log_value)
        neither, first, second = (self._without(hidden, log_value) for hidden in ([0, 1], [1], [0]))
        return both, both + neither - first - second

    def estimate(self) -> tuple[float, float]:
        """Return the information in nats, and its standard error."""
        log_outcomes, ratios = self._terms(score)
        if self.exact:
            return max(float(softmax(log_outcomes) @ ratios), 0.0), 0.0
        return max(float(ratios.mean()), 0.0), float(ratios.std(ddof=1) / np.sqrt(len(ratios)))

    def interval(self, level: float) -> FloatArray:
        """Return the spread over the circuit's draws, each outcome reweighted for each draw."""
        log_weights, ratios = self._terms(log_joint)
        if not self.exact:  # The outcomes were drawn from the mixture of the draws.
            log_weights = log_softmax(log_weights, axis=1)
        values = np.maximum((softmax(log_weights, axis=0) * ratios).sum(axis=0), 0)
        shares = softmax(log_joint(self.circuit, self.given, self.runner)[0])
        return central_interval(values, shares, level)
