"""First tallies. Where a learner starts matters: leaves that begin alike are slow to part."""

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.layout import CODE
from sumprod.fitting.rows import Rows
from sumprod.fitting.scaffold import Placement, Scaffold, joined
from sumprod.leaves.variables import Variables

_COLUMNS_A_TYPICAL_ROW = 20
_TYPICAL_ROWS = 512


def dilution(variables: Variables) -> float:
    """Return how many typical rows a seed needs, or on a wide table lucky leaves win every row."""
    return len(variables.domains) / _COLUMNS_A_TYPICAL_ROW


def typical_tallies(variables: Variables, rows: Rows) -> list[FloatArray]:
    """Return, for each group, the (n_members, size) tallies of an average row."""
    sample = rows.first(_TYPICAL_ROWS)
    tiles, total = list(zip(sample.cells, sample.weights(), strict=True)), sample.weights().sum()
    return [
        np.sum([weights @ variables.statistics(index, cells[own]) for cells, weights in tiles], 0)
        / max(total, 1e-9)
        for index, own in enumerate(variables.grouped)
    ]


def seed_tallies(
    scaffold: Scaffold, placement: Placement, variables: Variables, rows: Rows, rng: Generator
) -> FloatArray:
    """Give each leaf one row of its own, diluted by typical rows."""
    chosen = rng.choice(np.flatnonzero(rows.copies), (scaffold.n_leaves, len(scaffold.leaf_layers)))
    (tile, lane), blocks = np.divmod(chosen, rows.copies.shape[1]), []
    for index, typical in enumerate(typical_tallies(variables, rows)):
        members, regions = placement.members[index], placement.regions[index]
        own = rows.cells[tile[:, regions], variables.grouped[index][members], lane[:, regions]]
        blocks.append(variables.statistics(index, own) + dilution(variables) * typical[members])
    return joined(blocks)


def assigned_tallies(
    scaffold: Scaffold,
    placement: Placement,
    variables: Variables,
    cells: FloatArray,
    term: IntArray,
    unit: IntArray,
    rng: Generator,
) -> FloatArray:
    """Return the tallies when each cell goes to the leaf that is this unit of this term."""
    leaves, found = placement.leaves, np.zeros((scaffold.n_leaves, placement.group_start[-1]))
    for column, first in enumerate(variables.first_variable[:-1].tolist()):
        for index, x in enumerate(variables.encode(column, cells[:, column], rng)):
            seen, group = ~np.isnan(x), variables.group_of[first + index]
            offset = leaves.offset[leaves.factor_start[term[seen, column]] + index]
            if variables.form[first + index] == CODE:
                np.add.at(found, (unit[seen, column], offset + x[seen].astype(np.intp)), 1)
            else:
                places = (
                    unit[seen, column, None],
                    offset[:, None] + np.arange(variables.sizes[group]),
                )
                np.add.at(found, places, variables.statistics(group, x[seen]))
    return found
