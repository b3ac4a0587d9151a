"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, $12, (3.50), 12%."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from sumprod.arrays import FloatArray

# Beyond this a float no longer holds every whole number.
EXACT_LIMIT = 2**53

# A postcode such as 007, or a telephone number: as a number it would lose its first character.
_CODE = re.compile(r"^(?:0\d+|\+\d{7,})$", re.MULTILINE)
_NOT_PLAIN = re.compile(r"[^0-9.eE+\-\n]")
_CURRENCY = r"(?:[$€£¥₹]\s?)?"


def _grammar(decimal: str, group: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<open>\()?{_CURRENCY}(?P<sign>[-+−]?){_CURRENCY}(?=[{decimal}]?[0-9])"
        rf"(?P<whole>[1-9][0-9]{{0,2}}(?P<group>[{group}'’\s])"
        rf"(?:[0-9]{{2,3}}(?P=group))*[0-9]{{3}}|[0-9]*)"
        rf"(?:[{decimal}](?P<fraction>[0-9]*))?(?:[eE](?P<power>[-+]?[0-9]{{1,4}}))?"
        rf"(?P<minus>-)?\s?(?:(?P<percent>%)|[$€£¥₹])?(?(open)\))"
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_INFINITIES = {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}


def parse_number(text: str, decimal: str = ".", *, codes: bool = False) -> float:
    """Return the number that `text` spells, or NaN. 007 is a number only with `codes`."""
    match = _GRAMMARS[decimal].fullmatch(text)
    if match is None:
        return _INFINITIES.get(text.lower(), np.nan)
    if not codes and _CODE.match(text):
        return np.nan
    whole = match["whole"]
    if match["group"]:
        groups = whole.split(match["group"])
        # Only India groups by two, and with commas: 10.20.300 is a version or an address.
        if match["group"] != "," and any(len(group) == 2 for group in groups[1:]):
            return np.nan
        whole = "".join(groups)
    power = int(match["power"] or 0) - (2 if match["percent"] else 0)
    size = float(f"{whole}.{match['fraction'] or 0}e{power}")
    return -size if match["open"] or match["minus"] or match["sign"] in ("-", "−") else size


def parse_numbers(texts: Sequence[str], decimal: str, *, codes: bool = False) -> FloatArray:
    """Return `parse_number` of each text, quickly when all are plain."""
    joined = "\n".join(texts)
    if decimal == "." and not _NOT_PLAIN.search(joined) and (codes or not _CODE.search(joined)):
        with suppress(ValueError):
            return np.array(texts, dtype=np.float64)
    return np.array([parse_number(text, decimal, codes=codes) for text in texts], dtype=np.float64)


def is_number(text: str) -> bool:
    """Whether `text` is a number under either decimal mark."""
    return any(not np.isnan(parse_number(text, mark, codes=True)) for mark in ".,")


def is_whole(values: FloatArray) -> bool:
    """Whether every value that is not NaN is a whole number that a float holds exactly."""
    for part in (values[:64], values):  # Most real columns fail on their first values.
        if (np.floor(part) < part).any():
            return False
    return not (np.abs(values) >= np.float64(EXACT_LIMIT)).any()


def spell_number(value: float, decimal: str = ".") -> str:
    """Return the shortest text that reads back as `value`: 3750, not 3750.0."""
    return repr(float(value)).removesuffix(".0").replace(".", decimal)
