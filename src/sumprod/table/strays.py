"""Noticing the few cells that keep a column from being numbers or dates."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from sumprod.errors import SumprodWarning
from sumprod.table.gaps import MEASUREMENT_GAPS
from sumprod.table.numerals import is_number
from sumprod.table.schema import Level, Name, listing
from sumprod.table.text import as_dates, as_numbers, may_be_date


def warn_of_strays(name: Name, levels: Sequence[Level]) -> None:
    """Warn if a column of text is nearly one of numbers or dates, and name what is in the way."""
    texts = [str(level) for level in levels if level not in MEASUREMENT_GAPS]
    probe = texts[:30]
    has_shape: Callable[[str], bool]
    if sum(map(is_number, probe)) > len(probe) / 2:
        what, fails = "numbers", np.isnan(as_numbers(name, texts, ".", codes=True)[0])
        has_shape = is_number
    elif sum(map(may_be_date, probe)) > len(probe) / 2:
        what, fails = "dates", np.asarray(as_dates(name, texts, True)[0].times.isna())
        has_shape = may_be_date
    else:
        return
    strays = [text for text, failed in zip(texts, fails, strict=True) if failed]
    # Many words among numbers make a column of codes, but two spellings of numbers are a fault.
    is_mixed = len(strays) <= len(texts) / 2 and all(map(has_shape, strays))
    if strays and (is_mixed or len(strays) <= min(3, len(texts) // 4)):
        warnings.warn(
            f"Column {name!r} holds {what} except for {listing(strays, 3)}, so it is taken as "
            "text. Correct those cells, or name them in read_table's missing=.",
            SumprodWarning,
            stacklevel=2,
        )


def warn_of_packed_dates(name: Name, values: np.ndarray) -> None:
    """Warn if whole numbers are all dates such as 20240131, between which lies 20240150."""
    if not 19000101 <= values.min() <= values.max() <= 21001231:
        return
    month, day = values // 100 % 100, values % 100
    if ((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all():
        warnings.warn(
            f"Column {name!r} looks like dates written as {int(values[0])}, but is taken as "
            "numbers, so new cells may be no date. Write them as YYYY-MM-DD, or declare the "
            "column integer.",
            SumprodWarning,
            stacklevel=2,
        )
