"""Reading a table from a file as people save it."""

import os
from collections.abc import Iterable

import pandas as pd

from sumprod.table.options import Options
from sumprod.table.schema import Schema
from sumprod.table.sources import Location, Source


def read_table(
    path: str | os.PathLike[str],
    *,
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
) -> pd.DataFrame:
    """Read a CSV, TSV, gzipped, Parquet or xlsx file, or a folder of CSV or Parquet files.

    Options left at None are found out.

    Args:
        missing: Further spellings of a missing cell, such as -200 or "unknown".
        decimal: "." or ",", for columns such as 1,234 that read either way.
        day_first: Whether 01/02/2024 is in February, for columns that read either way.
        separator: The character between cells.
        header: Whether the first row names the columns. If not, they are named 0, 1, 2, ...
        skip_rows: The number of rows above the table.
        encoding: The encoding of a text file.
        sheet: The name of the sheet to read. The default is the first with a table.
        schema: A fitted model's schema. Its text levels stay text, even a lone "NA" or "12".
        verbatim: Keep a text file's observed cells as text, to be written back unchanged.
    """
    options = Options(
        missing, decimal, day_first, separator, header, skip_rows, encoding, sheet, schema, verbatim
    ).checked()
    return Source(Location(path), options).whole()
