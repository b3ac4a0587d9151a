"""From the rows of a text file or a sheet to named columns."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError, warn
from sumprod.table.layout import (
    SAMPLE_ROWS,
    Layout,
    Row,
    filled,
    find_layout,
    is_note,
    is_numbered,
    is_total,
)
from sumprod.table.schema import Name, listing

Line = tuple[int, Row]  # A row, and the line on which it begins.


def lay_out(
    source: str, lines: Iterable[Line], header: bool | None, skip_rows: int | None
) -> tuple[Layout, Iterator[Line]]:
    """Return the layout that the first rows show, and all the rows again."""
    lines, head, n_filled = iter(lines), [], 0
    for line in lines:
        head.append(line)
        n_filled += len(head) > (skip_rows or 0) and _has_cells(line[1])
        if n_filled == SAMPLE_ROWS:
            break
    if not n_filled:
        raise SumprodError(f"{source} is empty. Give a file with a table in it.")
    return find_layout([row for _, row in head], header, skip_rows), chain(head, lines)


def columns_of(
    source: str, lines: Iterator[Line], layout: Layout, n_rows: int | None, notes: list[str]
) -> Iterator[list[np.ndarray]]:
    """Yield the raw cells of each column, `n_rows` at a time, and add to `notes` what was odd."""
    width = layout.width
    notes += note_units(source, list(islice(lines, layout.start)), layout)
    kept = _single_column(lines) if width == 1 else _before_footer(source, lines, layout, notes)
    n_short = first_short = 0
    while True:
        chunk = list(islice(kept, n_rows))
        cells = np.full((len(chunk), width), None, dtype=object)
        for target, (line, row) in enumerate(chunk):
            if len(row) > width and filled(row[width:]):
                raise SumprodError(
                    f"{source}: line {line} has {len(row)} cells but the table has {width} "
                    "columns. Put quotes around cells that hold the separator, or give separator= "
                    "or skip_rows=."
                )
            if 0 < len(row) < width and (not layout.header or any(layout.header[len(row) :])):
                n_short, first_short = n_short + 1, first_short or line
            cells[target, : len(row)] = row[:width]
        yield list(cells.T)
        if len(chunk) != n_rows:
            break
    if n_short:
        notes.append(
            f"{source}: {n_short:,} of the rows (first on line {first_short}) have fewer than "
            f"{width} cells. Their last cells are taken as missing."
        )


def note_units(source: str, head: Sequence[Line], layout: Layout) -> list[str]:
    """Say so if the row below the header was left out."""
    if layout.units is None:
        return []
    line, row = head[layout.units]
    return [f"{source}: left out line {line}, which looks like units ({listing(filled(row), 3)})."]


def _has_cells(row: Row) -> bool:
    return any(cell is not None and str(cell).strip() for cell in row)


def _is_same(row: Row, header: Sequence[str]) -> bool:
    if is_numbered(header) or str(row[0] or "").strip("\ufeff ") != header[0]:
        return False
    return [str(cell or "").strip() for cell in row[1:]] == header[1:]


def _single_column(lines: Iterable[Line]) -> Iterator[Line]:
    """In a single column, an empty line between two others is a missing cell."""
    last = None
    for index, line in enumerate(lines):
        if _has_cells(line[1]):
            yield from ((0, ()) for _ in range(0 if last is None else index - last - 1))
            yield line
            last = index


def _before_footer(
    source: str, lines: Iterable[Line], layout: Layout, notes: list[str]
) -> Iterator[Line]:
    """Leave out the last rows if they are a total, or notes that stand apart from the table."""
    last: list[Line] = []  # Held back, as it may be the total.
    footer: list[Line] = []
    n_rows, n_totals, previous = 0, 0, -1
    for index, line in enumerate(lines):
        row = line[1]
        # Files that were joined repeat their header.
        if not _has_cells(row) or (layout.header and _is_same(row, layout.header)):
            continue
        stands_apart, previous = footer or index > previous + 1 or len(row) == 1, index
        if last and stands_apart and is_note(row):
            footer.append(line)
            continue
        for _, kept in (*footer, line):
            n_rows, n_totals = n_rows + 1, n_totals + is_total(kept)
        yield from last + footer
        last, footer = [line], []
    if n_rows > 2 and n_totals == 1 and is_total(last[0][1]):
        last, footer = [], last + footer
    yield from last
    if footer:
        number, row = footer[0]
        notes.append(
            f"{source}: left out the footer from line {number} on ({filled(row)[0]!r:.60})."
        )


def name_columns(source: str, layout: Layout, columns: Sequence[np.ndarray]) -> dict[Name, int]:
    """Return each name's position, without the columns that have neither a name nor a value."""
    if layout.header is None or is_numbered(layout.header):
        used = [i for i, column in enumerate(columns) if _has_values(column)]
        n_columns = len(columns) if layout.header or not used else used[-1] + 1
        return {i: i for i in range(n_columns)}
    named: dict[Name, int] = {}
    for position, (name, column) in enumerate(zip(layout.header, columns, strict=True)):
        if name in named:
            raise SumprodError(
                f"{source}: two columns are named {name!r}. Rename one, or give header=False if "
                "the first row is data."
            )
        if name or _has_values(column):
            named[name or f"Unnamed: {position}"] = position
    return named


def _has_values(column: np.ndarray) -> bool:
    return any(str(cell).strip() for cell in column[~pd.isna(column)])


def report(notes: Iterable[str]) -> None:
    """Warn of each note."""
    for note in notes:
        warn(note)
