"""From the text of conditions to the dict that a model takes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sumprod.cli.syntax import Clause, lone_text, parse
from sumprod.errors import SumprodError
from sumprod.estimators.conditions import Between, Not
from sumprod.table.schema import Column, Name, Schema

_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def named_column(question: str, schema: Schema) -> Column | None:
    """Return the column that a question consists of, if it is only a name."""
    name = question if question in schema else lone_text(question)
    return None if name is None else schema[name]


def conditions(sources: Sequence[str], schema: Schema) -> dict[Name, Any]:
    """Return what holds where all of these hold."""
    by_column: dict[Name, list[Any]] = defaultdict(list)
    for clause in (clause for source in sources for clause in parse(source)):
        column = schema[clause.column]
        by_column[column.name].append(_condition(clause, column))
    return {name: _intersection(name, found) for name, found in by_column.items()}


def _condition(clause: Clause, column: Column) -> Any:
    values = [_value(text, column) for text in clause.values]
    condition: Any
    match clause.operator:
        case "missing":
            condition = None
        case "=":
            condition = values[0]
        case "in":
            condition = values
        case "between":
            condition = Between(*values)
        case "<" | "<=":
            condition = Between(None, values[0], exclude_high=clause.operator == "<")
        case _:
            condition = Between(values[0], None, exclude_low=clause.operator == ">")
    return Not(condition) if clause.negated else condition


def _value(text: str, column: Column) -> Any:
    """In a condition 1.234 is a fraction, however the fitted file spelled its numbers."""
    is_number = column.kind in ("integer", "real") and _NUMBER.fullmatch(text)
    return float(text) if is_number else text


def _intersection(name: Name, found: list[Any]) -> Any:
    if None in found and any(condition is not None for condition in found):
        raise SumprodError(f"Column {name!r} cannot be missing and have a value. Keep one of them.")
    # Any other condition already says that the cell is not missing.
    valued = [condition for condition in found if condition not in (None, Not(None))] or found[:1]
    return valued[0] if len(valued) == 1 else Not([Not(condition) for condition in valued])
