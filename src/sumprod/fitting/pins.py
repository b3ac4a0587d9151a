"""Indicator leaves in a structure whose other leaves are sampled: they have nothing to learn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.circuit import Terms
from sumprod.circuit.layers import ranges
from sumprod.engine.layout import BINARY
from sumprod.fitting.scaffold import Placement
from sumprod.leaves.column import ColumnLeaves
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.leaves.variables import Variables

_LOG_NEVER = -1e3  # Finite, because a binary leaf's two parameters are added up.


def find_indicators(leaves: LevelLeaves) -> tuple[IntArray, IntArray]:
    """Return the leaves that allow one level only, and that level."""
    # A learned column that has met one level only is not certain of it.
    can_tell = leaves.n_levels > 1 or leaves.log_unseen == -np.inf
    allowed = leaves.probabilities > 0
    found = np.flatnonzero((allowed.sum(axis=1) == 1) & can_tell)
    return found, allowed[found].argmax(axis=1)


def pinned_parameters(
    pins: IntArray, placement: Placement, variables: Variables
) -> tuple[IntArray, FloatArray]:
    """Return the flat places of indicators' parameters, and their values."""
    (term, unit, level), leaves = pins.T, placement.leaves
    factor = leaves.factor_start[term]
    variable = leaves.variable[factor]
    size = np.array(variables.sizes)[variables.group_of[variable]]
    code = ranges(0 * size, size)
    values = np.where(code == np.repeat(level, size), 0, _LOG_NEVER)
    slopes = np.flatnonzero(np.repeat(variables.form[variable] == BINARY, size) & (code == 1))
    values[slopes] -= values[slopes - 1]
    return ranges(leaves.offset[factor] + unit * leaves.stride[factor], size), values


def with_indicators(
    columns: Sequence[ColumnLeaves], terms: Terms, pins: IntArray
) -> tuple[ColumnLeaves, ...]:
    found, (term, unit, level) = list(columns), pins.T
    for column in np.unique(terms.column[term]).tolist():
        leaves, own = columns[column], terms.column[term] == column
        assert isinstance(leaves, LevelLeaves)
        table = leaves.probabilities.copy()
        table[terms.first_leaf[term[own]] + unit[own]] = level[own, None] == np.arange(
            leaves.n_levels
        )
        found[column] = replace(leaves, probabilities=table)
    return tuple(found)
