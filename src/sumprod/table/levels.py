"""Matching cells to the levels of a binary, category or ordinal column."""

import math
from collections.abc import Hashable, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray
from sumprod.table.gaps import GAPS, MEASUREMENT_GAPS
from sumprod.table.numerals import EXACT_LIMIT, parse_number
from sumprod.table.schema import Column, Level, plain_text
from sumprod.table.text import TRUTHS


def plain_level(cell: Any) -> Level:
    """Return a cell as a str, int, float or bool, which a model file can hold."""
    if isinstance(cell, str):
        return plain_text(str(cell))
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, date | np.datetime64):
        return str(pd.Timestamp(cell)).removesuffix(" 00:00:00")
    if isinstance(cell, np.timedelta64):  # NumPy counts it among its integers.
        return str(pd.Timedelta(cell))
    if isinstance(cell, int | np.integer):
        return int(cell)
    if isinstance(cell, float | np.floating | Decimal) and math.isfinite(cell):
        number = float(cell)
        return int(number) if number.is_integer() and abs(number) < EXACT_LIMIT else number
    return str(cell)


def in_order(levels: Sequence[Level]) -> list[Level]:
    """Sort levels: numbers and numerals by value, then text."""

    def rank(level: Level) -> tuple[int, float, str]:
        number = parse_number(level, codes=True) if isinstance(level, str) else level
        return (1, 0, str(level)) if number != number else (0, number, str(level))

    return sorted(levels, key=rank)


def _meaning(level: Level, decimal: str) -> Hashable:
    """Return one value for True, 1, 1.0, "1" and "true"."""
    if not isinstance(level, str):
        return level
    if level.lower() in TRUTHS:
        return TRUTHS[level.lower()]
    if level.isascii() and level.isdigit() and len(level) < 40:
        return int(level)
    number = parse_number(level, decimal, codes=True)
    return level if math.isnan(number) else number


def level_codes(column: Column, cells: Sequence[Any], decimal: str | None = None) -> FloatArray:
    """Return each cell's code: `len(column.levels)` if it is unseen, and NaN if it is a gap."""
    exact: dict[Hashable, float] = {level: code for code, level in enumerate(column.levels)}
    plain = [plain_level(cell) for cell in cells]
    strangers = {level for level in plain if level not in exact}
    if strangers:
        exact |= _match_loosely(column, strangers, column.decimal or decimal or ".")
    return np.array([exact[level] for level in plain], dtype=np.float64)


def _match_loosely(column: Column, cells: set[Level], decimal: str) -> dict[Hashable, float]:
    unseen = len(column.levels)
    by_meaning: dict[Hashable, int] = {}
    for code, level in enumerate(column.levels):
        meaning = _meaning(level, decimal)
        by_meaning[meaning] = unseen if meaning in by_meaning else code
        if isinstance(level, float) and abs(level) < 1e38:  # 0.1 differs between the precisions.
            by_meaning.setdefault(float(np.float32(level)), code)
            by_meaning.setdefault(float(str(np.float32(level))), code)
    has_text = any(isinstance(level, str) for level in column.levels)
    gaps = GAPS if has_text else MEASUREMENT_GAPS

    def match(cell: Level) -> float:
        if cell in gaps:
            return np.nan
        code = by_meaning.get(_meaning(cell, decimal), unseen)
        # The number 7 may be "007" read by another program, but the text "07" is another code.
        if code < unseen and isinstance(cell, str) and isinstance(text := column.levels[code], str):
            return unseen if cell.isdigit() and text.isdigit() else code
        return code

    return {cell: match(cell) for cell in cells}
