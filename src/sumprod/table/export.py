"""Handing a table's columns to DuckDB, to be written as text or as Parquet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sumprod.table import database
from sumprod.table.frames import side_by_side
from sumprod.table.numerals import EXACT_LIMIT, is_whole

Batch = list[pd.Series]  # The columns of some rows.
# A column as DuckDB can scan it, and the SQL to select it with.
Prepared = tuple[pd.Series, str]


def for_parquet(column: pd.Series) -> Prepared:
    """Keep a column's type if Parquet has it, and else make it text."""
    column = _plain(column)
    if column.dtype.kind != "O":
        return column, "{0}"
    content = pd.api.types.infer_dtype(column)
    if content in ("boolean", "integer", "floating", "date", "datetime", "decimal", "time"):
        return column, "{0}"
    return _as_text(column)


def for_text(column: pd.Series, as_days: bool) -> Prepared:
    """Spell each cell in a way that depends on no other; `as_days` leaves out 00:00:00."""
    column = _plain(column)
    if column.dtype.kind == "f":
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        if is_whole(values):
            return column, "{0}::BIGINT"
        if not (np.floor(values) == values).any():
            return column, "{0}"
        whole = f"{{0}} = floor({{0}}) AND abs({{0}}) < {EXACT_LIMIT}"
        return column, f"CASE WHEN {whole} THEN {{0}}::BIGINT::VARCHAR ELSE {{0}}::VARCHAR END"
    if column.dtype.kind == "M":
        if column.dt.tz is not None:
            return _as_text(column)
        as_day = "CASE WHEN {0} = {0}::DATE THEN {0}::DATE::VARCHAR ELSE {0}::VARCHAR END"
        return column, as_day if as_days else "{0}"
    if column.dtype.kind == "m":
        return for_text(column.dt.total_seconds(), as_days)
    return _as_text(column) if column.dtype.kind == "O" else (column, "{0}")


def _plain(column: pd.Series) -> pd.Series:
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    return pd.Series(np.asarray(column)) if is_categorical else column


def _as_text(column: pd.Series) -> Prepared:
    if pd.api.types.infer_dtype(column) not in ("string", "empty"):
        column = column.astype(object).map(_spelled, na_action="ignore")
    return column, "{0}::VARCHAR"


def _spelled(cell: Any) -> str:
    return str(cell).lower() if isinstance(cell, bool | np.bool_) else str(cell)


def selection(connection: Any, columns: Sequence[Prepared], names: Sequence[str]) -> str:
    """Return a query for the columns under these names. It holds until the next such query."""
    frame = side_by_side({f"c{i}": cells for i, (cells, _) in enumerate(columns)})
    connection.register("cells", frame)
    selected = (
        f"{sql.format(f'c{i}')} AS {database.identifier(name)}"
        for i, ((_, sql), name) in enumerate(zip(columns, names, strict=True))
    )
    return f"SELECT {', '.join(selected)} FROM cells"


def numbered(n_columns: int) -> list[str]:
    """Return names for columns whose own names are written later."""
    return [f"v{i}" for i in range(n_columns)]


def copy(connection: Any, query: str, path: Path, options: str) -> None:
    """Write a query's result to a file."""
    target = database.literal(str(path.absolute()))
    connection.execute(f"COPY ({query}) TO {target} ({options}, USE_TMP_FILE false)")


@contextmanager
def writing(streaming: bool) -> Iterator[Any]:
    """Yield a connection whose failures to write are `OSError`s."""
    import duckdb

    try:
        with database.connection(streaming) as connection:
            # There is nothing to optimise, and trying takes half a minute on 20,000 columns.
            connection.execute("PRAGMA disable_optimizer")
            yield connection
    except duckdb.IOException as error:
        raise OSError(str(error).splitlines()[0]) from None
