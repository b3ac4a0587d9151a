"""What the command line, pictures and the report ask of a regressor or a classifier."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from sumprod.errors import SumprodError
from sumprod.table.schema import listing, name_key


def is_supervised(model: Any) -> bool:
    """Whether the model was fitted to predict targets, and not as a density."""
    return hasattr(model, "target_names_")


def target_position(model: Any, target: Hashable) -> int:
    keys = [name_key(name) for name in model.target_names_]
    if name_key(target) not in keys:
        raise SumprodError(
            f"The model predicts {listing(model.target_names_)}, not {target!r}. Name one of those."
        )
    return keys.index(name_key(target))


def without_targets(model: Any, table: Any) -> Any:
    """Drop the targets from a table, or the model would warn of columns that it lacks."""
    if not (is_supervised(model) and isinstance(table, pd.DataFrame)):
        return table
    keys = {name_key(name) for name in model.target_names_}
    return table[[name for name in table if name in model.schema_ or name_key(name) not in keys]]
