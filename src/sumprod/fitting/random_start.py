"""A random network for EM or gradient ascent to start from."""

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.fitting.em import maximise
from sumprod.fitting.network import Network, blank_network
from sumprod.fitting.rows import training_rows
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.fitting.seeds import seed_tallies
from sumprod.fitting.smoothing import Counts, imagined_rows
from sumprod.leaves.parametric import Parametric

FIRST_SMOOTHING = 0.5  # usual rows at each node of a first network
_SEED_ROWS = 4096
_WEIGHT_SPREAD = 1.5  # of a log-weight. Sums that begin alike are slow to part.


def seeded_network(
    scaffold: Scaffold, scopes: Scopes, families: Parametric, cells: FloatArray, rng: Generator
) -> Network:
    """Return random weights, and leaves that each lean towards one row."""
    blank = blank_network(scaffold, scopes, families)
    sample = cells[rng.choice(len(cells), min(len(cells), _SEED_ROWS), replace=False)]
    rows, _ = training_rows(families, sample, np.ones(len(sample)), rng, merge=False)
    seeds = Counts(
        np.exp(_WEIGHT_SPREAD * rng.standard_normal(len(blank.weights))),
        seed_tallies(scaffold, blank.placement, families, rows, rng),
    )
    return maximise(blank, seeds.plus(imagined_rows(blank, FIRST_SMOOTHING)))
