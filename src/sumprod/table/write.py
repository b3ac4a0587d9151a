"""Writing a table to a file or to standard output."""

import gzip
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd

from sumprod.errors import SumprodError
from sumprod.files import replacing
from sumprod.table import batching, database, export
from sumprod.table.export import Batch
from sumprod.table.frames import as_frame, side_by_side
from sumprod.table.overlap import write_behind
from sumprod.table.parquet_writer import write_parquet
from sumprod.table.stream import TableFile
from sumprod.table.time_axis import are_days
from sumprod.table.workbook import MAX_ROWS, write_sheet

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


def refuse_overwriting(path: str | os.PathLike[str], source: Path) -> None:
    """Refuse an output that is the table being read, or that would become a part of it."""
    output = Path(path).expanduser()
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
        target = None if path is None else stack.enter_context(replacing(Path(path).expanduser()))
        # The system's temporary folder may be small, or in memory.
        beside = target.parent if target and target.is_file() else None
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".", dir=beside)))
        names, batches = _as_batches(iter(tables))
        if target is None:
            _write_text(names, batches, sys.stdout, ",", folder)
        elif form == "xlsx":
            _write_workbook(names, batches, target)
        elif form == "parquet":
            write_parquet(names, batches, target, folder)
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
        [frame.series(i) for i in range(len(frame.names))] for frame in chain([first], frames)
    )
    return [str(name) for name in first.names], batches


def _write_workbook(names: list[str], batches: Iterable[Batch], path: Path) -> None:
    frames, n_rows = [], 0
    for columns in batches:
        frames.append(side_by_side(dict(zip(names, columns, strict=True))))
        if (n_rows := n_rows + len(columns[0])) > MAX_ROWS:
            break  # It is about to be refused.
    write_sheet(batching.joined(frames), path)


def _write_text(
    names: list[str], batches: Iterator[Batch], text: IO[str], separator: str, folder: Path
) -> None:
    first = next(batches)
    days = [
        pd.api.types.is_datetime64_dtype(column) and are_days(pd.DatetimeIndex(column))
        for column in first
    ]
    # The header is written by hand because DuckDB renames columns that differ only in case.
    quoted = (database.identifier(n) if set(n) & set(f'{separator}"\r\n') else n for n in names)
    text.write(separator.join(quoted) + "\n")
    options = f"FORMAT csv, DELIMITER {database.literal(separator)}, HEADER false"

    def write(columns: Batch) -> None:
        prepared = list(map(export.for_text, columns, days))
        query = export.selection(connection, prepared, export.numbered(len(names)))
        export.copy(connection, query, folder / "rows", options)
        with (folder / "rows").open(encoding="utf-8", newline="") as rows:
            shutil.copyfileobj(rows, text)

    with export.writing(streaming=False) as connection:
        write_behind(write, chain([first], batches))
