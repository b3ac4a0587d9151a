"""From the rows of a text file or a sheet to named columns."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError, SumprodWarning
from sumprod.table.layout import Layout, Row, filled, is_note, is_numbered, is_total
from sumprod.table.schema import Name, listing


def columns_of(
    source: str, rows: Sequence[Row], lines: Sequence[int], layout: Layout
) -> list[pd.Series]:
    """Return the raw cells of each column. `lines` has the line on which each row begins."""
    width = layout.width
    report_units(source, rows, lines, layout)
    kept = [i for i in range(layout.start, len(rows)) if _has_cells(rows[i])]
    if width == 1 and kept:  # In a single column an empty line is a missing cell.
        kept = list(range(kept[0], kept[-1] + 1))
    elif layout.header:  # Files that were joined repeat their header.
        kept = [i for i in kept if not _is_same(rows[i], layout.header)]
    footer = _footer(rows, kept, width)
    if footer:
        _warn(
            f"{source}: left out the footer from line {lines[footer[0]]} on "
            f"({filled(rows[footer[0]])[0]!r:.60})."
        )
        del kept[-len(footer) :]

    cells = np.full((len(kept), width), None, dtype=object)
    short = []
    for target, i in enumerate(kept):
        row = rows[i]
        if len(row) > width and filled(row[width:]):
            raise SumprodError(
                f"{source}: line {lines[i]} has {len(row)} cells but the table has {width} "
                "columns. Put quotes around cells that hold the separator, or give separator= "
                "or skip_rows=."
            )
        if 0 < len(row) < width and (not layout.header or any(layout.header[len(row) :])):
            short.append(lines[i])
        cells[target, : len(row)] = row[:width]
    if short:
        _warn(
            f"{source}: {len(short):,} of the rows (first on line {short[0]}) have fewer than "
            f"{width} cells. Their last cells are taken as missing."
        )
    return [pd.Series(column, dtype=object) for column in cells.T]


def report_units(source: str, rows: Sequence[Row], lines: Sequence[int], layout: Layout) -> None:
    """Say so if the row below the header was left out."""
    if layout.units is not None:
        cells = listing(filled(rows[layout.units]), 3)
        _warn(f"{source}: left out line {lines[layout.units]}, which looks like units ({cells}).")


def _has_cells(row: Row) -> bool:
    return any(cell is not None and str(cell).strip() for cell in row)


def _is_same(row: Row, header: Sequence[str]) -> bool:
    if is_numbered(header) or str(row[0] or "").strip("\ufeff ") != header[0]:
        return False
    return [str(cell or "").strip() for cell in row[1:]] == header[1:]


def _footer(rows: Sequence[Row], kept: Sequence[int], width: int) -> Sequence[int]:
    """Return the last rows if they are a total, or notes that stand apart from the table."""
    if width == 1:
        return []
    end = len(kept)
    while end > 1 and is_note(rows[kept[end - 1]]):
        end -= 1
    while end < len(kept) and kept[end] == kept[end - 1] + 1 and len(rows[kept[end]]) > 1:
        end += 1
    if (
        end > 2
        and is_total(rows[kept[end - 1]])
        and not any(is_total(rows[i]) for i in kept[: end - 1])
    ):
        end -= 1
    return kept[end:]


def name_columns(source: str, layout: Layout, columns: Sequence[pd.Series]) -> dict[Name, Any]:
    """Name the columns, and drop those that have neither a name nor a value."""
    if layout.header is None or is_numbered(layout.header):
        used = [i for i, column in enumerate(columns) if _has_values(column)]
        n_columns = len(columns) if layout.header or not used else used[-1] + 1
        return dict(enumerate(columns[:n_columns]))
    named: dict[Name, pd.Series] = {}
    for position, (name, column) in enumerate(zip(layout.header, columns, strict=True)):
        if name in named:
            raise SumprodError(
                f"{source}: two columns are named {name!r}. Rename one, or give header=False if "
                "the first row is data."
            )
        if name or _has_values(column):
            named[name or f"Unnamed: {position}"] = column
    return named


def _has_values(column: pd.Series) -> bool:
    return any(str(cell).strip() for cell in column.dropna())


def _warn(message: str) -> None:
    warnings.warn(message, SumprodWarning, stacklevel=3)
