"""The structure that a model learned, as a tree with columns at its tips."""

from typing import Any

import numpy as np

from sumprod.checks import require_whole
from sumprod.estimators.display import percent
from sumprod.markup import shortened
from sumprod.plot import canvas
from sumprod.plot.canvas import INK, MODEL, Axes, label
from sumprod.plot.outline import Branch, Outliner
from sumprod.plot.views import fitted_density

_LINE = 52  # characters of a tip's label
_LARGEST_TEXT = 8.3  # points


def structure(model: Any, *, max_lines: int = 30, ax: Axes = None) -> Axes:
    """Draw how a density model ties its columns together, in about `max_lines` lines.

    A numbered circle mixes so many kinds of rows; within a kind, its branches are independent.
    Where kinds differ in structure, dashed lines lead to each, with its share of the circle's rows.
    A Bayesian model averages many structures, and the one with most weight is drawn.
    """
    model = fitted_density(model)
    root, title = outline(model, require_whole("max_lines", max_lines, 2, 500))
    return draw(model, root, title, ax)


def outline(model: Any, max_lines: int) -> tuple[Branch, str]:
    outliner = Outliner(model.circuit_, max_lines)
    edge, title = [outliner.root], ""
    if hasattr(model, "traces_"):
        draws = outliner.inputs(outliner.root, np.ones(1))
        edge = draws[0][0]
        if len(draws) > 1:
            title = f"one of the {len(draws):,} structures that the model averages"
    return outliner.outline(edge), title


def _walk(root: Branch) -> list[tuple[Branch, int]]:
    """Return each branch and its depth, parents first and from the top of the picture down."""
    found, waiting = [], [(root, 0)]
    while waiting:
        found.append(waiting.pop())
        branch, depth = found[-1]
        waiting += [(child, depth + 1) for child in reversed(branch.children)]
    return found


def height_inches(root: Branch) -> float:
    return 1.1 + 0.25 * max(sum(not branch.children for branch, _ in _walk(root)), 4)


def draw(model: Any, root: Branch, title: str, ax: Axes) -> Axes:
    ax, branches = canvas.axes_or_new(ax, 8.5, height_inches(root)), _walk(root)
    tips = [branch for branch, _ in branches if not branch.children]
    end = max(max(depth for _, depth in branches), 1)
    places = {tip: (float(end), float(line)) for line, tip in enumerate(tips)}
    for branch, depth in reversed(branches):
        if branch.children:
            lines = [places[child][1] for child in branch.children]
            places[branch] = depth, (lines[0] + lines[-1]) / 2
            _draw_fork(ax, branch, places)
    names = [column.name for column in model.schema_.modelled]
    names += [f"{names[position]} is missing" for position in model._coding.flagged]
    size = min(_LARGEST_TEXT, 0.75 * canvas.size_in_points(ax)[1] / len(tips))
    ax.set_yticks(range(len(tips)), [_tip_text(tip, names) for tip in tips], fontsize=size)
    ax.yaxis.tick_right()
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set(xticks=[], xlim=(-0.04 * end, end), ylim=(len(tips) - 0.4, -0.6))
    line = canvas.library("lines").Line2D
    key = {
        "mixes this many kinds of rows": line([], [], ls="", marker="o", ms=10, c=MODEL, mfc="w"),
        "independent parts": line([], [], color=INK, linewidth=1),
    }
    if any(branch.is_choice for branch, _ in branches):
        key["alternatives"] = line([], [], color=MODEL, linestyle="--", linewidth=1)
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "alignment": "left"}
    canvas.legend(ax, list(key.values()), list(key), title=title or None, **place)
    return ax


def _draw_fork(ax: Axes, branch: Branch, places: dict[Branch, tuple[float, float]]) -> None:
    x, y = places[branch]
    look = {"color": MODEL, "linestyle": "--"} if branch.is_choice else {"color": INK}
    lines = [places[child][1] for child in branch.children]
    ax.plot([x, x], [lines[0], lines[-1]], linewidth=1, **look)
    for child, line in zip(branch.children, lines, strict=True):
        ax.plot([x, places[child][0]], [line, line], linewidth=1, **look)
        if branch.is_choice:
            share = percent(min(child.share / max(branch.share, 1e-300), 1))
            offset = {"xytext": (9, 2), "textcoords": "offset points"}
            ax.annotate(share, (x, line), fontsize="x-small", color=MODEL, **offset)
    if branch.n_mixed > 1:
        circle = {"boxstyle": "circle,pad=0.25", "facecolor": "white", "edgecolor": MODEL}
        look = {"ha": "center", "va": "center", "fontsize": "x-small", "color": INK}
        ax.text(x, y, str(branch.n_mixed), bbox=circle, **look)


def _tip_text(tip: Branch, names: list[Any]) -> str:
    if tip.n_left_out:
        return f"({tip.n_left_out:,} more alternatives)"
    texts = [shortened(names[column], 26) for column in tip.columns]
    n_shown = max(int((np.cumsum([len(text) + 2 for text in texts]) <= _LINE).sum()), 1)
    text = ", ".join(texts[:n_shown])
    if len(texts) > n_shown:
        text += f" and {len(texts) - n_shown:,} more"
    return label(f"… {text}" if tip.is_folded else text, 2 * _LINE)
