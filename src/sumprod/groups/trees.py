"""Each row's induced tree as a vector: for each unit that a sum can choose, whether it is in it.

The paper draws a tree and gets a binary vector. Here the draw is averaged out exactly, so an entry
is a probability and equal rows get equal vectors.

The passes report only on leaves. So each chosen layer is multiplied by a marker: a leaf layer on
an extra column that is always missing, whose units are in a tree exactly when the layer's are.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray
from sumprod.circuit.circuit import Circuit, Terms
from sumprod.circuit.layers import edge_sizes, new_layers, ranges, starts
from sumprod.engine.layout import LEAF, NO_LAYER, PRODUCT, SUM, parent_of_edges
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.queries import passes
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner

MOST_UNITS = 6000


def _side_by_side(circuit: Circuit) -> Circuit:
    """Multiply the inputs of the root, in place of adding them: a row gets a tree in every one.

    The result is no distribution, but the passes need none.
    """
    layers, root = circuit.layers, len(circuit.layers.kind) - 1
    n_inputs = len(layers.right) - layers.edge_start[root]
    sums, ones = root + np.arange(n_inputs), np.ones(2 * n_inputs - 1, np.int64)
    products = np.r_[root, root + n_inputs + np.arange(n_inputs - 1)]
    forest = new_layers(
        kind=np.r_[layers.kind[:root], SUM * ones[:n_inputs], PRODUCT * ones[n_inputs:]],
        width=np.r_[layers.width[:root], ones],
        n_edges=np.r_[np.diff(layers.edge_start)[:root], ones],
        left=np.r_[layers.left, products[:-1]],
        right=np.r_[layers.right, sums[1:]],
    )
    weights, own = circuit.weights.copy(), slice(layers.weight_start[root], None)
    weights[own] += 1e-12  # An input of weight 0 would zero them all.
    sizes = edge_sizes(layers)[-n_inputs:]
    weights[own] /= np.repeat(np.add.reduceat(weights[own], starts(sizes)[:-1]), sizes)
    start = np.pad(circuit.terms.start, (0, len(ones) - 1), "edge")
    return replace(
        circuit, layers=forest, weights=weights, terms=circuit.terms._replace(start=start)
    )


def _marked(circuit: Circuit, chosen: BoolArray) -> Circuit:
    """Follow each chosen layer by a marker and their product, which takes its place."""
    layers, terms = circuit.layers, circuit.terms
    first = starts(1 + 2 * chosen)
    old, marker = first[:-1], first[:-1][chosen] + 1
    stand_in = np.append(first[1:] - 1, NO_LAYER)
    kind, n_edges, n_terms = np.zeros((3, first[-1]), np.int64)
    kind[old], kind[marker], kind[marker + 1] = layers.kind, LEAF, PRODUCT
    n_edges[old], n_edges[marker + 1] = np.diff(layers.edge_start), 1
    n_terms[old], n_terms[marker] = np.diff(terms.start), 1

    after = layers.edge_start[1:][chosen]
    left = np.insert(stand_in[layers.left], after, marker - 1)
    right = np.insert(stand_in[layers.right], after, marker)
    after, first_unit = terms.start[1:][chosen], starts(layers.width[chosen])
    return Circuit(
        new_layers(kind, np.repeat(layers.width, 1 + 2 * chosen), n_edges, left, right),
        circuit.weights,
        Terms(
            starts(n_terms),
            np.insert(terms.column, after, len(circuit.columns)),
            np.insert(terms.first_leaf, after, first_unit[:-1]),
        ),
        (*circuit.columns, LevelLeaves(np.full((first_unit[-1], 2), 0.5), 0.0)),
    )


def _edge_shares(circuit: Circuit) -> FloatArray:
    """Return the share of its layer's trees that takes each edge, if all units are used alike."""
    layers = circuit.layers
    parent, sums = parent_of_edges(layers), np.flatnonzero(layers.kind == SUM)
    layer = np.repeat(sums, layers.width[sums])  # of each sum unit
    edge = ranges(layers.edge_start[layer], np.diff(layers.edge_start)[layer])
    weights = np.add.reduceat(circuit.weights, starts(edge_sizes(layers)[edge])[:-1])
    means = np.bincount(edge, weights, len(parent)) / layers.width[parent]
    return np.where(layers.kind[parent] == SUM, means, 1.0)


def _usage(circuit: Circuit) -> FloatArray:
    """Return about the share of all trees that pass through each layer."""
    layers = circuit.layers
    usage = [0.0] * (len(layers.kind) - 1) + [1.0, 0.0]  # the root's, and a place for `NO_LAYER`
    fields = parent_of_edges(layers), layers.left, layers.right, _edge_shares(circuit)
    for parent, left, right, share in zip(*(x[::-1].tolist() for x in fields), strict=True):
        usage[left] += usage[parent] * share
        usage[right] += usage[parent] * share
    return np.array(usage[:-1])


def _chosen_layers(circuit: Circuit, rng: Generator) -> BoolArray:
    """Mark the layers that a sum chooses among, or a sample of them, and the root."""
    layers = circuit.layers
    has_choice = (layers.kind == SUM) & (np.diff(layers.weight_start) > layers.width)
    edges = has_choice[parent_of_edges(layers)]
    chosen = np.isin(np.arange(len(layers.kind)), [layers.left[edges], layers.right[edges]])
    if layers.width @ chosen > MOST_UNITS:
        order = np.flatnonzero(chosen)
        order = order[np.argsort(-_usage(circuit)[order] / rng.random(len(order)))]
        chosen[order[starts(layers.width[order])[:-1] >= MOST_UNITS]] = False
    chosen[-1] = True  # The root is in every tree, which gives the others their scale.
    return chosen


class TreeVectors:
    """The vectors of one circuit. Of a large one, they cover a sample of the layers most used.

    If it `is_ensemble`, the inputs of its root are models of the whole table, such as draws. Which
    of them a row prefers says nothing of the row, so its vector has a part for each.
    """

    def __init__(self, circuit: Circuit, is_ensemble: bool, rng: Generator) -> None:
        self.n_trees = 1
        if is_ensemble and circuit.layers.kind[-1] == SUM:
            self.n_trees = int(np.diff(circuit.layers.edge_start)[-1])
            circuit = _side_by_side(circuit)
        self._circuit = _marked(circuit, _chosen_layers(circuit, rng))

    @property
    def n_units(self) -> int:
        return self._circuit.columns[-1].n_leaves

    @staticmethod
    def _evidence(cells: FloatArray) -> Evidence:
        return Evidence(np.pad(cells, ((0, 0), (0, 1)), constant_values=np.nan))

    def of(self, cells: FloatArray, runner: Runner) -> FloatArray:
        """Return the (n_rows, n_units) vectors."""
        vectors, marker = np.empty((len(cells), self.n_units), np.float32), cells.shape[1]

        def task(block: slice) -> None:
            (found,) = passes.leaf_weights(self._circuit, self._evidence(cells[block]), [marker])
            vectors[block] = found / found[:, -1:]

        runner.map(self._circuit, len(cells), task, self.n_units)
        return vectors

    def map_times(
        self,
        cells: FloatArray,
        matrix: FloatArray,
        use: Callable[[slice, FloatArray], None],
        runner: Runner,
    ) -> None:
        """Hand on each block's vectors times an (n_units, n) matrix, without ever forming them."""
        expect = passes.Expectations({cells.shape[1]: matrix})

        def task(block: slice) -> None:
            use(block, expect(self._circuit, self._evidence(cells[block]))[1][0])

        runner.map(self._circuit, len(cells), task, expect.n_outputs)
