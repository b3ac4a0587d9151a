"""Encoding a NumPy array of numbers with no Python loop over its columns."""

from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.engine.blocks import split
from sumprod.table.position import refuse_infinite
from sumprod.table.schema import Column, Schema

_BLOCK_CELLS = 1 << 16  # They stay in cache from one step to the next.
_SMALL = 1000  # Integers below it are equal at every precision.


class _Plan(NamedTuple):
    sources: IntArray  # (n_modelled,) where each modelled column is in the array
    paired: IntArray  # the modelled columns whose levels are two small integers
    first: FloatArray  # the number that has code 0 in each of those
    second: FloatArray  # the number that has code 1
    others: dict[int, int]  # the source of each other column that does not encode as itself
    is_plainly_binary: bool  # every column has the levels 0 and 1


def encode_numbers(array: np.ndarray, schema: Schema) -> tuple[FloatArray, dict[int, int]]:
    """Return the matrix, and the source of each of its columns that is still to be encoded."""
    if "plan" not in schema.cache:
        schema.cache["plan"] = _plan(schema)
    plan: _Plan = schema.cache["plan"]
    matrix = np.empty((len(array), len(plan.sources)))
    every_column = len(plan.sources) == array.shape[1]
    for part in split(len(array), max(1, _BLOCK_CELLS // array.shape[1])):
        rows, block = array[part], matrix[part]
        block[:] = rows if every_column else rows.take(plan.sources, axis=1)
        if plan.is_plainly_binary and _holds_only_bits(rows if every_column else block):
            continue
        if np.isinf(block).any():
            j = int(np.isinf(block).any(axis=0).argmax())
            refuse_infinite(schema.modelled[j].name, block[:, j], part.start)
        if len(plan.paired):
            cells = block.take(plan.paired, axis=1)
            codes = 2.0 - 2.0 * (cells == plan.first) - (cells == plan.second)
            codes[np.isnan(cells)] = np.nan
            block[:, plan.paired] = codes
    return matrix, plan.others


def _plan(schema: Schema) -> _Plan:
    sources = np.flatnonzero([column.kind != "ignore" for column in schema.columns])
    pairs, others = {}, {}
    for j, column in enumerate(schema.modelled):
        if _is_small_pair(column):
            pairs[j] = column.levels
        elif column.levels or column.kind == "datetime":
            others[j] = int(sources[j])
    first, second = np.array(list(pairs.values()), dtype=np.float64).reshape(-1, 2).T
    is_plain = len(pairs) == len(sources) and set(pairs.values()) == {(0, 1)}
    return _Plan(sources, np.array(list(pairs), np.intp), first, second, others, is_plain)


def _is_small_pair(column: Column) -> bool:
    levels = column.levels
    return len(levels) == 2 and all(isinstance(x, int) and abs(x) < _SMALL for x in levels)


def _holds_only_bits(cells: np.ndarray) -> bool:
    """Whether every cell is 0, 1 or missing."""
    if cells.dtype.kind in "bu":
        return cells.max() <= 1
    return not ((cells != 0) & (cells != 1) & (cells == cells)).any()
