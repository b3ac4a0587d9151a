"""Checking that stored domains are sane, and are those of the schema's columns."""

from collections.abc import Sequence

import numpy as np

from sumprod.circuit.circuit import Circuit
from sumprod.leaves.axis import Axis
from sumprod.leaves.column import EVERYTHING, ColumnLeaves
from sumprod.leaves.domain import Domain
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.leaves.parametric import MOST_COUNT
from sumprod.storage.records import require
from sumprod.table.schema import MAX_LEVELS, Column

MAX_COUNT = 1e15
_NORMALISED = 1e-3  # how far from 0 the log of a leaf's whole mass may be


def check_domains(domains: Sequence[Domain], columns: Sequence[Column]) -> None:
    require(len(domains) == len(columns) > 0, "the number of columns")
    for (counts, axis), column in zip(domains, columns, strict=True):
        part = f"column {column.name!r:.60}"
        require((axis is None) == (column.kind in ("binary", "category")), f"the kind of {part}")
        n_codes = len(column.levels) if axis is None else len(axis.atoms) + 1
        in_range = ((counts >= 0) & (counts <= MAX_COUNT)).all()
        require(len(counts) == n_codes and in_range, f"the counts of {part}")
        require(axis is None or (_is_sane(axis) and _suits(axis, column)), f"the axis of {part}")


def _is_sane(axis: Axis) -> bool:
    grid, warp, atoms = axis.grid, axis.warp, axis.atoms
    rounding = 1e-9 * max(map(abs, axis.seen))
    return bool(
        np.isfinite([grid.step, grid.origin, *warp, axis.resolution, *axis.seen, *atoms]).all()
        and 0 <= grid.step <= axis.resolution
        and grid.lowest <= axis.seen[0] <= axis.seen[1] <= grid.highest
        and axis.seen[0] - rounding <= warp.centre <= axis.seen[1] + rounding
        and warp.bend > 0
        and warp.spread > 0
        and warp.start <= warp.stop
        and axis.is_listed <= len(atoms) <= MAX_LEVELS
        and (atoms[:-1] < atoms[1:]).all()
        and ((axis.seen[0] <= atoms) & (atoms <= axis.seen[1])).all()
    )


def _suits(axis: Axis, column: Column) -> bool:
    grid = axis.grid
    if column.kind not in ("integer", "ordinal"):
        return not (axis.counted or axis.is_listed)
    is_whole = (grid.step, grid.origin) == (1, 0) and not (axis.atoms % 1).any()
    names_levels = grid.lowest >= 0 and grid.highest < len(column.levels)
    return axis.counted and is_whole and (column.kind == "integer" or names_levels)


def require_computable(circuit: Circuit) -> None:
    """Numbers that are each in range can still overflow together."""
    require(all(map(_is_computable, circuit.columns)), "the leaves")
    require(np.isfinite(circuit.weights).all(), "the weights")


def _is_computable(leaves: ColumnLeaves) -> bool:
    parts = leaves.parts if isinstance(leaves, NumberLeaves) else ()
    # Queries may list every count up to a leaf's mean.
    reaches = [min(part.law.moments()[0].max(), part.greatest) for part in parts if part.is_count]
    return bool(
        max(reaches, default=0) <= 2 * MOST_COUNT
        and (abs(leaves.log_probability(EVERYTHING)) < _NORMALISED).all()
        and all((factor.parameters < np.inf).all() for factor in leaves.factors)
    )
