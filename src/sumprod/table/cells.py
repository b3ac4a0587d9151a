"""A column as a bare array, and as its distinct cells with a code for each row.

Whatever is slow is done once for each distinct cell, and then spread over the rows. Arrays spare a
wide table the cost of a pandas Series at every step.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from sumprod.arrays import BoolArray, IntArray

Array: TypeAlias = Any  # One-dimensional, of NumPy or of pandas.
TEXT: Any = pd.Series([""]).dtype  # It is object before pandas 3.


def array_of(series: pd.Series) -> Array:
    """Return the array behind a Series, without a copy. Times come as a pandas array."""
    is_numpy = isinstance(series.dtype, np.dtype) and series.dtype.kind not in "mM"
    return series.values if is_numpy else series.array


def series_of(array: Array) -> pd.Series:
    """Invert `array_of`. Left to itself, pandas would guess another dtype for objects."""
    return pd.Series(array, dtype=object if array.dtype == object else None, copy=False)


def distinct(array: Array) -> tuple[IntArray, list[Any]]:
    """Return each row's code (-1 for null) and the distinct cells that the codes stand for."""
    try:
        codes, cells = pd.factorize(array)
    except (TypeError, NotImplementedError):  # Lists and dicts cannot be hashed.
        return distinct(series_of(array).astype(object).map(str, na_action="ignore").to_numpy())
    return codes, np.asarray(cells, dtype=object).tolist()


def spread(values: Array, codes: IntArray) -> Array:
    """Return the value for each code, and a null for code -1."""
    if isinstance(values, np.ndarray):
        return pd.api.extensions.take(values, codes, allow_fill=True)
    return values.take(codes, allow_fill=True)


def stripped(cells: Sequence[Any]) -> list[Any]:
    """Return the cells without the space around text."""
    with suppress(TypeError):  # Three times as quick, where all are text.
        return list(map(str.strip, cells))
    return [cell.strip() if isinstance(cell, str) else cell for cell in cells]


def are_among(cells: Sequence[Any], others: Collection[Any]) -> BoolArray:
    """Mark the cells that are in `others`."""
    return np.fromiter(map(others.__contains__, cells), bool, len(cells))


def without_gaps(
    codes: IntArray, cells: Sequence[Any], gaps: Collection[Any]
) -> tuple[IntArray, list[Any]]:
    """Remove the cells that are in `gaps`, and give their rows code -1."""
    kept = ~are_among(cells, gaps)
    if kept.all():
        return codes, list(cells)
    renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
    return renumbered[codes], list(compress(cells, kept))


def as_labels(codes: IntArray, cells: Sequence[Any], gaps: Collection[str]) -> Array:
    """Return a column of text, in pandas's default dtype for it."""
    return spread(pd.array([None if cell in gaps else str(cell) for cell in cells], TEXT), codes)
