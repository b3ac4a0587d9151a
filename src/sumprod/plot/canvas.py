"""What all pictures share: Matplotlib, colours, and text that stays text."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, TypeAlias

from sumprod.errors import SumprodError
from sumprod.markup import shortened

Axes: TypeAlias = Any  # Matplotlib is optional.

MODEL, DATA, INK, BLANK = "#1f6fb2", "#c3c9d0", "#30363d", "#e4e7ea"
DARK = 0.57  # Beyond this shade of `blues`, white text reads better than ink.
# After Okabe and Ito: they stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#6a51a3", "#8c8c00")


def library(module: str = "") -> Any:
    """Return Matplotlib, or one of its modules."""
    try:
        return import_module(f"matplotlib.{module}" if module else "matplotlib")
    except ImportError as error:
        raise SumprodError(
            f'Pictures need Matplotlib ({error}). Install it with: pip install "sumprod[plot]"'
        ) from None


def axes_or_new(ax: Axes, width: float = 6.0, height: float = 3.8) -> Axes:
    if ax is None:
        _, ax = library("pyplot").subplots(figsize=(width, height), layout="constrained")
    elif not isinstance(ax, library("axes").Axes):
        raise SumprodError(f"ax must be one Matplotlib Axes or None, not a {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def size_in_points(ax: Axes) -> tuple[float, float]:
    """Return the width and the height that the axes have, before labels take their part."""
    inches = ax.get_position(original=True).size * ax.figure.bbox.size / ax.figure.dpi
    return 72 * inches[0], 72 * inches[1]


def label(value: object, limit: int = 40) -> str:
    """Return a user's text in a form that Matplotlib shows as it is."""
    text = shortened(value, limit)
    if library().rcParams["text.parse_math"]:
        text = text.replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text  # A legend would leave it out.


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    """Put a key above the picture, where it hides nothing. A long one runs over the left labels."""
    usual = {
        "loc": "lower right",
        "bbox_to_anchor": (1, 1),
        "alignment": "right",
        "ncols": min(len(labels), 3),
        "frameon": False,
        "fontsize": "small",
        "borderaxespad": 0,
        "columnspacing": 1.2,
        "handlelength": 1.4,
    }
    ax.legend(handles, labels, **usual | options)


def show_percent(axis: Any) -> None:
    axis.set_major_locator(library("ticker").MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


def blues() -> Any:
    """Return the shades of a grid, in which masked cells are grey."""
    return library().colormaps["Blues"].with_extremes(bad=BLANK)
