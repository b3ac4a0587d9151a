"""Reading a training table: its schema, its cells and what is known of each column."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.engine.blocks import map_blocks, split
from sumprod.errors import SumprodError, warn
from sumprod.estimators.coding import Coding
from sumprod.leaves.domain import Domain, describe, find_domain, is_foreign, wild_cells
from sumprod.table.decode import decode_column
from sumprod.table.frames import as_frame
from sumprod.table.infer import infer_schema
from sumprod.table.schema import Column, Schema, listing

_CELLS_A_TASK = 2**21
MAX_TOTAL_WEIGHT = 1e9  # Beyond it the sampler's sums would no longer be exact.


class Identifier(str):
    """As a column's type, "ignore" for a reason that the rows in hand do not show."""


class Training(NamedTuple):
    coding: Coding
    cells: FloatArray  # without the rows of weight 0
    weights: FloatArray
    domains: list[Domain]


def read_training(
    table: Any,
    sample_weight: Any,
    column_types: Any,
    model_missing: bool,
    plain: bool,
    workers: int,
) -> Training:
    schema = _with_identifiers(infer_schema(table, column_types), column_types)
    _require_columns(schema, len(as_frame(table)))
    cells = Coding(schema).cells(table)
    flagged = tuple(np.flatnonzero(np.isnan(cells).any(axis=0)).tolist()) if model_missing else ()
    if flagged:
        cells = np.hstack([cells, np.isnan(cells[:, flagged])])
    cells, weights = weighted(cells, sample_weight)

    domains = _find_domains(Coding(schema, flagged).columns, cells, weights, plain, workers)
    _report_wild(schema, domains, cells)
    notes = {
        column.name: describe(domain)
        for column, domain in zip(schema.modelled, domains, strict=False)
        if column.kind in ("integer", "real")
    }
    return Training(Coding(schema.with_notes(notes), flagged), cells, weights, domains)


def _find_domains(
    columns: Sequence[Column], cells: FloatArray, weights: FloatArray, plain: bool, workers: int
) -> list[Domain]:
    def survey(part: slice) -> list[Domain]:
        return [
            find_domain(values, weights, column.kind, len(column.levels), plain, column.ceiling)
            for values, column in zip(cells[:, part].T.copy(), columns[part], strict=True)
        ]

    parts = split(len(columns), int(np.clip(_CELLS_A_TASK // len(cells), 1, 16)))
    return [domain for found in map_blocks(survey, parts, workers) for domain in found]


def _with_identifiers(schema: Schema, column_types: Any) -> Schema:
    kinds = column_types if isinstance(column_types, Mapping) else {}
    names = {name for name, kind in kinds.items() if isinstance(kind, Identifier)}
    columns = (replace(c, note="identifier") if c.name in names else c for c in schema.columns)
    return replace(schema, columns=tuple(columns)) if names else schema


def _report_wild(schema: Schema, domains: Sequence[Domain], cells: FloatArray) -> None:
    found = []
    for column, domain, values in zip(schema.modelled, domains, cells.T, strict=False):
        if domain.axis and (wild := values[wild_cells(domain.axis, values)]).size:
            found.append(f"{decode_column(column, wild[:1])[0]} in {column.name}")
    if found:
        warn(
            "Values far from all others are taken for mistakes and not learned from, though they "
            f"are still scored: {listing(found)}."
        )


def _require_columns(schema: Schema, n_rows: int) -> None:
    if schema.modelled:
        return
    if n_rows == 1:
        raise SumprodError("The table has 1 sample (row), which is too few to learn from.")
    reasons = [f"{column.name} ({column.note or 'declared'})" for column in schema.columns]
    raise SumprodError(
        f"Every column was set aside, so there is nothing to model: {listing(reasons, 4)}. "
        "Give more rows, or declare a column's kind in column_types."
    )


def read_more(
    coding: Coding, domains: Sequence[Domain], table: Any, sample_weight: Any
) -> tuple[FloatArray, FloatArray]:
    """Return the cells and weights of more rows for a model, which must have room for them."""
    cells = coding.cells(table)
    if not len(cells):
        raise SumprodError("The table has no rows to learn from.")
    cells, weights = weighted(cells, sample_weight, least_total=1e-3)
    for column, domain, values in zip(coding.schema.modelled, domains, cells.T, strict=False):
        if (foreign := is_foreign(domain, values)).any():
            what = "a new level" if column.levels else decode_column(column, values[foreign][:1])[0]
            raise SumprodError(
                f"Column {column.name!r} has {what}, outside the values that the model was built "
                "for. Fit a new model on all the rows."
            )
    _report_wild(coding.schema, domains, cells)
    return cells, weights


def weighted(
    cells: FloatArray, sample_weight: Any, least_total: float = 1.0
) -> tuple[FloatArray, FloatArray]:
    """Return the rows that have any weight, and their weights."""
    if sample_weight is None:
        return cells, np.ones(len(cells))
    weights = checked_weights(sample_weight, len(cells))
    require_total(weights.sum(), least_total)
    return (cells, weights) if weights.all() else (cells[weights > 0], weights[weights > 0])


def checked_weights(sample_weight: Any, n_rows: int) -> FloatArray:
    try:
        weights = np.asarray(sample_weight, float)
    except (TypeError, ValueError):
        raise SumprodError("sample_weight must hold numbers: one for each row.") from None
    if weights.shape != (n_rows,):
        raise SumprodError(
            f"sample_weight has shape {weights.shape}. Give one for each of {n_rows} rows."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise SumprodError("Every sample_weight must be a finite number, and not negative.")
    return weights


def require_total(weight: float, least: float = 1.0) -> None:
    if not least <= weight <= MAX_TOTAL_WEIGHT:
        raise SumprodError(
            f"The weights add up to {weight:g}, and must not all be zero. A row of weight w "
            f"counts as w rows: keep the total between {least:g} and {MAX_TOTAL_WEIGHT:g}."
        )
