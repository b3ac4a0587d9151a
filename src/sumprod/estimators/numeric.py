"""The numbers that a column's leaves stand for: levels may be numbers too."""

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.errors import SumprodError
from sumprod.leaves.column import ColumnLeaves
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.queries.evidence import Evidence
from sumprod.queries.moments import LeafMoments
from sumprod.queries.passes import log_values, require_possible
from sumprod.table.schema import Column, Schema


def level_numbers(column: Column) -> FloatArray | None:
    """Return the levels of a column as numbers, if that is what they are."""
    if column.levels and not any(isinstance(level, str) for level in column.levels):
        return np.array(column.levels, float)
    return None


def ordering_numbers(column: Column) -> FloatArray | None:
    """Return the numbers that order a column's levels; None if its encoded values are in order."""
    numbers = level_numbers(column)
    if numbers is None and column.kind in ("binary", "category"):
        raise SumprodError(
            f"Column {column.name!r} has levels with no order, so it has no range, cdf or "
            "quantile. Ask about a set of levels, or declare it ordinal."
        )
    if numbers is not None and column.kind == "ordinal" and (np.diff(numbers) < 0).any():
        return None  # The declared order wins.
    return numbers


def leaf_moments(column: Column, leaves: ColumnLeaves) -> tuple[FloatArray, FloatArray]:
    """Return each leaf's mean and variance."""
    if not column.levels:
        assert isinstance(leaves, NumberLeaves)
        return leaves.moments
    numbers = level_numbers(column)
    if numbers is None:
        raise SumprodError(
            f"Column {column.name!r} holds levels, which have no mean. Use probabilities()."
        )
    masses = np.exp(leaves.log_point(np.arange(len(numbers))[:, None] * 1.0)).T
    mean = masses @ numbers
    return mean, np.vecdot(masses, (numbers - mean[:, None]) ** 2)


def numeric_moments(schema: Schema, circuit: Circuit, given: Evidence) -> LeafMoments:
    """Return the moments of the leaves of every column of numbers, given one row of evidence."""
    require_possible(log_values(circuit, given))
    found = {}
    for position, column in enumerate(schema.modelled):
        numbers = level_numbers(column)
        if column.kind == "datetime" or (column.levels and numbers is None):
            continue
        leaves, point = given.leaves(circuit, position), given.cells[0, position]
        if np.isnan(point):
            found[position] = leaf_moments(column, leaves)
        else:
            value = point if numbers is None else numbers[int(point)]
            found[position] = np.full(leaves.n_leaves, value), np.zeros(leaves.n_leaves)
    if not found:
        raise SumprodError("The model has no numeric columns. Try dependence().")
    return found
