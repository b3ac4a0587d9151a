"""A DuckDB connection that touches one local file and nothing else."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

# DuckDB plans a query in time quadratic in the number of its expressions.
MAX_EXPRESSIONS = 64
_VECTOR_ROWS = 2048
# Each thread holds a row group or a buffer of text, and a few already outrun any model.
_MAX_STREAMING_THREADS = 4


@contextmanager
def connection(streaming: bool = False) -> Iterator[Any]:
    """Yield a connection that downloads no extensions and writes no scratch files."""
    import duckdb

    config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
    if streaming:
        config["threads"] = min(os.cpu_count() or 1, _MAX_STREAMING_THREADS)
        config["enable_external_file_cache"] = False  # It would grow to the size of the file.
    with duckdb.connect(config=config) as database:
        try:
            database.execute("SET enable_progress_bar = false")
            yield database
        except RuntimeError as error:
            if str(error) != "Query interrupted":  # This is what DuckDB makes of Ctrl-C.
                raise
            raise KeyboardInterrupt from None
        finally:
            database.interrupt()  # Or closing would wait for a thread that is still at work.


def fetch(database: Any, sql: str, n_rows: int | None) -> Iterator[pd.DataFrame]:
    """Yield a query's result in order, whole or about `n_rows` at a time, and at least once."""
    if n_rows is None:
        yield database.sql(sql).df()
        return
    result, n_vectors = database.execute(sql), max(1, n_rows // _VECTOR_ROWS)
    yield result.fetch_df_chunk(n_vectors)
    while len(chunk := result.fetch_df_chunk(n_vectors)):
        yield chunk


def literal(text: str) -> str:
    """Return text as a SQL string."""
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    """Return text as a SQL name."""
    return '"' + name.replace('"', '""') + '"'


def one_file(path: Path) -> str:
    """Return a SQL string that DuckDB's readers take for this file, not for a pattern or a URL."""
    return literal(glob.escape(str(path.absolute())))
