"""From the text of conditions to the dict that a model takes."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sumprod.cli.messages import note
from sumprod.cli.syntax import Clause, lone_text, parse
from sumprod.errors import SumprodError
from sumprod.estimators.coding import Coding
from sumprod.estimators.conditions import Between, Not, as_event, is_point
from sumprod.estimators.numeric import level_numbers
from sumprod.table.encode import encode_value
from sumprod.table.schema import Column, Name, Schema

_ON_GAPS = (None, Not(None))
_GAPS_CURE = "If the column has any, fit with --model-missing."
_FRACTION = re.compile(r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_SPACED_DIGITS = re.compile(r"[0-9]\s+[0-9]")


def named_column(question: str, schema: Schema) -> Column | None:
    """Return the column that a question consists of, if it is only a name."""
    name = question if question in schema else lone_text(question)
    return None if name is None else schema[name]


def event(question: str, coding: Coding) -> dict[Name, Any]:
    """Return the conditions whose probability is asked for."""
    by_column = _by_column([question], coding.schema)
    for name, found in by_column.items():
        n_on_gaps = sum(condition in _ON_GAPS for condition in found)
        if n_on_gaps and not _has_gaps(name, coding):
            raise SumprodError(f"{_no_gaps(name)}, so they have no probability. {_GAPS_CURE}")
        if 0 < n_on_gaps < len(found) and None not in found:
            raise SumprodError(
                f"A question on {name!r} is about its value or about whether it is missing, not "
                "both. Move 'is not missing' to --given."
            )
    return {name: _intersection(coding.schema[name], found) for name, found in by_column.items()}


def evidence(sources: Sequence[str], coding: Coding) -> dict[Name, Any]:
    """Return the conditions that are given."""
    known = {}
    for name, found in _by_column(sources, coding.schema).items():
        condition = _intersection(coding.schema[name], found)
        if condition in _ON_GAPS and not _has_gaps(name, coding):
            note(f"{_no_gaps(name)}, so this condition changes nothing. {_GAPS_CURE}")
        else:
            known[name] = condition
    return known


def _has_gaps(name: Name, coding: Coding) -> bool:
    return coding.schema.position(name) in coding.flagged


def _no_gaps(name: Name) -> str:
    return f"The model did not learn from gaps in {name!r}"


def _by_column(sources: Sequence[str], schema: Schema) -> dict[Name, list[Any]]:
    by_column = defaultdict(list)
    for clause in (clause for source in sources for clause in parse(source)):
        column = schema.modelled[schema.position(clause.column)]
        by_column[column.name].append(_condition(clause, column))
    return by_column


def _condition(clause: Clause, column: Column) -> Any:
    values = [_value(text, column) for text in clause.values]
    condition: Any
    match clause.operator:
        case "missing":
            condition = None
        case "=":
            condition = _require_value(values[0], column)
        case "in":
            condition = [_require_value(value, column) for value in values]
        case "between":
            condition = Between(*values)
        case "<" | "<=":
            condition = Between(None, values[0], exclude_high=clause.operator == "<")
        case _:
            condition = Between(values[0], None, exclude_low=clause.operator == ">")
    return Not(condition) if clause.negated else condition


def _value(text: str, column: Column) -> Any:
    """In a condition 1.234 is a fraction, however the fitted file spelled its numbers."""
    has_numbers = column.kind in ("integer", "real") or level_numbers(column) is not None
    if has_numbers and _SPACED_DIGITS.search(text):  # (100 200) lacks a comma, and is not 100200.
        raise SumprodError(f"{text!r} is not one number. Write 1234.5, and commas in a list.")
    return float(text) if has_numbers and _FRACTION.fullmatch(text) else text


def _require_value(value: Any, column: Column) -> Any:
    """NA, or the '' of an unset shell variable, would be taken for a gap and so say nothing."""
    if math.isnan(encode_value(column, value)):
        raise SumprodError(
            f"Column {column.name!r} has no level {value!r}. For an empty cell, write 'is missing'."
        )
    return value


def _intersection(column: Column, found: list[Any]) -> Any:
    if None in found and any(condition is not None for condition in found):
        raise SumprodError(
            f"Column {column.name!r} cannot be missing and have a value. Keep one of them."
        )
    # A value that is given was seen, so it is not missing.
    valued = [condition for condition in found if condition not in _ON_GAPS] or found[:1]
    if len(valued) == 1:
        return valued[0]
    # A set is a union, so De Morgan's law gives the intersection.
    common = Not([Not(condition) for condition in valued])
    # One value of a real column can be given, but as a range it would have no probability.
    points = [condition for condition in valued if is_point(condition)]
    return points[0] if points and len(as_event(column, common)) else common
