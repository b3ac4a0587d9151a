"""Levels that stand for ranges of numbers: "<5", "5", "6-9", "10+"."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from sumprod.table.numerals import parse_number
from sumprod.table.schema import Level

_MOST_BANDS = 24  # More are measurements with a limit of detection.
_NUMBER = r"[$€£]?\d[\d,.]{0,15}"
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}\.\d{3}$")
_BELOW = re.compile(rf"(?:<=?|≤|under|less than) ?({_NUMBER})|({_NUMBER}) or (?:less|fewer)")
_ABOVE = re.compile(rf"(?:>=?|≥|over|more than) ?({_NUMBER})|({_NUMBER}) ?(?:\+|or more)")
_BETWEEN = re.compile(rf"({_NUMBER}) ?(?:-|–|to) ?({_NUMBER})")


def band_of(level: Level) -> tuple[float, float] | None:
    """Return the least and the greatest number that a level stands for, if it does."""
    if not isinstance(level, str):
        return level, level
    text = level.lower()
    if match := _BELOW.fullmatch(text):
        low, high = -math.inf, _number(match[1] or match[2])
    elif match := _ABOVE.fullmatch(text):
        low, high = _number(match[1] or match[2]), math.inf
    elif match := _BETWEEN.fullmatch(text):
        low, high = _number(match[1]), _number(match[2])
    else:
        low = high = _number(text)
    return (low, high) if low <= high else None


def _number(text: str) -> float:
    return math.nan if _THOUSANDS_OR_DECIMALS.search(text) else parse_number(text, codes=True)


def are_bands(levels: Sequence[Level]) -> bool:
    """Whether the levels are ranges that do not overlap, and not all of them single numbers."""
    if len(levels) > _MOST_BANDS or not all(map(band_of, levels)):
        return False
    bands = sorted(filter(None, map(band_of, levels)))
    are_apart = all(before[1] <= after[0] for before, after in pairwise(bands))
    return are_apart and any(low < high for low, high in bands)
