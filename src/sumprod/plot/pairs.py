"""The joint distribution of two columns, over the data."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError
from sumprod.estimators.display import percent
from sumprod.plot import canvas
from sumprod.plot.canvas import INK, Axes
from sumprod.plot.dots import dots_text, scatter
from sumprod.plot.scales import LevelScale, Scale
from sumprod.plot.views import View, given_text
from sumprod.queries.evidence import Tilt
from sumprod.queries.passes import Expectations

_MOST_TABULATED = 8  # levels a side, for their shares to fit in the cells
_LEAST_WRITTEN = 0.001  # share, in a large table
_COVERED = (0.5, 0.8, 0.95)
_SHADES = ("#5fa2d6", "#a5cbe8", "#dcebf6")


def pair(
    model: Any,
    x: Hashable,
    y: Hashable,
    table: Any = None,
    *,
    given: Mapping[Any, Any] | None = None,
    ax: Axes = None,
) -> Axes:
    """Draw where a density model expects rows to lie in two columns, and a table's rows as dots.

    Shades mark the densest regions that hold 50%, 80% and 95% of the rows; against a column of
    levels, of each level's rows. Two columns of levels give a table of shares.
    """
    view = View.of(model, table, given)
    positions = [view.model.schema_.position(name) for name in (x, y)]
    if positions[0] == positions[1]:
        raise SumprodError(f"A pair needs two columns, not {x!r} twice. Try plot.distribution.")
    return draw(view.freed(*positions), positions, ax, given_text(given))


def draw(view: View, positions: list[int], ax: Axes, title: str = "") -> Axes:
    has_levels = [bool(view.model.schema_.modelled[position].levels) for position in positions]
    limit = {"n_levels": _MOST_TABULATED} if all(has_levels) else {}
    scales = [view.scale(position, **limit) for position in positions]
    masses, cells = joint_masses(view, positions, scales), view.observed(*positions)
    ax = canvas.axes_or_new(ax, 6, 4.6)
    if all(has_levels):
        handles, labels = _draw_shares(ax, scales, masses, cells, view)
    else:
        handles, labels = _draw_regions(ax, scales, masses, has_levels)
        if cells.size:
            # Each level has shades of its own, so each gets its part of the dots.
            at = has_levels.index(True) if any(has_levels) else None
            strata = None if at is None else scales[at].bins(cells[at])
            handles.append(scatter(ax, scales, cells, INK, strata))
            labels.append(dots_text(view, cells.shape[1]))
    for scale, side in zip(scales, "xy", strict=True):
        scale.dress(ax, side)
    canvas.legend(
        ax, handles, labels, title=title or None, ncols=4, columnspacing=0.8, handletextpad=0.4
    )
    return ax


def joint_masses(view: View, positions: list[int], scales: list[Scale]) -> FloatArray:
    """Return the exact probability of each pair of bins, from one pass for each bin of x."""
    circuit, evidence = view.model.circuit_, view.evidence
    first, second = (
        scale.masses(evidence.leaves(circuit, position))
        for scale, position in zip(scales, positions, strict=True)
    )
    codes = np.arange(float(scales[0].n_bins))
    tilt = Tilt(positions[0], np.log(np.maximum(first.T, 1e-300)), codes)
    given_bins = evidence.repeated(len(codes))._replace(tilts=[tilt])
    _, (conditional,) = Expectations({positions[1]: second})(circuit, given_bins)
    return view.conditional(positions[0]).expect(first).T * conditional


def _covered(masses: FloatArray, areas: FloatArray) -> FloatArray:
    """Return, for each cell, the share of the mass that lies in denser cells."""
    order, before = np.argsort(-masses / areas, axis=None), np.empty(masses.size)
    ranked = masses.ravel()[order]
    before[order] = ranked.cumsum() - ranked
    return before.reshape(masses.shape) / max(ranked.sum(), 1e-300)


def _draw_regions(
    ax: Axes, scales: list[Scale], masses: FloatArray, has_levels: list[bool]
) -> tuple[list[Any], list[str]]:
    if any(has_levels):
        along = has_levels.index(False)
        covered = np.apply_along_axis(_covered, along, masses, scales[along].widths)
    else:
        covered = _covered(masses, np.outer(scales[0].widths, scales[1].widths))
    covered[masses < 1e-200] = 1
    if any(scale.is_discrete or scale.n_bins < 3 for scale in scales):
        shades = canvas.library("colors").from_levels_and_colors([0, *_COVERED], _SHADES)
        inside = np.ma.masked_greater_equal(covered.T, _COVERED[-1])
        borders = [scale.borders for scale in scales]
        ax.pcolormesh(*borders, inside, cmap=shades[0], norm=shades[1], rasterized=True)
        for scale, line in zip(scales, (ax.axvline, ax.axhline), strict=True):
            for border in scale.borders[1:-1] if isinstance(scale, LevelScale) else ():
                line(border, color="white", linewidth=3)
    else:
        places = [np.r_[s.borders[0], s.centres, s.borders[-1]] for s in scales]
        ax.contourf(*places, np.pad(covered.T, 1, "edge"), [-1, *_COVERED], colors=_SHADES)
    handles = [canvas.library("patches").Patch(color=shade) for shade in _SHADES]
    return handles, [percent(share) for share in _COVERED]


def _draw_shares(
    ax: Axes, scales: list[Any], masses: FloatArray, cells: FloatArray, view: View
) -> tuple[list[Any], list[str]]:
    """Pooled levels are grey: together they may dwarf all the others."""
    is_pooled = np.ones(masses.shape, bool)
    is_pooled[tuple(slice(len(scale.codes)) for scale in scales)] = False
    norm = canvas.library("colors").PowerNorm(0.6, 0, 1.5 * masses[~is_pooled].max() or 1)
    named, borders = np.ma.masked_array(masses, is_pooled), [scale.borders for scale in scales]
    ax.pcolormesh(*borders, named.T, cmap=canvas.blues(), norm=norm, edgecolors="w", linewidth=1)
    seen, n_rows = np.zeros(masses.shape), cells.shape[1]
    np.add.at(seen, tuple(s.bins(own) for s, own in zip(scales, cells, strict=True)), 1)
    seen /= max(n_rows, 1)
    size = "small" if max(masses.shape) <= 6 else "xx-small"
    least = _LEAST_WRITTEN if masses.size > 20 else 0
    for i, j in np.argwhere(np.maximum(masses, seen) >= least):
        text = percent(masses[i, j]) + (f"\n({percent(seen[i, j])})" if n_rows else "")
        is_dark = not is_pooled[i, j] and norm(masses[i, j]) > canvas.DARK
        ax.text(i, j, text, ha="center", va="center", size=size, color="w" if is_dark else INK)
    key = f"model (data, {view.rows_text(n_rows)})" if n_rows else "model"
    return [canvas.library("patches").Patch(color=_SHADES[0])], [key]
