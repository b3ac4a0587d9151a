"""How far the model's idea of each column lies from the data."""

from typing import Any, NamedTuple

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.estimators.suggestions import is_possible
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.queries.evidence import Evidence
from sumprod.queries.passes import leaf_weights
from sumprod.report.subject import Subject

NOTABLE = 0.05
_N_CUTS, _MOST_FILLED = 25, 1000
# Two samples of n rows differ by this over √n once in a thousand. The model rests on a sample too.
_CHANCE = 2.76


class Difference(NamedTuple):
    """The most that the model and the data differ, in the share at a value or below one."""

    position: int
    size: float
    n_rows: int
    is_filled: bool = False  # It is small only once the empty cells are allowed for.

    @property
    def excess(self) -> float:
        """Above 1, the difference both matters and is more than chance."""
        return self.size / max(NOTABLE, _CHANCE / self.n_rows**0.5)


def differences(subject: Subject) -> list[Difference]:
    """Return one for each column that has any values, from two passes however many there are."""
    model, is_empty = subject.model, np.isnan(subject.cells)
    present = np.flatnonzero(~is_empty[:, : model._coding.n_modelled].all(axis=0)).tolist()
    overall = _weights_of_gaps(model, np.full((1, is_empty.shape[1]), np.nan), present)
    found = {j: _difference(subject, j, overall[j]) for j in present}
    # The model speaks of all rows. Those with no value may be unlike the others, so fill them in.
    doubtful = [j for j in present if found[j].excess > 1 and is_empty[:, j].any()]
    if doubtful:
        gaps = [np.flatnonzero(is_empty[:, j]) for j in doubtful]
        rows = np.unique(np.concatenate([own[:: len(own) // _MOST_FILLED + 1] for own in gaps]))
        cells = subject.cells[rows][is_possible(model, subject.cells[rows])]
        for j, filled in _weights_of_gaps(model, cells, doubtful).items():
            if (after := _difference(subject, j, overall[j], filled)).excess <= 1:
                found[j] = after
    return list(found.values())


def _weights_of_gaps(model: Any, cells: FloatArray, columns: list[int]) -> dict[int, FloatArray]:
    """Return the mean weights of a column's leaves over the rows that lack it, if there are any."""
    circuit, is_empty, totals = model.circuit_, np.isnan(cells), {}

    def task(block: slice) -> None:
        found = zip(columns, leaf_weights(circuit, Evidence(cells[block]), columns), strict=True)
        totals[block.start] = {j: is_empty[block, j] @ weights for j, weights in found}

    with model._running("Checking columns") as runner:
        runner.map(circuit, len(cells), task, circuit.n_leaves // 4)
    return {
        j: sum(totals[start][j] for start in sorted(totals)) / n_empty
        for j in columns
        if (n_empty := is_empty[:, j].sum())
    }


def _difference(
    subject: Subject, position: int, overall: FloatArray, filled: FloatArray | None = None
) -> Difference:
    """`overall` weighs the column's leaves for any row, and `filled` for its empty cells."""
    cells = subject.observed(position)
    by_leaf, shares = _shares(subject.model.circuit_.columns[position], cells)
    if filled is not None:
        sizes = [len(cells), len(subject.cells) - len(cells)]
        shares = np.average([shares, filled @ by_leaf], axis=0, weights=sizes)
    size = float(abs(overall @ by_leaf - shares).max())
    return Difference(position, size, len(cells), filled is not None)


def _shares(leaves: Any, cells: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the share at each level, or at and below some values: in each leaf, and of cells."""
    if isinstance(leaves, LevelLeaves):
        found = np.bincount(cells.astype(np.intp), minlength=leaves.n_levels + 1)
        return np.pad(leaves.probabilities, ((0, 0), (0, 1))), found / len(cells)
    cuts = np.unique(np.quantile(cells, np.linspace(0, 1, _N_CUTS), method="nearest"))
    margin = leaves.axis.grid.step / 4 or np.maximum(1e-9 * abs(cuts), 1e-300)
    cuts = np.r_[cuts - margin, cuts + margin]
    by_leaf = np.exp(leaves.log_between(-np.inf, cuts[:, None])).T
    n_below = np.sort(cells).searchsorted(cuts, "right")
    return _with_steps(by_leaf), _with_steps(n_below / len(cells))


def _with_steps(below: Any) -> FloatArray:
    """Add the share at each value: rows may pile on one where the model has no point mass."""
    before, after = np.split(below, 2, axis=-1)
    return np.concatenate([below, after - before], axis=-1)
