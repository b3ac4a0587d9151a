"""The groups of a table's rows, in the two columns that tell them apart best."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy.special import entr

from sumprod.arrays import FloatArray, IntArray
from sumprod.errors import SumprodError
from sumprod.estimators.display import percent
from sumprod.estimators.groups import find_groups
from sumprod.plot import canvas
from sumprod.plot.canvas import COLOURS, DATA, Axes
from sumprod.plot.dots import dots_text, scatter
from sumprod.plot.scales import LevelScale, Scale
from sumprod.plot.views import View
from sumprod.table.schema import Column

_N_CODES, _ROWS_COMPARED = 6, 3000
_LEVELS_HANDICAP = 0.25  # Numbers make the better picture.


def groups(
    model: Any,
    table: Any,
    x: Hashable | None = None,
    y: Hashable | None = None,
    *,
    groups: Any = None,
    ax: Axes = None,
) -> Axes:
    """Draw a table's rows, coloured by their group.

    Args:
        x: The column across. By default, `x` and `y` are those that tell the groups apart best.
        y: The column up.
        groups: What `model.groups(table)` returned. By default it is called.
    """
    canvas.library()
    view = View.of(model, table, None)
    chosen = [None if name is None else view.model.schema_.position(name) for name in (x, y)]
    found = find_groups(view.model, table, None, 0) if groups is None else groups
    labels = getattr(found, "labels", None)
    if view.cells is None or labels is None or len(labels) != len(view.cells):
        raise SumprodError("groups must be what model.groups returned for this same table.")
    return draw(view, labels, chosen, ax)


def draw(view: View, labels: IntArray, chosen: list[int | None], ax: Axes) -> Axes:
    assert view.cells is not None
    positions = telling_columns(view.model.schema_.modelled, view.cells, labels, chosen)
    scales: list[Scale] = [view.scale(position) for position in positions]
    cells, sizes = view.cells[:, positions], np.bincount(labels)
    if len(positions) == 1:
        numbers = Column("group", "ordinal", tuple(range(len(sizes))))
        scales.append(LevelScale.of(numbers, sizes * 1.0, np.empty(0), 12))
        cells = np.column_stack([cells, labels])
    ax, seen = canvas.axes_or_new(ax, 6.4, 4.8), ~np.isnan(cells).any(axis=1)
    palette = np.array([*COLOURS, DATA])
    colours = palette[np.minimum(labels[seen], len(COLOURS))]
    scatter(ax, scales, cells[seen].T, colours, s=14, alpha=0.8)
    for scale, side in zip(scales, "xy", strict=True):
        scale.dress(ax, side)
    shares = sizes / sizes.sum()
    names = [f"{label} ({percent(share)})" for label, share in enumerate(shares[: len(COLOURS)])]
    if len(sizes) > len(COLOURS):
        names.append(f"others ({percent(shares[len(COLOURS) :].sum())})")
    line = canvas.library("lines").Line2D
    dots = [line([], [], linestyle="", marker="o", color=own) for own in palette[: len(names)]]
    title = f"groups of {dots_text(view, int(seen.sum()))}"
    canvas.legend(ax, dots, names, title=title, ncols=5, handletextpad=0.2)
    return ax


def telling_columns(
    columns: tuple[Column, ...], cells: FloatArray, labels: IntArray, chosen: list[int | None]
) -> list[int]:
    """Fill each open choice with the column that, with the other, says most about the labels."""
    rows = np.linspace(0, len(cells) - 1, min(len(cells), _ROWS_COMPARED)).astype(int)
    labels, cells = labels[rows], cells[rows]
    codes = [_codes(column, cells[:, j]) for j, column in enumerate(columns)]
    found = list(chosen)
    for side, position in enumerate(chosen):
        taken = [own for own in found if own is not None]
        if position is None and (free := [j for j in range(len(columns)) if j not in taken]):
            other = codes[taken[0]] if taken else np.zeros_like(labels)
            worths = [_worth(columns[j], codes[j], other, labels) for j in free]
            found[side] = free[int(np.argmax(worths))]
    return [position for position in found if position is not None]


def _worth(column: Column, codes: IntArray, other: IntArray, labels: IntArray) -> float:
    """Return what a column adds to the other side, less for gaps. Its own part breaks ties."""
    seen, is_coarse = codes < _N_CODES, column.levels or len(np.unique(codes)) < _N_CODES - 1
    codes, other, labels = codes[seen], other[seen], labels[seen]
    added = _information(other * (_N_CODES + 1) + codes, labels) - _information(other, labels)
    gain = added + _information(codes, labels) / 10 + 1e-3
    return gain * seen.mean() ** 2 * (_LEVELS_HANDICAP if is_coarse else 1)


def _codes(column: Column, cells: FloatArray) -> IntArray:
    """Return quantile bins, or the commonest levels. The last code is for gaps."""
    seen, codes = ~np.isnan(cells), np.full(len(cells), _N_CODES)
    if seen.any() and column.levels:
        levels = cells[seen].astype(np.intp)
        codes[seen] = np.minimum((-np.bincount(levels)).argsort().argsort()[levels], _N_CODES - 1)
    elif seen.any():
        cuts = np.quantile(cells[seen], np.arange(1, _N_CODES) / _N_CODES)
        codes[seen] = cuts.searchsorted(cells[seen])
    return codes


def _information(a: IntArray, b: IntArray) -> float:
    def entropy(codes: IntArray) -> float:
        return float(entr(np.bincount(codes) / max(len(codes), 1)).sum())

    return entropy(a) + entropy(b) - entropy(a * (b.max(initial=0) + 1) + b)
