"""What the user said about how to read a table."""

from typing import Any, NamedTuple

import pandas as pd

from sumprod.checks import require_whole
from sumprod.errors import SumprodError
from sumprod.table.schema import Schema
from sumprod.table.text import Spelling


class Options(NamedTuple):
    """The options of `read_table`, which has their meanings and defaults."""

    missing: Any  # A frozenset of text, once checked.
    decimal: str | None
    day_first: bool | None
    separator: str | None
    header: bool | None
    skip_rows: int | None
    encoding: str
    sheet: str | None
    schema: Schema | None
    verbatim: bool

    @property
    def spelling(self) -> Spelling:
        return Spelling(self.decimal, self.day_first)

    def checked(self) -> "Options":
        """Return the options in the form that readers take, or refuse one that makes no sense."""
        separator = "\t" if self.separator == "\\t" else self.separator
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise SumprodError(f"separator must be one character such as ';', not {separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise SumprodError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.day_first not in (None, True, False):
            raise SumprodError(f"day_first must be True or False, not {self.day_first!r}.")
        if not isinstance(self.header, bool | None):
            raise SumprodError(
                "header must be True or False. To skip rows above it, give skip_rows=."
            )
        if self.skip_rows is not None:
            require_whole("skip_rows", self.skip_rows, 0)
        try:
            "".encode(self.encoding)  # This also refuses codecs such as hex, which give no text.
        except LookupError:
            raise SumprodError(f"There is no encoding {self.encoding!r}. Try 'cp1252'.") from None
        return self._replace(missing=gaps_of(self.missing), separator=separator)


def gaps_of(missing: Any) -> frozenset[str]:
    """Return the user's further spellings of a missing cell, one or several, as text."""
    spellings = missing if pd.api.types.is_list_like(missing) else [missing]
    return frozenset(str(spelling).strip() for spelling in spellings if spelling is not None)
