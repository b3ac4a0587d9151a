"""The levels of a binary, category or ordinal column: finding them, and matching cells to them."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray
from sumprod.table.bands import band_of
from sumprod.table.cells import Array, distinct
from sumprod.table.gaps import GAPS, MEASUREMENT_GAPS, gaps_among
from sumprod.table.numerals import EXACT_LIMIT, parse_number
from sumprod.table.schema import Column, Level, folded, plain_text
from sumprod.table.text import TRUTHS

_MAX_DIGITS = 40
_MAX_FLOAT32 = float(np.finfo(np.float32).max)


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


def count_levels(array: Array) -> Counter[Level]:
    """Return how many rows have each level, in order of first appearance."""
    codes, cells = distinct(array)
    counts = Counter[Level]()
    for cell, count in zip(cells, np.bincount(codes + 1)[1:].tolist(), strict=True):
        counts[plain_level(cell)] += count
    for gap in gaps_among(counts).intersection(counts):
        del counts[gap]
    return counts


def in_order(levels: Sequence[Level]) -> list[Level]:
    """Sort levels: numbers, numerals and ranges by value, then text."""

    def rank(level: Level) -> tuple[bool, tuple[float, ...], str]:
        band = band_of(level)
        return band is None, band or (), str(level)

    return sorted(levels, key=rank)


def arranged(array: Array, levels: Sequence[Level]) -> tuple[Level, ...]:
    """Put levels in a categorical's own order, with its unused ones if that order has meaning."""
    if not isinstance(array, pd.Categorical):
        return tuple(in_order(levels))
    seen = set(levels)
    kept = [level for level in count_levels(array.categories) if array.ordered or level in seen]
    return (*kept, *in_order(list(seen.difference(kept))))


def level_codes(column: Column, cells: Sequence[Any], decimal: str | None = None) -> FloatArray:
    """Return each cell's code: `len(column.levels)` if it is unseen, and NaN if it is a gap."""
    exact, decimal = column.codes, column.decimal or decimal or "."
    codes = [
        exact[level] if level in exact else _loose_code(column, level, decimal)
        for level in map(plain_level, cells)
    ]
    return np.array(codes, dtype=np.float64)


def _loose_code(column: Column, cell: Level, decimal: str) -> float:
    """Return the code of the one level that a cell is another spelling of."""
    if decimal not in column.cache:
        has_text = any(isinstance(level, str) for level in column.levels)
        gaps = GAPS if has_text else MEASUREMENT_GAPS
        column.cache[decimal] = gaps, _codes_by_meaning(column.levels, decimal)
    gaps, by_meaning = column.cache[decimal]
    if cell in gaps:
        return np.nan
    unseen = len(column.levels)
    code = by_meaning.get(_meaning(cell, decimal), unseen)
    # The number 7 may be "007" read by another program, but the text "07" is another code.
    if code < unseen and _is_digits(cell) and _is_digits(column.levels[code]):
        return unseen
    return code


def _codes_by_meaning(levels: Sequence[Level], decimal: str) -> dict[Hashable, int]:
    """A meaning that two levels share gets the code of an unseen level."""
    codes: dict[Hashable, int] = {}
    for code, level in enumerate(levels):
        meaning = _meaning(level, decimal)
        codes[meaning] = len(levels) if meaning in codes else code
        if isinstance(level, float) and abs(level) < _MAX_FLOAT32:  # 0.1 differs by precision.
            codes.setdefault(float(np.float32(level)), code)
            codes.setdefault(float(str(np.float32(level))), code)
    return codes


def _meaning(level: Level, decimal: str) -> Hashable:
    """Return one value for True, 1, 1.0, "1" and "true", and one for "Male" and "MALE"."""
    if not isinstance(level, str):
        return level
    if level.lower() in TRUTHS:
        return TRUTHS[level.lower()]
    if _is_digits(level) and len(level) < _MAX_DIGITS:
        return int(level)
    number = parse_number(level, decimal, codes=True)
    return folded(level) if math.isnan(number) else number


def _is_digits(level: Level) -> bool:
    return isinstance(level, str) and level.isascii() and level.isdigit()
