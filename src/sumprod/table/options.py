"""What the user said about how to read a table."""

from collections.abc import Iterable
from typing import NamedTuple

from sumprod.errors import SumprodError
from sumprod.table.delimited import Dialect
from sumprod.table.schema import Schema
from sumprod.table.text import Spelling


class Options(NamedTuple):
    """The options of `read_table`, checked."""

    dialect: Dialect
    given: Spelling
    gaps: frozenset[str]
    sheet: str | None
    schema: Schema | None
    verbatim: bool

    @property
    def convert(self) -> bool:
        """Whether DuckDB may convert plain numbers and dates."""
        return not self.verbatim and self.given.decimal != ","


def checked_options(
    missing: Iterable[str | float] | str | float = (),
    decimal: str | None = None,
    day_first: bool | None = None,
    separator: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    schema: Schema | None = None,
    verbatim: bool = False,
) -> Options:
    """Return the options, or refuse one that makes no sense."""
    dialect = Dialect("\t" if separator == "\\t" else separator, header, skip_rows, encoding)
    _check(dialect, decimal)
    return Options(dialect, Spelling(decimal, day_first), gaps_of(missing), sheet, schema, verbatim)


def gaps_of(missing: Iterable[str | float] | str | float) -> frozenset[str]:
    """Return the user's further spellings of a missing cell, as text."""
    spellings = [missing] if isinstance(missing, str | int | float) else missing
    return frozenset(str(spelling).strip() for spelling in spellings)


def _check(dialect: Dialect, decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise SumprodError(f"decimal must be '.' or ',', not {decimal!r}.")
    if dialect.separator is not None and (
        len(dialect.separator) != 1 or dialect.separator in '"\r\n'
    ):
        raise SumprodError(
            f"separator must be one character such as ';', not {dialect.separator!r}."
        )
    if dialect.header is not None and not isinstance(dialect.header, bool):
        raise SumprodError("header must be True or False. To skip rows above it, give skip_rows=.")
    if (dialect.skip_rows or 0) < 0:
        raise SumprodError(f"skip_rows must be 0 or more, not {dialect.skip_rows}.")
    try:
        "".encode(dialect.encoding)  # This also refuses codecs such as hex, which give no text.
    except LookupError:
        raise SumprodError(f"There is no encoding {dialect.encoding!r}. Try 'cp1252'.") from None
