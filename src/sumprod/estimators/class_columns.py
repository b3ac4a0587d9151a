"""Reading a classifier's training table: its coding, and the families of its leaves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from sumprod.arrays import FloatArray
from sumprod.estimators.coding import Coding
from sumprod.estimators.families import read_parametric
from sumprod.estimators.targets import with_counters
from sumprod.estimators.training import Identifier
from sumprod.leaves.parametric import Parametric
from sumprod.semisupervised.axes import plain_families
from sumprod.table.frames import as_frame
from sumprod.table.infer import infer_schema
from sumprod.table.numerals import is_whole

_MOST_REPEATED_CELLS = 2**22
_KINDS_OF_NOTES = {"identifier": Identifier("ignore"), "free text": "ignore"}


def read_columns(
    X: Any, weights: FloatArray, kinds: Any, leaves: Any, floor: float | None, workers: int
) -> tuple[Coding, Parametric, FloatArray]:
    """Return the coding, the families, and the cells of every row, whatever its weight.

    A survey counts each row once. So where weights are counts, it is shown the rows repeated.
    """
    frame, kinds, is_plain = as_frame(X), with_counters(X, kinds), (weights == 1).all()
    table, own_weights = X, weights
    is_small = weights.sum() * len(frame.names) <= _MOST_REPEATED_CELLS
    if not is_plain and is_small and is_whole(weights):
        rows = np.repeat(np.arange(len(weights)), weights.astype(int))
        table, own_weights = _safe_indexing(frame.native, rows), np.ones(len(rows))
        kinds = _with_identifiers(X, kinds)
    training, surveyed = read_parametric(table, own_weights, kinds, leaves, workers)
    families = plain_families(surveyed, training.cells, training.weights, floor)
    return training.coding, families, training.cells if is_plain else training.coding.cells(X)


def _with_identifiers(X: Any, kinds: Any) -> Any:
    """Declare identifiers and free text, which would pass for categories once repeated."""
    if not isinstance(kinds, Mapping | None):
        return kinds
    notes = {column.name: column.note for column in infer_schema(X, kinds).columns}
    aside = {name: _KINDS_OF_NOTES[note] for name, note in notes.items() if note in _KINDS_OF_NOTES}
    return {**(kinds or {}), **aside}
