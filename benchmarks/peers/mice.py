"""miceforest: chained equations with LightGBM forests."""

from importlib.metadata import version

import miceforest
import numpy as np

from benchmarks.peers import SEED, THREADS
from benchmarks.peers.frames import to_cells, to_frame

VERSION = f"miceforest {version('miceforest')}"


def impute(cells: np.ndarray, n_levels: np.ndarray, rounds: int) -> np.ndarray:
    """Fill gaps with predictions: the default, mean matching, adds noise that an error counts."""
    kernel = miceforest.ImputationKernel(
        to_frame(cells, n_levels),
        mean_match_candidates=0,
        save_all_iterations_data=False,
        random_state=SEED,
    )
    kernel.mice(rounds, num_threads=THREADS)
    return to_cells(kernel.complete_data())
