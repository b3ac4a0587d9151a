"""A regression's mean and its uncertainty along one input."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError
from sumprod.estimators.answers import check_level
from sumprod.estimators.display import percent
from sumprod.estimators.predictors import target_position
from sumprod.estimators.regressor import DSMGPRegressor
from sumprod.estimators.targets import read_targets
from sumprod.leaves.axis import is_wild
from sumprod.plot import canvas
from sumprod.plot.canvas import INK, MODEL, Axes, label
from sumprod.plot.dots import scatter
from sumprod.plot.scales import LevelScale, NumberScale, Scale
from sumprod.plot.views import fitted, given_text, title_of
from sumprod.table.schema import Column, listing

_N_POINTS, _N_LEVELS = 160, 15


class Probe(NamedTuple):
    """One target of a regression, to be predicted along each input from one encoded row."""

    model: Any
    target: int
    row: FloatArray
    cells: FloatArray  # the encoded table, which sets each input's range
    values: FloatArray | None  # its targets

    def along(self, position: int, n_points: int) -> tuple[Scale, FloatArray, Any]:
        """Return a side for an input, encoded values on it, and the table of the row at each."""
        column = self.model.schema_.modelled[position]
        scale, points = _side(column, self.cells[:, position], n_points)
        cells = np.tile(self.row, (len(points), 1))
        cells[:, position] = points
        return scale, points, self.model._coding.new_table(cells)

    def means(self, table: Any) -> FloatArray:
        return self.model.predict(table).reshape(len(table), -1)[:, self.target]


def bands(
    model: Any,
    column: Hashable,
    X: Any,
    y: Any = None,
    *,
    given: Mapping[Any, Any] | None = None,
    target: Hashable | None = None,
    interval: float = 0.9,
    ax: Axes = None,
) -> Axes:
    """Draw a `DSMGPRegressor`'s mean along one input, in the band where new values should lie.

    Args:
        X: A table of inputs. It sets the range, and the other inputs are held at its medians and
            commonest levels. Rows differ in those too, so their dots scatter beyond the band.
        y: Its targets, to draw as dots.
        given: Values at which to hold other inputs instead.
        target: Which to draw, if the model has several.
        interval: The chance that a new value lies in the band.
    """
    model = fitted(model, DSMGPRegressor, "a DSMGPRegressor (for a density model, use plot.pair)")
    check_level(interval)
    names, position = model.target_names_, model.schema_.position(column)
    if target is None and len(names) > 1:
        raise SumprodError(f"The model predicts {listing(names)}. Name one of them with target=.")
    at = 0 if target is None else target_position(model, target)
    held = model._coding.given(given)
    if held.events or not np.isnan(held.cells[0, position]):
        raise SumprodError(f"given takes one value each for inputs other than {column!r}.")
    cells = model._coding.cells(X)
    values = None if y is None else read_targets(y, len(cells), names).values[:, at]
    row = np.where(np.isnan(held.cells[0]), typical_row(model, cells), held.cells[0])
    others = "other inputs at typical values" if len(row) > 1 + len(given or {}) else ""
    title = title_of(given_text(given), others)
    return draw(Probe(model, at, row, cells, values), position, interval, ax, title)


def typical_row(model: Any, cells: FloatArray) -> FloatArray:
    """Return the commonest levels and the medians; NaN for a column with no known value."""
    row = np.full(cells.shape[1], np.nan)
    for j, column in enumerate(model.schema_.modelled):
        seen = _known(column, cells[:, j])
        if len(seen) and column.kind in ("binary", "category"):
            row[j] = np.bincount(seen.astype(np.intp)).argmax()
        elif len(seen):
            row[j] = np.quantile(seen, 0.5, method="lower")
    return row


def _known(column: Column, cells: FloatArray) -> FloatArray:
    """Leave out gaps, and levels that were not fitted."""
    return cells[cells < (len(column.levels) or np.inf)]


def _side(column: Column, cells: FloatArray, n_points: int) -> tuple[Scale, FloatArray]:
    seen = _known(column, cells)
    if not len(seen):
        raise SumprodError(f"X has no values of {column.name!r}, so there is no range to draw.")
    if column.levels:
        shares = np.bincount(seen.astype(np.intp), minlength=len(column.levels)) * 1.0
        scale = LevelScale.of(column, shares, np.empty(0), _N_LEVELS)
        return scale, scale.codes * 1.0
    seen = seen[~is_wild(seen, *np.quantile(seen, [0.01, 0.99], method="nearest"))]
    points = np.linspace(seen.min(), seen.max(), n_points)
    margin = 0.02 * np.ptp(seen) or max(0.5, 1e-6 * abs(seen[0]))
    side = NumberScale(column, np.array([seen.min() - margin, seen.max() + margin]))
    return side, np.unique(points.round() if column.kind == "integer" else points)


def draw(probe: Probe, position: int, interval: float, ax: Axes, title: str | None = None) -> Axes:
    scale, points, table = probe.along(position, _N_POINTS)
    ends = probe.model.predict_quantiles(table, [(1 - interval) / 2, (1 + interval) / 2])
    mean, (low, high) = probe.means(table), ends.reshape(len(points), -1, 2)[:, probe.target].T
    ax, name = canvas.axes_or_new(ax), probe.model.target_names_[probe.target]
    if isinstance(scale, LevelScale):
        places = scale.centres[: len(points)]
        handles = ax.plot(places, mean, "o", color=MODEL, zorder=4)
        handles.append(ax.vlines(places, low, high, color=MODEL, alpha=0.25, linewidth=12))
    else:
        places = scale.placed(points)
        handles = ax.plot(places, mean, color=MODEL, linewidth=2, zorder=4)
        handles.append(ax.fill_between(places, low, high, color=MODEL, alpha=0.2, linewidth=0))
    labels = ["mean", f"{percent(interval)} of new values"]
    if probe.values is not None:
        pairs = np.array([probe.cells[:, position], probe.values])
        upright = NumberScale(Column(name, "real"), np.array([0.0, 1.0]))
        handles.append(scatter(ax, [scale, upright], pairs[:, ~np.isnan(pairs).any(axis=0)], INK))
        labels.append("data")
    scale.dress(ax, "x")
    ax.set_ylabel(label(name))
    canvas.legend(ax, handles, labels, title=title)
    return ax
