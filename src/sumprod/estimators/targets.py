"""Reading the numeric targets of a regression, and its inputs."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError
from sumprod.table.encode import encode_series, spelling_of
from sumprod.table.frames import Frame, as_frame, plain_name
from sumprod.table.identifiers import is_numeric_identifier
from sumprod.table.infer import infer_schema
from sumprod.table.schema import Column, Name, Schema, name_key


class Targets(NamedTuple):
    values: FloatArray  # (n_rows, n_outputs), with NaN for gaps
    names: list[Name]
    is_flat: bool  # given as a vector


def read_targets(y: Any, n_rows: int, expected: Sequence[Name] | None = None) -> Targets:
    """Read a vector or a table. With `expected` names, columns are put in their order."""
    if y is None:  # scikit-learn's checks look for this wording.
        raise SumprodError("A regression requires y to be passed, but the target y is None.")
    frame, is_flat = _as_columns(y)
    if len(frame) != n_rows:
        raise SumprodError(f"X has {n_rows:,} rows but y has {len(frame):,}. Give one y a row.")
    order = list(range(len(frame.names)))
    if not order or (expected is not None and len(order) != len(expected)):
        wanted = len(expected) if expected else "at least 1"
        raise SumprodError(f"y has {len(order)} columns. Give {wanted}: one for each target.")
    keys = [name_key(name) for name in frame.names]
    if expected and frame.library != "numpy" and set(keys) == set(map(name_key, expected)):
        order = [keys.index(name_key(name)) for name in expected]
    columns = [_numbers(frame, position) for position in order]
    return Targets(np.column_stack(columns), [frame.names[at] for at in order], is_flat)


def _as_columns(y: Any) -> tuple[Frame, bool]:
    if isinstance(y, pd.Series):
        return as_frame(y.to_frame("y" if y.name is None else plain_name(y.name))), True
    if hasattr(y, "to_frame"):  # Polars
        return as_frame(y.to_frame(y.name or "y")), True
    if isinstance(y, list | tuple):
        is_flat = not any(map(pd.api.types.is_list_like, y[:1]))
    else:
        is_flat = not hasattr(y, "columns") and hasattr(y, "__array__") and np.asarray(y).ndim == 1
    if not is_flat:
        return as_frame(y), False
    cells = y if isinstance(y, list | np.ma.MaskedArray) else np.asarray(y)
    return as_frame(pd.DataFrame({"y": cells})), True


def _numbers(frame: Frame, position: int) -> FloatArray:
    name, series = frame.names[position], frame.series(position)
    if series.dtype.kind == "M":
        raise SumprodError(f"The target {name!r} holds dates. Give it as a number, such as days.")
    column = Column(name, "real", dtype="timedelta64[s]" * (series.dtype.kind == "m"))
    try:
        return np.array(encode_series(column, series, spelling_of(frame)), float)
    except SumprodError as error:
        if series.dtype.kind != "O":
            raise
        raise SumprodError(f"{error} For a target of classes, fit a classifier.") from None


def input_schema(table: Any, column_types: Any) -> Schema:
    """Return the schema of a regression's inputs.

    A density model sets 0, 1, 2, ... aside as row numbers. Here that may well be time, so it stays
    unless its name says otherwise.
    """
    schema, frame = infer_schema(table, column_types), as_frame(table)
    counters = {}
    for position, column in enumerate(schema.columns):
        if column.note == "identifier" and (series := frame.series(position)).dtype.kind in "iuf":
            spaced = 2.0 * series.dropna().to_numpy(float)  # no longer a run
            if not is_numeric_identifier(column.name, spaced):
                counters[column.name] = "integer"
    if not counters:
        return schema
    declared = column_types if isinstance(column_types, Mapping) else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # All has been said once.
        return infer_schema(table, {**declared, **counters})
