"""A regression's mean and its uncertainty along one input."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError
from sumprod.estimators.answers import check_level
from sumprod.estimators.display import percent
from sumprod.estimators.regressor import DSMGPRegressor
from sumprod.estimators.targets import read_targets
from sumprod.leaves.axis import is_wild
from sumprod.plot import canvas
from sumprod.plot.canvas import INK, MODEL, Axes, label
from sumprod.plot.pairs import scatter
from sumprod.plot.scales import LevelScale, NumberScale, Scale
from sumprod.plot.views import fitted, given_text
from sumprod.table.schema import Column, listing, name_key

_N_POINTS, _N_LEVELS = 160, 15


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
    model = fitted(model, DSMGPRegressor, "a DSMGPRegressor")
    check_level(interval)
    names, position = model.target_names_, model.schema_.position(column)
    keys = [name_key(name) for name in names]
    if len(keys) > 1 if target is None else name_key(target) not in keys:
        raise SumprodError(f"The model predicts {listing(names)}. Name one of them with target=.")
    at, held = 0 if target is None else keys.index(name_key(target)), model._coding.given(given)
    if held.events or not np.isnan(held.cells[0, position]):
        raise SumprodError(f"given takes one value each for inputs other than {column!r}.")
    cells = model._coding.cells(X)
    values = None if y is None else read_targets(y, len(cells), names).values[:, at]
    row = np.where(np.isnan(held.cells[0]), typical_row(model, cells), held.cells[0])
    ax = draw(model, position, at, row, cells, values, interval, ax)
    if len(row) > 1 + len(given or {}):
        title = ", ".join(filter(None, (given_text(given), "other inputs at typical values")))
        ax.get_legend().set_title(title)
    elif given:
        ax.get_legend().set_title(given_text(given))
    return ax


def typical_row(model: Any, cells: FloatArray) -> FloatArray:
    row = np.full(cells.shape[1], np.nan)
    for j, column in enumerate(model.schema_.modelled):
        seen = cells[cells[:, j] < (len(column.levels) or np.inf), j]
        if len(seen) and column.kind in ("binary", "category"):
            row[j] = np.bincount(seen.astype(np.intp)).argmax()
        elif len(seen):
            row[j] = np.quantile(seen, 0.5, method="lower")
    return row


def sweep(column: Column, cells: FloatArray, n_points: int) -> tuple[Scale, FloatArray]:
    """Return a side for an input, and the encoded values at which to predict."""
    seen = cells[cells < (len(column.levels) or np.inf)]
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


def rows_along(model: Any, row: FloatArray, position: int, points: FloatArray) -> Any:
    cells = np.tile(row, (len(points), 1))
    cells[:, position] = points
    return model._coding.new_table(cells)


def draw(
    model: Any,
    position: int,
    target: int,
    row: FloatArray,
    cells: FloatArray,
    values: FloatArray | None,
    interval: float,
    ax: Axes,
) -> Axes:
    scale, points = sweep(model.schema_.modelled[position], cells[:, position], _N_POINTS)
    table, levels = (
        rows_along(model, row, position, points),
        [0.5 - interval / 2, 0.5 + interval / 2],
    )
    mean = model.predict(table).reshape(len(points), -1)[:, target]
    low, high = model.predict_quantiles(table, levels).reshape(len(points), -1, 2)[:, target].T
    ax, name = canvas.axes_or_new(ax), model.target_names_[target]
    if isinstance(scale, LevelScale):
        places = scale.centres[: len(points)]
        handles = ax.plot(places, mean, "o", color=MODEL, zorder=4)
        handles.append(ax.vlines(places, low, high, color=MODEL, alpha=0.25, linewidth=12))
    else:
        places = scale.placed(points)
        handles = ax.plot(places, mean, color=MODEL, linewidth=2, zorder=4)
        handles.append(ax.fill_between(places, low, high, color=MODEL, alpha=0.2, linewidth=0))
    labels = ["mean", f"{percent(interval)} of new values"]
    if values is not None:
        pairs = np.array([cells[:, position], values])
        upright = NumberScale(Column(name, "real"), np.array([0.0, 1.0]))
        handles.append(scatter(ax, [scale, upright], pairs[:, ~np.isnan(pairs).any(axis=0)], INK))
        labels.append("data")
    scale.dress(ax, "x")
    ax.set_ylabel(label(name))
    canvas.legend(ax, handles, labels)
    return ax
