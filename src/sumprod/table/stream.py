"""A table on disk that may be larger than memory."""

import os
from collections.abc import Iterator
from typing import Any

import pandas as pd

from sumprod.checks import require_whole
from sumprod.errors import SumprodError
from sumprod.table import batching
from sumprod.table.options import Options, gaps_of
from sumprod.table.overlap import read_ahead
from sumprod.table.read import read_table
from sumprod.table.schema import Name, suggest
from sumprod.table.sources import Location, Source


class TableFile:
    """A file or a folder, read in batches that add up to what `read_table` returns.

    The first use surveys the whole table, to decide each column's type and to find any fault.
    """

    def __init__(self, location: Location, options: dict[str, Any]) -> None:
        defaults = read_table.__kwdefaults__ or {}
        for name in options.keys() - defaults.keys():
            raise SumprodError(f"There is no option {name!r}. {suggest(name, defaults)}")
        if "missing" in options:  # It may be an iterator, which can be read only once.
            options = options | {"missing": sorted(gaps_of(options["missing"]))}
        self.path, self.options = location.path, options
        self._location, self._checked = location, Options(**(defaults | options)).checked()
        self._source: Source | None = None
        self._variant: TableFile | None = None

    def __repr__(self) -> str:
        return f"TableFile({str(self.path)!r})"

    def _surveyed(self) -> Source:
        if self._source is None:  # Other threads see it only once it is complete.
            source = Source(self._location, self._checked)
            source.survey()
            self._source = source
        return self._source

    def with_options(self, **options: Any) -> "TableFile":
        """Return the same files read with these options, and keep that survey for next time."""
        wanted = TableFile(self._location, options)
        for known in (self, self._variant):
            if known is not None and known._checked == wanted._checked:
                return known
        self._variant = wanted
        return wanted

    @property
    def names(self) -> list[Name]:
        """The names of the columns."""
        return list(self._surveyed().names)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self._surveyed().n_rows

    def batches(self, n_rows: int | None = None) -> Iterator[pd.DataFrame]:
        """Yield `n_rows` rows at a time, indexed by row number; by default about a million cells.

        Only the last batch is shorter. A table without rows gives one empty batch. Another thread
        reads about a million cells ahead.
        """
        if n_rows is None:
            n_rows = max(1, batching.CHUNK_CELLS // len(self.names))
        n_rows = require_whole("n_rows", n_rows, 1)
        return batching.rebatch(read_ahead(self._surveyed().chunks()), n_rows)


def open_table(path: str | os.PathLike[str], **options: Any) -> TableFile:
    """Open a CSV or Parquet file, or a folder of them, with the options of `read_table`."""
    return TableFile(Location(path), options)


def is_path(table: Any) -> bool:
    """Whether this is a path or a `TableFile`, and not a table in memory."""
    return isinstance(table, str | os.PathLike | TableFile)
