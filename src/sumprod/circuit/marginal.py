"""A smaller circuit for a few of the columns."""

from collections.abc import Sequence

import numpy as np

from sumprod.arrays import BoolArray
from sumprod.circuit.circuit import Circuit, Terms
from sumprod.circuit.layers import new_layers, ranges, starts
from sumprod.engine.layout import LEAF, NO_LAYER, Layers, parent_of_edges


def marginal(circuit: Circuit, columns: Sequence[int]) -> Circuit:
    """Return the distribution of `columns`, numbered in that order.

    A layer with none of them in scope is 1 throughout, so an empty leaf layer takes its place.
    """
    layers, terms, n_layers = circuit.layers, circuit.terms, len(circuit.layers.kind)
    renumbered = np.full(len(circuit.columns), -1)
    renumbered[columns] = np.arange(len(columns))
    term = np.flatnonzero(renumbered[terms.column] >= 0)
    n_terms = np.bincount(np.searchsorted(terms.start, term, "right") - 1, minlength=n_layers)

    parent, live = parent_of_edges(layers), _at_or_above(layers, n_terms > 0)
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


def _at_or_above(layers: Layers, marked: BoolArray) -> BoolArray:
    """Mark all the ancestors of the marked layers too."""
    found = [*marked.tolist(), False]  # The last stands for `NO_LAYER`.
    edges = parent_of_edges(layers).tolist(), layers.left.tolist(), layers.right.tolist()
    for parent, left, right in zip(*edges, strict=True):
        found[parent] |= found[left] or found[right]
    return np.array(found[:-1])
