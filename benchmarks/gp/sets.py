"""The regression sets, split as in table 6.1 of Trapp (2020) and standardised."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness.splits import shuffled

SETS = (
    *("energy", "concrete", "airfoil", "parkinsons", "power", "kin40k", "pol"),
    *("elevators", "bike", "california", "house", "protein", "nycflights"),
)
_N_TARGETS = {"parkinsons": 2, "nycflights": 2}
_FIRST_INPUT = {"parkinsons": 4}  # The thesis leaves out who was recorded, and when.


class Task(NamedTuple):
    inputs: np.ndarray
    targets: np.ndarray  # (n_rows, n_outputs)
    new_inputs: np.ndarray
    new_targets: np.ndarray

    def scoring(self, n_rows: int) -> "Task":
        """Return the task with only its first held-out rows."""
        return Task(*self[:2], self.new_inputs[:n_rows], self.new_targets[:n_rows])


def load_task(folder: Path, name: str, split: str = "test", rows: int | None = None) -> Task:
    """Use a set's standard split, or else 70/30. The valid split is 80/20 of the training rows."""
    frame = pd.read_csv(folder / "regression" / f"{name}.csv.gz")
    if "split" in frame:
        is_train = frame.pop("split").eq("train").to_numpy()
        train, test = shuffled(frame.to_numpy(float)[is_train]), frame.to_numpy(float)[~is_train]
    else:
        cells = frame.dropna().to_numpy(float)[:, _FIRST_INPUT.get(name, 0) :]
        train, test = np.split(shuffled(cells), [round(0.7 * len(cells))])
    if split == "valid":
        train, test = np.split(train, [round(0.8 * len(train))])
    train, first = train[:rows], -_N_TARGETS.get(name, 1)
    centre, spread = train.mean(axis=0), train.std(axis=0)
    train, test = ((part - centre) / np.where(spread, spread, 1) for part in (train, test))
    return Task(train[:, :first], train[:, first:], test[:, :first], test[:, first:])
