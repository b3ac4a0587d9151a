"""What a picture shows: a model given some conditions, and the rows of a table that meet them."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.engine.blocks import n_workers
from sumprod.errors import SumprodError
from sumprod.estimators.conditions import Between, Not, is_point
from sumprod.estimators.density import DensityModel
from sumprod.estimators.model import Model
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.markup import counted, shortened
from sumprod.plot.canvas import label
from sumprod.plot.scales import LevelScale, NumberScale, Scale
from sumprod.queries.conditional import Conditional
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner
from sumprod.table.levels import plain_level

_SPREAD = np.array([0.002, 0.5, 0.998])
_MARGIN = 0.05  # of the fitted range, on the latent axis
_ENOUGH_ROWS, _NEAREST_SHARE = 30, 0.1


def fitted(model: Any, kind: type = Model, needs: str = "a sumprod model") -> Any:
    """Return the model, or the one inside an imputer or a detector."""
    model = getattr(model, "estimator_", model)
    if not isinstance(model, kind):
        raise SumprodError(f"This takes {needs}, not a {type(model).__name__}.")
    if not hasattr(model, "schema_"):
        raise SumprodError(f"This {type(model).__name__} is not fitted. Call fit first.")
    return model


def fitted_density(model: Any) -> Any:
    return fitted(model, DensityModel, "a density model, such as BayesianSPN")


class View(NamedTuple):
    model: Any
    evidence: Evidence
    cells: FloatArray | None  # the encoded rows that meet the conditions
    is_approximate: bool = False  # Some rows are only near a number that was given.

    @classmethod
    def of(cls, model: Any, table: Any, given: Mapping[Any, Any] | None) -> "View":
        model = fitted_density(model)
        cells = None if table is None else model._coding.cells(table)
        return cls.of_cells(model, cells, model._given(given))

    @classmethod
    def of_cells(cls, model: Any, cells: FloatArray | None, evidence: Evidence) -> "View":
        if cells is None:
            return cls(model, evidence, None)
        for position, event in evidence.events.items():
            x = cells[:, position]
            at = np.maximum(event[:, 0].searchsorted(x, "right") - 1, 0)
            cells = cells[(event[at, 0] <= x) & (x <= event[at, 1])] if len(event) else cells[:0]
        is_approximate, points = False, evidence.cells[0]
        has_levels = [bool(column.levels) for column in model._coding.columns]
        known = np.flatnonzero(~np.isnan(points)).tolist()
        for position in sorted(known, key=lambda j: not has_levels[j]):
            distance, reach = abs(cells[:, position] - points[position]), 0.0
            seen = distance[~np.isnan(distance)]
            if not has_levels[position] and len(seen) and (seen == 0).sum() < _ENOUGH_ROWS:
                reach = np.quantile(seen, _NEAREST_SHARE)
            cells, is_approximate = cells[distance <= reach], is_approximate or reach > 0
        return cls(model, evidence, cells, is_approximate)

    def freed(self, *positions: int) -> "View":
        """Restate points on the columns drawn as events, so that these have a distribution."""
        evidence = self.evidence
        for position in positions:
            evidence = evidence.with_event_for(position)
        return self._replace(evidence=evidence)

    def conditional(self, position: int) -> Conditional:
        runner = Runner(n_workers(self.model.n_jobs))
        return Conditional(self.model.circuit_, self.evidence, position, runner)

    def observed(self, *positions: int) -> FloatArray:
        """Return (n_columns, n_rows) cells, of the rows that have all these columns."""
        if self.cells is None:
            return np.empty((len(positions), 0))
        cells = self.cells[:, positions]
        return cells[~np.isnan(cells).any(axis=1)].T

    def rows_text(self, n_rows: int) -> str:
        return counted(n_rows, "nearest row" if self.is_approximate else "row")

    def scale(self, position: int, n_bins: int, n_levels: int) -> Scale:
        """Return a side that holds nearly all of both the model's mass and the rows."""
        column, conditional = self.model.schema_.modelled[position], self.conditional(position)
        (cells,), leaves = self.observed(position), conditional.leaves
        if column.levels:
            shares = conditional.masses(np.arange(float(len(column.levels))))[0]
            return LevelScale.of(column, shares, cells, n_levels)
        assert isinstance(leaves, NumberLeaves)
        axis, spread = leaves.axis, conditional.quantiles(_SPREAD)[0]
        least, greatest = axis.warp.forward(np.array(axis.seen))
        margin = _MARGIN * (greatest - least) * (not axis.is_listed)
        ends = axis.warp.inverse(np.array([least - margin, greatest + margin]))
        if ends[0] <= spread[1] <= ends[1]:  # The broadest leaves have very long tails.
            spread = spread.clip(*(axis.seen if axis.is_listed else axis.grid.nearest(ends)))
        if len(cells):
            # A few wild values must not squeeze the rest, but a table that has moved must show.
            ranked, n_cut = np.sort(cells), int(_SPREAD[0] * len(cells))
            low, high = ranked[[n_cut, -1 - n_cut]]
            first, last = np.quantile(cells, [0.02, 0.98], method="nearest")
            spread[0] = min(spread[0], max(low, min(first, axis.seen[0])))
            spread[2] = max(spread[2], min(high, max(last, axis.seen[1])))
        return NumberScale.of(column, axis, spread, n_bins)


def given_text(given: Mapping[Hashable, Any] | None) -> str:
    """Return conditions as a label; nothing for none."""
    texts = [f"{shortened(name, 24)} {_condition(own)}" for name, own in (given or {}).items()]
    return label("given " + ", ".join(texts), 80) if texts else ""


def _condition(condition: Any) -> str:
    if isinstance(condition, Not):
        inner = _condition(condition.condition).removeprefix("= ")
        return f"not {inner}" if is_point(condition.condition) else f"not ({inner})"
    if isinstance(condition, Between):
        low = f"{'>' if condition.exclude_low else '≥'} {plain_level(condition.low)}"
        high = f"{'<' if condition.exclude_high else '≤'} {plain_level(condition.high)}"
        ends = [low] * (condition.low is not None) + [high] * (condition.high is not None)
        return " and ".join(ends) or "any"
    if is_point(condition):
        return f"= {plain_level(condition)}"
    return "= " + " or ".join(sorted(_condition(own).removeprefix("= ") for own in condition))
