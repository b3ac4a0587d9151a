"""From a learned model's layers back to nodes."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.engine.layout import LEAF, NO_LAYER, PRODUCT, SUM
from sumprod.errors import SumprodError
from sumprod.leaves.column import ColumnLeaves
from sumprod.leaves.counts import BinomialLaw, PoissonLaw
from sumprod.leaves.exponential import ExponentialLaw
from sumprod.leaves.gaussian import Normal
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.leaves.parametric import MOST_COUNT
from sumprod.table.schema import Column, Schema
from sumprod.toolkit import distributions as leaf
from sumprod.toolkit.columns import LEAST_CHANCE
from sumprod.toolkit.counting import layer_census
from sumprod.toolkit.layout import Layout
from sumprod.toolkit.nodes import Node, Product, Sum

MAX_NODES = 5 * 10**6


def circuit_of(source: Any) -> Circuit:
    circuit = getattr(source, "circuit_", source)
    if not isinstance(circuit, Circuit):
        cure = " Fit it first." if hasattr(source, "score_samples") else ""
        raise SumprodError(
            "Expected a node, a fitted density model or its circuit_, "
            f"not a {type(source).__name__}.{cure}"
        )
    return circuit


def schema_of(circuit: Circuit) -> Schema:
    if circuit.schema is None:
        raise SumprodError("The circuit has no names for its columns. Take a model's circuit_.")
    if len(circuit.schema.modelled) < len(circuit.columns):
        raise SumprodError("The model has hidden columns for its gaps. Fit without model_missing.")
    return circuit.schema


def to_nodes(source: Any) -> Node:
    """Return a fitted model, or its `circuit_`, as nodes that have the same distribution."""
    if isinstance(source, Node):
        return source
    if (own := getattr(source, "nodes_", None)) is not None:
        return own
    circuit = circuit_of(source)
    if "nodes" not in circuit.cache:  # Nodes are known by identity, so give the same ones again.
        circuit.cache["nodes"] = _unpacked(circuit)
    return circuit.cache["nodes"]


def _unpacked(circuit: Circuit) -> Node:
    if (n_nodes := layer_census(circuit).n_nodes) > MAX_NODES:
        raise SumprodError(
            f"The circuit has {n_nodes:,} nodes, over the limit of {MAX_NODES:,} for Python "
            "objects. Use summary and count_trees, or a smaller model."
        )
    leaves = [*map(_leaf_nodes, schema_of(circuit).modelled, circuit.columns)]
    kind, width, edge_start, left, right, weight_start = (own.tolist() for own in circuit.layers)
    term_start, column, first_leaf = (own.tolist() for own in circuit.terms)
    units: list[Sequence[Node]] = []

    @cache
    def outer(a: int, b: int) -> Sequence[Node]:
        return units[b] if a == NO_LAYER else [Product((x, y)) for x in units[a] for y in units[b]]

    for layer, n_units in enumerate(width):
        edges = range(edge_start[layer], edge_start[layer + 1])
        if kind[layer] == LEAF:
            terms = range(term_start[layer], term_start[layer + 1])
            found = [[leaves[column[t]][first_leaf[t] + k] for t in terms] for k in range(n_units)]
            units.append([own[0] if len(own) == 1 else Product(own) for own in found])
        elif kind[layer] == SUM:
            inputs = tuple(node for edge in edges for node in outer(left[edge], right[edge]))
            weights = circuit.weights[weight_start[layer] : weight_start[layer + 1]]
            units.append([Sum(inputs, own) for own in weights.reshape(n_units, -1)])
        elif kind[layer] == PRODUCT:
            pairs = zip(units[left[edges[0]]], units[right[edges[0]]], strict=True)
            units.append([Product(pair) for pair in pairs])
        else:
            units.append(outer(left[edges[0]], right[edges[0]]))
    return units[-1][0]


def _leaf_nodes(column: Column, leaves: ColumnLeaves) -> Sequence[leaf.Leaf]:
    if isinstance(leaves, LevelLeaves):
        return [_level_leaf(column, own) for own in leaves.probabilities]
    assert isinstance(leaves, NumberLeaves)
    return _plain_leaves(column, leaves) or [
        leaf.Learned(column, leaves, index) for index in range(leaves.n_leaves)
    ]


def _level_leaf(column: Column, row: FloatArray) -> leaf.Leaf:
    if np.count_nonzero(row) == 1:
        return leaf.Indicator(column.name, column.levels[row.argmax()])
    probabilities = np.minimum(row, 1).tolist()
    # `repr` tells 0 and 1 from False and True. A rare 0 would lose its digits in 1 - p.
    if len(row) == 2 and repr(column.levels) == "(0, 1)" and row[0] > LEAST_CHANCE:
        return leaf.Bernoulli(column.name, probabilities[1])
    return leaf.Categorical(column.name, dict(zip(column.levels, probabilities, strict=True)))


def _plain_leaves(column: Column, leaves: NumberLeaves) -> Sequence[leaf.Leaf]:
    """Return the leaves in their named family; none if they have bounds, a grid, skew or atoms."""
    name, law, (grid, warp, *_) = column.name, leaves.parts[0].law, leaves.axis
    if len(leaves.parts) > 1 or column.kind not in ("real", "integer"):
        return []
    if column.dtype.startswith("timedelta") or warp.start != warp.stop:
        return []
    if isinstance(law, BinomialLaw):
        chances = law.chance.clip(None, np.nextafter(1, 0))
        return [leaf.Binomial(name, int(grid.highest), p) for p in chances.tolist()]
    if grid.highest < np.inf:
        return []
    if isinstance(law, PoissonLaw) and grid.lowest == 0:
        return [leaf.Poisson(name, rate) for rate in law.mean.clip(None, MOST_COUNT).tolist()]
    unit = 1 / warp.slope(warp.centre)
    if isinstance(law, Normal) and (grid.step, grid.lowest) == (0, -np.inf):
        pairs = zip(warp.inverse(law.centre).tolist(), (unit * law.scale).tolist(), strict=True)
        return [leaf.Gaussian(name, *pair) for pair in pairs]
    if isinstance(law, ExponentialLaw) and grid.step == 0 and not warp.inverse(law.origin).any():
        return [leaf.Exponential(name, rate) for rate in (1 / unit / law.scale).tolist()]
    return []


def retrained(root: Node, circuit: Circuit) -> Node:
    """Return `root`, with its shape and its names, under the parameters of its trained circuit."""
    layout, schema, leaves = Layout(root), schema_of(circuit), dict[Node, Node]()
    for own, column, trained in zip(
        layout.in_order(schema), schema.modelled, circuit.columns, strict=True
    ):
        for old, new in zip(own.leaves, _leaf_nodes(column, trained), strict=True):
            leaves[old] = _like(old, new)
    return layout.rebuilt(circuit.weights, leaves)


def _like(old: Any, new: Any) -> leaf.Leaf:
    """Return the new leaf in the old one's class, and with its name."""
    if isinstance(old, leaf.Indicator | leaf.Learned):
        return old
    if isinstance(old, leaf.Bernoulli):
        parameters = [new.probabilities.get(1, 0.0)]
    elif isinstance(old, leaf.Categorical):
        parameters = [{level: new.probabilities.get(level, 0.0) for level in old.probabilities}]
    else:
        parameters = [getattr(new, name) for name in old.parameters]
    return type(old)(old.column, *parameters, name=old.name)
