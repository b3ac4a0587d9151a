"""A first network that is nearly a mixture: unit k of every layer stands for cluster k of the rows.

From random weights, EM is slow to find any tie between columns that meet only near the root.
"""

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.regions import hidden_tree
from sumprod.engine.layout import NO_LAYER, OUTER, SUM
from sumprod.fitting.epochs import train
from sumprod.fitting.network import Network, blank_network
from sumprod.fitting.random_start import seeded_network
from sumprod.fitting.rows import SUBSAMPLE_ROWS
from sumprod.fitting.scaffold import Scaffold, Scopes, joined
from sumprod.fitting.schedule import Schedule
from sumprod.leaves.parametric import Parametric

_CLUSTERING = Schedule(max_iter=6, tol=0.0)
_LEAK = 0.3  # the share of a sum's weight that is spread over all its inputs


def clustered_network(
    scaffold: Scaffold,
    scopes: Scopes,
    families: Parametric,
    cells: FloatArray,
    weights: FloatArray,
    rng: Generator,
    workers: int = 1,
) -> Network:
    blank, columns = blank_network(scaffold, scopes, families), np.arange(cells.shape[1])
    sample = rng.permutation(len(cells))[:SUBSAMPLE_ROWS]
    flat = Scaffold.of(hidden_tree(np.array([-1]), np.array([scaffold.n_leaves]))[0])
    mixture = seeded_network(flat, Scopes(0 * columns, columns), families, cells, rng)
    mixture = train(mixture, cells[sample], weights[sample], _CLUSTERING, rng, workers).network

    blocks = zip(mixture.placement.blocks(mixture.parameters), blank.placement.members, strict=True)
    sums, taken = scaffold.sums, _taken(scaffold, mixture.weights)
    leak = sums.normalised(rng.exponential(size=len(taken)))
    return blank._replace(
        weights=sums.normalised(_LEAK * leak + (1 - _LEAK) * taken / (sums.totals(taken) + 1e-300)),
        parameters=joined([block[:, own] for block, own in blocks]),
    )


def _taken(scaffold: Scaffold, shares: FloatArray) -> FloatArray:
    """Return how much of the rows would take each weight. A narrow layer's units serve in turn."""
    kind, width, edge_start, left, right, weight_start = (own.tolist() for own in scaffold.layers)
    taken, clusters = np.zeros(weight_start[-1]), np.arange(len(shares))
    unit_of: list[IntArray] = []
    for layer, n_units in enumerate(width):
        unit, first = clusters % n_units, weight_start[layer]
        n_inputs = (weight_start[layer + 1] - first) // n_units
        for edge in range(edge_start[layer], edge_start[layer + 1]):
            a, b = left[edge], right[edge]
            pair = unit_of[b] + (0 if a == NO_LAYER else unit_of[a] * width[b])
            if kind[layer] == OUTER:
                unit = pair
            elif kind[layer] == SUM:
                np.add.at(taken, first + unit * n_inputs + pair, shares)
                first += width[b] * (1 if a == NO_LAYER else width[a])
        unit_of.append(unit)
    return taken
