"""Reading CSV and TSV files.

Python's `csv` reads small files, and large ones that are irregular: it knows the line of each
fault. DuckDB reads the rest, and converts the columns that hold only plain numbers or dates.
"""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError
from sumprod.table import database
from sumprod.table.gaps import GAPS
from sumprod.table.grid import columns_of
from sumprod.table.layout import Layout, filled, find_layout, find_separator, is_note, is_total
from sumprod.table.numerals import EXACT_LIMIT
from sumprod.table.text import tidy_numbers

HEAD_CHARACTERS = 1 << 18
_NUMBER = {mark: re.compile(rf"-?\d*[{mark}]?\d+(?:[eE][-+]?\d+)?") for mark in ".,"}
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d{1,6})?)?")


class Dialect(NamedTuple):
    """What the user said about a file's form. None is to be found out."""

    separator: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    encoding: str = "utf-8"


class Delimited(NamedTuple):
    """Columns of raw text, or of numbers and dates where DuckDB could convert them."""

    layout: Layout
    columns: list[pd.Series]
    separator: str
    decimal: str | None = None  # The mark that the converted numbers showed.


def read_delimited(path: Path, dialect: Dialect, convert: bool) -> Delimited:
    """Read a text file, which may be gzipped or a pipe."""
    try:
        with path.open("rb") as raw:
            is_gzip = raw.peek(2)[:2] == b"\x1f\x8b"
            stream: Any = gzip.GzipFile(fileobj=raw) if is_gzip else raw
            is_utf8 = dialect.encoding.lower() in ("utf-8", "utf8", "utf-8-sig")
            with io.TextIOWrapper(
                stream, "utf-8-sig" if is_utf8 else dialect.encoding, newline=""
            ) as text:
                return _read(path, text, dialect, convert, is_gzip, is_utf8 and path.is_file())
    except UnicodeError:
        raise SumprodError(
            f"{path} is not {dialect.encoding} text. Save it as UTF-8, or name its encoding, "
            "such as encoding='cp1252' or encoding='utf-16'."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SumprodError(f"{path} is a damaged gzip file ({error}). Copy it again.") from None


def _read(
    path: Path, text: IO[str], dialect: Dialect, convert: bool, is_gzip: bool, may_scan: bool
) -> Delimited:
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 28))
    head = text.readlines(HEAD_CHARACTERS)
    while len(head) < 50 and (line := text.readline()):
        head.append(line)
    if any("\0" in line for line in head):
        raise UnicodeError
    separator = dialect.separator or find_separator(head)
    following = text.readline()
    if following and may_scan:
        # The last row of the head may be cut off inside quotes.
        rows, lines = _split(path, head, separator, strict=False)
        if any(map(filled, rows[dialect.skip_rows or 0 : -1])):
            layout = find_layout(rows[:-1], dialect.header, dialect.skip_rows)
            scan = _Scan(path, separator, layout, lines[layout.start] - 1, is_gzip)
            if result := _scan(scan, rows[layout.start : -1], convert):
                return result
    rows, lines = _split(path, chain(head, [following], text), separator, strict=True)
    if not any(map(filled, rows[dialect.skip_rows or 0 :])):
        raise SumprodError(f"{path} is empty. Give a file with a table in it.")
    layout = find_layout(rows, dialect.header, dialect.skip_rows)
    return Delimited(layout, columns_of(str(path), rows, lines, layout), separator)


def _split(
    path: Path, text: Iterable[str], separator: str, strict: bool
) -> tuple[list[list[str]], list[int]]:
    """Return the rows and the line on which each begins."""
    # Strict mode would also refuse a space after a closing quote, so an open quote is found by
    # its swallowing a last, empty line.
    reader = csv.reader(chain(text, ["\n"]), delimiter=separator, skipinitialspace=True)
    rows, lines = [], [1]
    for row in reader:
        rows.append(row)
        lines.append(reader.line_num + 1)
    if strict and rows[-1]:
        raise SumprodError(
            f'{path}: a quote opened on line {lines[-2]} is never closed. Close it, or write "" '
            "for a quote inside a quoted cell."
        )
    return rows, lines


class _Scan(NamedTuple):
    path: Path
    separator: str
    layout: Layout
    n_skipped: int
    is_gzip: bool

    def select(self, expressions: Sequence[str]) -> list[Any]:
        """Return the value of each expression for every row that is not empty."""
        names = [f"c{i}" for i in range(self.layout.width)]
        types = ", ".join(f"{name}: 'VARCHAR'" for name in names)
        query = f"""
            SELECT {", ".join(f"{sql} AS v{i}" for i, sql in enumerate(expressions))}
            FROM read_csv({database.one_file(self.path)}, auto_detect = false, header = false,
                columns = {{{types}}}, delim = {database.literal(self.separator)}, quote = '"',
                escape = '"', comment = '', skip = {self.n_skipped}, strict_mode = true,
                hive_partitioning = false, compression = '{"gzip" if self.is_gzip else "none"}')
            WHERE CASE WHEN c0 > '!' THEN true ELSE trim(concat({", ".join(names)})) <> '' END
        """
        with database.connection() as connection:
            return list(connection.execute(query).fetchnumpy().values())


def _scan(scan: _Scan, sample: Sequence[Sequence[str]], convert: bool) -> Delimited | None:
    """Read with DuckDB, or return None if the file is irregular."""
    import duckdb

    width = scan.layout.width
    if width == 1 or scan.n_skipped != scan.layout.start:
        return None
    texts = [
        {row[i] for row in sample if len(row) == width and row[i] not in GAPS} for i in range(width)
    ]
    decimal = _decimal_shown(texts)
    mark = decimal or ("." if scan.separator != ";" else "")
    forms = [_form_of(cells, mark) if convert else "text" for cells in texts]
    with suppress(duckdb.Error):
        arrays = scan.select([_expression(f"c{i}", form, mark) for i, form in enumerate(forms)])
        columns = [_column(arrays.pop(0), form) for form in forms]
        unfit = [i for i, column in enumerate(columns) if column is None]
        for i, array in zip(unfit, unfit and scan.select([f"c{i}" for i in unfit]), strict=True):
            columns[i] = _column(array, "text")
        if not _needs_row_by_row(columns, scan.layout):
            return Delimited(scan.layout, columns, scan.separator, decimal)
    return None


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
        cells = np.where(array.mask, None, array.data) if np.ma.is_masked(array) else array  # type: ignore[call-overload]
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
