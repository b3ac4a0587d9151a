import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from sumprod.circuit.layers import LayerBuilder
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.queries import passes
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, most_probable
from tests import builders, reference
from tests.frequencies import assert_counts_fit

KINDS = ["category", "real", "binary"]


def assert_trees_fit(circuit, row, chosen):
    """Compare how often each combination of leaves was chosen with its enumerated posterior."""
    leaves, log_values = reference.tree_log_values(circuit, reference.leaf_tables(circuit, row))
    shape = circuit.leaves_per_column
    outcomes, drawn = (np.ravel_multi_index(found.T, shape) for found in (leaves, chosen))
    posterior = np.bincount(outcomes, softmax(log_values[0]), shape.prod())
    assert_counts_fit(np.bincount(drawn, minlength=shape.prod()), posterior)


@pytest.mark.parametrize("zero_weights", [False, True])
@pytest.mark.parametrize("shape", builders.SHAPES)
def test_trees_follow_their_posterior(shape, zero_weights):
    circuit = builders.random_circuit(shape, KINDS, np.random.default_rng(0), zero_weights)
    rows = np.array([[2, np.nan, 1], [np.nan, -1.5, 0], [np.nan] * 3])
    chosen = passes.chosen_leaves(circuit, Evidence(np.tile(rows, (6000, 1))), 1, 0)
    for index, row in enumerate(rows):
        assert_trees_fit(circuit, row, chosen[index::3])
    repeated = Evidence(rows[:1]).repeated(6000)
    assert_trees_fit(circuit, rows[0], passes.chosen_leaves(circuit, repeated, 2, 0))


def test_a_row_that_underflows_is_redone(tug_of_war):
    circuit, torn = tug_of_war
    chosen = passes.chosen_leaves(circuit, Evidence(torn[None]).repeated(2000), 3, 0)
    assert (chosen == chosen[:, :1]).all()
    assert_counts_fit(np.bincount(chosen[:, 0]), [0.3, 0.7])
    assert "unrolled" in vars(circuit)


def test_draws_follow_the_row_number_not_the_block():
    rng = np.random.default_rng(1)
    circuit = builders.random_circuit("regions", KINDS, rng)
    evidence, cut = Evidence(builders.random_rows(KINDS, 200, rng, missing=0.5)), 2 * passes.LANES
    whole = passes.chosen_leaves(circuit, evidence, 4, 0)
    assert_array_equal(
        passes.chosen_leaves(circuit, evidence.rows(np.s_[cut:]), 4, cut), whole[cut:]
    )
    assert (passes.chosen_leaves(circuit, evidence, 5, 0) != whole).any()


@pytest.mark.parametrize("shape", builders.SHAPES)
def test_the_maximised_pass_finds_the_heaviest_tree(shape):
    rng = np.random.default_rng(2)
    for circuit in (
        builders.random_circuit(shape, ["category"] * 3, rng),
        builders.extreme_circuit(shape, 3, rng),
    ):
        cells = rng.choice([0, 1, 2, np.nan], (40, 3))
        leaves, values = reference.tree_log_values(circuit, reference.leaf_tables(circuit, cells))
        chosen = passes.chosen_leaves(circuit, Evidence(cells), 0, 0, maximise=True)
        found = np.where((chosen[:, None] == leaves).all(axis=2), values, -np.inf).max(axis=1)
        assert_allclose(found, values.max(axis=1), rtol=1e-9)


def test_most_probable_is_exact_on_a_deterministic_circuit():
    """A Markov chain, written with indicator leaves."""
    rng, builder = np.random.default_rng(3), LayerBuilder()
    layer = builder.leaf(3)
    for _ in range(3):
        layer = builder.product([builder.sum(3, [layer]), builder.leaf(3)])
    builder.sum(1, [layer])
    layers, leaves = builder.build(), LevelLeaves(np.eye(3), -np.inf)
    weights = builders.random_weights(layers, rng)
    circuit = builders.assemble(layers, np.arange(4)[:, None], weights, lambda *_: leaves)
    joint, cells = reference.joint_table(circuit), rng.choice([0, 1, 2, np.nan, np.nan], (60, 4))
    for row, completed in zip(cells, most_probable(circuit, cells, Runner()), strict=True):
        allowed = joint[tuple(slice(None) if np.isnan(x) else int(x) for x in row)]
        assert joint[tuple(completed.astype(int))] == allowed.max()
