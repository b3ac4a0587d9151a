"""Rows as dots."""

from typing import Any

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray, IntArray
from sumprod.plot.canvas import Axes
from sumprod.plot.scales import Scale
from sumprod.plot.views import View

_MOST_DOTS = 1200


def scatter(
    ax: Axes,
    scales: list[Scale],
    cells: FloatArray,
    colour: Any,
    strata: IntArray | None = None,
    **look: Any,
) -> Any:
    """Draw a fixed sample of (2, n_rows) cells, shaken apart where a column has few values.

    `colour` is one for all the rows, or one for each. The sample takes from `strata` in turn.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(cells.shape[1])
    if strata is not None:
        turns = pd.Series(rows).groupby(strata[rows]).cumcount().to_numpy()
        rows = rows[turns.argsort(kind="stable")]
    rows = rows[:_MOST_DOTS]
    places = [scale.scattered(own[rows], rng) for scale, own in zip(scales, cells, strict=True)]
    look = {"s": 7 if len(rows) < 500 else 4, "alpha": 0.55, "linewidths": 0} | look
    colours = colour if isinstance(colour, str) else colour[rows]
    return ax.scatter(*places, c=colours, rasterized=True, zorder=3, **look)


def dots_text(view: View, n_rows: int) -> str:
    rows = view.rows_text(n_rows)
    return f"{_MOST_DOTS:,} of {rows}" if n_rows > _MOST_DOTS else rows
