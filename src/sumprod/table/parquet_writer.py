"""Writing Parquet files."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError
from sumprod.table import database, export
from sumprod.table.export import Batch
from sumprod.table.overlap import write_behind
from sumprod.table.sql_types import common_type

_QUICK_PARQUET = "FORMAT parquet, COMPRESSION lz4, DICTIONARY_SIZE_LIMIT 0"
_ROW_GROUP_CELLS = 1 << 22
_ROW_GROUP_ROWS = (2048, 122_880)  # DuckDB's least, and its default


def write_parquet(names: list[str], batches: Iterator[Batch], path: Path, folder: Path) -> None:
    """Write the batches as one file. `folder` is for scratch files."""
    seen: dict[str, str] = {}
    for name in names:
        if (twin := seen.setdefault(name.lower(), name)) != name:  # DuckDB would rename it.
            raise SumprodError(
                f"Columns {twin!r} and {name!r} differ only in case, and cannot share a Parquet "
                "file. Rename one, or write CSV."
            )
    head = list(islice(batches, 2))
    with export.writing(streaming=len(head) > 1) as connection:
        if len(head) == 1:
            query = export.selection(connection, list(map(export.for_parquet, head[0])), names)
            export.copy(connection, query, path, "FORMAT parquet")
            return
        parts = _Parts(connection, names, folder)
        write_behind(parts.add, chain(head, batches))
        parts.join(path)


class _Parts:
    """DuckDB cannot add to a Parquet file, so batches go to files that are then joined."""

    def __init__(self, connection: Any, names: list[str], folder: Path) -> None:
        self._connection, self._names, self._folder = connection, names, folder
        self._paths = [folder / "types"]  # The first file sets the types, and has no rows.
        self._types: list[set[str]] = [set() for _ in names]
        self._types_of_gaps: list[set[str]] = [set() for _ in names]

    def add(self, columns: Batch) -> None:
        prepared = list(map(export.for_parquet, columns))
        query = export.selection(self._connection, prepared, self._names)
        for i, found in enumerate(self._connection.sql(query).types):
            is_empty = pd.isna(columns[i].array).all()
            (self._types_of_gaps if is_empty else self._types)[i].add(str(found))
        self._paths.append(self._folder / str(len(self._paths)))
        export.copy(self._connection, query, self._paths[-1], _QUICK_PARQUET)

    def join(self, path: Path) -> None:
        connection = self._connection
        # A batch with only gaps in a column has no say in its type.
        nulls = (
            f"NULL::{common_type(connection, types or others)} AS {database.identifier(name)}"
            for name, types, others in zip(
                self._names, self._types, self._types_of_gaps, strict=True
            )
        )
        empty = f"SELECT {', '.join(nulls)} LIMIT 0"
        export.copy(connection, empty, self._paths[0], "FORMAT parquet")
        files = ", ".join(map(database.one_file, self._paths))
        query = f"FROM read_parquet([{files}], hive_partitioning = false)"
        n_rows = np.clip(_ROW_GROUP_CELLS // len(self._names), *_ROW_GROUP_ROWS)
        connection.execute("SET threads = 1")  # More would hold rows back to keep them in order.
        export.copy(connection, query, path, f"FORMAT parquet, ROW_GROUP_SIZE {n_rows}")
