import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sumprod.circuit.circuit import new_terms
from sumprod.circuit.layers import mixture_layers, ranges, starts
from sumprod.circuit.marginal import marginal
from sumprod.queries import passes
from sumprod.queries.evidence import Evidence
from tests import builders, reference

KINDS = ["binary", "category", "indicator", "category"]


def test_starts_and_ranges():
    assert starts([2, 0, 3]).tolist() == [0, 2, 2, 5]
    assert ranges(np.array([7, 1, 0]), np.array([2, 0, 3])).tolist() == [7, 8, 0, 1, 2]


def test_every_term_gets_leaves_of_its_own():
    layers, _ = builders.SHAPES["empty scopes"](2, None)  # Its first layers are 3, 3, 2, 2 wide.
    terms = new_terms(layers, np.array([0, 0, 2, 3, 3]), np.array([1, 0, 1, 0, 1]))
    assert terms.first_leaf.tolist() == [0, 0, 3, 3, 5]


@pytest.mark.parametrize("shape", builders.SHAPES)
def test_unrolling_keeps_the_distribution(shape):
    circuit = builders.random_circuit(shape, KINDS, np.random.default_rng(0), zero_weights=True)
    assert (circuit.unrolled.layers.width == 1).all()
    assert_allclose(reference.joint_table(circuit.unrolled), reference.joint_table(circuit))


@pytest.mark.parametrize("columns", [[1], [3, 0], [2, 0, 3, 1]])
@pytest.mark.parametrize("shape", builders.SHAPES)
def test_a_marginal_sums_out_the_other_columns(shape, columns):
    circuit = builders.random_circuit(shape, KINDS, np.random.default_rng(1), zero_weights=True)
    expected = np.einsum(reference.joint_table(circuit), range(4), columns)
    smaller = marginal(circuit, columns)
    rows = np.indices(expected.shape, float).reshape(len(columns), -1).T
    assert_allclose(reference.joint_table(smaller), expected)
    assert_allclose(np.exp(passes.log_values(smaller, Evidence(rows))), expected.ravel())


def test_a_marginal_drops_layers_it_does_not_need():
    circuit = builders.random_circuit("hidden tree", ["binary"] * 30, np.random.default_rng(2))
    assert len(marginal(circuit, [0]).layers.kind) < len(circuit.layers.kind) / 3


def test_a_mixture_of_layers_averages_its_components():
    rng, shapes = np.random.default_rng(3), ("regions", "shared children")
    parts = [builders.random_circuit(shape, ["category"] * 3, rng) for shape in shapes]
    layers = mixture_layers([part.layers for part in parts])
    scopes = [
        part.terms.column[slice(*part.terms.start[layer : layer + 2])]
        for part in parts
        for layer in np.flatnonzero(np.diff(part.layers.edge_start) == 0)
    ]

    def leaves(column, _):
        tables = [part.columns[column].probabilities for part in parts]
        return type(parts[0].columns[column])(np.vstack(tables), -np.inf)

    weights = np.r_[parts[0].weights, parts[1].weights, 0.2, 0.8]
    found = reference.joint_table(builders.assemble(layers, scopes, weights, leaves))
    assert_allclose(found, np.average([*map(reference.joint_table, parts)], 0, [0.2, 0.8]))


def test_pickling_leaves_the_caches_behind():
    rng, kinds = np.random.default_rng(4), ["tips", "category"]
    circuit = builders.random_circuit("regions", kinds, rng)
    evidence = Evidence(builders.random_rows(kinds, 5, rng))
    expected = passes.log_values(circuit, evidence)
    copy = pickle.loads(pickle.dumps(circuit))
    assert "cache" not in vars(copy)
    assert_array_equal(passes.log_values(copy, evidence), expected)
