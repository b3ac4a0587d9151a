"""How a fit's score rose, sweep by sweep or epoch by epoch."""

from typing import Any

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError
from sumprod.plot import canvas
from sumprod.plot.canvas import COLOURS, Axes
from sumprod.plot.views import fitted

_NAMES = {"log_likelihood": "training rows", "held_out": "held-out rows"}


def history(model: Any) -> pd.DataFrame:
    """Return a model's traces that have any numbers; it may have none."""
    try:
        found = model.traces_ if hasattr(model, "traces_") else model.trace_
    except (AttributeError, SumprodError):
        return pd.DataFrame()
    found = found.drop(columns="objective", errors="ignore")
    return found.where(np.isfinite(found)).dropna(axis=1, how="all")


def traces(model: Any, *, ax: Axes = None) -> Axes:
    """Draw the score of each chain at each sweep, or of each epoch. Level lines have settled.

    The first steep climb is cut off, or it would flatten the rest.
    """
    model = fitted(model)
    found = history(model)
    if found.empty:
        raise SumprodError(
            f"This {type(model).__name__} kept no trace. Bayesian models have one, and so do "
            "networks that were trained for at least one epoch."
        )
    ax, are_chains = canvas.axes_or_new(ax), found.columns.name == "chain"
    look = {"linewidth": 1 if are_chains else 2, "marker": "." if len(found) < 10 else ""}
    for number, (_, trace) in enumerate(found.items()):
        ax.plot(trace.index, trace.to_numpy(), color=COLOURS[number % len(COLOURS)], **look)
    if len(found) >= 20:
        _cut_first_climb(ax, found)
    ax.xaxis.set_major_locator(canvas.library("ticker").MaxNLocator("auto", integer=True))
    is_margin = found.index.name == "iterate"
    ax.set(xlabel=found.index.name, ylabel="nats a row" if is_margin else "log-score a row")
    lines = ax.lines[-found.shape[1] :]
    if are_chains:
        canvas.legend(ax, lines[:1], [f"one line for each of {len(lines)} chains"])
    else:
        names = map(str, found)
        canvas.legend(ax, lines, [_NAMES.get(name, name.replace("_", " ")) for name in names])
    return ax


def _cut_first_climb(ax: Axes, found: pd.DataFrame) -> None:
    """Show the range of all but the first tenth of each trace, and as much again below it."""
    scores = [trace.dropna().to_numpy() for _, trace in found.items()]
    later = np.concatenate([own[len(own) // 10 :] for own in scores])
    if span := np.ptp(later):
        least, greatest = found.min().min(), found.max().max()
        ax.set_ylim(max(later.min() - span, least) - span / 20, greatest + span / 10)
