"""The weights of a table's rows, which are given as numbers or as the name of a column."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.estimators.training import checked_weights
from sumprod.table.encode import encode_series, spelling_of
from sumprod.table.frames import as_frame
from sumprod.table.schema import Schema


def weights_of(table: Any, weights: Any) -> FloatArray | None:
    if not isinstance(weights, str):
        return weights
    frame = as_frame(table)
    names = Schema.of_names(frame.names)
    found = encode_series(names[weights], frame.series(names.position(weights)), spelling_of(frame))
    return checked_weights(found, len(frame))


def weighted_rows(table: Any, weights: Any) -> IntArray:
    """Return the positions of the rows that have any weight."""
    found = weights_of(table, weights)
    return np.arange(len(table)) if found is None else np.flatnonzero(found)


def ignoring_weights(column_types: Any, table: Any, weights: Any) -> Any:
    """Return column types that set a column of weights aside."""
    if not isinstance(weights, str):
        return column_types
    names = as_frame(table).names
    if not isinstance(column_types, Mapping | None):
        column_types = dict.fromkeys(names, column_types)
    return {**(column_types or {}), Schema.of_names(names)[weights].name: "ignore"}
