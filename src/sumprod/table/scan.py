"""Reading a large, regular text file with DuckDB.

Columns whose first rows hold plain numbers or dates are converted in SQL. One that turns out to
hold anything else is read again as text, so the result is that of reading row by row.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sumprod.table import database
from sumprod.table.gaps import GAPS
from sumprod.table.layout import Layout, is_note, is_total
from sumprod.table.numerals import EXACT_LIMIT
from sumprod.table.text import tidy_numbers

_NUMBER = {mark: re.compile(rf"-?\d*[{mark}]?\d+(?:[eE][-+]?\d+)?") for mark in ".,"}
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d{1,6})?)?")
# DuckDB plans a query in time quadratic in the number of its expressions.
_MAX_EXPRESSIONS = 64


class Source(NamedTuple):
    """A UTF-8 file in which each row above the table is one line."""

    path: Path
    separator: str
    layout: Layout
    is_gzip: bool

    def rows(self) -> str:
        """Return SQL for the rows that are not empty, as text columns c0, c1, ..."""
        names = [f"c{i}" for i in range(self.layout.width)]
        types = ", ".join(f"{name}: 'VARCHAR'" for name in names)
        return f"""
            FROM read_csv({database.one_file(self.path)}, auto_detect = false, header = false,
                columns = {{{types}}}, delim = {database.literal(self.separator)}, quote = '"',
                escape = '"', comment = '', skip = {self.layout.start}, strict_mode = true,
                hive_partitioning = false, compression = '{"gzip" if self.is_gzip else "none"}')
            WHERE CASE WHEN c0 > '!' THEN true ELSE trim(concat({", ".join(names)})) <> '' END
        """


def scan(
    source: Source, sample: Sequence[Sequence[str]], convert: bool
) -> tuple[list[pd.Series], str | None] | None:
    """Return the columns and the decimal mark that they showed, or None for an irregular file."""
    import duckdb

    width = source.layout.width
    texts = [
        {row[i] for row in sample if len(row) == width and row[i] not in GAPS} for i in range(width)
    ]
    decimal = _decimal_shown(texts)
    mark = decimal or ("." if source.separator != ";" else "")
    forms = [_form_of(cells, mark) if convert else "text" for cells in texts]
    with suppress(duckdb.Error):
        first_pass = _read_narrow if width <= _MAX_EXPRESSIONS else _read_wide
        found = first_pass(source, forms, mark)
        left = [i for i in range(width) if found.get(i) is None]
        for i, array in zip(left, _select([f"c{i}" for i in left], source.rows()), strict=True):
            found[i] = _column(array, "text")
        columns = [found[i] for i in range(width)]
        if not _needs_row_by_row(columns, source.layout):
            return columns, decimal
    return None


def _select(expressions: Sequence[str], rows: str) -> list[Any]:
    if not expressions:
        return []
    selected = ", ".join(f"{sql} AS v{i}" for i, sql in enumerate(expressions))
    with database.connection() as connection:
        return list(connection.execute(f"SELECT {selected} {rows}").fetchnumpy().values())


def _read_narrow(source: Source, forms: Sequence[str], mark: str) -> dict[int, Any]:
    expressions = [_expression(f"c{i}", form, mark) for i, form in enumerate(forms)]
    arrays = _select(expressions, source.rows())
    return {i: _column(arrays.pop(0), form) for i, form in enumerate(forms)}


def _read_wide(source: Source, forms: Sequence[str], mark: str) -> dict[int, Any]:
    """Convert all the columns of numbers with one expression, as one long column."""
    chosen = [i for i, form in enumerate(forms) if form == "number"]
    if not chosen:
        return {}
    cells = f"FROM (SELECT unnest([{', '.join(f'c{i}' for i in chosen)}]) AS cell {source.rows()})"
    matrix = _select([_expression("cell", "number", mark)], cells)[0].reshape(-1, len(chosen))
    return {i: _column(array.copy(), "number") for i, array in zip(chosen, matrix.T, strict=True)}


def _decimal_shown(texts: Sequence[set[str]]) -> str | None:
    """Return the mark of a column of numbers with a cell that 1,234 could not be mistaken for."""
    for mark, number in _NUMBER.items():
        telling = re.compile(rf"-?\d+[{mark}](?:\d\d?|\d{{4,}})")
        for cells in texts:
            if all(map(number.fullmatch, cells)) and any(map(telling.fullmatch, cells)):
                return mark
    return None


def _form_of(cells: set[str], mark: str) -> str:
    if all(map(_NUMBER[mark or "."].fullmatch, cells)):
        return "number"
    return "date" if all(map(_TIMESTAMP.fullmatch, cells)) else "text"


def _expression(name: str, form: str, mark: str) -> str:
    """Return SQL for a column: NULL for a gap, and infinity for a cell that needs a closer look."""
    if form == "text":
        return name
    cell = f"(CASE WHEN {name} < '!' THEN trim({name}) ELSE {name} END)"
    if form == "date":
        plain = f"regexp_full_match({cell}, '{_TIMESTAMP.pattern}')"
        value = f"epoch_us(TRY_CAST({name} AS TIMESTAMP))::DOUBLE"
    else:
        # DuckDB's cast would accept 007, +4420 and 1_000.
        plain = f"{cell} >= '-' AND {cell} < ':' AND ({cell} < '00' OR {cell} >= '1')"
        plain += f" AND NOT contains({name}, '_')"
        plain += "" if mark == "." else f" AND NOT contains({name}, '.')"
        pointed = f"replace({name}, ',', '.')" if mark == "," else name
        value = f"TRY_CAST({pointed} AS DOUBLE)"
    gaps = ", ".join(map(database.literal, sorted(GAPS)))
    return f"""CASE WHEN {plain} THEN coalesce({value}, 'inf'::DOUBLE)
        WHEN {name} IS NULL OR {cell} IN ({gaps}) THEN 'nan'::DOUBLE ELSE 'inf'::DOUBLE END"""


def _column(array: Any, form: str) -> Any:
    if form == "text":
        cells = np.where(array.mask, None, array.data) if np.ma.is_masked(array) else array
        return pd.Series(np.asarray(cells), dtype=object, copy=False)
    if (np.abs(array) >= EXACT_LIMIT).any():
        return None
    if form == "date":
        return pd.Series(array.astype("datetime64[us]"), copy=False)
    return tidy_numbers(pd.Series(array, copy=False))


def _needs_row_by_row(columns: Sequence[pd.Series], layout: Layout) -> bool:
    """Whether the file may have a footer or a repeated header."""
    last = [None if pd.isna(cell := column.iloc[-1]) else cell for column in columns]
    if is_total(last) or is_note(last):
        return True
    if not layout.header or any(column.dtype != object for column in columns):
        return False
    return bool((columns[0] == layout.header[0]).any())
