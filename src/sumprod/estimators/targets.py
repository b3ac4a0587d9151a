"""Reading the numeric targets of a regression, and the inputs of any supervised model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError, warn
from sumprod.gp.readings import without_wild
from sumprod.table.encode import encode_series, spelling_of
from sumprod.table.frames import Frame, as_frame, plain_name
from sumprod.table.identifiers import is_numeric_identifier
from sumprod.table.numerals import is_whole
from sumprod.table.schema import Column, Name, listing, name_key


class Targets(NamedTuple):
    values: FloatArray  # (n_rows, n_outputs), with NaN for gaps
    names: list[Name]
    is_flat: bool  # given as a vector


def read_targets(y: Any, n_rows: int, expected: Sequence[Name] | None = None) -> Targets:
    """Read a vector or a table. With `expected` names, columns are put in their order."""
    if y is None:  # scikit-learn's checks look for this wording.
        raise SumprodError("A regression requires y to be passed, but the target y is None.")
    refuse_name(y)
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


def refuse_name(y: Any) -> None:
    if isinstance(y, str):
        raise SumprodError(f"y must be the target's values, not a name: table.pop({y!r:.60}).")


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
    column = Column(name, "real", dtype="timedelta64[s]" if series.dtype.kind == "m" else "")
    try:
        return np.array(encode_series(column, series, spelling_of(frame)), float)
    except SumprodError as error:
        if series.dtype.kind != "O":
            raise
        raise SumprodError(f"{error} For a target of classes, fit a classifier.") from None


def learnable(name: Name, values: FloatArray) -> tuple[FloatArray, float]:
    """Return a target with gaps for its wild values, and the resolution it was recorded at."""
    if np.isnan(values).all():
        raise SumprodError(f"The target {name!r} has no values. Give it some to learn from.")
    tame, axis = without_wild(values)
    if len(wild := values[np.isnan(tame) & ~np.isnan(values)]):
        warn(
            f"Values of the target {name!r} that are far from all others are taken for mistakes, "
            f"and not learned from: {listing(wild.tolist())}."
        )
    return tame, axis.resolution


def with_counters(table: Any, column_types: Any) -> Any:
    """Return the column types of a supervised model's inputs.

    A density model sets 0, 1, 2, ... aside as row numbers. Here that may well be time, so it stays
    unless its name says otherwise.
    """
    if not isinstance(column_types, Mapping | None):
        return column_types
    frame, declared, counters = as_frame(table), set(map(name_key, column_types or ())), {}
    for position, name in enumerate(frame.names):
        series = frame.series(position)
        if name_key(name) not in declared and series.dtype.kind in "iuf":
            values = series.dropna().to_numpy(float)
            # Doubled, the values are no longer a run.
            if (
                len(values)
                and is_whole(values)
                and is_numeric_identifier(name, values) > is_numeric_identifier(name, 2 * values)
            ):
                counters[name] = "integer"
    return {**(column_types or {}), **counters} if counters else column_types
