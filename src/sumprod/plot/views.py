"""What a picture shows: a model given some conditions, and the rows of a table that meet them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sumprod.arrays import BoolArray, FloatArray
from sumprod.engine.blocks import n_workers
from sumprod.errors import SumprodError
from sumprod.estimators.conditions import Between, Not, is_point
from sumprod.estimators.density import DensityModel
from sumprod.estimators.model import Model
from sumprod.leaves.axis import Axis
from sumprod.leaves.column import Event
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.markup import counted, shortened
from sumprod.plot.canvas import label
from sumprod.plot.scales import LevelScale, NumberScale, Scale
from sumprod.queries.conditional import Conditional
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner
from sumprod.table.levels import plain_level
from sumprod.table.schema import Column

_SPREAD = np.array([0.002, 0.5, 0.998])
_BULK = (0.02, 0.98)  # Rows between these quantiles are shown wherever they lie.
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
        evidence = model._given(given)
        if table is None:
            return cls(model, evidence, None)
        cells = model._coding.cells(table)
        for position, event in evidence.events.items():
            cells = cells[_within(event, cells[:, position])]
        return cls(model, evidence, *_nearest(model._coding.columns, cells, evidence.cells[0]))

    def freed(self, *positions: int) -> "View":
        """Restate points on the columns drawn as events, so that these have a distribution."""
        evidence = self.evidence
        for position in positions:
            evidence = evidence.with_event_for(position)
        return self._replace(evidence=evidence)

    def conditional(self, position: int) -> Conditional:
        runner = Runner(n_workers(self.model.n_jobs))
        return Conditional(self.model.circuit_, self.evidence, position, runner)

    def level_shares(self, position: int) -> FloatArray:
        n_levels = len(self.model.schema_.modelled[position].levels)
        return self.conditional(position).masses(np.arange(float(n_levels)))[0]

    def observed(self, *positions: int) -> FloatArray:
        """Return (n_columns, n_rows) cells, of the rows that have all these columns."""
        if self.cells is None:
            return np.empty((len(positions), 0))
        cells = self.cells[:, positions]
        return cells[~np.isnan(cells).any(axis=1)].T

    def rows_text(self, n_rows: int) -> str:
        return counted(n_rows, "nearest row" if self.is_approximate else "row")

    def scale(self, position: int, n_bins: int = 72, n_levels: int = 12) -> Scale:
        """Return a side that holds nearly all of both the model's mass and the rows."""
        column, (cells,) = self.model.schema_.modelled[position], self.observed(position)
        if column.levels:
            return LevelScale.of(column, self.level_shares(position), cells, n_levels)
        conditional = self.conditional(position)
        assert isinstance(conditional.leaves, NumberLeaves)
        axis = conditional.leaves.axis
        spread = _near_fitted_range(conditional.quantiles(_SPREAD)[0], axis)
        return NumberScale.of(column, axis, _widened(spread, axis, cells), n_bins)


def _within(event: Event, x: FloatArray) -> BoolArray:
    """A cell lies in an interval if more intervals begin by it than end before it."""
    return event[:, 0].searchsorted(x, "right") > event[:, 1].searchsorted(x, "left")


def _nearest(
    columns: Sequence[Column], cells: FloatArray, points: FloatArray
) -> tuple[FloatArray, bool]:
    """Return the rows at these points, and whether some are only near a number that few have."""
    is_approximate, known = False, np.flatnonzero(~np.isnan(points)).tolist()
    for position in sorted(known, key=lambda j: not columns[j].levels):  # Levels come first.
        distance, reach = abs(cells[:, position] - points[position]), 0.0
        seen = distance[~np.isnan(distance)]
        if not columns[position].levels and len(seen) and (seen == 0).sum() < _ENOUGH_ROWS:
            reach = np.quantile(seen, _NEAREST_SHARE)
        cells, is_approximate = cells[distance <= reach], is_approximate or reach > 0
    return cells, is_approximate


def _near_fitted_range(spread: FloatArray, axis: Axis) -> FloatArray:
    """The broadest leaves have very long tails, which would leave most of the side empty."""
    least, greatest = axis.warp.forward(np.array(axis.seen))
    margin = 0.0 if axis.is_listed else _MARGIN * (greatest - least)
    ends = axis.warp.inverse(np.array([least - margin, greatest + margin]))
    if not ends[0] <= spread[1] <= ends[1]:
        return spread
    return spread.clip(*(axis.seen if axis.is_listed else axis.grid.nearest(ends)))


def _widened(spread: FloatArray, axis: Axis, cells: FloatArray) -> FloatArray:
    """A few wild values must not squeeze the rest, but a table that has moved must show."""
    if not len(cells):
        return spread
    ranked, n_cut = np.sort(cells), int(_SPREAD[0] * len(cells))
    first, last = np.quantile(ranked, _BULK, method="nearest")
    low = max(ranked[n_cut], min(first, axis.seen[0]))
    high = min(ranked[-1 - n_cut], max(last, axis.seen[1]))
    return np.array([min(spread[0], low), spread[1], max(spread[2], high)])


def title_of(*parts: str) -> str | None:
    """Return a legend's title from those parts that are not empty."""
    return ", ".join(filter(None, parts)) or None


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
        ends = (low, condition.low), (high, condition.high)
        return " and ".join(text for text, end in ends if end is not None) or "any"
    if is_point(condition):
        return f"= {plain_level(condition)}"
    return "= " + " or ".join(sorted(_condition(own).removeprefix("= ") for own in condition))
