"""The flat arrays that the compiled passes read, and where a tile's values live."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from sumprod.arrays import BoolArray, FloatArray, IntArray

LEAF, PRODUCT, SUM, OUTER = range(4)
NO_LAYER = -1


class Layers(NamedTuple):
    """Children come before parents; the root is last and has one unit.

    An edge names two layers. A product layer has one edge and multiplies the two unit by unit.
    A sum layer mixes the outer products of all its edges; an edge whose left is `NO_LAYER` stands
    for the units of its right alone. A sum's weights are a (width, inputs) matrix whose columns
    run over edges, then left units, then right units. An outer layer holds the outer product of
    its one edge, in that order; only products of three or more layers need it.
    """

    kind: IntArray  # (n_layers,)
    width: IntArray  # (n_layers,)
    edge_start: IntArray  # (n_layers + 1,)
    left: IntArray  # (n_edges,)
    right: IntArray  # (n_edges,)
    weight_start: IntArray  # (n_layers + 1,)


# What a variable's parameters mean. A missing cell (NaN) has log-value 0 under every form.
BINARY = 0  # θ₀ + θ₁ x
QUADRATIC = 1  # θ₀ + θ₁ x + θ₂ x²
CODE = 2  # θₓ
POINT = 3  # log of a bell plus a decay, at x: see `leaf_layer.py`
CELL = 4  # the same, averaged over x ± the next variable


class Leaves(NamedTuple):
    """What the leaf layers compute.

    A leaf layer multiplies terms, one for each column in its scope. A term multiplies factors, one
    for each variable that its column was encoded into. The parameters of a factor's unit k begin
    at `offset + k * stride`.
    """

    form: IntArray  # (n_variables,)
    term_start: IntArray  # (n_layers + 1,)
    factor_start: IntArray  # (n_terms + 1,)
    variable: IntArray  # (n_factors,)
    offset: IntArray  # (n_factors,)
    stride: IntArray  # (n_factors,)
    parameters: FloatArray


# A layer's block of the workspace: two rows, then one for each unit. A unit's true value is
# exp(scale) times its row, give or take exp(scale) times the slack that underflow may have cost.
SCALE, SLACK, UNITS = range(3)


class Slots(NamedTuple):
    """Rows of the workspace. Blocks that no later step reads are reused, to stay in cache."""

    block: IntArray  # (n_layers,)
    shares: IntArray  # (n_layers,) a sum's row of edge factors, then its units, for each edge
    scratch: int  # two blocks of the greatest width
    n_rows: int


def parent_of_edges(layers: Layers) -> IntArray:
    return np.repeat(np.arange(len(layers.kind)), np.diff(layers.edge_start))


def plan_slots(layers: Layers, kept: BoolArray, keep_shares: bool = False) -> Slots:
    """Place every layer's block; those not `kept` are free again after their last parent."""
    n_layers = len(layers.kind)
    last_parent = np.arange(n_layers)
    for children in (layers.left, layers.right):
        real = children != NO_LAYER
        np.maximum.at(last_parent, children[real], parent_of_edges(layers)[real])
    freed_by = defaultdict(list)
    for layer in np.flatnonzero(~kept[:-1]).tolist():
        freed_by[int(last_parent[layer])].append(layer)

    sizes = (layers.width + UNITS).tolist()
    free: dict[int, list[int]] = defaultdict(list)
    block, end = [], 0
    for layer, size in enumerate(sizes):
        if free[size]:
            block.append(free[size].pop())
        else:
            block.append(end)
            end += size
        for child in freed_by.get(layer, ()):
            free[sizes[child]].append(block[child])

    share_rows = (layers.kind == SUM) * np.diff(layers.edge_start) * (layers.width + 1)
    shares = end + (np.cumsum(share_rows) - share_rows) * keep_shares
    scratch = end + int(share_rows.sum() if keep_shares else share_rows.max())
    return Slots(np.array(block), shares, scratch, scratch + 2 * max(sizes))


def plan_upward(layers: Layers) -> Slots:
    return plan_slots(layers, np.zeros(len(layers.kind), bool))


def plan_expected(layers: Layers) -> Slots:
    """Keep what the expected pass reads again: leaves, and both sides of every product."""
    kept = layers.kind == LEAF
    paired = layers.left != NO_LAYER
    kept[layers.left[paired]] = kept[layers.right[paired]] = True
    return plan_slots(layers, kept)


def plan_flows(layers: Layers) -> Slots:
    """Keep every layer: a weight's derivative reads the input that it weighs."""
    return plan_slots(layers, np.ones(len(layers.kind), bool))


def plan_sampled(layers: Layers) -> Slots:
    """Keep what the sampled pass reads again: the inputs of sums, and each edge's share."""
    kept = np.zeros(len(layers.kind), bool)
    mixed = layers.kind[parent_of_edges(layers)] == SUM
    kept[layers.right[mixed]] = kept[layers.left[mixed & (layers.left != NO_LAYER)]] = True
    return plan_slots(layers, kept, keep_shares=True)


def plan_visits(layers: Layers) -> IntArray:
    """Return each layer's first row in the record of visits, then the number of rows.

    The only child of a product is visited exactly when the product is, so it shares its rows.
    """
    n_layers = len(layers.kind)
    children = np.concatenate([layers.left[layers.left != NO_LAYER], layers.right])
    only_child = (np.bincount(children, minlength=n_layers) == 1).tolist()
    start, end = [-1] * n_layers, 0
    for layer in reversed(range(n_layers)):
        if start[layer] < 0:
            start[layer] = end
            end += int(layers.width[layer])
        if layers.kind[layer] == PRODUCT:
            edge = layers.edge_start[layer]
            for child in (layers.left[edge], layers.right[edge]):
                if only_child[child]:
                    start[child] = start[layer]
    return np.array([*start, end])
