"""From a file's raw columns to a table: each column in the dtype that its cells call for."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from sumprod.table.cells import TEXT, Array, array_of, as_labels, distinct, series_of, stripped
from sumprod.table.gaps import GAPS, gaps_among
from sumprod.table.numerals import EXACT_LIMIT, parse_number
from sumprod.table.options import Options
from sumprod.table.schema import Name, Schema
from sumprod.table.text import SPELLING_KEY, AmbiguousError, Spelling, as_values, tidy

HEAD_ROWS = 200


def typed_table(
    raw: Mapping[Name, np.ndarray],
    options: Options,
    separators: Collection[str] = (),
    decimal: str | None = None,
) -> pd.DataFrame:
    """Return the table. Text files give their separators, and the mark of converted numbers."""
    given, typed, shown = options.spelling.otherwise(Spelling(decimal)), {}, set()
    for name, cells in raw.items():
        with suppress(AmbiguousError):  # It will follow the rest of the file.
            typed[name], own = _typed(name, cells, given, options)
            shown.add(own)
    spelling = given.otherwise(_agreed(shown)).otherwise(_usual(raw.values(), separators))
    columns = {
        name: typed[name] if name in typed else _typed(name, cells, spelling, options)[0]
        for name, cells in raw.items()
    }
    if not (options.verbatim and separators):
        return pd.DataFrame(columns, copy=False)
    texts = {name: _as_spelled(raw[name], columns[name]) for name in raw}
    table = pd.DataFrame(texts, copy=False)
    table.attrs[SPELLING_KEY] = list(spelling)
    return table


def _typed(
    name: Name, raw: np.ndarray, spelling: Spelling, options: Options
) -> tuple[Array, Spelling]:
    """Return a column in its dtype, and the spelling that its cells show."""
    missing = options.missing
    if raw.dtype != object:  # DuckDB has converted it.
        return blank(tidy(raw) if raw.dtype.kind == "f" else raw, missing), Spelling()
    codes, cells = distinct(raw)
    cells = stripped(cells)
    if levels := _text_levels(options.schema, name):
        return as_labels(codes, cells, (GAPS - levels) | missing), Spelling()
    if found := as_values(name, codes, cells, spelling, missing):
        return blank(found[0], missing), found[1]
    return as_labels(codes, cells, gaps_among(cells) | missing), Spelling()


def _as_spelled(raw: np.ndarray, typed: Array) -> Array:
    """Return the raw text, with a gap wherever the typed column has one."""
    texts = raw.copy()
    texts[pd.isna(typed)] = None
    return pd.array(texts, TEXT)


def _text_levels(schema: Schema | None, name: Name) -> set[str]:
    levels = schema[name].levels if schema is not None and name in schema else ()
    return {level for level in levels if isinstance(level, str)}


def _agreed(shown: Collection[Spelling]) -> Spelling:
    """Return the decimal mark and the date order, each if no two columns differ on it."""
    marks = {spelling.decimal for spelling in shown} - {None}
    orders = {spelling.day_first for spelling in shown} - {None}
    return Spelling(
        marks.pop() if len(marks) == 1 else None, orders.pop() if len(orders) == 1 else None
    )


def _usual(columns: Iterable[np.ndarray], separators: Collection[str]) -> Spelling:
    """Assume a decimal point, unless the file may be from where 1.234 is a thousand and more."""
    may_have_commas = ";" in separators or (
        set(separators) - {","} and any(map(_has_comma, columns))
    )
    return Spelling(None if may_have_commas else ".")


def _has_comma(cells: np.ndarray) -> bool:
    texts = (cell for cell in cells[:HEAD_ROWS] if isinstance(cell, str) and "," in cell)
    return any(not np.isnan(parse_number(text.strip(), ",")) for text in texts)


def blank(array: Array, gaps: frozenset[str]) -> Array:
    """Empty the cells that the user calls missing: -200 also stands for -200.0 and -200,0."""
    if not gaps:
        return array
    cells = series_of(array)
    spellings: list[Any] = list(gaps)
    if cells.dtype.kind in "iuf":
        spellings = gap_numbers(gaps)
    elif cells.dtype.kind == "M":
        days = [gap for gap in gaps if len(gap) >= len("2024-01-31")]
        spellings = list(pd.to_datetime(days, format="ISO8601", errors="coerce"))
    is_gap = cells.isin(spellings)
    if cells.dtype.kind in "iu" and is_gap.any() and cells.abs().max() >= EXACT_LIMIT:
        cells = cells.convert_dtypes()
    return array_of(cells.mask(is_gap))


def gap_numbers(gaps: frozenset[str]) -> list[float]:
    """Return the number that each spelling of a missing cell stands for, or NaN."""
    return [parse_number(gap, "," if "," in gap else ".", codes=True) for gap in gaps]
