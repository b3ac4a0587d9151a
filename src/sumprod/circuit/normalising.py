"""The partition function of unnormalised weights, and local normalisation (Trapp 2020, 3.1)."""

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.engine.layout import LEAF, NO_LAYER, PRODUCT, SUM, Layers


def locally_normalised(layers: Layers, weights: FloatArray) -> tuple[FloatArray, float]:
    """Return weights that sum to 1 at every sum and give the same distribution, and log S(*).

    Each weight takes on its input's own partition function, and each sum passes its total up.
    """
    kind, width, edge_start, left, right, weight_start = (field.tolist() for field in layers)
    with np.errstate(divide="ignore"):
        log_weights = np.log(weights)
    log_totals: list[FloatArray] = []
    for layer, n_units in enumerate(width):
        edges = range(edge_start[layer], edge_start[layer + 1])
        if kind[layer] == LEAF:
            found = np.zeros(n_units)
        elif kind[layer] == PRODUCT:
            found = log_totals[left[edges[0]]] + log_totals[right[edges[0]]]
        else:
            lefts = [0.0 if left[edge] == NO_LAYER else log_totals[left[edge]] for edge in edges]
            pairs = zip(lefts, (log_totals[right[edge]] for edge in edges), strict=True)
            found = np.concatenate([np.add.outer(*pair) for pair in pairs], axis=None)
        if kind[layer] == SUM:
            own = log_weights[weight_start[layer] : weight_start[layer + 1]].reshape(n_units, -1)
            own += found
            found = np.logaddexp.reduce(own, axis=1)
            own -= found[:, None]
        log_totals.append(found)
    return np.exp(log_weights), float(log_totals[-1][0])
