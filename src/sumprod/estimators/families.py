"""The `leaves` parameter: which plug-in family each column of a table gets."""

from collections.abc import Hashable, Iterable, Mapping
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
from sumprod.table.schema import Column, listing, name_key

_LOOKED_AT = 1000  # cells of a column of objects, to tell numbers from text
_FAR = 100  # median deviations between the median and a mean that outliers have carried off


def read_parametric(
    table: Any, sample_weight: Any, column_types: Any, leaves: Any, workers: int
) -> tuple[Training, Parametric]:
    """Read a table. `leaves` is a family for every column of numbers, or a dict of them by column.

    "auto" follows the column, with its bounds, skew and point masses. A named family is plain.
    """
    frame = as_frame(table)
    if named := _named_families(leaves, frame):
        declared = declared_kinds(column_types, frame.names)
        named = _agreeing(named, declared, strictly=isinstance(leaves, Mapping))
        column_types = {key: KINDS[family] for key, family in named.items()} | declared
    if named and all(
        key in named or _is_aside(column_types, key) for key in map(name_key, frame.names)
    ):
        # A survey would find nothing that a plain family can use.
        coding = Coding(infer_schema(table, column_types))
        training = Training(coding, *weighted(coding.cells(table), sample_weight), [])
    else:
        training = read_training(table, sample_weight, column_types, False, False, workers)
    if not named:
        return training, Parametric(training.domains, [*map(usual_choice, training.domains)])
    return _with_families(training, named, share_trials=leaves == "binomial")


def _with_families(
    training: Training, named: Mapping[str, str], share_trials: bool
) -> tuple[Training, Parametric]:
    """Give named families their plain domains. `training` has none if all are named."""
    schema, cells = training.coding.schema, training.cells
    family_of = {schema.position(key): family for key, family in named.items()}
    for j, surveyed in enumerate(training.domains):
        if j in family_of and surveyed.axis:  # The survey has warned that these are left out.
            cells[wild_cells(surveyed.axis, cells[:, j]), j] = np.nan
    trials = 0.0
    if share_trials:  # One scale for all, such as an image's 0 to 255.
        trials = min(float(np.nanmax(cells[:, list(family_of)], initial=1)), MOST_COUNT)
    domains, choices = [], []
    for j, column in enumerate(schema.modelled):
        family = family_of.get(j)
        own = fitted_domain(family, column, cells[:, j], trials) if family else training.domains[j]
        domains.append(own)
        choices.append(Choice(family) if family else usual_choice(own))
    noted = (replace(c, note=named.get(name_key(c.name), c.note)) for c in schema.columns)
    coding = Coding(replace(schema, columns=tuple(noted)))
    return training._replace(coding=coding, domains=domains), Parametric(domains, choices)


def declared_kinds(column_types: Any, names: Iterable[Hashable]) -> dict[str, Any]:
    """Return `column_types` as a dict by `name_key`."""
    if not isinstance(column_types, Mapping | str | None):
        raise SumprodError("column_types must be one kind, or a dict from column to kind.")
    kinds = dict.fromkeys(names, column_types) if isinstance(column_types, str) else column_types
    return {name_key(name): kind for name, kind in (kinds or {}).items()}


def _named_families(leaves: Any, frame: Frame) -> dict[str, str]:
    """Return the families that are not "auto", by `name_key`."""
    is_by_name = isinstance(leaves, Mapping)
    for family in leaves.values() if is_by_name else [leaves]:
        require_choice("leaves", family, ("auto", *KINDS))
    if is_by_name:
        if absent := sorted(set(map(name_key, leaves)).difference(map(name_key, frame.names))):
            raise SumprodError(
                f"leaves has columns that the table lacks: {listing(absent)}. "
                f"The table has {listing(frame.names)}."
            )
        return {name_key(name): family for name, family in leaves.items() if family != "auto"}
    if leaves == "auto":
        return {}
    numbers = [name for j, name in enumerate(frame.names) if _has_numbers(frame.series(j))]
    return dict.fromkeys(
        map(name_key, numbers or frame.names), leaves
    )  # With none, reading says why.


def _has_numbers(series: pd.Series) -> bool:
    if series.dtype.kind in "biufmM":
        return series.dtype.kind in "biuf"
    first = series.dropna().iloc[:_LOOKED_AT].astype(object)
    return bool(pd.to_numeric(first, errors="coerce").notna().all())


def _is_aside(kinds: Mapping[str, Any], key: str) -> bool:
    return str(kinds.get(key)) == "ignore"


def _agreeing(named: dict[str, str], declared: Mapping[str, Any], strictly: bool) -> dict[str, str]:
    """Drop the families of columns that are declared to be of another kind.

    That is an error if none is left, or if the families were named `strictly`, column by column.
    """
    wanted = {key: family for key, family in named.items() if not _is_aside(declared, key)}
    clashes = [k for k in wanted if k in declared and str(declared[k]) != KINDS[wanted[k]]]
    if clashes and (strictly or len(clashes) == len(wanted)):
        key = clashes[0]
        raise SumprodError(
            f"Column {key!r} is declared {declared[key]!r:.40}, but {wanted[key]} leaves take "
            f"{KINDS[wanted[key]]!r}. Change column_types or leaves."
        )
    return {key: family for key, family in wanted.items() if key not in clashes}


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
