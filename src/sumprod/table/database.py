"""A DuckDB connection that touches one local file and nothing else."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def connection() -> Iterator[Any]:
    """Yield a connection that downloads no extensions and writes no scratch files."""
    import duckdb

    config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
    with duckdb.connect(config=config) as database:
        database.execute("SET enable_progress_bar = false")
        yield database


def literal(text: str) -> str:
    """Return text as a SQL string."""
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    """Return text as a SQL name."""
    return '"' + name.replace('"', '""') + '"'


def one_file(path: Path) -> str:
    """Return a SQL string that DuckDB's readers take for this file, not for a pattern or a URL."""
    return literal(glob.escape(str(path.absolute())))
