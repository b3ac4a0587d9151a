"""The dependence of every column on every other, ordered so that blocks show."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from sumprod.arrays import FloatArray, IntArray
from sumprod.errors import SumprodError
from sumprod.plot import canvas
from sumprod.plot.canvas import INK, Axes, label
from sumprod.plot.views import fitted_density, given_text

_MOST_UNCHOSEN = 1000
_MOST_NUMBERED, _MOST_NAMED = 12, 80
_LEAST_LINE = 5.5  # points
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
    model = fitted_density(model)
    if columns is None and len(model.schema_.modelled) > _MOST_UNCHOSEN:
        raise SumprodError(
            f"The model has {len(model.schema_.modelled):,} columns, and a map of over "
            f"{_MOST_UNCHOSEN:,} is slow and unreadable. Choose some with columns=."
        )
    ax = draw(model.dependence(given, columns), ax)
    ax.set_title(given_text(given), loc="left", fontsize="medium")
    return ax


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
    off_diagonal = np.ma.masked_array(matrix, np.eye(n_columns, dtype=bool))
    image = ax.imshow(
        off_diagonal, cmap=canvas.blues(), vmin=0, vmax=1, interpolation="none", aspect="auto"
    )
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.15, 0.03, 0.7)))
    bar.set_label("dependence", fontsize="small")
    bar.ax.tick_params(labelsize="small")
    bar.outline.set_visible(False)
    room = 0.85 * min(canvas.size_in_points(ax))
    _name_columns(ax, table.index[order], room)
    if n_columns <= _MOST_NUMBERED:
        look = {"ha": "center", "va": "center", "fontsize": min(9, room / n_columns / 2.2)}
        for i, j in np.argwhere(~off_diagonal.mask):
            colour = "white" if matrix[i, j] > canvas.DARK else INK
            ax.text(j, i, f"{matrix[i, j]:.2f}", color=colour, **look)
    return ax


def _name_columns(ax: Axes, names: pd.Index, room: float) -> None:
    """Name as many columns as fit in `room` points."""
    stride = math.ceil(len(names) / int(np.clip(room / _LEAST_LINE, 1, _MOST_NAMED)))
    places = np.arange(0, len(names), stride)
    texts, size = [label(name, 22) for name in names[places]], min(9, 1.05 * room / len(places))
    slant = {"rotation": 45 if len(names) <= 25 else 90, "ha": "right", "va": "center"}
    ax.set_xticks(places, texts, fontsize=size, rotation_mode="anchor", **slant)
    ax.set_yticks(places, texts, fontsize=size)
    ax.tick_params(length=2 if stride > 1 else 0, pad=4)
    ax.spines[:].set_visible(False)
    if stride > 1:
        ax.set_xlabel(f"{len(names):,} columns, of which one in {stride} is named", size="small")
