"""First parameters for EM and gradient ascent."""

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError
from sumprod.fitting.em import maximise
from sumprod.fitting.network import Network
from sumprod.fitting.rows import training_rows
from sumprod.fitting.scaffold import Scaffold, Scopes, joined, place
from sumprod.fitting.seeds import seed_tallies
from sumprod.fitting.smoothing import Counts, imagined_rows
from sumprod.leaves.parametric import Parametric

MAX_PARAMETERS = 5e7
_SEED_ROWS = 4096
_WEIGHT_SPREAD = 1.5  # of a log-weight. Sums that begin alike are slow to part.


def require_small(n_parameters: float) -> None:
    if n_parameters > MAX_PARAMETERS:
        raise SumprodError(
            f"The circuit has over {MAX_PARAMETERS:,.0f} parameters on this table. "
            "Choose a smaller one."
        )


def blank_network(scaffold: Scaffold, scopes: Scopes, families: Parametric) -> Network:
    """Return even weights, and leaves that each look like their whole column."""
    placement, n_weights = place(scaffold, families, scopes), scaffold.layers.weight_start[-1]
    require_small(n_weights + scaffold.n_leaves * placement.group_start[-1])
    usual = [
        families.plugin(index, members).estimate(families.usual[index][None, members])
        for index, members in enumerate(placement.members)
    ]
    parameters = np.repeat(joined(usual), scaffold.n_leaves, axis=0)
    weights = scaffold.sums.normalised(np.ones(n_weights))
    return Network(scaffold, placement, families, weights, parameters)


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
    return maximise(blank, seeds.plus(imagined_rows(blank, 0.5)))
