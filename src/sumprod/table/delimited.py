"""Reading CSV and TSV files.

Python's `csv` reads small files, and large ones that are irregular: it knows the line of each
fault. DuckDB reads the rest, and converts the columns that hold only plain numbers or dates.
"""

import csv
import gzip
import io
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import pandas as pd

from sumprod.errors import SumprodError
from sumprod.table.grid import columns_of, report_units
from sumprod.table.layout import Layout, filled, find_layout, find_separator
from sumprod.table.scan import Source, scan

HEAD_CHARACTERS = 1 << 18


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
    if following and may_scan and separator != " ":
        # The last row of the head may be cut off inside quotes.
        rows, lines = _split(path, head, separator, complete=False)
        if any(map(filled, rows[dialect.skip_rows or 0 : -1])):
            layout = find_layout(rows[:-1], dialect.header, dialect.skip_rows)
            is_regular = layout.width > 1 and lines[layout.start] == layout.start + 1
            source = Source(path, separator, layout, is_gzip)
            if is_regular and (scanned := scan(source, rows[layout.start : -1], convert)):
                report_units(str(path), rows, lines, layout)
                return Delimited(layout, scanned[0], separator, scanned[1])
    rows, lines = _split(path, [*head, following, *text], separator, complete=True)
    if not any(map(filled, rows[dialect.skip_rows or 0 :])):
        raise SumprodError(f"{path} is empty. Give a file with a table in it.")
    layout = find_layout(rows, dialect.header, dialect.skip_rows)
    return Delimited(layout, columns_of(str(path), rows, lines, layout), separator)


def _split(
    path: Path, text: Sequence[str], separator: str, complete: bool
) -> tuple[list[list[str]], list[int]]:
    """Return the rows and the line on which each begins."""
    form: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    reader = csv.reader(text, **form)
    rows, lines = [], [1]
    for row in reader:
        rows.append(row)
        lines.append(reader.line_num + 1)
        # A stray quote swallows the lines after it. Only such rows are read strictly, because
        # strict mode also refuses a harmless space after a closing quote.
        if complete and lines[-1] - lines[-2] > 1:
            try:
                next(csv.reader(text[lines[-2] - 1 : reader.line_num], strict=True, **form))
            except csv.Error:
                raise SumprodError(
                    f"{path}: a quote opened on line {lines[-2]} is not closed. Close it, or write "
                    '"" for a quote inside a quoted cell.'
                ) from None
    return rows, lines
