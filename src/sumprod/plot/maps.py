"""The dependence of every column on every other, ordered so that blocks show."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from sumprod.arrays import FloatArray, IntArray
from sumprod.errors import SumprodError
from sumprod.estimators.conditions import is_point
from sumprod.plot import canvas
from sumprod.plot.canvas import INK, Axes, label
from sumprod.plot.views import fitted_density, given_text
from sumprod.queries import dependence as query

MAX_COLUMNS = 1000
_MOST_NUMBERED, _MOST_NAMED = 12, 80
_MOST_POLISHED = 300  # The best order of a dendrogram takes cubic time.


def dependence(
    model: Any,
    columns: Iterable[Hashable] | None = None,
    *,
    given: Mapping[Any, Any] | None = None,
    ax: Axes = None,
) -> Axes:
    """Draw `model.dependence(given)` for these columns, or all, with related ones side by side.

    Where there is no room for every name, evenly spaced ones are shown.
    """
    canvas.library()
    ax = draw(strengths(fitted_density(model), columns, given), ax)
    ax.set_title(given_text(given), loc="left", fontsize="medium")
    return ax


def strengths(
    model: Any, columns: Iterable[Hashable] | None, given: Mapping[Any, Any] | None = None
) -> pd.DataFrame:
    """Return the dependence among some columns, at a cost that does not count the other pairs."""
    evidence, schema = model._given(given), model.schema_
    if columns is None:
        columns = [column.name for column in schema.modelled]
    names: Any = [columns] if is_point(columns) and not hasattr(columns, "__next__") else columns
    positions = dict.fromkeys(map(schema.position, names))
    free = [position for position in positions if np.isnan(evidence.cells[0, position])]
    if not 0 < len(free) <= MAX_COLUMNS:
        raise SumprodError(
            f"A map has 1 to {MAX_COLUMNS:,} columns that are not given, not {len(free):,}. "
            "Choose them with columns=."
        )
    with model._running("Dependence") as runner:
        matrix = query.dependence(model.circuit_, evidence, free, runner)
    return pd.DataFrame(matrix, model._names(free), model._names(free))


def block_order(matrix: FloatArray) -> IntArray:
    if len(matrix) < 3:
        return np.arange(len(matrix))
    distances = squareform(1 - matrix, checks=False)
    polished = len(matrix) <= _MOST_POLISHED
    return leaves_list(linkage(distances, "average", optimal_ordering=polished))


def side_inches(n_columns: int) -> float:
    return float(np.clip(3.4 + 0.2 * n_columns, 4.6, 10))


def draw(table: pd.DataFrame, ax: Axes) -> Axes:
    order, n_columns = block_order(table.to_numpy()), len(table)
    matrix, side = table.to_numpy()[np.ix_(order, order)], side_inches(n_columns)
    ax = canvas.axes_or_new(ax, side + 0.9, side)
    shades = canvas.library().colormaps["Blues"].with_extremes(bad="#e4e7ea")
    off_diagonal = np.ma.masked_array(matrix, np.eye(n_columns, dtype=bool))
    image = ax.imshow(
        off_diagonal, cmap=shades, vmin=0, vmax=1, interpolation="none", aspect="auto"
    )
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.15, 0.03, 0.7)))
    bar.set_label("dependence", fontsize="small")
    bar.ax.tick_params(labelsize="small")
    bar.outline.set_visible(False)

    box = ax.get_position(original=True).size * ax.figure.bbox.size / ax.figure.dpi
    room = 0.85 * 72 * min(box)  # points
    stride = -(-n_columns // int(np.clip(room / 5.5, 1, _MOST_NAMED)))
    places = np.arange(0, n_columns, stride)
    names = [label(table.index[at], 22) for at in order[places]]
    size = min(9, 1.05 * room / len(places))
    slant = {"rotation": 45 if n_columns <= 25 else 90, "ha": "right", "va": "center"}
    ax.set_xticks(places, names, fontsize=size, rotation_mode="anchor", **slant)
    ax.set_yticks(places, names, fontsize=size)
    ax.tick_params(length=2 * (stride > 1), pad=4)
    ax.spines[:].set_visible(False)
    if stride > 1:
        ax.set_xlabel(f"{n_columns:,} columns, of which one in {stride} is named", fontsize="small")
    if n_columns <= _MOST_NUMBERED:
        look = {"ha": "center", "va": "center", "fontsize": min(9, room / n_columns / 2.2)}
        for i, j in np.argwhere(~off_diagonal.mask):
            ax.text(
                j, i, f"{matrix[i, j]:.2f}", color="white" if matrix[i, j] > 0.6 else INK, **look
            )
    return ax
