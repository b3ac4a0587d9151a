"""A few cells of a column that decide its type as all of its cells would.

Every choice in `text.as_values` and `typed.typed_table` turns on whether some cell has some trait,
such as "is no number with a decimal point". The first cell with each trait is kept. Any part of the
column, read below these witnesses, then gets the type and the values that it has in the whole.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray
from sumprod.table.cells import stripped
from sumprod.table.dates import is_date_like, offset_of, parse_dates
from sumprod.table.gaps import GAPS, MEASUREMENT_GAPS, is_code, is_pair
from sumprod.table.numerals import EXACT_LIMIT, is_number, parse_numbers
from sumprod.table.text import INTEGER, PROBE_CELLS, TRUTHS
from sumprod.table.typed import HEAD_ROWS, gap_numbers

# A trait, and whether each cell has it. An iterator is not run once its trait has a witness.
Traits = Iterator[tuple[Hashable, Any]]
_INTEGER_BOUNDS = (-(2**63), 2**63, 2**64)


class Witnesses:
    """The first rows of a column, and after them its first cell with each trait."""

    def __init__(self, gaps: frozenset[str], dtype: Any) -> None:
        self.dtype, self._gaps = dtype, gaps
        self._cells: list[Any] = []
        self._seen: set[Hashable] = set()

    @property
    def cells(self) -> np.ndarray:
        return np.array(self._cells, dtype=self.dtype)

    def add(self, column: np.ndarray) -> None:
        """Take in the column's next rows."""
        self._cells += column[: max(0, HEAD_ROWS - len(self._cells))].tolist()
        if self.dtype == object:
            texts = stripped([cell or "" for cell in pd.unique(column).tolist()])
            gaps = MEASUREMENT_GAPS | self._gaps
            observed = [text for text in texts if text not in gaps]
            self._keep(texts, self._label_traits(texts))
            self._keep(observed, self._value_traits(observed[:PROBE_CELLS]))
            self._keep(observed, self._value_traits(observed))
        elif self.dtype.kind == "f":
            self._keep(column, self._size_traits("converted", column))
        else:
            self._keep(column, iter([("date", ~np.isnat(column))]))

    def _keep(self, cells: Any, traits: Traits) -> None:
        firsts = set()
        for trait, flags in traits:
            if trait in self._seen:
                continue
            if isinstance(flags, np.ndarray):
                first = int(flags.argmax()) if flags.any() else None
            else:
                first = next((i for i, flag in enumerate(flags) if flag), None)
            if first is not None:
                self._seen.add(trait)
                firsts.add(first)
        self._cells += [cells[i] for i in sorted(firsts)]

    def _label_traits(self, texts: Sequence[str]) -> Traits:
        for gap in (MEASUREMENT_GAPS | self._gaps).intersection(texts):
            yield ("gap", gap), map(gap.__eq__, texts)
        yield "no code", (text not in GAPS and not is_code(text) for text in texts)
        if "no code" not in self._seen:
            yield "pair", (text not in GAPS and is_pair(text) for text in texts)

    def _value_traits(self, texts: Sequence[str]) -> Traits:
        yield "value", (True for _ in texts)
        yield "no truth", (text.lower() not in TRUTHS for text in texts)
        yield "no number", (not is_number(text) for text in texts[:1])
        yield "no date", (not is_date_like(text) for text in texts[:1])
        if texts and "no number" not in self._seen:
            yield from self._number_traits(texts)
        if texts and "no date" not in self._seen:
            yield from self._date_traits(texts)

    def _number_traits(self, texts: Sequence[str]) -> Traits:
        joined = "".join(texts)
        has_marks = "." in joined or "," in joined
        readings = {
            mark: parse_numbers(texts, mark if has_marks else ".")
            for mark in ".,"
            if (mark, "NaN") not in self._seen
        }
        for mark, numbers in readings.items():
            yield from self._size_traits(mark, numbers)
        if len(readings) == 2:
            yield "two numbers", readings["."] != readings[","]
        if readings:
            yield "no integer", (not INTEGER.fullmatch(text) for text in texts)
        if "no integer" not in self._seen and ((".", "large") in self._seen):
            for bound in _INTEGER_BOUNDS:
                yield ("below", bound), (int(text) < bound for text in texts)
                yield ("from", bound), (int(text) >= bound for text in texts)

    def _size_traits(self, reading: str, numbers: FloatArray) -> Traits:
        is_nan = np.isnan(numbers)
        is_gap = (numbers[:, None] == gap_numbers(self._gaps)).any(axis=1)
        yield (reading, "NaN"), is_nan
        yield (reading, "gap"), is_gap
        yield (reading, "number"), ~(is_nan | is_gap)
        yield (reading, "fraction"), np.floor(numbers) < numbers
        yield (reading, "negative"), numbers < 0
        yield (reading, "large"), np.abs(numbers) >= EXACT_LIMIT

    def _date_traits(self, texts: Sequence[str]) -> Traits:
        readings = {
            day_first: parse_dates(texts, day_first).times
            for day_first in (True, False)
            if ("NaT", day_first) not in self._seen
        }
        for day_first, times in readings.items():
            yield ("NaT", day_first), times.isna()
        if len(readings) == 2:
            yield "two dates", readings[True].asi8 != readings[False].asi8
        if readings:
            offsets = list(map(offset_of, texts))
            for offset in set(offsets):
                yield ("offset", offset), map(offset.__eq__, offsets)
