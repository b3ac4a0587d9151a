"""Layers of one unit each. Every unit then has a scale of its own, so nothing underflows."""

import numpy as np

from sumprod.arrays import BoolArray, IntArray
from sumprod.circuit.layers import edge_sizes, new_layers, ranges, starts
from sumprod.engine.layout import NO_LAYER, OUTER, PRODUCT, SUM, Layers


def list_units(layers: Layers) -> tuple[IntArray, IntArray]:
    """Return every unit's layer, and its number within that layer."""
    layer = np.repeat(np.arange(len(layers.kind)), layers.width)
    return layer, ranges(np.zeros_like(layers.width), layers.width)


def unrolled_layers(layers: Layers, is_kept: BoolArray) -> Layers:
    """Return a layer for each of `list_units`. A sum has an edge for each weight that is kept."""
    first_unit, (layer, unit) = starts(layers.width), list_units(layers)

    # An edge for each pair of a unit and an old edge; at a sum, one for each input on that edge.
    n_edges = np.diff(layers.edge_start)[layer]
    edge = ranges(layers.edge_start[layer], n_edges)
    parent = np.repeat(np.arange(len(layer)), n_edges)
    n_inputs = np.where(layers.kind[layer[parent]] == SUM, edge_sizes(layers)[edge], 1)
    position = ranges(np.zeros_like(n_inputs), n_inputs)
    edge, parent = np.repeat(edge, n_inputs), np.repeat(parent, n_inputs)

    kind, left, right = layers.kind[layer[parent]], layers.left[edge], layers.right[edge]
    in_outer = np.divmod(np.where(kind == SUM, position, unit[parent]), layers.width[right])
    left_unit, right_unit = np.where(kind == PRODUCT, unit[parent], in_outer)
    kept = kind != SUM
    kept[kind == SUM] = is_kept
    return new_layers(
        kind=np.where(layers.kind == OUTER, PRODUCT, layers.kind)[layer],
        width=np.ones_like(layer),
        n_edges=np.bincount(parent[kept], minlength=len(layer)),
        left=np.where(left == NO_LAYER, NO_LAYER, first_unit[left] + left_unit)[kept],
        right=(first_unit[right] + right_unit)[kept],
    )
