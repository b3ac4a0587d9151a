"""Telling columns that name or describe single rows from columns that measure them."""

import re
from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd

from sumprod.table.names import words_of
from sumprod.table.numerals import EXACT_LIMIT
from sumprod.table.schema import MAX_LEVELS, Level, Name

# With fewer values than this, being all different is no sign of anything.
_FEW = 10
# A run of years or ages is a measurement; no such run is longer than this.
LONGEST_MEASURED_RUN = 500
_PROSE_WORDS = 6
_LEVELS_READ = 1000
_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "pk", "identifier", "rowid", "userid"}
# These also end the names of measurements, such as "price index".
_COUNTER_WORDS = {"no", "nr", "num", "number", "index", "idx", "row", "serial", "code"}
_PERSONAL = re.compile(r"(^| )(ssn|phone|telephone|tel|mobile|fax)( (no|nr|num|number))?$")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[A-Za-z]{2,}")
_LONGEST_EMAIL = 254


def why_text_is_set_aside(counts: Counter[Level]) -> str:
    """Return "identifier", "free text" or the like, or "" for a category."""
    n_levels, texts = len(counts), list(map(str, islice(counts, _LEVELS_READ)))
    is_prose = sum(len(text.split()) for text in texts) >= _PROSE_WORDS * len(texts)
    # Answers on a form are sentences too, but each of them recurs.
    if is_prose and list(counts.values()).count(1) >= max(3, n_levels / 3):
        return "free text"
    # An address names a person however often it recurs, as in a table of orders.
    n_emails = sum(bool(_EMAIL.fullmatch(text[:_LONGEST_EMAIL])) for text in texts)
    if _mostly_distinct(n_levels, counts.total()) or n_emails > len(texts) / 2:
        return "identifier"
    return f"more than {MAX_LEVELS:,} levels" if n_levels > MAX_LEVELS else ""


def is_numeric_identifier(name: Name, values: np.ndarray) -> bool:
    """Whether these whole numbers label rows. Being distinct is not enough: prices are too."""
    n_values = len(values)
    words = words_of(name)
    if _PERSONAL.search(" ".join(words)) and np.median(values) >= 10**6:
        return True
    if words[-1] in _ID_WORDS or words[0] == "id":
        n_distinct = len(pd.unique(values))
        return n_distinct == n_values or _mostly_distinct(n_distinct, n_values)
    if n_values < _FEW:
        return False
    low, high = int(values.min()), int(values.max())
    is_run = high - low + 1 == n_values
    starts_a_count = low in (0, 1) and words[-1] != "age"
    is_counter = is_run and (n_values > LONGEST_MEASURED_RUN or starts_a_count)
    same_width = low > 0 and len(str(low)) == len(str(high))
    is_named = words[0] == "unnamed" or (
        words[-1] in _COUNTER_WORDS and (is_run or len(words) == 1 or (same_width and low > 9999))
    )
    is_long = same_width and high >= EXACT_LIMIT
    return (is_counter or is_named or is_long) and len(pd.unique(values)) == n_values


def _mostly_distinct(n_distinct: int, n_values: int) -> bool:
    share = n_distinct / n_values
    return (n_distinct >= _FEW and share >= 0.9) or (n_distinct >= 50 and share > 0.5)
