"""Mutual information between two columns."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.circuit.marginal import marginal
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.queries.draws import central_interval, draw_shares
from sumprod.queries.evidence import Evidence
from sumprod.queries.passes import leaf_weights, log_values, require_possible
from sumprod.queries.quantiles import Inverter
from sumprod.queries.rows import Runner, sample, score

_MOST_OUTCOMES = 250_000
_NEGLIGIBLE_TAIL = 1e-10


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
        log_given = log_values(self.circuit, self.given)
        require_possible(log_given)

        self.n_varied = len(columns)
        listed = [self._outcomes(column) for column in range(len(columns))]
        self.exact = 0 < np.prod([float(len(values)) for values in listed]) <= _MOST_OUTCOMES
        if self.exact:
            grid = np.stack(np.meshgrid(*listed), axis=-1).reshape(-1, len(columns))
            self.cells = np.repeat(self.given.cells, len(grid), axis=0)
            self.cells[:, : len(columns)] = grid
            shares = np.exp(score(self.circuit, self._evidence(), runner) - log_given)
            self.cells, self.shares = self.cells[shares > 0], shares[shares > 0]
        else:
            self.cells = sample(self.circuit, self.given.repeated(n_samples), rng, runner)
            self.cells[:, len(columns) :] = self.given.cells[:, len(columns) :]
            self.shares = np.full(n_samples, 1 / n_samples)
        self.log_ratios = self._contrast(lambda evidence: score(self.circuit, evidence, runner))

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
        least, greatest = Inverter(leaves)(
            *leaf_weights(self.circuit, self.given, [column]), tails
        )[0]
        if greatest - least > np.sqrt(_MOST_OUTCOMES) * 8:
            return np.empty(0)
        values = np.arange(least, greatest + 1)
        return values[leaves.log_point(values[:, None]).max(axis=1) > -np.inf]

    def _evidence(self, *hidden: int) -> Evidence:
        cells = self.cells.copy()
        cells[:, hidden] = self.given.cells[:, hidden]
        events = {j: e for j, e in self.given.events.items() if j in hidden or j >= self.n_varied}
        return Evidence(cells, events)

    def _contrast(self, log_value: Callable[[Evidence], FloatArray]) -> FloatArray:
        both, neither, first, second = (
            log_value(self._evidence(*h)) for h in ([], [0, 1], [1], [0])
        )
        return both + neither - first - second

    def estimate(self) -> tuple[float, float]:
        """Return the information in nats, and its standard error."""
        error = 0.0 if self.exact else self.log_ratios.std(ddof=1) / np.sqrt(len(self.shares))
        return max(float(self.shares @ self.log_ratios), 0.0), float(error)

    def interval(self, level: float) -> FloatArray:
        """Return the spread over the circuit's draws, each outcome reweighted for each draw."""
        shifts = self._contrast(lambda rows: np.log(draw_shares(self.circuit, rows, self.runner)))
        weights = self.shares[:, None] * draw_shares(self.circuit, self._evidence(), self.runner)
        values = np.average(self.log_ratios[:, None] + shifts, axis=0, weights=weights + 1e-300)
        shares = draw_shares(self.circuit, self.given, self.runner)[0]
        return central_interval(np.maximum(values, 0), shares, level)
