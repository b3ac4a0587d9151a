"""Reading Parquet files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from sumprod.engine.blocks import split
from sumprod.errors import SumprodError
from sumprod.table import database
from sumprod.table.cells import TEXT, array_of, series_of
from sumprod.table.folder import require_same_names
from sumprod.table.layout import is_numbered
from sumprod.table.schema import Name
from sumprod.table.sql_types import INTEGERS, common_type, family, is_long_integer, pandas_dtype
from sumprod.table.typed import blank, gap_numbers

_COLUMNS_A_QUERY = 4 * database.MAX_EXPRESSIONS  # Counts are quick to plan.


class ParquetFiles:
    """Files with the same columns. Times with a zone come back in UTC, which is all they keep."""

    def __init__(self, paths: Sequence[Path], gaps: frozenset[str]) -> None:
        self._paths, self._gaps = paths, gaps
        whole = (int(n) for n in gap_numbers(gaps) if n.is_integer() and abs(n) < 2**64)
        self._integer_gaps = ", ".join(map(str, whole))
        self._dtypes: dict[str, Any] = {}
        self._own_types: list[dict[str, str]] = []
        with _connection(streaming=True) as connection:
            for path in paths:
                with _reading(path):
                    relation = connection.sql(_rows(path))
                    types = dict(zip(relation.columns, map(str, relation.types), strict=True))
                types.pop("__index_level_0__", None)  # pandas stores an unnamed index so.
                self._own_types.append(types)
                require_same_names(paths[0], self._own_types[0], path, types)
            self._types = {name: self._common_type(connection, name) for name in self._own_types[0]}
        names = list(self._types)
        self.names: list[Name] = list(range(len(names)) if is_numbered(names) else names)

    def _common_type(self, connection: Any, name: str) -> str:
        types = {path: own[name] for path, own in zip(self._paths, self._own_types, strict=True)}
        if len(set(types.values())) > 1:  # A file with only gaps in a column has no say.
            count = f"count({database.identifier(name)})"
            used = {p: t for p, t in types.items() if _aggregate(connection, p, [count])[0]}
            types = used or {self._paths[0]: types[self._paths[0]]}
        first, expected = next(iter(types.items()))
        for path, found in types.items():
            if family(found) != family(expected):
                raise SumprodError(
                    f"Column {name!r} is {expected} in {first} and {found} in {path}. Write it "
                    "with one type."
                )
        return common_type(connection, set(types.values()))

    def _cell(self, part: int, name: str) -> str:
        """Return SQL for a column of one file, as the table has it."""
        sql, common = database.identifier(name), self._types[name]
        if self._own_types[part][name] != common:
            sql = f"{sql}::{common}"
        if (
            common in INTEGERS and self._integer_gaps
        ):  # They decide the dtype, so `survey` counts them.
            return f"CASE WHEN {sql}::HUGEINT IN ({self._integer_gaps}) THEN NULL ELSE {sql} END"
        # As floats, long account numbers would lose digits.
        return f"{sql}::VARCHAR" if is_long_integer(common) else sql

    def survey(self) -> int:
        """Fix the dtypes that DuckDB would choose chunk by chunk, and return the number of rows."""
        # Integers and truths change dtype with a gap, and text when it has nothing else.
        texts = [
            n for n, found in self._types.items() if found == "VARCHAR" or is_long_integer(found)
        ]
        others = [n for n, found in self._types.items() if found in INTEGERS or found == "BOOLEAN"]
        with _connection(streaming=True) as connection:
            n_rows = sum(_aggregate(connection, path, ["count(*)"])[0] for path in self._paths)
            n_observed = self._count_observed(connection, texts + others)
        self._dtypes = {name: TEXT if n_observed[name] else object for name in texts} | {
            name: pandas_dtype(self._types[name], n_observed[name] < n_rows) for name in others
        }
        return n_rows

    def _count_observed(self, connection: Any, names: Sequence[str]) -> Counter[str]:
        counts = Counter[str]()
        for part, path in enumerate(self._paths):
            for group in split(len(names), _COLUMNS_A_QUERY):
                asked = [f"count({self._cell(part, name)})" for name in names[group]]
                counts.update(
                    dict(zip(names[group], _aggregate(connection, path, asked), strict=True))
                )
        return counts

    def chunks(self, n_cells: int | None) -> Iterator[tuple[int, pd.DataFrame]]:
        """Yield each file's number and its rows, whole or about `n_cells` at a time."""
        n_rows = n_cells and max(1, n_cells // len(self.names))
        with _connection(streaming=n_cells is not None) as connection:
            for part, path in enumerate(self._paths):
                cells = (f"{self._cell(part, n)} AS {database.identifier(n)}" for n in self._types)
                sql = f"SELECT {', '.join(cells)} {_rows(path)}"
                with _reading(path):
                    for chunk in database.fetch(connection, sql, n_rows):
                        yield part, self._finished(chunk)

    def _finished(self, chunk: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for name, stored, (_, cells) in zip(self.names, self._types, chunk.items(), strict=True):
            if cells.dtype != (dtype := self._dtypes.get(stored, cells.dtype)):
                cells = cells.astype(dtype)
            columns[name] = series_of(blank(array_of(cells), self._gaps)) if self._gaps else cells
        return pd.DataFrame(columns, copy=False)


@contextmanager
def _connection(streaming: bool) -> Iterator[Any]:
    with database.connection(streaming) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        yield connection


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        raise SumprodError(f"{path} is not readable Parquet ({cause}). Write it again.") from None


def _rows(path: Path) -> str:
    return f"FROM read_parquet({database.one_file(path)}, hive_partitioning = false)"


def _aggregate(connection: Any, path: Path, expressions: Sequence[str]) -> Any:
    with _reading(path):
        return connection.execute(f"SELECT {', '.join(expressions)} {_rows(path)}").fetchall()[0]
