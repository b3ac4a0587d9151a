"""arfpy: adversarial random forests, with its default settings."""

from importlib.metadata import version

import numpy as np
from arfpy.arf import arf

from benchmarks.peers import SEED, THREADS
from benchmarks.peers.frames import to_cells, to_frame

VERSION = f"arfpy {version('arfpy')}"


def sample(cells: np.ndarray, n_levels: np.ndarray, n_samples: int) -> np.ndarray:
    np.random.seed(SEED)  # noqa: NPY002 - arfpy draws from the global generator.
    forest = arf(to_frame(cells, n_levels), verbose=False, n_jobs=THREADS)
    forest.forde()
    return to_cells(forest.forge(n_samples))
