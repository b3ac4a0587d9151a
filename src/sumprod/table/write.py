"""Writing a table to a file or to standard output."""

import gzip
import io
import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pandas as pd

from sumprod.errors import SumprodError
from sumprod.files import replacing
from sumprod.table import batching, database, export
from sumprod.table.dates import step_of
from sumprod.table.frames import as_frame
from sumprod.table.sql_types import common_type
from sumprod.table.stream import TableFile
from sumprod.table.workbook import MAX_ROWS, write_sheet

Batch = list[pd.Series]
_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".data": ",", ".tsv": "\t", ".tab": "\t"}
_QUICK_PARQUET = "FORMAT parquet, COMPRESSION lz4, DICTIONARY_SIZE_LIMIT 0"
_ROW_GROUP_CELLS = 1 << 22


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


def refuse_overwriting(path: str | os.PathLike[str], source: Path) -> None:
    """Refuse an output that is the table being read, or that would become a part of it."""
    output = Path(path)
    if output.exists() and output.samefile(source):
        raise SumprodError(f"{str(path)!r} is an input, and would be lost. Write another file.")
    if source.is_dir() and source.resolve() in (output.parent.resolve() / output.name).parents:
        raise SumprodError(
            f"{str(path)!r} is inside the input folder, and would be read as more of its rows. "
            "Write it elsewhere."
        )


def write_table(table: Any, path: str | os.PathLike[str] | None = None) -> None:
    """Write a table, without its index, in the format of the suffix. None is CSV on stdout.

    A table from `open_table` is written a batch at a time.
    """
    if isinstance(table, TableFile) and path is not None:
        refuse_overwriting(path, table.path)
    write_batches(table.batches() if isinstance(table, TableFile) else [table], path)


def write_batches(tables: Iterable[Any], path: str | os.PathLike[str] | None = None) -> None:
    """Write one or more tables with the same columns as one, holding few of them at a time."""
    form = output_format(path)
    with ExitStack() as stack:
        target = None if path is None else stack.enter_context(replacing(path))
        # The system's temporary folder may be small, or in memory.
        beside = target.parent if target and target.is_file() else None
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".", dir=beside)))
        names, batches = _as_batches(iter(tables))
        if target is None:
            _write_text(names, batches, sys.stdout, ",", folder)
        elif form == "xlsx":
            _write_workbook(names, batches, target)
        elif form == "parquet":
            _write_parquet(names, batches, target, folder)
        else:
            file: Any = stack.enter_context(target.open("wb"))
            if _is_gzip(path):  # With no name and no time in it, one table gives one file.
                file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
            text = stack.enter_context(io.TextIOWrapper(file, "utf-8", newline=""))
            _write_text(names, batches, text, _SEPARATORS[_suffix(path)], folder)


def _as_batches(tables: Iterator[Any]) -> tuple[list[str], Iterator[Batch]]:
    frames = map(as_frame, tables)
    first = next(frames)
    if not first.names:
        raise SumprodError("The table has no columns, so there is nothing to write.")
    batches = (
        [frame.series(i).reset_index(drop=True) for i in range(len(frame.names))]
        for frame in chain([first], frames)
    )
    return [str(name) for name in first.names], batches


def _write_workbook(names: list[str], batches: Iterable[Batch], path: Path) -> None:
    frames, n_rows = [], 0
    for columns in batches:
        frames.append(pd.DataFrame(dict(zip(names, columns, strict=True))))
        if (n_rows := n_rows + len(columns[0])) > MAX_ROWS:
            break  # It is about to be refused.
    write_sheet(batching.joined(frames), path)


def _write_text(
    names: list[str], batches: Iterator[Batch], text: IO[str], separator: str, folder: Path
) -> None:
    days, batches = _columns_of_days(batches, folder)
    # The header is written by hand because DuckDB renames columns that differ only in case.
    quoted = (database.identifier(n) if set(n) & set(f'{separator}"\r\n') else n for n in names)
    text.write(separator.join(quoted) + "\n")
    options = f"FORMAT csv, DELIMITER {database.literal(separator)}, HEADER false"
    with export.writing(streaming=False) as connection:
        for columns in batches:
            prepared = [export.for_text(column, i in days) for i, column in enumerate(columns)]
            query = export.selection(connection, prepared, export.numbered(len(names)))
            export.copy(connection, query, folder / "rows", options)
            with (folder / "rows").open(encoding="utf-8", newline="") as rows:
                shutil.copyfileobj(rows, text)


def _columns_of_days(batches: Iterator[Batch], folder: Path) -> tuple[set[int], Iterator[Batch]]:
    """Return the columns whose times are all midnight. Batches wait on disk until that is known."""
    columns = next(batches)
    days = {i for i, column in enumerate(columns) if pd.api.types.is_datetime64_dtype(column)}
    n_waiting = 0
    while days := {i for i in days if step_of(pd.DatetimeIndex(columns[i])) == "D"}:
        if (following := next(batches, None)) is None:
            break
        with (folder / "waiting").open("ab") as file:
            pickle.dump(columns, file)
        columns, n_waiting = following, n_waiting + 1

    def waiting() -> Iterator[Batch]:
        with (folder / "waiting").open("rb") as file:
            yield from (pickle.load(file) for _ in range(n_waiting))

    return days, chain(waiting() if n_waiting else (), [columns], batches)


def _write_parquet(names: list[str], batches: Iterator[Batch], path: Path, folder: Path) -> None:
    """DuckDB cannot add to a Parquet file, so several batches go to files that are then joined."""
    head = list(islice(batches, 2))
    with export.writing(streaming=len(head) > 1) as connection:
        if len(head) == 1:
            query = export.selection(connection, list(map(export.for_parquet, head[0])), names)
            export.copy(connection, query, path, "FORMAT parquet")
            return
        keys, parts = export.numbered(len(names)), [folder / "types"]
        types: list[dict[bool, set[str]]] = [{True: set(), False: set()} for _ in names]
        for columns in chain(head, batches):
            query = export.selection(connection, list(map(export.for_parquet, columns)), keys)
            for own, cells, found in zip(types, columns, connection.sql(query).types, strict=True):
                own[bool(cells.notna().any())].add(str(found))
            parts.append(folder / str(len(parts)))
            export.copy(connection, query, parts[-1], _QUICK_PARQUET)
        # The first file sets the types. A batch with only gaps in a column has no say in its type.
        common = [common_type(connection, own[True] or own[False]) for own in types]
        nulls = ", ".join(
            f"NULL::{found} AS {key}" for found, key in zip(common, keys, strict=True)
        )
        export.copy(connection, f"SELECT {nulls} LIMIT 0", parts[0], "FORMAT parquet")
        named = (f"{k} AS {database.identifier(n)}" for k, n in zip(keys, names, strict=True))
        files = ", ".join(map(database.one_file, parts))
        query = f"SELECT {', '.join(named)} FROM read_parquet([{files}], hive_partitioning = false)"
        n_rows = max(2048, min(122_880, _ROW_GROUP_CELLS // len(names)))
        connection.execute("SET threads = 1")  # More would hold rows back to keep them in order.
        export.copy(connection, query, path, f"FORMAT parquet, ROW_GROUP_SIZE {n_rows}")
