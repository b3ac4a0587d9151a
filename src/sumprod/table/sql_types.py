"""Which of DuckDB's types can share a column."""

from collections.abc import Set
from typing import Any

_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64}
INTEGERS = {u + size for u in ("", "U") for size in _BITS}
_TIMES = {"DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"}


def common_type(connection: Any, types: Set[str]) -> str:
    """Return the type that holds the values of all these, which is text if no other does."""
    if len(types) == 1:
        return next(iter(types))
    families = set(map(family, types))
    if len(families) != 1:
        return "VARCHAR"
    if families == {"number"} and not types <= INTEGERS:
        return "DOUBLE"
    union = " UNION ALL ".join(f"SELECT NULL::{found}" for found in sorted(types))
    return str(connection.sql(union).types[0])


def family(dtype: str) -> str:
    """Return one name for all the types that may be mixed."""
    if dtype in INTEGERS or dtype in ("FLOAT", "DOUBLE") or dtype.startswith("DECIMAL("):
        return "digits" if is_long_integer(dtype) else "number"
    return "time" if dtype in _TIMES else dtype


def pandas_dtype(dtype: str, has_gaps: bool) -> str:
    """Return the dtype in which DuckDB gives a whole column of integers or truths."""
    if dtype == "BOOLEAN":
        return "boolean" if has_gaps else "bool"
    name = f"UInt{_BITS[dtype[1:]]}" if dtype.startswith("U") else f"Int{_BITS[dtype]}"
    return name if has_gaps else name.lower()


def is_long_integer(dtype: str) -> bool:
    """Whether a float would lose digits of this decimal type."""
    return dtype.startswith("DECIMAL(") and dtype.endswith(",0)") and int(dtype[8:-3]) > 15
