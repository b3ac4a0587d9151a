"""Noticing levels that look like slips: a word among numbers, or "male" beside "Male"."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from sumprod.errors import warn
from sumprod.table.gaps import MEASUREMENT_GAPS
from sumprod.table.numerals import is_number
from sumprod.table.schema import Level, Name, folded, listing
from sumprod.table.text import PROBE_CELLS, as_dates, as_numbers, may_be_date

_WITH_UNIT = re.compile(r"-?\d[\d.,]* ?([^\d\s.,]{1,12})")
_FEWEST_MEASURED = 10  # Fewer, such as "36 months" and "60 months", do well as levels.


def warn_of_strays(name: Name, levels: Sequence[Level]) -> None:
    """Warn if a column of text is nearly one of numbers or dates, and name what is in the way."""
    texts = [str(level) for level in levels if level not in MEASUREMENT_GAPS]
    probe = texts[:PROBE_CELLS]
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
        warn(
            f"Column {name!r} holds {what} except for {listing(strays, 3)}, so it is taken as "
            "text. If those cells are mistakes, correct them or name them in read_table's "
            "missing=; if they are levels, declare the column a category."
        )


def warn_of_units(name: Name, levels: Sequence[Level]) -> None:
    """Warn if a column of text is one of numbers with a unit typed beside each."""
    if len(levels) < _FEWEST_MEASURED:
        return
    matches = (_WITH_UNIT.fullmatch(str(level)) for level in levels[:PROBE_CELLS])
    unit, *others = {match and match[1] for match in matches}
    if unit and not others:
        warn(
            f"Column {name!r} has a unit in its cells ({levels[0]!r:.60}), so it is taken as text. "
            "To model its numbers, move the unit to the header."
        )


def warn_of_twins(name: Name, levels: Sequence[Level]) -> None:
    """Warn if two levels differ only in case or the like. They stay two, as Aa and AA must."""
    seen: dict[str, str] = {}
    for text in (level for level in levels if isinstance(level, str)):
        if (twin := seen.setdefault(folded(text), text)) != text:
            warn(
                f"Column {name!r} has both {twin!r:.60} and {text!r:.60}, which count as two "
                "levels. Spell them alike, or declare the column a category if they differ."
            )
            return
