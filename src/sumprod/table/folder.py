"""A folder of files as one table: which files, in which order, and what their paths say."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sumprod.errors import SumprodError
from sumprod.table.schema import Name, listing

_PARQUET = (".parquet", ".pq")
_TEXT = (".csv", ".tsv", ".tab")
# These are also the suffixes of notes, so they count only in a folder with no other table.
_PERHAPS_TEXT = (".txt", ".data")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def format_of(path: Path) -> str:
    """Return "text", "parquet" or "xlsx" for a file, or refuse its suffix."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".zip", ".json", ".jsonl", ".feather"):
        raise SumprodError(f"{path}: {suffix} files are not read. Use CSV, Parquet or xlsx.")
    return "parquet" if suffix in _PARQUET else "xlsx" if suffix in (".xlsx", ".xlsm") else "text"


def parts_of(folder: Path) -> tuple[list[Path], list[str]]:
    """Return the folder's table files with part-2 before part-10, and a note of any others."""
    found = [path for path in _visible(folder, {folder.resolve()}) if path.stat().st_size]
    files = [path for path in found if _suffix(path) in _PARQUET + _TEXT]
    files = files or [path for path in found if _suffix(path) in _PERHAPS_TEXT]
    if not files:
        raise SumprodError(f"Folder {str(folder)!r} has no .csv, .tsv or .parquet file with rows.")
    for path in files:
        if format_of(path) != format_of(files[0]):
            raise SumprodError(
                f"Folder {str(folder)!r} has both Parquet and text files ({files[0].name}, "
                f"{path.name}). Keep one table in a folder."
            )
    others = sorted(path.name for path in set(found).difference(files))
    notes = [f"{folder}: left out {listing(others, 3)}, as no part of the table."] if others else []
    return files, notes


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _visible(folder: Path, visited: set[Path]) -> Iterator[Path]:
    for name in sorted(os.listdir(folder), key=_natural):
        path = folder / name
        if name.startswith(".") or (name.startswith("_") and "=" not in name):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in visited:  # A link may lead back up.
            visited.add(path.resolve())
            yield from _visible(path, visited)


def _natural(name: str) -> tuple[list[Any], str]:
    pieces = re.split(r"([0-9]+)", name)
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], name


def partitions_of(folder: Path, files: Sequence[Path]) -> dict[Name, list[str]]:
    """Return, for folders named as in year=2024, each such column's cell for each file."""
    cells = []
    for path in files:
        pieces = [piece.partition("=") for piece in path.relative_to(folder).parts[:-1]]
        cells.append({unquote(key): unquote(text) for key, equals, text in pieces if equals})
        require_same_names(files[0], cells[0], path, cells[-1])
    return {key: [own[key].replace(_NO_PARTITION, "") for own in cells] for key in cells[0]}


def require_same_names(
    first: Path, expected: Collection[Any], path: Path, names: Collection[Any]
) -> None:
    """Refuse a file whose columns are not those of the first, in any order."""
    for one, other, odd in (
        (first, path, [name for name in expected if name not in names]),
        (path, first, [name for name in names if name not in expected]),
    ):
        if odd:
            raise SumprodError(
                f"{one} has columns that {other} lacks: {listing(odd, 3)}. The files of a folder "
                "must have the same columns."
            )
