"""Reading Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError
from sumprod.table import database
from sumprod.table.folder import require_same_names
from sumprod.table.layout import is_numbered
from sumprod.table.schema import Name
from sumprod.table.sql_types import INTEGERS, common_type, family, is_long_integer
from sumprod.table.typed import blank, gap_numbers

# DuckDB plans a query in time quadratic in the number of its expressions.
_COLUMNS_A_QUERY = 256


class ParquetFiles:
    """Files with the same columns. Times with a zone come back in UTC, which is all they keep."""

    def __init__(self, paths: Sequence[Path], gaps: frozenset[str]) -> None:
        self._paths, self._gaps = paths, gaps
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

    def _select(self, part: int, names: Sequence[str]) -> str:
        selected = []
        for name in names:
            sql, common = database.identifier(name), self._types[name]
            cell = sql if self._own_types[part][name] == common else f"{sql}::{common}"
            # As floats, long account numbers would lose digits.
            selected.append(f"{cell}{'::VARCHAR' if is_long_integer(common) else ''} AS {sql}")
        return f"SELECT {', '.join(selected)} {_rows(self._paths[part])}"

    def survey(self) -> int:
        """Fix the dtypes that DuckDB would choose chunk by chunk, and return the number of rows."""
        # Integers and truths change dtype with a gap, and text when it has nothing else.
        names = [
            name
            for name, found in self._types.items()
            if found in INTEGERS or found in ("BOOLEAN", "VARCHAR") or is_long_integer(found)
        ]
        with _connection(streaming=True) as connection:
            n_rows = sum(_aggregate(connection, path, ["count(*)"])[0] for path in self._paths)
            for start in range(0, len(names), _COLUMNS_A_QUERY):
                group = names[start : start + _COLUMNS_A_QUERY]
                counts = [f"count({database.identifier(name)})" for name in group]
                totals = np.sum([_aggregate(connection, p, counts) for p in self._paths], axis=0)
                for name, n_observed in zip(group, totals, strict=True):
                    self._dtypes[name] = self._dtype(connection, name, n_observed, n_rows)
        return n_rows

    def _dtype(self, connection: Any, name: str, n_observed: int, n_rows: int) -> Any:
        found = self._types[name]
        if found not in INTEGERS and found != "BOOLEAN":
            return pd.Series([""]).dtype if n_observed else object
        cells: list[Any] = [1] if n_observed == n_rows else [None]
        numbers = [number for number in gap_numbers(self._gaps) if np.isfinite(number)]
        if numbers and found != "BOOLEAN":  # These cells decide what `blank` makes of the column.
            sql = database.identifier(name)
            is_gap = f"{sql}::DOUBLE IN ({', '.join(f'{n!r}::DOUBLE' for n in numbers)})"
            asked = [f"min({sql})", f"max({sql})", f"min({sql}) FILTER ({is_gap})"]
            answers = (_aggregate(connection, path, asked) for path in self._paths)
            seen = {int(cell) for answer in answers for cell in answer if cell is not None}
            cells = [*seen, *(cell for cell in cells if cell is None)] or cells
        listed = ", ".join("NULL" if cell is None else str(cell) for cell in cells)
        column = connection.sql(f"SELECT unnest([{listed}])::{found}").df().iloc[:, 0]
        return blank(column, self._gaps).dtype

    def chunks(self, n_cells: int | None) -> Iterator[tuple[int, pd.DataFrame]]:
        """Yield each file's number and its rows, whole or about `n_cells` at a time."""
        n_rows = n_cells and max(1, n_cells // len(self.names))
        with _connection(streaming=n_cells is not None) as connection:
            for part, path in enumerate(self._paths):
                sql = self._select(part, list(self._types))
                with _reading(path):
                    for chunk in database.fetch(connection, sql, n_rows):
                        yield part, self._finished(chunk)

    def _finished(self, chunk: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for name, (stored, cells) in zip(self.names, chunk.items(), strict=True):
            dtype = self._dtypes.get(str(stored), cells.dtype)
            if cells.dtype != dtype:
                cells = cells.astype(dtype)
            columns[name] = blank(cells, self._gaps)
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
