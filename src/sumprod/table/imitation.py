"""Giving new cells the form that their neighbours have, in a column of text or of objects."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from sumprod.table.cells import array_of, distinct, stripped
from sumprod.table.dates import pack_dates
from sumprod.table.gaps import MEASUREMENT_GAPS
from sumprod.table.levels import level_codes, plain_level
from sumprod.table.numerals import spell_number
from sumprod.table.schema import Column
from sumprod.table.text import Spelling, as_dates, as_numbers

_DATES_READ = 2000


def like_neighbours(
    new: pd.Series, neighbours: pd.Series, column: Column, spelling: Spelling
) -> pd.Series:
    """Return decoded cells as the column `neighbours` would have them: "25/01/2024" or "12%"."""
    is_categorical = isinstance(neighbours.dtype, pd.CategoricalDtype)
    cells = distinct(neighbours.cat.categories if is_categorical else array_of(neighbours))[1]
    observed = [cell for cell in stripped(cells) if cell not in MEASUREMENT_GAPS]
    is_text = isinstance(neighbours.dtype, pd.StringDtype) or set(map(type, observed)) == {str}
    spelling = spelling.or_as_fitted(column)
    if column.levels:
        return _levels(new, cells, column, spelling, is_text)
    if not is_text:
        return _objects(new, observed, column)
    if column.kind == "datetime":
        return _date_texts(new, observed, column, spelling)
    return _number_texts(new, observed, column, spelling)


def _levels(
    new: pd.Series, cells: Sequence[Any], column: Column, spelling: Spelling, is_text: bool
) -> pd.Series:
    own = dict(zip(level_codes(column, cells, spelling.decimal).tolist(), cells, strict=True))
    # The model's own spelling goes before a stray one.
    own |= {
        column.codes[cell]: cell for cell in cells if isinstance(cell, str) and cell in column.codes
    }
    codes, levels = distinct(array_of(new))
    spelled = [own.get(column.codes[level], str(level) if is_text else level) for level in levels]
    if is_text and spelled == levels:
        return new
    return pd.Series([spelled[code] for code in codes], dtype=object)


def _objects(new: pd.Series, observed: Sequence[Any], column: Column) -> pd.Series:
    content = pd.api.types.infer_dtype(observed)
    if column.kind == "datetime":
        if content == "date":
            return new.dt.date
        return pack_dates(new) if column.packed and "datetime" not in content else new
    if content == "decimal":  # Quantized to the column's scale, which Arrow and Polars insist on.
        return new.map(lambda x: type(observed[0])(str(x)).quantize(observed[0]))
    return new


def _date_texts(
    new: pd.Series, observed: Sequence[str], column: Column, spelling: Spelling
) -> pd.Series:
    dates = as_dates(column.name, observed[:_DATES_READ], bool(spelling.day_first))[0]
    if dates.times.tz is not None and column.zone:
        new = new.dt.tz_convert(dates.times.tz)
    pattern = dates.pattern or ("%Y%m%d" if column.packed else "")
    return new.dt.strftime(pattern) if pattern else new.map(plain_level)


def _number_texts(
    new: pd.Series, observed: Sequence[str], column: Column, spelling: Spelling
) -> pd.Series:
    decimal = spelling.decimal or "."
    if decimal != "." or "," in "".join(observed):  # Only then can the column show another mark.
        decimal = as_numbers(column.name, observed, decimal)[1] or decimal
    numbers = (new.dt.total_seconds() if new.dtype.kind == "m" else new).tolist()
    if observed and all(cell.endswith("%") for cell in observed):
        texts = [spell_number(float(f"{100 * x:.15g}"), decimal) + "%" for x in numbers]
    else:
        texts = [spell_number(x, decimal) for x in numbers]
    return pd.Series(texts)
