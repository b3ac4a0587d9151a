"""Between a user's tables and conditions, and the numbered columns of a circuit."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.errors import SumprodError, warn
from sumprod.estimators.conditions import Not, as_event, is_point
from sumprod.leaves.column import Event
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.queries.evidence import Evidence
from sumprod.table.decode import decode_column, fill, new_table
from sumprod.table.encode import encode, encode_value, locate
from sumprod.table.frames import as_frame
from sumprod.table.levels import plain_level
from sumprod.table.schema import Column, Schema

_FLAG = Column("is missing", "binary", (0, 1))
_EXTRAPOLATION = 0.05  # of the range fitted


class Coding(NamedTuple):
    """A circuit's columns are the schema's modelled ones, then a flag for each of `flagged`.

    A flag is 1 where its column's cell is missing, so that the model can learn from gaps.
    """

    schema: Schema
    flagged: tuple[int, ...] = ()

    @property
    def n_modelled(self) -> int:
        return len(self.schema.modelled)

    @property
    def columns(self) -> list[Column]:
        return [*self.schema.modelled, *[_FLAG] * len(self.flagged)]

    def positions(self, column: int) -> list[int]:
        """Return a column's position, and its flag's if it has one."""
        flags = [self.n_modelled + self.flagged.index(column)] if column in self.flagged else []
        return [column, *flags]

    def cells(self, table: Any, optional: Collection[Hashable] = ()) -> FloatArray:
        cells = encode(table, self.schema, optional=optional)
        if not self.flagged:
            return cells
        sources = locate(as_frame(table), self.schema)
        absent = [sources[column] is None for column in self.flagged]
        return np.hstack([cells, np.where(absent, np.nan, np.isnan(cells[:, self.flagged]))])

    def fill(self, table: Any, cells: FloatArray) -> Any:
        return fill(table, self.schema, cells[:, : self.n_modelled])

    def new_table(self, cells: FloatArray) -> Any:
        values = cells[:, : self.n_modelled]
        for flag, column in enumerate(self.flagged, self.n_modelled):
            values[cells[:, flag] == 1, column] = np.nan
        return new_table(self.schema, values)

    def events(self, conditions: Mapping[Any, Any]) -> dict[int, Event]:
        return dict(self._read(conditions, points=False).events)

    def given(self, conditions: Mapping[Any, Any] | None) -> Evidence:
        return self._read({} if conditions is None else conditions, points=True)

    def _read(self, conditions: Mapping[Any, Any], points: bool) -> Evidence:
        if not isinstance(conditions, Mapping | pd.Series):
            raise SumprodError(
                "Conditions must be a dict such as {'sex': 'female'}, "
                f"not a {type(conditions).__name__}. For each row of a table, use distribution."
            )
        cells, events = np.full((1, self.n_modelled + len(self.flagged)), np.nan), {}
        for name, condition in conditions.items():
            position, column = self.schema.position(name), self.schema[name]
            negated = isinstance(condition, Not)
            inner = condition.condition if negated else condition
            value = encode_value(column, inner) if is_point(inner) else np.inf
            # An event is about the value, recorded or not; what is given has been seen.
            if position in self.flagged and (points or np.isnan(value)):
                is_gap = float(np.isnan(value) and not negated)
                events[self.positions(position)[1]] = np.full((1, 2), is_gap)
            elif points and inner is None:
                warn(
                    f"None leaves {column.name!r} unknown. To condition on whether it is missing, "
                    "fit a table that has such gaps with model_missing=True."
                )
            if np.isnan(value) and (points or position in self.flagged):
                continue
            if points and np.isfinite(value) and not negated:
                cells[0, position] = value
            else:
                events[position] = as_event(column, condition)
        return Evidence(cells, events)


def warn_of_extrapolation(schema: Schema, circuit: Circuit, given: Evidence) -> None:
    """Far from the training rows only the broadest leaves answer, and they know no relations."""
    for position in np.flatnonzero(~np.isnan(given.cells[0, : len(schema.modelled)])):
        leaves, x = circuit.columns[position], given.cells[:, position]
        if not isinstance(leaves, NumberLeaves) or schema.modelled[position].levels:
            continue
        least, greatest = leaves.axis.seen
        margin = _EXTRAPOLATION * (greatest - least)
        if leaves.is_stray(x)[0] or not least - margin <= x[0] <= greatest + margin:
            column = schema.modelled[position]
            first, last = map(plain_level, decode_column(column, np.array(leaves.axis.seen)))
            warn(
                f"The value given for {column.name!r} is unlike any fitted ({first} to {last}). "
                "The model does not extrapolate: the answer is vague, and says little about it."
            )
