"""Writing a table to a file or to standard output."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sumprod.errors import SumprodError
from sumprod.files import replacing
from sumprod.table import database
from sumprod.table.dates import step_of
from sumprod.table.frames import as_frame
from sumprod.table.numerals import is_whole
from sumprod.table.workbook import write_sheet

_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".data": ",", ".tsv": "\t", ".tab": "\t"}


def output_format(path: str | os.PathLike[str] | None) -> str:
    """Return "text", "parquet" or "xlsx" for a path, or refuse its suffix."""
    suffix = _suffix(path)
    if suffix in _SEPARATORS:
        return "text"
    if suffix in (".parquet", ".pq", ".xlsx") and not _is_gzip(path):
        return "xlsx" if suffix == ".xlsx" else "parquet"
    raise SumprodError(
        f"Cannot write {path}. End its name in .csv, .tsv, .csv.gz, .parquet or .xlsx."
    )


def _suffix(path: str | os.PathLike[str] | None) -> str:
    return Path(Path(path or "").name.lower().removesuffix(".gz")).suffix


def _is_gzip(path: str | os.PathLike[str] | None) -> bool:
    return Path(path or "").suffix.lower() == ".gz"


def write_table(table: Any, path: str | os.PathLike[str] | None = None) -> None:
    """Write a table, without its index, in the format of the suffix. None is CSV on stdout."""
    form = output_format(path)
    frame = as_frame(table)
    names = [str(name) for name in frame.names]
    if not names:
        raise SumprodError("The table has no columns, so there is nothing to write.")
    columns = [frame.series(i).reset_index(drop=True) for i in range(len(names))]
    if path is None:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder, "table.csv")
            _write_text(names, columns, scratch, ",", "none")
            with scratch.open(encoding="utf-8", newline="") as text:
                shutil.copyfileobj(text, sys.stdout)
        return
    with replacing(path) as scratch:
        if form == "xlsx":
            write_sheet(pd.DataFrame(dict(zip(names, columns, strict=True))), scratch)
        elif form == "parquet":
            _copy(names, [_for_parquet(column) for column in columns], scratch, "FORMAT parquet")
        else:
            compression = "gzip" if _is_gzip(path) else "none"
            _write_text(names, columns, scratch, _SEPARATORS[_suffix(path)], compression)


def _write_text(
    names: list[str], columns: list[pd.Series], path: Path, separator: str, compression: str
) -> None:
    # The header is written by hand because DuckDB renames columns that differ only in case.
    header = separator.join(
        database.identifier(name) if set(name) & set(f'{separator}"\r\n') else name
        for name in names
    )
    options = f"FORMAT csv, DELIMITER {database.literal(separator)}, COMPRESSION {compression}"
    if len(columns[0]) == 0:
        _copy(names, [_for_text(column) for column in columns], path, options)
        return
    options += f", HEADER false, PREFIX {database.literal(header + chr(10))}, SUFFIX '\n'"
    _copy(None, [_for_text(column) for column in columns], path, options)


def _for_parquet(column: pd.Series) -> tuple[pd.Series, str]:
    """Return a column as DuckDB can scan it, and the SQL to select it with."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column))
    if column.dtype.kind != "O":
        return column, "{}"
    content = pd.api.types.infer_dtype(column)
    if content in ("string", "empty"):
        return column, "{}::VARCHAR"
    if content in ("boolean", "integer", "floating", "date", "datetime", "decimal", "time"):
        return column, "{}"
    return column.astype(object).map(str, na_action="ignore"), "{}::VARCHAR"


def _for_text(column: pd.Series) -> tuple[pd.Series, str]:
    column, sql = _for_parquet(column)
    if column.dtype.kind == "f":
        if is_whole(column.to_numpy(dtype=np.float64, na_value=np.nan)):
            return column, "{}::BIGINT"
        return column, "regexp_replace({}::VARCHAR, '[.]0$', '')"
    if column.dtype.kind == "M":
        if column.dt.tz is not None:
            return column.astype(str).where(column.notna()), "{}::VARCHAR"
        return column, "{}::DATE" if step_of(pd.DatetimeIndex(column)) == "D" else sql
    if column.dtype.kind == "m":
        return _for_text(column.dt.total_seconds())
    return column, sql


def _copy(
    names: list[str] | None, columns: list[tuple[pd.Series, str]], path: Path, options: str
) -> None:
    import duckdb

    frame = pd.DataFrame({f"c{i}": cells for i, (cells, _) in enumerate(columns)}, copy=False)
    selected = ", ".join(
        f"{sql.format(f'c{i}')} AS {database.identifier(names[i]) if names else f'v{i}'}"
        for i, (_, sql) in enumerate(columns)
    )
    target = database.literal(str(path.absolute()))
    try:
        with database.connection() as connection:
            connection.register("cells", frame)
            connection.execute(
                f"COPY (SELECT {selected} FROM cells) TO {target} ({options}, USE_TMP_FILE false)"
            )
    except duckdb.IOException as error:
        raise OSError(str(error).splitlines()[0]) from None
