"""What a column's name says about its numbers."""

import re

import numpy as np

from sumprod.table.schema import Name

_POSTCODE = re.compile(r"(^| )(zip|plz|(zip|post|postal) ?code)$")
_PART_OF_A_WHOLE = re.compile(
    r"\b(percent|percentage|pct|proportion|fraction|probability|share$)\b"
)


def words_of(name: Name) -> list[str]:
    """Split "customerID" or "customer_id" into lower-case words; there is at least one."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name))
    return [word.lower() for word in words] or [""]


def is_postcode(name: Name, values: np.ndarray) -> bool:
    """Whether these whole numbers name places, so that their mean would be no place at all."""
    return bool(_POSTCODE.search(" ".join(words_of(name))) and np.median(values) >= 100)


def names_no_date(name: Name) -> bool:
    """Whether numbers under this name are identifiers, even if they look like 20240131."""
    words = words_of(name)
    return words[-1] == "id" and not {"date", "day"} & set(words)


def ceiling_of(name: Name, least: float, greatest: float) -> float | None:
    """Return 1 for a column of proportions, 100 for one of percentages, and else None."""
    if least < 0 or greatest > 100:
        return None
    if "%" in str(name) or _PART_OF_A_WHOLE.search(" ".join(words_of(name))):
        return 1.0 if greatest <= 1 else 100.0
    return None
