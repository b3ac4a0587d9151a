"""Where the table is among the rows of a file: separator, title rows, header and footer.

DuckDB's sniffer is not used for this. It takes a decimal comma for the separator, and skips
without a word the rows before a longer one and the rows that begin with #.
"""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

from sumprod.table.gaps import MEASUREMENT_GAPS
from sumprod.table.numerals import is_number
from sumprod.table.text import TRUTHS, may_be_date

Row = Sequence[Any]
SAMPLE_ROWS = 200
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum)\s?:?", re.IGNORECASE)


class Layout(NamedTuple):
    """The table's rows begin at row `start` of the file."""

    start: int
    width: int
    header: list[str] | None
    units: int | None = None  # A row between the header and the data.


def find_separator(lines: Sequence[str]) -> str:
    """Return the separator that splits the most lines into the same number of cells."""
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return hint[1]
    if _is_one_column_of_numbers(lines[:SAMPLE_ROWS]):
        return ";"
    best, best_share = "", 0.5
    # Commas are also part of numbers and prose, so they lose a tie.
    for separator in "\t;,|":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [row for row in islice(reader, SAMPLE_ROWS) if filled(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            continue
        count = max(widths.values())
        # Ragged rows count for half, and titles for nothing.
        first = next(i for i, row in enumerate(rows) if len(row) > 1)
        n_rows = len(rows) - min(first, len(rows) // 2, 10)
        share = (count + widths.total()) / 2 / n_rows - 0.01 * first
        if share > best_share + (0.1 if separator == "," and best else 0):
            best, best_share = separator, share
    return best or (" " if _is_aligned(lines[:SAMPLE_ROWS]) else ",")


def _is_one_column_of_numbers(lines: Sequence[str]) -> bool:
    """Whether the commas below a lone name belong to numbers."""
    name, *texts = [line.strip() for line in lines if line.strip()] or [""]
    has_commas = any("," in text for text in texts) and "," not in name
    return has_commas and all(text in MEASUREMENT_GAPS or is_number(text) for text in texts)


def _is_aligned(lines: Sequence[str]) -> bool:
    """Whether spaces split every line alike, into cells that are mostly numbers."""
    rows = [line.split() for line in lines if line.strip()]
    if len(set(map(len, rows))) != 1 or may_be_date(" ".join(rows[-1])):
        return False
    return sum(map(is_number, rows[-1])) > max(1, len(rows[-1]) / 2)


def filled(row: Row) -> list[Any]:
    """Return the cells of a row that are not empty."""
    return [cell for cell in row if cell is not None and str(cell).strip()]


def find_layout(rows: Sequence[Row], header: bool | None, skip_rows: int | None) -> Layout:
    """Find the header and the first row of data. `rows` has at least one that is not empty."""
    numbers = (i for i in range(skip_rows or 0, len(rows)) if filled(rows[i]))
    kept = list(islice(numbers, SAMPLE_ROWS))
    sample = [rows[i] for i in kept]
    n_titles = _count_titles(sample) if skip_rows is None else 0
    first, *body = sample[n_titles:]
    if header is None:
        header = _is_header(first, body)
    if not header:
        return Layout(kept[n_titles], _usual_width(sample[n_titles:]), None)
    names = ["" if cell is None else str(cell).strip() for cell in first]
    # R leaves out the name of its column of row names.
    if body and all(len(row) == len(names) + 1 for row in body) and _has_row_names(body):
        names.insert(0, "")
    if len(body) > 3 and _is_units(body[0], body[1:20]):
        return Layout(kept[n_titles + 1] + 1, len(names), names, units=kept[n_titles + 1])
    return Layout(kept[n_titles] + 1, len(names), names)


def _is_units(row: Row, body: Sequence[Row]) -> bool:
    """Whether a row has only words, such as kg, and they stand above numbers."""
    above_values = []
    for position, cell in enumerate(row):
        if _observed([row], position):
            below = _observed(body, position)
            if _is_value(str(cell).lstrip("<>=~≤≥ ")) or str(cell).strip() in below:
                return False
            above_values.append(bool(below) and all(map(_is_value, below)))
    return len(row) > 1 and (sum(above_values) > 1 or above_values == [True])


def _observed(rows: Sequence[Row], position: int) -> list[str]:
    cells = (row[position] for row in rows if position < len(row) and row[position] is not None)
    return [text for cell in cells if (text := str(cell).strip()) not in MEASUREMENT_GAPS]


def _has_row_names(body: Sequence[Row]) -> bool:
    is_count = [str(row[0]) for row in body] == [str(i + 1) for i in range(len(body))]
    return is_count and len(body[0]) > 2 and any(filled(row[-1:]) for row in body)


def _usual_width(rows: Sequence[Row]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width))


def _count_titles(rows: Sequence[Row]) -> int:
    width = _usual_width(rows)
    n_used = max(len(filled(row)) for row in rows[len(rows) // 2 :])

    def may_be_title(row: Row) -> bool:
        cells = filled(row)
        if _is_value(cells[0]):
            return False
        is_comment = str(cells[0]).startswith("#") and len(row) != width
        return is_comment or len(cells) < min(n_used, max(2, min(4, n_used / 2 + 0.5)))

    n_titles = next((i for i, row in enumerate(rows) if not may_be_title(row)), 0)
    if n_titles and _is_header(rows[n_titles], rows[n_titles + 1 :]):
        return n_titles
    # With no header below them, sparse rows of full width are data.
    return next(i for i, row in enumerate(rows) if i == n_titles or len(row) > 1)


def _is_value(cell: Any) -> bool:
    if not isinstance(cell, str):
        return True
    text = cell.strip()
    return is_number(text) or may_be_date(text) or text.lower() in TRUTHS


def _is_header(first: Row, body: Sequence[Row]) -> bool:
    """A header has words above numbers or dates, or else words that do not recur below."""
    above_values, n_new, n_recurring, n_unnamed = [], 0, 0, 0
    for position, top in enumerate(first):
        below = _observed(body, position)
        text = "" if top is None else str(top).strip()
        if text in MEASUREMENT_GAPS or not below:
            n_unnamed += bool(below)
            continue
        if sum(map(_is_value, below[:20])) > 0.7 * len(below[:20]):
            if not _is_value(text):
                return True
            above_values.append(text)
        elif text in below:
            n_recurring += 1
        elif len(set(below)) <= len(below) / 10:
            n_new += 1
    if not body:
        return not any(map(_is_value, filled(first)))
    if is_numbered(first):  # As pandas writes columns without names; or two bits of data.
        return len(first) > 2 or not all(text.isdigit() for text in _observed(body, 0))
    if above_values:
        return _are_labels(above_values, len(first)) or (n_new > 1 and not n_recurring)
    if n_unnamed > len(first) / 2:
        return False
    return n_recurring <= n_new or n_recurring < len(first) / 2


def _are_labels(texts: Sequence[str], width: int) -> bool:
    """Whether numbers name columns: a run of years, or dates beside one column of labels."""
    if len(texts) > 2 and all(map(may_be_date, texts)) and len(texts) == width - 1:
        return True
    if len(texts) < 2 or not all(text.isdecimal() and len(text) < 6 for text in texts):
        return False
    numbers = list(map(int, texts))
    steps = {after - before for before, after in pairwise(numbers)}
    return 1800 < numbers[0] < 2200 and steps in ({1}, {5}, {10}, {-1})


def is_numbered(names: Sequence[Any]) -> bool:
    """Whether a row is 0, 1, 2, ..."""
    return [str(name).strip() for name in names] == [str(i) for i in range(len(names))]


def is_total(row: Row) -> bool:
    """Whether a row is labelled as a total and has nothing else but numbers."""
    label = next((text for cell in row if cell is not None and (text := str(cell).strip())), "")
    return bool(_TOTAL.fullmatch(label)) and all(map(_is_value, filled(row)[1:]))


def is_note(row: Row) -> bool:
    """Whether a row has words in its first cell and nothing else."""
    return len(filled(row)) == 1 and bool(filled(row[:1])) and not _is_value(row[0])
