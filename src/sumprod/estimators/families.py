"""The `leaves` parameter: which plug-in family each column of a table gets."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sumprod.arrays import FloatArray
from sumprod.checks import require_choice
from sumprod.errors import SumprodError
from sumprod.estimators.coding import Coding
from sumprod.estimators.training import Training, read_training, weighted
from sumprod.leaves.domain import Domain, wild_cells
from sumprod.leaves.parametric import (
    KINDS,
    MOST_COUNT,
    Choice,
    Parametric,
    plain_domain,
    usual_choice,
)
from sumprod.table.frames import Frame, as_frame
from sumprod.table.infer import infer_schema
from sumprod.table.schema import Column, name_key

_LOOKED_AT = 1000  # cells of a column of objects, to tell numbers from text
_FAR = 100  # median deviations


def read_parametric(
    table: Any, sample_weight: Any, column_types: Any, leaves: Any, workers: int
) -> tuple[Training, Parametric]:
    """Read a table. `leaves` is a family for every column of numbers, or a dict of them by column.

    "auto" follows the column, with its bounds, skew and point masses. A named family is plain.
    """
    frame = as_frame(table)
    names, named = frame.names, _named(leaves, frame)
    if named and isinstance(column_types, str):
        column_types = dict.fromkeys(names, column_types)
    if named and isinstance(column_types, Mapping | None):
        declared = {name_key(name): kind for name, kind in (column_types or {}).items()}
        column_types = {key: KINDS[family] for key, family in named.items()} | declared
        named = _undeclared(named, column_types, isinstance(leaves, Mapping))
    if named and all(name_key(n) in named or _is_aside(column_types, n) for n in names):
        # A survey would find nothing that a plain family can use.
        coding = Coding(infer_schema(table, column_types))
        training = Training(coding, *weighted(coding.cells(table), sample_weight), [])
    else:
        training = read_training(table, sample_weight, column_types, False, False, workers)

    schema, cells = training.coding.schema, training.cells
    family_of = {schema.position(key): family for key, family in named.items()}
    for j in family_of if training.domains else ():  # The survey has warned of these values.
        if axis := training.domains[j].axis:
            cells[wild_cells(axis, cells[:, j]), j] = np.nan
    trials = 0.0
    if leaves == "binomial":  # One scale for all, such as an image's 0 to 255.
        trials = min(float(np.nanmax(cells[:, list(family_of)], initial=1)), MOST_COUNT)
    domains, choices = [], []
    for j, column in enumerate(schema.modelled):
        family = family_of.get(j)
        own = fitted_domain(family, column, cells[:, j], trials) if family else training.domains[j]
        domains.append(own)
        choices.append(Choice(family) if family else usual_choice(own))
    if named:
        noted = (replace(c, note=named.get(name_key(c.name), c.note)) for c in schema.columns)
        training = training._replace(coding=Coding(replace(schema, columns=tuple(noted))))
    return training._replace(domains=domains), Parametric(domains, choices)


def _named(leaves: Any, frame: Frame) -> dict[str, str]:
    """Return the families that are not "auto", by `name_key`."""
    by_name = leaves if isinstance(leaves, Mapping) else dict.fromkeys(frame.names, leaves)
    for family in by_name.values():
        require_choice("leaves", family, ("auto", *KINDS))
    if isinstance(leaves, str) and leaves != "auto":
        numbers = [name for j, name in enumerate(frame.names) if _has_numbers(frame.series(j))]
        by_name = dict.fromkeys(numbers or frame.names, leaves)  # With none, reading says why.
    return {name_key(name): family for name, family in by_name.items() if family != "auto"}


def _has_numbers(series: pd.Series) -> bool:
    if series.dtype.kind in "biufmM":
        return series.dtype.kind in "biuf"
    first = series.dropna().iloc[:_LOOKED_AT].astype(object)
    return bool(pd.to_numeric(first, errors="coerce").notna().all())


def _is_aside(kinds: Any, name: Any) -> bool:
    return isinstance(kinds, Mapping) and str(kinds.get(name_key(name))) == "ignore"


def _undeclared(named: dict[str, str], kinds: Mapping[str, Any], singly: bool) -> dict[str, str]:
    """A family for every column passes over those that are declared to be of another kind."""
    wanted = {key: family for key, family in named.items() if not _is_aside(kinds, key)}
    found = {key: family for key, family in wanted.items() if str(kinds[key]) == KINDS[family]}
    if len(found) < len(wanted) and (singly or not found):
        key = next(key for key in wanted if key not in found)
        raise SumprodError(
            f"Column {key!r} is declared {kinds[key]!r:.40}, but {wanted[key]} leaves take "
            f"{KINDS[wanted[key]]!r}. Change column_types or leaves."
        )
    return found


def fitted_domain(family: str, column: Column, cells: FloatArray, trials: float = 0) -> Domain:
    """Return the plain domain of a family, scaled to a column's cells, which it must allow."""
    cells = cells[~np.isnan(cells)]
    cells = cells if len(cells) else np.zeros(1)
    least, greatest, counted = cells.min(), cells.max(), KINDS[family] == "integer"
    most = trials or (MOST_COUNT if counted else np.inf)
    if family != "gaussian" and (least < 0 or greatest > most or (counted and (cells % 1).any())):
        wanted = f"whole numbers from 0 to {most:,.0f}" if counted else "numbers from 0 up"
        raise SumprodError(
            f"Column {column.name!r} has values from {least:g} to {greatest:g}, but {family} "
            f"leaves take {wanted}. Choose other leaves for it."
        )
    if family == "binomial":
        greatest = max(trials, greatest, 1)
    spread = cells.mean() if family == "exponential" else cells.std()
    centre, middle = cells.mean().clip(least, greatest), np.median(cells)
    if family == "gaussian" and abs(centre - middle) > _FAR * np.median(abs(cells - middle)) > 0:
        centre = middle  # Squares about so far a mean would lose the bulk's variance to rounding.
    return plain_domain(family, *map(float, (least, greatest, centre, spread or 1.0)))
