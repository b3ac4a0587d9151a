"""Which cell makes a row odd, and what the rest of the row suggests in its place."""

from typing import Any

import numpy as np
import pandas as pd

from sumprod.cli.predict import central_range
from sumprod.table.encode import locate
from sumprod.table.frames import as_frame
from sumprod.table.levels import plain_level

_LEVEL = 0.9


def oddest_cells(model: Any, table: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return three columns of text, which are empty for a row with no observed cell."""
    surprises = np.nan_to_num(np.asarray(model.surprise(table)), nan=-np.inf)
    oddest = np.where(surprises.max(axis=1) > -np.inf, surprises.argmax(axis=1), -1)
    sources = locate(as_frame(table), model.schema_)
    names, values, expected = np.full((3, len(table)), None, object)
    for position in np.unique(oddest[oddest >= 0]):
        rows, name = np.flatnonzero(oddest == position), model.schema_.modelled[position].name
        names[rows] = str(name)
        values[rows] = [_text(cell) for cell in table.iloc[rows, sources[position]]]
        expected[rows] = _expected(model.distribution(name, given=table.iloc[rows]))
    return {"odd_column": names, "odd_value": values, "expected": expected}


def _expected(distribution: Any) -> list[str]:
    if distribution.column.levels:
        chances = distribution.probabilities()
        best = zip(chances.idxmax(axis=1), chances.max(axis=1), strict=True)
        return [f"{level} ({chance:.0%})" for level, chance in best]
    ranges = zip(distribution.median(), *central_range(distribution, _LEVEL), strict=True)
    return [
        f"{_text(median)} ({_LEVEL:.0%}: {_text(lower)} to {_text(upper)})"
        for median, lower, upper in ranges
    ]


def _text(value: Any) -> str:
    return str(plain_level(value))
