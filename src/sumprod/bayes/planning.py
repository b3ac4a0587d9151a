"""Choosing shapes and numbers of sweeps from the table, by counting work and never by the clock.

Work is in nominal nanoseconds of one core.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.bayes.settings import Settings
from sumprod.bayes.shapes import Given, Regions, Shape, Tree
from sumprod.engine.layout import BINARY, CODE, QUADRATIC
from sumprod.errors import SumprodError
from sumprod.fitting.network import MAX_PARAMETERS
from sumprod.fitting.rows import SUBSAMPLE_ROWS, Rows
from sumprod.leaves.prior import LeafPrior

_WORK_A_ROOT_CELL = 2.4e7
_MOST_WORK = 4e10
_USUAL_CHAINS = 8
_USUAL_SWEEPS = 56
_BURN_IN_SHARE = 0.7


class Rung(NamedTuple):
    """A kind of tree. All get the same work, so more states mean fewer hidden variables."""

    n_states: int  # for 2,000 rows
    columns_a_variable: float  # at least


_LADDER = (Rung(16, 1), Rung(28, 1.5), Rung(42, 2), Rung(60, 3.5))
# On a narrow table the posterior keeps too few states to follow a curve. Chains there run as if
# each row counted up to twice; their statistics are scaled back, and the ensemble smooths the rest.
_SHARPNESS_TIMES_COLUMNS, _MOST_SHARPNESS = 20, 2.0


class Plan(NamedTuple):
    shape: Shape
    n_sweeps: int
    burn_in: int
    n_draws: int
    sharpness: float = 1.0

    def __str__(self) -> str:
        return str(self.shape) + (f", sharpness {self.sharpness:g}" if self.sharpness != 1 else "")


class Planner:
    def __init__(self, settings: Settings, prior: LeafPrior, rows: Rows) -> None:
        self.settings, self.n_columns = settings, len(prior.domains)
        self.n_rows = float(rows.weights().sum())
        sample = rows.first(SUBSAMPLE_ROWS)
        # Copies share the upward pass, and most of the way down.
        self.swept_rows = float(np.minimum(sample.copies**0.5, 8).sum()) + 32
        n_cells = min(self.n_rows, 4 * self.swept_rows) * self.n_columns
        self.budget = settings.effort * min(_WORK_A_ROOT_CELL * n_cells**0.5, _MOST_WORK)
        self.n_chains = settings.n_chains or 2 * max(
            round(_USUAL_CHAINS / 2 * settings.effort**0.5), 1
        )

        form, tile = np.bincount(prior.form, minlength=3), rows.cells[0]
        self._read = 0.6 * len(prior.form) + 4 * (np.nan_to_num(tile) != 0).sum() / tile.shape[1]
        self._leaf = 0.045 * (form[BINARY] + 2.5 * form[QUADRATIC]) + 0.6 * form[CODE]
        sizes = [(len(g.variables) * g.size, len(g.options)) for g in prior.groups]
        self._tallies = sum(size for size, _ in sizes)
        self._draw = sum(size * (45 if n_options == 1 else 120) for size, n_options in sizes)
        self._overhead = 3e5 + 2e5 * sum(n_options for _, n_options in sizes)

    def _sizes(self, shape: Shape) -> tuple[float, float, float, float]:
        """Return the weights, the leaves a column, the units, and the sums that a row visits."""
        if isinstance(shape, Tree):
            n, k = shape
            return (n - 1) * k * k + k, k, n * k, n
        if isinstance(shape, Given):
            layers, n_terms = shape.scaffold.layers, len(shape.scopes.column)
            leaves = n_terms * shape.scaffold.n_leaves / self.n_columns
            return layers.weight_start[-1], leaves, layers.width.sum(), len(layers.kind) ** 0.5
        n_sums, n_leaves, n_partitions, depth = shape
        weights = 0.0
        for level in range(depth):
            n_units, n_inputs = n_sums if level else 1, n_sums if level < depth - 1 else n_leaves
            weights += (2 * n_partitions) ** level * n_units * n_partitions * n_inputs**2
        return (
            weights,
            n_partitions**depth * n_leaves,
            (2 * n_partitions) ** depth * n_leaves,
            2**depth,
        )

    def sweep_work(self, shape: Shape) -> float:
        weights, leaves, units, sums = self._sizes(shape)
        row = 0.036 * weights + 1.9 * units + 28 * sums + self._leaf * leaves + self._read
        scopes = isinstance(shape, Regions) and self.settings.learn_scopes
        return (
            self.swept_rows * row
            + 35 * weights
            + self._draw * leaves * (1 + scopes)
            + self._overhead
        )

    def is_worth_threads(self, plans: Sequence[Plan]) -> bool:
        """Tiny sweeps are mostly Python, for which threads can only queue."""
        return (
            sum(self.sweep_work(plan.shape) for plan in plans) > 1.6 * len(plans) * self._overhead
        )

    def _plan(self, shape: Shape, work: float, most_sweeps: float, sharpness: float = 1.0) -> Plan:
        settings, (weights, leaves, units, _) = self.settings, self._sizes(shape)
        watched = units if isinstance(shape, Regions) and settings.learn_scopes else leaves
        if weights + watched * self._tallies > MAX_PARAMETERS:
            raise SumprodError(
                f"The shape ({shape}) has over {MAX_PARAMETERS:,.0f} parameters on this table. "
                "Choose a smaller one."
            )
        n_sweeps = settings.n_sweeps or int(np.clip(work / self.sweep_work(shape), 16, most_sweeps))
        n_draws = settings.n_draws or (4 if isinstance(shape, Regions) else 1)
        burn_in = settings.burn_in
        if burn_in is None:
            burn_in = min(int(n_sweeps * (_BURN_IN_SHARE if n_draws == 1 else 0.5)), n_sweeps - 1)
        if not settings.n_draws:
            n_draws = max(min(n_draws, n_sweeps - burn_in), 1)
        elif settings.n_sweeps:
            burn_in = min(burn_in, n_sweeps - n_draws)
        return Plan(shape, max(n_sweeps, burn_in + n_draws), burn_in, n_draws, sharpness)

    def _states(self, usual: int) -> tuple[int, int]:
        """Return the fewest and the most states worth having."""
        most = min(usual * np.clip(np.sqrt(self.n_rows / 2000), 0.8, 2.5), self.n_rows / 3)
        most = self.settings.n_states or max(round(most), 2)
        return self.settings.n_states or min(usual, most), most

    def _n_hidden(self, usual: int) -> int:
        return min(self.settings.n_hidden or usual, self.n_columns)

    def chains(self) -> list[Plan]:
        """Return the plans for a named structure: alike but for their seeds."""
        given = self.settings
        n_chains = given.n_chains or max(self.n_chains // 4 * 2, 2)
        shape: Shape
        if isinstance(given.structure, Given):
            shape = given.structure
        elif given.structure == "regions":
            shape = Regions(
                given.n_sums or 5, given.n_leaves or 10, given.n_partitions or 8, given.depth or 1
            )
        else:
            shape = Tree(self._n_hidden(self.n_columns), self._states(16)[1])
        return [self._plan(shape, self.budget / n_chains, 400 * given.effort + 16)] * n_chains

    def _tree(self, rung: Rung, growth: float = 1.0) -> Plan:
        work, effort = self.budget / self.n_chains, self.settings.effort
        allowance = work / (self.settings.n_sweeps or _USUAL_SWEEPS * effort**0.25)
        most_hidden = int(np.ceil(self.n_columns / rung.columns_a_variable))
        fewest, most = self._states(round(rung.n_states * growth))
        shapes = [Tree(most_hidden, n_states) for n_states in range(most, fewest, -1)]
        fewest_hidden = min(most_hidden, 4)  # On a narrow table they cost next to nothing.
        shapes += [Tree(n_hidden, fewest) for n_hidden in range(most_hidden, fewest_hidden - 1, -1)]
        shape = next((s for s in shapes if self.sweep_work(s) <= allowance), shapes[-1])
        shape = shape._replace(n_hidden=self._n_hidden(shape.n_hidden))
        sharpness = min(max(_SHARPNESS_TIMES_COLUMNS / self.n_columns, 1.0), _MOST_SHARPNESS)
        return self._plan(shape, work, _USUAL_SWEEPS * effort**0.5 + 8, round(sharpness, 1))

    def scouts(self) -> list[Plan]:
        """Return the first chains of an automatic fit: one of each kind."""
        ladder = _LADDER if self.n_chains >= len(_LADDER) else _LADDER[2::-1][: self.n_chains]
        return [self._tree(rung) for rung in ladder]

    def followers(self, shares: FloatArray) -> Sequence[Plan]:
        """Return the remaining chains: variations on the scouts, more of those that did better."""
        n_left = self.n_chains - len(shares)
        points = (np.arange(n_left) + 0.5) / max(n_left, 1)
        rungs = np.searchsorted(shares.cumsum()[:-1], points)
        return [self._tree(_LADDER[rung], (1.2, 0.85, 1.0)[i % 3]) for i, rung in enumerate(rungs)]
