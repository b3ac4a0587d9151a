"""Reading a table from a file as people save it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError
from sumprod.table.delimited import Dialect, read_delimited
from sumprod.table.encode import SPELLING_KEY
from sumprod.table.gaps import GAPS
from sumprod.table.grid import columns_of, name_columns
from sumprod.table.layout import filled, find_layout
from sumprod.table.numerals import parse_number
from sumprod.table.parquet import read_parquet
from sumprod.table.schema import Name, Schema
from sumprod.table.text import AmbiguousError, Spelling, as_labels, distinct, interpret, stripped
from sumprod.table.workbook import read_sheet


def read_table(
    path: str | os.PathLike[str],
    *,
    missing: Iterable[str | float] | str | float = (),
    decimal: str | None = None,
    day_first: bool | None = None,
    separator: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    schema: Schema | None = None,
    verbatim: bool = False,
) -> pd.DataFrame:
    """Read a CSV, TSV, gzipped, Parquet or xlsx file. Options left at None are found out.

    Parameters
    ----------
    missing : further spellings of a missing cell, such as -200 or "unknown".
    decimal : "." or ",", for columns such as 1,234 that read either way.
    day_first : whether 01/02/2024 is in February, for columns that read either way.
    separator : the character between cells.
    header : whether the first row names the columns. If not, they are named 0, 1, 2, ...
    skip_rows : the number of rows above the table.
    encoding : the encoding of a text file.
    sheet : the name of the sheet to read. The default is the first with a table.
    schema : a fitted model's schema. Its text levels stay text, even "NA" or "12" on their own.
    verbatim : keep the observed cells of a text file as text, to be written back unchanged.
    """
    path = Path(path).expanduser()
    dialect = Dialect("\t" if separator == "\\t" else separator, header, skip_rows, encoding)
    _check_options(dialect, decimal)
    given = Spelling(decimal, day_first)
    spellings = [missing] if isinstance(missing, str | int | float) else list(missing)
    gaps = frozenset(str(spelling).strip() for spelling in spellings)

    form = _format_of(path)
    usual = Spelling(".")
    if form == "parquet":
        columns = read_parquet(path)
        return pd.DataFrame({name: _blank(cells, gaps) for name, cells in columns.items()})
    if form == "xlsx":
        raw = _read_workbook(path, sheet, dialect)
    else:
        convert = not verbatim and decimal != ","
        text = read_delimited(path, dialect, convert)
        raw = name_columns(str(path), text.layout, text.columns)
        given = given.otherwise(Spelling(text.decimal))
        # Semicolons are the mark of a country where 1.234 may be a thousand and more.
        usual = Spelling(None if text.separator == ";" else ".")
        if text.separator != "," and any(map(_has_comma, raw.values())):
            usual = Spelling()

    labelled = {name: _labels(cells, schema, name, gaps) for name, cells in raw.items()}
    unknown = {name: raw[name] for name, labels in labelled.items() if labels is None}
    typed, spelling = _interpret_all(unknown, given, usual, gaps)
    columns = {name: typed.get(name, labels) for name, labels in labelled.items()}
    if not verbatim or form == "xlsx":
        return pd.DataFrame(columns, copy=False)
    observed = {name: raw[name].where(columns[name].notna()).infer_objects() for name in raw}
    frame = pd.DataFrame(observed, copy=False)
    frame.attrs[SPELLING_KEY] = list(spelling)
    return frame


def _check_options(dialect: Dialect, decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise SumprodError(f"decimal must be '.' or ',', not {decimal!r}.")
    if dialect.separator is not None and (
        len(dialect.separator) != 1 or dialect.separator in '"\r\n'
    ):
        raise SumprodError(
            f"separator must be one character such as ';', not {dialect.separator!r}."
        )
    if dialect.header is not None and not isinstance(dialect.header, bool):
        raise SumprodError("header must be True or False. To skip rows above it, give skip_rows=.")
    if (dialect.skip_rows or 0) < 0:
        raise SumprodError(f"skip_rows must be 0 or more, not {dialect.skip_rows}.")
    try:
        "".encode(dialect.encoding)  # This also refuses codecs such as hex, which give no text.
    except LookupError:
        raise SumprodError(f"There is no encoding {dialect.encoding!r}. Try 'cp1252'.") from None


def _format_of(path: Path) -> str:
    if not path.exists() or path.is_dir():
        raise SumprodError(f"There is no file {str(path)!r}. Give the path of one local file.")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".zip", ".json", ".jsonl", ".feather"):
        raise SumprodError(f"{path}: {suffix} files are not read. Use CSV, Parquet or xlsx.")
    forms = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx"}
    return forms.get(suffix, "text")


def _read_workbook(path: Path, sheet: str | None, dialect: Dialect) -> dict[Name, pd.Series]:
    rows = read_sheet(path, sheet)
    if not any(map(filled, rows[dialect.skip_rows or 0 :])):
        raise SumprodError(f"{path} is empty. Give a file with a table in it.")
    layout = find_layout(rows, dialect.header, dialect.skip_rows)
    columns = columns_of(str(path), rows, range(1, len(rows) + 1), layout)
    return name_columns(str(path), layout, columns)


def _has_comma(cells: pd.Series) -> bool:
    texts = (cell for cell in cells.head(200) if isinstance(cell, str) and "," in cell)
    return any(not np.isnan(parse_number(text.strip(), ",")) for text in texts)


def _labels(cells: pd.Series, schema: Schema | None, name: Name, gaps: frozenset[str]) -> Any:
    """Return the column as text if the schema says that it is text, else None."""
    if schema is None or name not in schema or cells.dtype != object:
        return None
    levels = {level for level in schema[name].levels if isinstance(level, str)}
    if not levels:
        return None
    codes, texts = distinct(cells)
    return as_labels(codes, stripped(texts), (GAPS - levels) | gaps)


def _interpret_all(
    raw: Mapping[Name, pd.Series], given: Spelling, usual: Spelling, gaps: frozenset[str]
) -> tuple[dict[Name, pd.Series], Spelling]:
    """Give each column its dtype. One that reads in two ways follows the rest of the file."""
    typed, shown = {}, set()
    for name, cells in raw.items():
        try:
            typed[name], spelling = (
                interpret(name, cells, given, gaps)
                if cells.dtype == object
                else (cells, Spelling())
            )
            shown.add(spelling)
        except AmbiguousError:
            continue
    decimals = {spelling.decimal for spelling in shown} - {None}
    orders = {spelling.day_first for spelling in shown} - {None}
    agreed = Spelling(*(found.pop() if len(found) == 1 else None for found in (decimals, orders)))  # type: ignore[arg-type]
    spelling = given.otherwise(agreed).otherwise(usual)
    for name in raw:
        if name not in typed:
            typed[name], _ = interpret(name, raw[name], spelling, gaps)
    return {name: _blank(cells, gaps) for name, cells in typed.items()}, spelling


def _blank(cells: pd.Series, gaps: frozenset[str]) -> pd.Series:
    """Empty the cells that the user calls missing: -200 also stands for -200.0 and -200,0."""
    if not gaps:
        return cells
    spellings: list[Any] = list(gaps)
    if cells.dtype.kind in "iuf":
        spellings = [parse_number(gap, "," if "," in gap else ".", codes=True) for gap in gaps]
    elif cells.dtype.kind == "M":
        days = [gap for gap in gaps if len(gap) >= 10]
        spellings = list(pd.to_datetime(days, format="ISO8601", errors="coerce"))
    is_gap = cells.isin(spellings)
    if cells.dtype.kind in "iu" and is_gap.any() and cells.abs().max() >= 2**53:
        cells = cells.convert_dtypes()
    return cells.mask(is_gap)
