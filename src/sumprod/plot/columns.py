"""One column's distribution, over the data."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from sumprod.arrays import FloatArray
from sumprod.checks import require_whole
from sumprod.errors import SumprodError
from sumprod.estimators.display import percent
from sumprod.plot import canvas
from sumprod.plot.canvas import COLOURS, DATA, MODEL, Axes, label
from sumprod.plot.scales import LevelScale, NumberScale, Scale, counts
from sumprod.plot.views import View, given_text, title_of

_MOST_BINS, _N_LEVELS = 500, 15
_SPIKE = "#8d96a0"  # darker than the bars that it stands among


class _Shares(NamedTuple):
    """A distribution over a scale's bins, with its point masses taken out of them."""

    bins: FloatArray
    points: FloatArray


class _Comparison(NamedTuple):
    atoms: FloatArray  # where the point masses lie
    model: _Shares
    data: _Shares | None  # None if there are no rows


def distribution(
    model: Any,
    column: Hashable,
    table: Any = None,
    *,
    given: Mapping[Any, Any] | None = None,
    by: Hashable | None = None,
    bins: int | None = None,
    ax: Axes = None,
) -> Axes:
    """Draw a column's distribution under a density model, over the rows of a table.

    Heights are shares of rows: in a bin, at a level, or at a lone point mass, drawn as a spike.
    Where a log scale has bins of unequal width, areas are in proportion to shares.

    Args:
        table: Rows to draw in grey. Only those that meet `given` count.
        given: Conditions, as for `model.probability`.
        by: A column of levels. Each of its eight commonest gets a curve of its own.
        bins: About how many bins a number has, or at most how many levels are named.
    """
    view = View.of(model, table, given)
    position = view.model.schema_.position(column)
    bins = None if bins is None else require_whole("bins", bins, 2, _MOST_BINS)
    return draw(view.freed(position), position, ax, by, bins, given_text(given))


def draw(
    view: View,
    position: int,
    ax: Axes,
    by: Hashable | None = None,
    bins: int | None = None,
    title: str = "",
) -> Axes:
    parts = {"": view} if by is None else _parts(view, position, by)
    n_rows = np.mean([part.observed(position).size for part in parts.values()])
    usual = int(np.clip(1.4 * n_rows**0.5, 12, 48)) if n_rows else 96
    scale = view.scale(position, bins or usual, bins or _N_LEVELS)
    comparisons = [_compare(scale, part, position) for part in parts.values()]
    ax, handles = canvas.axes_or_new(ax), []
    for slot, comparison in enumerate(comparisons):
        colours = (MODEL, DATA) if by is None else (COLOURS[slot], COLOURS[slot])
        handles.append(_draw_one(ax, scale, comparison, colours, slot, len(parts)))
    _dress(ax, scale)
    if by is not None:
        canvas.legend(
            ax, [own[0] for own in handles], list(parts), title=title_of(label(by), title)
        )
        return ax
    if isinstance(scale, LevelScale) and scale.pooled:
        _cut_pooled_bar(ax, scale, comparisons[0])
    (cells,) = view.observed(position)
    data = f"data, {view.rows_text(len(cells))}"
    if n_outside := len(cells) - int(counts(scale, cells).sum()):
        data += f" ({n_outside:,} off the scale)"
    remark = "no such rows in the data" if view.cells is not None and not len(cells) else ""
    canvas.legend(ax, handles[0], ["model", data][: len(handles[0])], title=title_of(title, remark))
    return ax


def _dress(ax: Axes, scale: Scale) -> None:
    """Levels go down the side, where long names fit."""
    if isinstance(scale, LevelScale):
        scale.dress(ax, "y")
        ax.set_xlim(0, None)
        heights = ax.xaxis
    else:
        scale.dress(ax, "x")
        ax.set_ylim(0, None)
        heights = ax.yaxis
    is_even = np.allclose(scale.widths, 1)
    heights.set_label_text("share of rows" if is_even else "share of rows, for a usual bin")
    canvas.show_percent(heights)


def _cut_pooled_bar(ax: Axes, scale: LevelScale, comparison: _Comparison) -> None:
    """Thousands of rare levels together would dwarf the named ones, so their share is written."""
    _, model, data = comparison
    both = np.array([model.bins, (data or model).bins])
    if both[:, -1].max() > 2 * (longest := both[:, :-1].max()):
        text = f"model {percent(model.bins[-1])}"
        if data:
            text += f", data {percent(data.bins[-1])}"
        ax.set_xlim(0, 1.25 * longest)
        ax.text(1.24 * longest, scale.n_bins - 1, f"{text} →", ha="right", va="center", size=8)


def _parts(view: View, position: int, by: Hashable) -> dict[str, View]:
    """Return a view for each common level of `by`."""
    at, column = view.model.schema_.position(by), view.model.schema_[by]
    if at == position or not column.levels:
        raise SumprodError(f"by must be another column, of levels, not {by!r}. Try plot.pair.")
    view, parts = view.freed(at), {}
    shares = view.level_shares(at)
    for code in np.sort(np.argsort(-shares)[: min(len(COLOURS), np.count_nonzero(shares))]):
        events = {**view.evidence.events, at: np.full((1, 2), float(code))}
        cells = None if view.cells is None else view.cells[view.cells[:, at] == code]
        name = label(column.levels[code], 24)
        while name in parts:  # Two long names may be cut to the same one.
            name += " "
        parts[name] = view._replace(evidence=view.evidence._replace(events=events), cells=cells)
    return parts


def _compare(scale: Scale, view: View, position: int) -> _Comparison:
    conditional, (cells,) = view.conditional(position), view.observed(position)
    leaves: Any = conditional.leaves
    atoms: FloatArray = np.empty(0)
    at_atoms, n_at_atoms = np.empty((2, 0))
    if isinstance(scale, NumberScale) and not scale.is_discrete and len(leaves.axis.atoms):
        atoms = _lone(scale, leaves.axis.atoms)
        least, greatest = leaves.axis.around(atoms[:, None])
        at_atoms = conditional.expect(np.exp(leaves.log_between(least, greatest)).T)[0]
        n_at_atoms = ((least <= cells) & (cells <= greatest)).sum(axis=1)

    def apart(binned: Any, points: FloatArray, total: int) -> _Shares:
        rest = binned - np.bincount(scale.bins(atoms), points, scale.n_bins)
        return _Shares(np.maximum(rest, 0) / scale.widths / total, points / total)

    model = apart(conditional.expect(scale.masses(leaves))[0], at_atoms, 1)
    data = apart(counts(scale, cells), n_at_atoms, len(cells)) if len(cells) else None
    return _Comparison(atoms, model, data)


def _lone(scale: NumberScale, atoms: FloatArray) -> FloatArray:
    """Return the point masses with no other in or next to their bin. A run would leave a hole."""
    atoms = atoms[scale.covers(atoms)]
    bins = scale.bins(atoms)
    return atoms[(abs(bins[:, None] - bins) <= 1).sum(axis=1) == 1]


def _draw_one(
    ax: Axes,
    scale: Scale,
    comparison: _Comparison,
    colours: tuple[str, str],
    slot: int,
    n_slots: int,
) -> list[Any]:
    """Return the handles of the model and of the data. Bars share their bin with other slots."""
    (atoms, model, data), (ink, fill) = comparison, colours
    filled = {"color": fill, "alpha": 1 if fill == DATA else 0.3, "linewidth": 0}
    dots = {"color": ink, "markersize": 4 if scale.n_bins * n_slots > 20 else 5.5, "zorder": 3}
    if scale.is_discrete:
        width = 0.8 * np.diff(scale.borders) / n_slots
        places = scale.centres + (slot - (n_slots - 1) / 2) * width
        is_upright = isinstance(scale, NumberScale)
        points = (places, model.bins) if is_upright else (model.bins, places)
        handles = ax.plot(*points, "o", **dots, gid="model")
        bars = (ax.bar if is_upright else ax.barh)(places, (data or model).bins, width, **filled)
        return [*handles, bars] if data else handles
    assert isinstance(scale, NumberScale)
    handles = ax.plot(*_curve(scale, model.bins), color=ink, linewidth=2, zorder=2.5, gid="model")
    if data:
        handles.append(ax.stairs(data.bins, scale.borders, fill=True, **filled))
    if len(atoms):
        spots = scale.placed(atoms)
        spike = filled | {"color": _SPIKE if fill == DATA else fill, "linewidth": 4}
        ax.vlines(spots, 0, (data or model).points, **spike, clip_on=False)
        ax.plot(spots, model.points, "o", **dots, clip_on=False, gid="point masses")
    return handles


def _curve(scale: NumberScale, masses: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return a smooth line through each bin's exact mass, with no bumps of its own."""
    steps = np.arange(scale.n_bins)
    if scale.n_bins < 3:
        return scale.centres, masses
    fine: FloatArray = np.linspace(0, steps[-1], 6 * steps[-1] + 1)
    heights = PchipInterpolator(steps, masses.round(12))(fine)
    return np.interp(fine, steps, scale.centres), heights
