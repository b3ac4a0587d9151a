"""Where results go: checked before the work, and never over an input."""

import io
import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

from sumprod.cli.messages import inert
from sumprod.errors import SumprodError

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".gz", ".parquet", ".pq", ".xlsx")


def check_table_output(output: Path | None, *inputs: Path) -> str:
    """Refuse an output that cannot or must not be written, and return its format."""
    from sumprod.table.write import output_format, refuse_overwriting

    if output is not None:
        check_place(output, inputs)
        for folder in filter(Path.is_dir, map(Path.expanduser, inputs)):
            refuse_overwriting(output, folder)
    return output_format(output)


def check_model_output(output: Path, table: Path) -> None:
    check_place(output, (table,))
    if output.suffix.lower() in _TABLE_SUFFIXES:
        raise SumprodError(
            f"{str(output)!r} is a name for a table, and fit writes a model. End it in .spn."
        )


def check_place(output: Path, inputs: tuple[Path, ...]) -> None:
    name, folder = repr(str(output)), output.resolve().parent
    sources = [path.expanduser() for path in inputs]
    if output.exists() and any(path.exists() and output.samefile(path) for path in sources):
        raise SumprodError(f"{name} is an input, and would be lost. Give -o another name.")
    if output.is_dir():
        raise SumprodError(f"{name} is a folder. Give -o the name of a file.")
    if output.exists() and not os.access(output, os.W_OK):
        raise SumprodError(f"{name} is read-only. Give -o another name.")
    if output.exists() and not output.is_file():  # A pipe or a device needs no folder.
        return
    if not folder.is_dir():
        raise SumprodError(f"There is no folder {str(folder)!r}. Create it, or change -o.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise SumprodError(f"Folder {str(folder)!r} cannot be written to. Give -o another.")


class _Terminal(io.TextIOBase):
    """Files and pipes get every cell as it is, but a terminal gets no escapes."""

    def __init__(self) -> None:
        self._shown = sys.stdout

    def write(self, text: str) -> int:
        return self._shown.write(inert(text))


def write(tables: Iterable[Any], output: Path | None) -> None:
    """Write a result, given as one or more batches of rows."""
    from sumprod.table.write import write_batches

    is_shown = output is None and sys.stdout.isatty()
    with redirect_stdout(_Terminal()) if is_shown else nullcontext():
        write_batches(tables, output)
