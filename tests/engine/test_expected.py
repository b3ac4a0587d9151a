import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from sumprod.errors import SumprodError
from sumprod.queries import passes
from sumprod.queries.evidence import Evidence
from tests import builders, reference

KINDS = ["category", "real", "count"]


def flows(circuit, cells):
    """Return, for each column, the chance that a row's induced tree holds each leaf."""
    tables = {j: np.eye(column.n_leaves) for j, column in enumerate(circuit.columns)}
    return passes.Expectations(tables)(circuit, Evidence(cells))[1]


def enumerated_flows(circuit, cells):
    leaves, log_values = reference.tree_log_values(circuit, reference.leaf_tables(circuit, cells))
    posterior = softmax(log_values, axis=1)
    return [
        posterior @ np.eye(n)[k] for n, k in zip(circuit.leaves_per_column, leaves.T, strict=True)
    ]


def assert_weights_ignore_own_cell(circuit, cells):
    columns = range(cells.shape[1])
    for column, found in enumerate(passes.leaf_weights(circuit, Evidence(cells), columns)):
        others = np.where(np.equal(columns, column), np.nan, cells)
        assert_allclose(found, enumerated_flows(circuit, others)[column], atol=1e-9)


@pytest.mark.parametrize("zero_weights", [False, True])
@pytest.mark.parametrize("shape", builders.SHAPES)
def test_flows_and_leaf_weights_equal_enumeration(shape, zero_weights):
    rng = np.random.default_rng(0)
    circuit = builders.random_circuit(shape, KINDS, rng, zero_weights)
    cells = builders.random_rows(KINDS, 35, rng, missing=0.3)
    assert_allclose(
        np.hstack(flows(circuit, cells)), np.hstack(enumerated_flows(circuit, cells)), atol=1e-10
    )
    assert_weights_ignore_own_cell(circuit, cells)


def test_flows_are_derivatives_along_every_path():
    rng = np.random.default_rng(1)
    circuit = builders.random_circuit("shared children", KINDS, rng)
    cells = builders.random_rows(KINDS, 4, rng)
    tables = reference.leaf_tables(circuit, cells)

    def nudged(column, change):
        changed = [table + change if j == column else table for j, table in enumerate(tables)]
        return reference.log_root(circuit, changed)

    for column, found in enumerate(flows(circuit, cells)):
        for leaf, change in enumerate(1e-5 * np.eye(found.shape[1])):
            slope = (nudged(column, change) - nudged(column, -change)) / 2e-5
            assert_allclose(found[:, leaf], slope, atol=1e-8)


def test_tables_are_averaged_for_the_columns_asked():
    rng = np.random.default_rng(2)
    circuit = builders.random_circuit("regions", KINDS, rng)
    cells = builders.random_rows(KINDS, 5, rng, missing=0.5)
    tables = {j: rng.normal(size=(circuit.leaves_per_column[j], j + 1)) for j in (2, 0)}
    _, found = passes.Expectations(tables)(circuit, Evidence(cells))
    expected = enumerated_flows(circuit, cells)
    for averages, (column, table) in zip(found, tables.items(), strict=True):
        assert_allclose(averages, expected[column] @ table, atol=1e-10)


@pytest.mark.parametrize("shape", builders.SHAPES)
def test_leaf_weights_survive_a_wild_cell(shape):
    rng = np.random.default_rng(3)
    circuit = builders.random_circuit(shape, KINDS, rng, zero_weights=True)
    cells = builders.random_rows(KINDS, 6, rng)
    cells[:, 1] = [5e6, -5e6, 1e30, 1e100, 300, 0]
    assert_weights_ignore_own_cell(circuit, cells)


@pytest.mark.parametrize("shape", builders.SHAPES)
def test_flows_where_leaves_are_at_odds_by_hundreds_of_nats(shape):
    rng = np.random.default_rng(4)
    for _ in range(5):
        circuit = builders.extreme_circuit(shape, 4, rng)
        cells = rng.choice([0, 1, 2, np.nan], (64, 4))
        expected = np.hstack(enumerated_flows(circuit, cells))
        assert_allclose(np.hstack(flows(circuit, cells)), expected, atol=1e-9)


@pytest.mark.parametrize("shape", builders.SHAPES)
def test_leaf_weights_where_leaves_are_at_odds_by_hundreds_of_nats(shape):
    rng = np.random.default_rng(4)
    for _ in range(5):
        circuit = builders.extreme_circuit(shape, 4, rng)
        assert_weights_ignore_own_cell(circuit, rng.choice([0, 1, 2, np.nan], (64, 4)))


def test_a_row_that_underflows_is_redone(tug_of_war):
    circuit, torn = tug_of_war
    assert_allclose(flows(circuit, torn[None])[0], [[0.3, 0.7]])
    assert "unrolled" in vars(circuit)


def test_an_impossible_row_is_refused():
    circuit = builders.random_circuit("regions", KINDS, np.random.default_rng(5))
    evidence = Evidence(np.full((1, 3), np.nan), {2: np.array([[-3.0, -1.0]])})
    with pytest.raises(SumprodError, match="impossible"):
        list(passes.leaf_weights(circuit, evidence, [0]))
