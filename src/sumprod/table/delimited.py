"""Reading CSV and TSV files.

Python's `csv` reads small files, and large ones that are irregular: it knows the line of each
fault. DuckDB reads the rest, and converts the columns that hold only plain numbers or dates.
"""

import codecs
import csv
import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from sumprod.errors import SumprodError
from sumprod.table.grid import columns_of, lay_out, note_units, report
from sumprod.table.layout import Layout, filled, find_layout, find_separator
from sumprod.table.options import Options
from sumprod.table.scan import IrregularError, RegularFile, Scan, plan_scan

Found = TypeVar("Found")
HEAD_CHARACTERS = 1 << 18
_HEAD_LINES = 50
_MAX_CELL_CHARACTERS = 1 << 26


class TextFile:
    """A text file, perhaps gzipped, as columns of raw text or of converted numbers and dates."""

    layout: Layout

    def __init__(self, path: Path, name: str, options: Options, is_part: bool) -> None:
        """A part of a folder is scanned however small, so that all parts convert alike."""
        self.path, self.name, self._options = path, name, options
        self._is_utf8 = codecs.lookup(options.encoding).name in ("utf-8", "utf-8-sig")
        self._is_gzip = name.lower().endswith(".gz")
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
        with self._opened() as text:
            head = text.readlines(HEAD_CHARACTERS)
            while len(head) < _HEAD_LINES and (line := text.readline()):
                head.append(line)
            if any("\0" in line for line in head):
                raise UnicodeError
            is_cut = bool(text.readline())
        self.separator = options.separator or find_separator(head)
        self._notes: list[str] = []
        may_scan = (is_cut or is_part) and self._is_utf8 and self.separator != " "
        self._scan = self._plan(head, is_cut) if may_scan else None

    @property
    def decimal(self) -> str | None:
        """The mark that the converted numbers showed."""
        return self._scan.decimal if self._scan else None

    def keep_text(self, positions: Sequence[int]) -> None:
        """Leave these columns unconverted from now on."""
        self._scan = self._scan and self._scan.with_text(positions)

    def first_pass(
        self, gather: Callable[[Iterator[list[np.ndarray]]], Found], n_cells: int | None
    ) -> Found:
        """Gather the chunks, starting again in a slower way each time that one way fails."""
        while True:
            try:
                return gather(self.chunks(n_cells))
            except IrregularError as error:
                self.keep_text(error.positions)
                self._scan = self._scan if error.positions else None

    def report(self) -> None:
        """Warn of the rows that the last pass left out or found short."""
        report(self._notes)

    def chunks(self, n_cells: int | None) -> Iterator[list[np.ndarray]]:
        """Yield the columns whole, or about `n_cells` at a time, and at least once."""
        if self._scan:
            yield from self._scan.chunks(n_cells and max(1, n_cells // self.layout.width))
            return
        with self._opened() as text:
            lines = _split(self.name, text, self.separator, complete=True)
            header, skip_rows = self._options.header, self._options.skip_rows
            self.layout, rows = lay_out(self.name, lines, header, skip_rows)
            n_rows, self._notes = n_cells and max(1, n_cells // self.layout.width), []
            yield from columns_of(self.name, rows, self.layout, n_rows, self._notes)

    def _plan(self, head: Sequence[str], is_cut: bool) -> Scan | None:
        lines = list(_split(self.name, head, self.separator, complete=False))
        # The last row of the head may be cut off inside quotes.
        rows = [row for _, row in (lines[:-1] if is_cut else lines)]
        if not any(map(filled, rows[self._options.skip_rows or 0 :])):
            return None
        self.layout = layout = find_layout(rows, self._options.header, self._options.skip_rows)
        first_line = lines[layout.start][0] if layout.start < len(lines) else len(head) + 1
        if layout.width == 1 or first_line != layout.start + 1:
            return None
        self._notes = note_units(self.name, lines, layout)
        file = RegularFile(self.path, self.separator, layout, self._is_gzip)
        convert = not self._options.verbatim and self._options.decimal != ","
        return plan_scan(file, rows[layout.start :], convert)

    @contextmanager
    def _opened(self) -> Iterator[IO[str]]:
        encoding = self._options.encoding
        opener: Any = gzip.open if self._is_gzip else open
        codec = "utf-8-sig" if self._is_utf8 else encoding
        try:
            with opener(self.path, "rt", encoding=codec, newline="") as text:
                yield text
        except UnicodeError:
            raise SumprodError(
                f"{self.name} is not {encoding} text. Save it as UTF-8, or name its encoding, "
                "such as encoding='cp1252' or encoding='utf-16'. If it is gzipped, end its name in "
                ".gz."
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise SumprodError(
                f"{self.name} is a damaged gzip file ({error}). Copy it again."
            ) from None


def _split(
    name: str, text: Iterable[str], separator: str, complete: bool
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line on which each row begins, and the row."""
    form: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for line in text:
            taken.append(line)
            yield line

    number = 1
    try:
        for row in csv.reader(lines(), **form):
            # A stray quote swallows the lines after it. Only such rows are read strictly, because
            # strict mode also refuses a harmless space after a closing quote.
            if complete and len(taken) > 1:
                next(csv.reader(taken, strict=True, **form))
            yield number, row
            number += len(taken)
            taken.clear()
    except csv.Error:
        raise SumprodError(
            f"{name}: a quote opened on line {number} is not closed. Close it, or write "
            '"" for a quote inside a quoted cell.'
        ) from None
