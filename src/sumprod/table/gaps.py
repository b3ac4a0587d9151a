"""Spellings of "missing"."""

import re
from collections.abc import Collection

# Missing in any column. Case matters: Na is sodium and Nan is a name.
GAPS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "N/a", "n.a.", "N.A.", "NaN", "nan", "NULL", "null", "NaT"}
    | {"<NA>", "\\N", "#N/A", "#NA", "#NULL!", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?"}
)
# Missing among numbers or dates, where none of these can be a level.
_WORDS = {gap.lower() for gap in GAPS} | {"none", "nil", "missing", "unknown", "-nan"}
MEASUREMENT_GAPS = GAPS | {
    *(spell(word) for word in _WORDS for spell in (str.lower, str.upper, str.title)),
    *("-", "--", "---", "–", "—", ".", ".."),
}

_CODE = re.compile(r"[A-Z]{2,5}")


def gaps_among(texts: Collection[object]) -> frozenset[str]:
    """Return what means missing in a text column: among codes, NA is Namibia or North America."""
    if "NA" not in texts:
        return GAPS
    others = [str(text) for text in texts if text not in GAPS]
    return GAPS - {"NA"} if any(map(is_pair, others)) and all(map(is_code, others)) else GAPS


def is_code(text: str) -> bool:
    """Whether `text` is a few capitals."""
    return _CODE.fullmatch(text) is not None


def is_pair(text: str) -> bool:
    """Whether `text` has two letters, and is no answer to a question."""
    return len(text) == 2 and text not in ("NO", "OK")
