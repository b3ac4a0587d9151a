"""Some rows of some variables as sparse features, whose weighted sums give leaves' tallies.

A variable has as many slots as a leaf has tallies. The first marks a gap. The others hold x, or x
and x², or mark a code other than 0.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.compiling import entry, step

# Kinds of variable: Bernoulli, categorical, Gaussian, exponential, and Poisson or binomial.
BIT, LEVEL, BELL, DECAY, COUNT = range(5)
NOTHING = 1e-9  # rows; less is only rounding


class Features(NamedTuple):
    """A matrix of rows by slots, in compressed sparse rows."""

    kind: IntArray  # (n_variables,)
    slot_start: IntArray  # (n_variables + 1,)
    row_start: IntArray  # (n_rows + 1,)
    slot: NDArray[np.uint32]  # (n_entries,)
    value: NDArray[np.float32]  # (n_entries,)


def gather(
    x: NDArray[np.float32], rows: IntArray, variables: IntArray, kind: IntArray, start: IntArray
) -> Features:
    room = len(rows) * (len(variables) + np.count_nonzero(kind == BELL)) + 1
    entries = np.empty(room, np.uint32), np.empty(room, np.float32)
    features = Features(kind, start, np.zeros(len(rows) + 1, np.int64), *entries)
    _gather(x, rows, variables, *features)
    return features


@entry
def _gather(
    x: NDArray[np.float32],
    rows: IntArray,
    variables: IntArray,
    kind: IntArray,
    slot_start: IntArray,
    row_start: IntArray,
    slot: NDArray[np.uint32],
    value: NDArray[np.float32],
) -> None:
    at = uint64(0)
    for i in range(len(rows)):
        row = x[rows[i]]
        for j in range(len(variables)):
            cell, first = row[uint64(variables[j])], slot_start[j]
            if cell != cell:
                slot[at], value[at] = first, 1
            elif kind[j] == LEVEL:
                slot[at], value[at] = first + int(cell), 1
            else:
                slot[at], value[at] = first + 1, cell
                if kind[j] == BELL and cell != 0:
                    at += uint64(1)
                    slot[at], value[at] = first + 2, cell * cell
            at += uint64(cell != 0)  # A zero is written over, which saves a branch.
        row_start[i + 1] = at


@step
def _add_row(features: Features, row: int, weight: float, sums: FloatArray) -> None:
    for at in range(uint64(features.row_start[row]), uint64(features.row_start[row + 1])):
        sums[features.slot[at]] += weight * features.value[at]


@step
def project_row(features: Features, row: int, direction: FloatArray) -> float:
    total = 0.0
    for at in range(uint64(features.row_start[row]), uint64(features.row_start[row + 1])):
        total += direction[features.slot[at]] * features.value[at]
    return total


@step
def _complete(features: Features, weight: float, sums: FloatArray) -> None:
    """Turn the sums over rows of this total weight into tallies."""
    for j in range(len(features.kind)):
        first = features.slot_start[j]
        stop = features.slot_start[j + 1] if features.kind[j] == LEVEL else first + 1
        rest = weight
        for slot in range(first, stop):
            rest -= sums[slot]
        sums[first] = max(rest, 0.0)


@entry
def tally(features: Features, weights: FloatArray, tallies: FloatArray) -> None:
    total = 0.0
    for slot in range(len(tallies)):
        tallies[slot] = 0
    for row in range(len(weights)):
        if weights[row]:
            _add_row(features, row, weights[row], tallies)
            total += weights[row]
    _complete(features, total, tallies)
