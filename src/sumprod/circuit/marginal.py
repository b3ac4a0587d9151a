"""A smaller circuit for a few of the columns."""

from collections.abc import Sequence

import numpy as np

from sumprod.circuit.circuit import Circuit, Terms
from sumprod.circuit.layers import new_layers, ranges, starts
from sumprod.engine.layout import LEAF, NO_LAYER, parent_of_edges


def marginal(circuit: Circuit, columns: Sequence[int]) -> Circuit:
    """Return the distribution of `columns`, numbered in that order.

    A layer with none of them in scope is 1 throughout, so an empty leaf layer takes its place.
    """
    layers, terms, n_layers = circuit.layers, circuit.terms, len(circuit.layers.kind)
    renumbered = np.full(len(circuit.columns), -1)
    renumbered[columns] = np.arange(len(columns))
    term = np.flatnonzero(renumbered[terms.column] >= 0)
    n_terms = np.bincount(np.searchsorted(terms.start, term, "right") - 1, minlength=n_layers)

    parent, in_scope = parent_of_edges(layers), [*(n_terms > 0).tolist(), False]
    for above, left, right in zip(
        *np.array([parent, layers.left, layers.right]).tolist(), strict=True
    ):
        in_scope[above] |= in_scope[left] or in_scope[right]
    live = np.array(in_scope[:-1])
    left, right = layers.left[live[parent]], layers.right[live[parent]]
    kept = np.unique(np.r_[left[left != NO_LAYER], right, n_layers - 1])

    smaller = new_layers(
        kind=np.where(live, layers.kind, LEAF)[kept],
        width=layers.width[kept],
        n_edges=(np.diff(layers.edge_start) * live)[kept],
        left=np.where(left == NO_LAYER, NO_LAYER, np.searchsorted(kept, left)),
        right=np.searchsorted(kept, right),
    )
    weights = circuit.weights[ranges(layers.weight_start[kept], np.diff(smaller.weight_start))]
    kept_terms = Terms(
        starts(n_terms[kept]), renumbered[terms.column[term]], terms.first_leaf[term]
    )
    return Circuit(smaller, weights, kept_terms, tuple(circuit.columns[j] for j in columns))
