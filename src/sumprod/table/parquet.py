"""Reading Parquet files."""

from pathlib import Path

import pandas as pd

from sumprod.errors import SumprodError
from sumprod.table import database
from sumprod.table.layout import is_numbered
from sumprod.table.schema import Name


def read_parquet(path: Path) -> dict[Name, pd.Series]:
    """Return the file's columns. Times with a zone come back in UTC, which is all it keeps."""
    import duckdb

    source = f"read_parquet({database.one_file(path)}, hive_partitioning = false)"
    try:
        with database.connection() as connection:
            connection.execute("SET TimeZone = 'UTC'")
            relation = connection.sql(f"FROM {source}")
            selected = [
                # As floats, long account numbers would lose digits.
                f"{name}::VARCHAR AS {name}" if _is_long_integer(str(dtype)) else name
                for name, dtype in zip(
                    map(database.identifier, relation.columns), relation.types, strict=True
                )
            ]
            frame = relation.project(", ".join(selected)).df()
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        raise SumprodError(f"{path} is not readable Parquet ({cause}). Write it again.") from None
    # pandas stores an unnamed index under this name.
    frame = frame.drop(columns="__index_level_0__", errors="ignore")
    if is_numbered(list(frame.columns)):
        frame.columns = pd.RangeIndex(frame.shape[1])
    return {name: frame[name] for name in frame.columns}


def _is_long_integer(dtype: str) -> bool:
    return dtype.startswith("DECIMAL(") and dtype.endswith(",0)") and int(dtype[8:-3]) > 15
