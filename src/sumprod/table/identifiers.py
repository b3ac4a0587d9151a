"""Telling columns that name or describe single rows from columns that measure them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sumprod.arrays import IntArray
from sumprod.table.numerals import EXACT_LIMIT
from sumprod.table.schema import MAX_LEVELS, Level, Name

# With fewer values than this, being all different is no sign of anything.
_FEW = 10
_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "pk", "identifier", "rowid", "userid"}
# These also end the names of measurements, such as "price index".
_COUNTER_WORDS = {"no", "nr", "num", "number", "index", "idx", "row", "serial", "code"}
_PERSONAL = re.compile(r"(^| )(ssn|phone|telephone|tel|mobile|fax)( (no|nr|num|number))?$")
_POSTCODE = re.compile(r"(^| )(zip|plz|(zip|post|postal) ?code)$")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[A-Za-z]{2,}")


def why_text_is_set_aside(levels: Sequence[Level], counts: IntArray) -> str:
    """Return "identifier", "free text" or the like, or "" for a category."""
    n_levels = len(levels)
    mostly_distinct = _mostly_distinct(n_levels, int(counts.sum()))
    n_words = np.mean([len(str(level).split()) for level in levels[:1000]])
    n_single = int((counts == 1).sum())
    # Answers on a form are sentences too, but each of them recurs.
    if n_words >= 6 and n_single >= max(3, n_levels / 3):
        return "free text"
    # An address names a person however often it recurs, as in a table of orders.
    emails = [bool(_EMAIL.fullmatch(str(level)[:254])) for level in levels[:1000]]
    if mostly_distinct or np.mean(emails) > 0.5:
        return "identifier"
    return f"more than {MAX_LEVELS:,} levels" if n_levels > MAX_LEVELS else ""


def is_numeric_identifier(name: Name, values: np.ndarray) -> bool:
    """Whether these whole numbers label rows. Being distinct is not enough: prices are too."""
    n_values = len(values)
    words = _words(name)
    if _PERSONAL.search(" ".join(words)) and np.median(values) >= 10**6:
        return True
    if words[-1] in _ID_WORDS or words[0] == "id":
        n_distinct = len(pd.unique(values))
        return n_distinct == n_values or _mostly_distinct(n_distinct, n_values)
    if n_values < _FEW:
        return False
    low, high = int(values.min()), int(values.max())
    is_run = high - low + 1 == n_values
    # A run of years or ages is a measurement; no such run is very long.
    is_counter = is_run and (n_values > 500 or (low in (0, 1) and words[-1] != "age"))
    same_width = low > 0 and len(str(low)) == len(str(high))
    is_named = words[0] == "unnamed" or (
        words[-1] in _COUNTER_WORDS and (is_run or len(words) == 1 or (same_width and low > 9999))
    )
    is_long = same_width and high >= EXACT_LIMIT
    return (is_counter or is_named or is_long) and len(pd.unique(values)) == n_values


def is_postcode(name: Name, values: np.ndarray) -> bool:
    """Whether these whole numbers name places, so that their mean would be no place at all."""
    return bool(_POSTCODE.search(" ".join(_words(name))) and np.median(values) >= 100)


def _words(name: Name) -> list[str]:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name))
    return [word.lower() for word in words] or [""]


def _mostly_distinct(n_distinct: int, n_values: int) -> bool:
    share = n_distinct / n_values
    return (n_distinct >= _FEW and share >= 0.9) or (n_distinct >= 50 and share > 0.5)
