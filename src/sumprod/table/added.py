"""New columns beside a table's own."""

from collections.abc import Mapping
from itertools import count
from typing import Any

import pandas as pd

from sumprod.table.position import warn_once


def with_columns(table: pd.DataFrame, added: Mapping[str, Any], first: bool = False) -> Any:
    """Return the table with new columns. One whose name is taken gets a number after it."""
    taken, columns = {str(name) for name in table.columns}, {}
    for wanted, cells in added.items():
        name = wanted
        if name in taken:
            name = next(free for n in count(2) if (free := f"{wanted}_{n}") not in taken)
            message = f"The table has a column {wanted!r}, so the new one is {name!r}."
            warn_once(message, message)
        taken.add(name)
        columns[name] = cells
    new = pd.DataFrame(columns, table.index)
    return pd.concat([new, table] if first else [table, new], axis=1)
