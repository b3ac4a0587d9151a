"""Where results go: checked before the work, and never over an input."""

import io
import os
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sumprod
from sumprod.cli.messages import inert, note
from sumprod.errors import SumprodError

if TYPE_CHECKING:
    import pandas as pd

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".gz", ".parquet", ".pq", ".xlsx")


def check_table_output(output: Path | None, *inputs: Path) -> str:
    """Refuse an output that cannot or must not be written, and return its format."""
    from sumprod.table.write import output_format

    if output is not None:
        _check_place(output, inputs)
    return output_format(output)


def check_model_output(output: Path, table: Path) -> None:
    _check_place(output, (table,))
    if output.suffix.lower() in _TABLE_SUFFIXES:
        raise SumprodError(
            f"{str(output)!r} is a name for a table, and fit writes a model. End it in .spn."
        )


def _check_place(output: Path, inputs: tuple[Path, ...]) -> None:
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


def with_columns(table: "pd.DataFrame", added: Mapping[str, Any], first: bool = False) -> Any:
    """Return the table with new columns. One whose name is taken gets a number after it."""
    import pandas as pd

    taken, columns = {str(name) for name in table.columns}, {}
    for wanted, cells in added.items():
        name = wanted
        if name in taken:
            name = next(free for n in count(2) if (free := f"{wanted}_{n}") not in taken)
            note(f"The table has a column {wanted!r}, so the new one is {name!r}.")
        taken.add(name)
        columns[name] = cells
    new = pd.DataFrame(columns, table.index)
    return pd.concat([new, table] if first else [table, new], axis=1)


def write(table: Any, output: Path | None) -> None:
    """Write a result. Files and pipes get every cell as it is; a terminal gets no escapes."""
    if output is None and sys.stdout.isatty():
        with redirect_stdout(io.StringIO()) as text:
            sumprod.write_table(table)
        sys.stdout.write(inert(text.getvalue()))
    else:
        sumprod.write_table(table, output)
