"""Whatever a path holds, as a table that can be read whole or in chunks."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError
from sumprod.table import batching
from sumprod.table.folder import format_of, partitions_of, parts_of
from sumprod.table.grid import report
from sumprod.table.options import Options
from sumprod.table.parquet import ParquetFiles
from sumprod.table.schema import Name
from sumprod.table.texts import TextFiles
from sumprod.table.typed import typed_table
from sumprod.table.workbook import Workbook


class Location:
    """The files of a table as they were when it was opened: a file, a pipe or a folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path = Path(path).expanduser()
        if not path.exists():
            raise SumprodError(
                f"There is no file {str(path)!r}. Give the path of one local file or folder."
            )
        self.is_folder = path.is_dir()
        self.files, notes = parts_of(path) if self.is_folder else ([path], [])
        report(notes)
        self.form, self.labels = format_of(self.files[0]), list(map(str, self.files))
        if self.form == "text" and not (self.is_folder or path.is_file()):
            self.files = [self._copy_of_pipe()]
        self._stamps = self._stamped()

    def require_unchanged(self) -> None:
        if self._stamped() != self._stamps:
            raise SumprodError(f"{self.path} has changed since it was opened. Open it again.")

    def _copy_of_pipe(self) -> Path:
        """A pipe can be read only once. Its copy lasts as long as this object."""
        self._scratch = tempfile.TemporaryDirectory()
        copy = Path(self._scratch.name, "table")
        with self.path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return copy

    def _stamped(self) -> list[tuple[int, int]]:
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, self.files)]


class Source:
    """A location, read with one set of options."""

    def __init__(self, location: Location, options: Options) -> None:
        self._location, self._options = location, options
        self._reader: ParquetFiles | TextFiles | Workbook
        if location.form == "parquet":
            self._reader = ParquetFiles(location.files, options.missing)
        elif location.form == "xlsx":
            self._reader = Workbook(location.path, options)
        else:
            self._reader = TextFiles(location.files, location.labels, options)

    def whole(self) -> pd.DataFrame:
        """Return the table. A single file needs no survey."""
        if self._location.is_folder:
            self.survey()
            return batching.joined(list(self.chunks())).reset_index(drop=True)
        if isinstance(self._reader, TextFiles):
            return self._reader.whole()
        ((_, table),) = self._reader.chunks(None)
        return table

    def survey(self) -> None:
        """Decide each column's type for the whole table, and count the rows."""
        self.n_rows = self._reader.survey()
        place = self._location
        found = partitions_of(place.path, place.files) if place.is_folder else {}
        raw = {
            name: np.array(cells, object)
            for name, cells in found.items()
            if name not in self._reader.names
        }
        separators = {","} if isinstance(self._reader, TextFiles) else set()
        self._partitions = typed_table(raw, self._options, separators)
        self.names: list[Name] = [*self._reader.names, *raw]

    def chunks(self) -> Iterator[pd.DataFrame]:
        """Yield the surveyed table in pieces of any size, and at least one."""
        self._location.require_unchanged()
        for part, chunk in self._reader.chunks(batching.CHUNK_CELLS):
            rows = np.full(len(chunk), part)
            for name, cells in self._partitions.items():
                chunk[name] = cells.array.take(rows)
            yield chunk
