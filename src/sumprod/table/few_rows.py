"""Encoding a table of a few rows in plain Python, as pandas costs more for a column than they do.

Only a column whose cells are all plain is done here: gaps, finite numbers, or levels exactly as the
schema has them. The others are left to `encode_series`, with its parsing and its messages.
"""

import math
from collections.abc import Sequence
from typing import Any

from sumprod.table.frames import Frame
from sumprod.table.schema import Column, Schema

MAX_ROWS = 64


def encode_plain(frame: Frame, schema: Schema, sources: Sequence[Any]) -> dict[int, list[float]]:
    """Return the encoded cells of each modelled column that is plain; of a longer table, none."""
    if len(frame) > MAX_ROWS or frame.library not in ("pandas", "numpy"):
        return {}
    if frame.library == "numpy" and frame.native.dtype.kind in "mM":  # They would become integers.
        return {}
    objects = frame.native.to_numpy(object) if frame.library == "pandas" else frame.native
    cells, encoded = objects.T.tolist(), {}
    for j, (column, source) in enumerate(zip(schema.modelled, sources, strict=True)):
        if source is not None and column.kind != "datetime":
            values: list[Any] = [_plain(column, cell) for cell in cells[source]]
            if None not in values:
                encoded[j] = values
    return encoded


def _plain(column: Column, cell: Any) -> float | None:
    held = type(cell)
    if cell is None or (held is float and math.isnan(cell)):
        return math.nan
    if column.levels:
        return column.codes.get(cell) if held in (str, int, float, bool) else None
    return cell if held in (int, float) and abs(cell) < math.inf else None
