"""Which cells make a row odd, and in words, what the rest of the row suggests in their place."""

from typing import Any

import numpy as np

from sumprod.arrays import BoolArray, FloatArray, IntArray
from sumprod.estimators.display import percent, range_text, value_text
from sumprod.queries.evidence import Evidence
from sumprod.queries.passes import leaf_weights
from sumprod.queries.quantiles import Inverter
from sumprod.queries.rows import score, surprise
from sumprod.table.decode import decode_column
from sumprod.table.schema import Column

_RANGE = np.array([0.05, 0.95])


def is_possible(model: Any, cells: FloatArray) -> BoolArray:
    """A circuit built by hand may give a row no probability, and nothing follows from that."""
    with model._running("Scoring") as runner:
        return score(model.circuit_, Evidence(cells), runner) > -np.inf


def cell_surprises(model: Any, cells: FloatArray) -> FloatArray:
    """Return `model.surprise` of encoded rows, with NaN throughout a row that is impossible."""
    possible, surprises = is_possible(model, cells), np.full(cells.shape, np.nan)
    with model._running("Checking cells") as runner:
        surprises[possible] = surprise(model.circuit_, cells[possible], runner)
    return surprises[:, : model._coding.n_modelled]


def suggestions(model: Any, cells: FloatArray, positions: IntArray) -> np.ndarray:
    """Return, for column `positions[i]` of row i, its likeliest level or its 90% range.

    One pass serves all the columns that a block of rows asks about.
    """
    circuit, columns = model.circuit_, model.schema_.modelled
    texts, by_column = np.empty(len(cells), object), np.argsort(positions, kind="stable")

    def task(block: slice) -> None:
        rows = by_column[block]
        asked = np.unique(positions[rows]).tolist()
        found = leaf_weights(circuit, Evidence(cells[rows]), asked)
        for position, weights in zip(asked, found, strict=True):
            own, leaves = positions[rows] == position, circuit.columns[position]
            texts[rows[own]] = _in_words(columns[position], leaves, weights[own])

    n_outputs = circuit.n_leaves // 4 + max(len(column.levels) for column in columns)
    with model._running("Explaining") as runner:
        runner.map(circuit, len(cells), task, n_outputs)
    return texts


def _in_words(column: Column, leaves: Any, weights: FloatArray) -> list[str]:
    if column.levels:
        chances = weights @ np.exp(leaves.log_point(np.arange(len(column.levels))[:, None] * 1.0)).T
        return [
            f"{value_text(column, column.levels[code])} ({percent(chance)} likely)"
            for code, chance in zip(chances.argmax(axis=1), chances.max(axis=1), strict=True)
        ]
    lows, highs = (decode_column(column, ends) for ends in Inverter(leaves)(weights, _RANGE).T)
    return [range_text(low, high) for low, high in zip(lows, highs, strict=True)]
