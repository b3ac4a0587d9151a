"""Reading and writing xlsx files."""

import warnings
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError, warn
from sumprod.table.grid import columns_of, lay_out, name_columns, report
from sumprod.table.layout import filled
from sumprod.table.options import Options
from sumprod.table.schema import listing, suggest
from sumprod.table.typed import typed_table

MAX_ROWS = 1_048_575
MAX_COLUMNS = 16_384
_MAX_TEXT = 32_767
# Excel keeps 15 digits of a number.
_MAX_INTEGER = 10**15


class Workbook:
    """One sheet of a file. A sheet is small, and is held whole."""

    def __init__(self, path: Path, options: Options) -> None:
        source, lines = str(path), enumerate(_read_sheet(path, options.sheet), 1)
        layout, rows = lay_out(source, lines, options.header, options.skip_rows)
        notes: list[str] = []
        (columns,) = columns_of(source, rows, layout, None, notes)
        report(notes)
        raw = {name: columns[i] for name, i in name_columns(source, layout, columns).items()}
        self._table, self.names = typed_table(raw, options), list(raw)

    def survey(self) -> int:
        return len(self._table)

    def chunks(self, n_cells: int | None) -> Iterator[tuple[int, pd.DataFrame]]:
        yield 0, self._table.copy()


def _read_sheet(path: Path, sheet: str | None) -> list[list[Any]]:
    """Return the rows, all of one width, of the named sheet or else the first with a table."""
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles that it drops.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {each.title: each for each in book.worksheets}
            if sheet is None:
                names = [
                    name
                    for name, each in sheets.items()
                    if each.sheet_state == "visible" and any(map(filled, _rows(each)))
                ]
            else:
                names = [sheet] if sheet in sheets else []
            # A sheet of notes often comes before the table.
            names.sort(key=lambda name: not _has_table(sheets[name]))
            rows = list(_rows(sheets[names[0]])) if names else []
    except (BadZipFile, KeyError, SyntaxError, ValueError) as error:
        raise SumprodError(
            f"{path} is not a readable xlsx file ({error}). Save it again as xlsx or CSV."
        ) from None
    if sheet is not None and not names:
        raise SumprodError(f"{path} has no sheet {sheet!r}. {suggest(sheet, sheets)}")
    if len(names) > 1:
        warn(f"{path}: read sheet {names[0]!r}. For {listing(names[1:])}, give sheet=.")
    width = max(map(len, rows), default=0)
    return [row + [None] * (width - len(row)) for row in rows]


def _has_table(sheet: Any) -> bool:
    return sum(len(filled(row)) > 1 for row in islice(_rows(sheet), 100)) > 1


def _rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    for row in sheet.iter_rows():
        yield [_value(cell) for cell in row]


def _value(cell: Any) -> Any:
    """Return a cell's value; a number formatted as 00000 is a code, and keeps its zeros."""
    if type(cell.value) is int and len(form := cell.number_format) > 1 and not form.strip("0"):
        return str(cell.value).zfill(len(form))
    return cell.value


def write_sheet(frame: pd.DataFrame, path: Path) -> None:
    """Write one sheet in which text is always text, never a formula."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(frame) > MAX_ROWS or frame.shape[1] > MAX_COLUMNS:
        raise SumprodError(
            f"A sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns, and the table has "
            "more. Write CSV or Parquet."
        )
    columns = [[str(name), *map(_storable, series.tolist())] for name, series in frame.items()]
    for column in columns:
        for text in (cell for cell in column if isinstance(cell, str)):
            if len(text) > _MAX_TEXT or ILLEGAL_CHARACTERS_RE.search(text):
                raise SumprodError(
                    f"Column {column[0]!r} has {text!r:.40}, which is too long for a sheet or has "
                    "a control character. Write CSV or Parquet."
                )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def as_text(text: str) -> Any:
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"
        return cell

    for row in zip(*columns, strict=True):
        sheet.append([as_text(cell) if isinstance(cell, str) else cell for cell in row])
    book.save(path)


def _storable(value: Any) -> Any:
    """Return as text what a sheet has no type for."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, datetime):
        return value.isoformat() if value.tzinfo or value.year < 1900 else value
    if isinstance(value, int | np.integer):
        return value if abs(int(value)) < _MAX_INTEGER else str(value)
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    is_native = pd.api.types.is_scalar(value) and not isinstance(value, pd.Period | pd.Interval)
    return value if is_native else str(value)
