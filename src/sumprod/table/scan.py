"""Reading a large, regular text file with DuckDB.

Columns whose first rows hold plain numbers or dates are converted in SQL. One that turns out to
hold anything else is read again as text, so the result is that of reading row by row.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sumprod.table import database
from sumprod.table.batching import rebatch
from sumprod.table.gaps import GAPS
from sumprod.table.layout import Layout, is_note, is_total
from sumprod.table.numerals import EXACT_LIMIT

_NUMBER = {mark: re.compile(rf"-?\d*[{mark}]?\d+(?:[eE][-+]?\d+)?") for mark in ".,"}
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d{1,6})?)?")


class RegularFile(NamedTuple):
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


class IrregularError(Exception):
    """The file must be read row by row, or else these of its columns as text."""

    def __init__(self, positions: Sequence[int] = ()) -> None:
        self.positions = positions


class Scan(NamedTuple):
    """How DuckDB reads a file: each column as "text", "number" or "date"."""

    file: RegularFile
    forms: Sequence[str]
    mark: str
    decimal: str | None  # The mark that the first rows showed.

    def with_text(self, positions: Sequence[int]) -> "Scan":
        """Return the scan that leaves these columns as text."""
        chosen = set(positions)
        return self._replace(forms=["text" if i in chosen else f for i, f in enumerate(self.forms)])

    def chunks(self, n_rows: int | None) -> Iterator[list[np.ndarray]]:
        """Yield the columns, `n_rows` at a time. `IrregularError` voids what was yielded."""
        import duckdb

        layout, failed = self.file.layout, set()
        try:
            for arrays in self._arrays(n_rows):
                columns = [_column(arrays.pop(i), form) for i, form in enumerate(self.forms)]
                failed |= {i for i, column in enumerate(columns) if column is None}
                if failed:  # The rest is still read, to find every such column in one pass.
                    continue
                if _may_repeat_header(columns, layout):
                    raise IrregularError
                yield columns
        except duckdb.Error:
            raise IrregularError from None
        if failed:
            raise IrregularError(list(failed))
        if len(columns[0]):
            last = [None if pd.isna(cell := column[-1]) else cell for column in columns]
            if is_total(last) or is_note(last):
                raise IrregularError

    def _arrays(self, n_rows: int | None) -> Iterator[dict[int, Any]]:
        forms, rows = self.forms, self.file.rows()
        is_wide = len(forms) > database.MAX_EXPRESSIONS
        # A wide file's numbers are converted by one expression, as one long column.
        stacked = [i for i, form in enumerate(forms) if is_wide and form == "number"]
        others = sorted(set(range(len(forms))).difference(stacked))
        streams = []
        if stacked:
            cells = f"FROM (SELECT unnest([{', '.join(f'c{i}' for i in stacked)}]) AS cell {rows})"
            expression = _expression("cell", "number", self.mark)
            long = _select([expression], cells, n_rows and n_rows * len(stacked))
            streams.append(list(c.reshape(-1, len(stacked)).T.copy()) for (c,) in long)
        if others:
            expressions = [_expression(f"c{i}", forms[i], self.mark) for i in others]
            streams.append(_select(expressions, rows, n_rows))  # type: ignore[arg-type]
        for parts in zip(*streams, strict=True):
            yield dict(zip(stacked + others, (a for part in parts for a in part), strict=True))


def plan_scan(file: RegularFile, sample: Sequence[Sequence[str]], convert: bool) -> Scan:
    """Choose each column's form from the first rows."""
    width = file.layout.width
    texts = [
        {row[i] for row in sample if len(row) == width and row[i] not in GAPS} for i in range(width)
    ]
    decimal = _decimal_shown(texts)
    mark = decimal or ("." if file.separator != ";" else "")
    forms = [_form_of(cells, mark) if convert else "text" for cells in texts]
    return Scan(file, forms, mark, decimal)


def _select(expressions: Sequence[str], rows: str, n_rows: int | None) -> Iterator[list[Any]]:
    selected = ", ".join(f"{sql} AS v{i}" for i, sql in enumerate(expressions))
    sql = f"SELECT {selected} {rows}"
    with database.connection(streaming=n_rows is not None) as connection:
        if n_rows is None:
            yield list(connection.execute(sql).fetchnumpy().values())
            return
        for chunk in rebatch(database.fetch(connection, sql, n_rows), n_rows):
            yield [_as_array(cells) for _, cells in chunk.items()]


def _as_array(cells: Any) -> np.ndarray:
    return cells.to_numpy() if cells.dtype.kind == "f" else cells.to_numpy(object, na_value=None)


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
    """Return a fetched array as text, numbers or dates; None if a cell needs a closer look."""
    if form == "text":
        return (
            np.where(array.mask, None, array.data) if np.ma.is_masked(array) else np.asarray(array)
        )
    if (np.abs(array) >= EXACT_LIMIT).any():
        return None
    return array.astype("datetime64[us]") if form == "date" else array


def _may_repeat_header(columns: Sequence[np.ndarray], layout: Layout) -> bool:
    if not layout.header or any(column.dtype != object for column in columns):
        return False
    return bool((columns[0] == layout.header[0]).any())
