"""How values read in a sentence, and how fitted models and their answers look in a notebook."""

import math
from typing import Any

from sumprod.estimators.predictors import is_supervised
from sumprod.markup import counted, for_notebook, grid, shortened, tag
from sumprod.table.levels import plain_level
from sumprod.table.schema import Column, listing

_LEVELS_SHOWN, _MOST_COLUMNS_UNFOLDED = 12, 20
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def value_text(column: Column, value: Any) -> str:
    """Return a decoded cell as a person would write it."""
    plain = plain_level(value)
    if isinstance(plain, float) and not column.levels:
        return f"{plain:.6g}" if abs(plain) < 1e5 else f"{plain:.15g}"
    return shortened(plain, 60)


def range_text(low: Any, high: Any) -> str:
    """Return two decoded cells. A fraction keeps three digits of its size or of the width."""
    ends = [plain_level(low), plain_level(high)]
    if ends[0] == ends[1]:
        return str(ends[0])
    for at, end in enumerate(ends):
        if isinstance(end, float):
            decimals = 2 - math.floor(math.log10(min(abs(end), float(high) - float(low))))
            ends[at] = f"{round(end, max(decimals, 0)):.15g}"
    return f"{ends[0]} to {ends[1]}"


def percent(share: float) -> str:
    """Never round to 0% or 100% what is neither."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0095 or 0.99 < share < 1 else f"{share:.0%}"


def model_html(model: Any) -> str:
    """Return a fitted model's settings, advice and columns."""
    schema, name = model.schema_, type(model).__name__
    summary = f" fitted to {counted(len(schema.modelled), 'column')}"
    if n_aside := len(schema.columns) - len(schema.modelled):
        summary += f", with {n_aside:,} more set aside"
    if is_supervised(model):
        summary += f". It predicts {listing(model.target_names_)}"
    parts = [tag("p", tag("b", name), summary, "."), tag("p", tag("code", repr(model)))]
    if advice := getattr(model, "advice_", ""):
        parts.append(tag("p", advice))
    state = {"open": ""} if len(schema.columns) <= _MOST_COLUMNS_UNFOLDED else {}
    columns = tag("details", tag("summary", "Columns"), schema._repr_html_(), **state)
    return for_notebook(*parts, columns)


def distribution_html(distribution: Any) -> str | None:
    """Return the likeliest levels or some quantiles. With one answer a row, the repr serves."""
    column = distribution.column
    if distribution._table is not None:
        return None
    title = tag("p", "Distribution of ", tag("b", column.name))
    if not column.levels:
        values = [value_text(column, value) for value in distribution.quantile(_QUANTILES)]
        return for_notebook(title, grid(["quantile", *map(percent, _QUANTILES)], [["", *values]]))
    chances = distribution.probabilities()
    is_ordered = column.kind == "ordinal" and len(chances) <= _LEVELS_SHOWN
    shown = chances if is_ordered else chances.nlargest(_LEVELS_SHOWN)
    rows = [(value_text(column, level), percent(chance)) for level, chance in shown.items()]
    if n_others := len(chances) - len(shown):
        rows.append((counted(n_others, "other"), percent(max(1 - shown.sum(), 0))))
    return for_notebook(title, grid(["level", "probability"], rows))


def groups_html(groups: Any) -> str:
    """Return each group's size and description."""
    sizes, header = groups.sizes, ["Group", "Rows", "What sets it apart (its rows against others)"]
    rows = (
        (label, f"{size:,} ({percent(size / sizes.sum())})", text)
        for label, (size, text) in enumerate(zip(sizes, groups.descriptions, strict=True))
    )
    return for_notebook(grid(header, rows))
