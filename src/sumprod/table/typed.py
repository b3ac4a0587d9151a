"""From a file's raw columns to a table: each column in the dtype that its cells call for."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sumprod.table.encode import SPELLING_KEY
from sumprod.table.gaps import GAPS
from sumprod.table.numerals import parse_number
from sumprod.table.options import Options
from sumprod.table.schema import Name, Schema
from sumprod.table.text import (
    AmbiguousError,
    Spelling,
    as_labels,
    distinct,
    interpret,
    stripped,
    tidy_numbers,
)

HEAD_ROWS = 200


def typed_table(
    raw: Mapping[Name, pd.Series],
    options: Options,
    separators: Collection[str] = (),
    decimal: str | None = None,
) -> pd.DataFrame:
    """Return the table. Text files give their separators, and the mark of converted numbers."""
    # Semicolons are the mark of a country where 1.234 may be a thousand and more.
    usual = Spelling(None if ";" in separators else ".")
    if set(separators) - {","} and any(map(_has_comma, raw.values())):
        usual = Spelling()
    given, gaps = options.given.otherwise(Spelling(decimal)), options.gaps
    labelled = {name: _labels(cells, options.schema, name, gaps) for name, cells in raw.items()}
    unknown = {name: raw[name] for name, labels in labelled.items() if labels is None}
    typed, spelling = _interpret_all(unknown, given, usual, gaps)
    columns = {name: typed.get(name, labels) for name, labels in labelled.items()}
    if not (options.verbatim and separators):
        return pd.DataFrame(columns, copy=False)
    observed = {name: raw[name].where(columns[name].notna()).infer_objects() for name in raw}
    frame = pd.DataFrame(observed, copy=False)
    frame.attrs[SPELLING_KEY] = list(spelling)
    return frame


def _has_comma(cells: pd.Series) -> bool:
    texts = (cell for cell in cells.head(HEAD_ROWS) if isinstance(cell, str) and "," in cell)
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
                else (tidy_numbers(cells) if cells.dtype.kind == "f" else cells, Spelling())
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
    return {name: blank(cells, gaps) for name, cells in typed.items()}, spelling


def blank(cells: pd.Series, gaps: frozenset[str]) -> pd.Series:
    """Empty the cells that the user calls missing: -200 also stands for -200.0 and -200,0."""
    if not gaps:
        return cells
    spellings: list[Any] = list(gaps)
    if cells.dtype.kind in "iuf":
        spellings = gap_numbers(gaps)
    elif cells.dtype.kind == "M":
        days = [gap for gap in gaps if len(gap) >= 10]
        spellings = list(pd.to_datetime(days, format="ISO8601", errors="coerce"))
    is_gap = cells.isin(spellings)
    if cells.dtype.kind in "iu" and is_gap.any() and cells.abs().max() >= 2**53:
        cells = cells.convert_dtypes()
    return cells.mask(is_gap)


def gap_numbers(gaps: frozenset[str]) -> list[float]:
    """Return the number that each spelling of a missing cell stands for, or NaN."""
    return [parse_number(gap, "," if "," in gap else ".", codes=True) for gap in gaps]
