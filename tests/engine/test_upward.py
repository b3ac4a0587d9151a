import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sumprod.circuit.layers import LayerBuilder
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.queries import passes
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, score
from tests import builders, reference
from tests.reference import assert_scores_equal


def scores(circuit, cells, events=None):
    return passes.log_values(circuit, Evidence(np.atleast_2d(cells), events or {}))


@pytest.mark.parametrize("zero_weights", [False, True])
@pytest.mark.parametrize("shape", builders.SHAPES)
def test_every_shape_over_every_kind_of_column(shape, zero_weights):
    rng = np.random.default_rng(0)
    circuit = builders.random_circuit(shape, builders.KINDS, rng, zero_weights)
    cells = builders.random_rows(builders.KINDS, 40, rng, missing=0.3)
    assert_scores_equal(scores(circuit, cells), reference.log_values(circuit, cells))


@pytest.mark.parametrize("drawn", [False, True])
@pytest.mark.parametrize("kind", builders.NUMBER_KINDS)
def test_single_leaves_near_and_far(kind, drawn):
    """With nothing to mix with, a leaf's far tail is all that the score has."""
    rng, values = np.random.default_rng(1), builders.example_values(kind)
    far = np.outer([-1, 1], [1, 3, 10, 1e3, 1e6]).ravel() * values.std()
    cells = np.r_[values[:30], values.min(), values.max(), np.rint(values.mean() + far), 2.4]
    builder = LayerBuilder()
    builder.sum(1, [builder.leaf(5)])
    leaves = builders.random_leaves(kind, 5, rng, drawn)
    expected = reference.leaf_log_values(leaves, cells)
    assert np.isfinite(expected).all()
    tolerance = 1e-4 if drawn and leaves.axis.counted else 1e-9  # See `Student.fine_width`.
    for leaf, weights in enumerate(np.eye(5)):
        circuit = builders.assemble(builder.build(), [[0]], weights, lambda *_: leaves)
        assert_scores_equal(scores(circuit, cells[:, None]), expected[:, leaf], tolerance)


@pytest.mark.parametrize("shape", builders.SHAPES)
def test_values_a_million_deviations_out(shape):
    rng, kinds = np.random.default_rng(2), ["real", "gridded", "heavy", "integer", "binary"]
    circuit = builders.random_circuit(shape, kinds, rng, zero_weights=True)
    cells = builders.random_rows(kinds, 40, rng, missing=0.1)
    cells[:, :4] += 1e7 * rng.choice([-1, 0, 0, 1], (40, 4))
    expected = reference.log_values(circuit, cells)
    assert np.isfinite(expected).all()
    assert_scores_equal(scores(circuit, cells), expected)


def test_ranges_and_sets_beside_points():
    rng, kinds = np.random.default_rng(3), ["tips", "category", "count", "real", "binary"]
    circuit = builders.random_circuit("regions", kinds, rng)
    cells = builders.random_rows(kinds, 10, rng)
    cells[:, :3] = np.nan
    events = {0: [[0, 2.5]], 1: [[0, 0], [2, 2]], 2: [[1, 1], [4, np.inf]]}
    events = {column: np.array(event, float) for column, event in events.items()}
    assert_scores_equal(
        scores(circuit, cells, events), reference.log_values(circuit, cells, events)
    )


def test_unseen_levels_score_low():
    circuit = builders.random_circuit("regions", ["binary", "category"], np.random.default_rng(4))
    cells = np.array([[2.0, 0], [0, 3], [2, 3]])
    assert_scores_equal(scores(circuit, cells), reference.log_values(circuit, cells))
    assert (scores(circuit, cells) < -8).all()


def test_five_thousand_columns():
    rng = np.random.default_rng(5)
    layers, scopes = builders.SHAPES["shallow regions"](5000, rng)

    def leaves(column, n_leaves):
        return LevelLeaves(rng.dirichlet(np.ones(2 + (column % 10 == 0)), n_leaves), -np.inf)

    circuit = builders.assemble(layers, scopes, builders.random_weights(layers, rng), leaves)
    cells = rng.choice([0, 1, np.nan], (5, 5000))
    assert_scores_equal(scores(circuit, cells), reference.log_values(circuit, cells))


def test_ten_thousand_layers_deep():
    rng, builder = np.random.default_rng(6), LayerBuilder()
    layer = builder.leaf(2)
    for _ in range(2500):
        layer = builder.sum(
            2, [builder.sum(2, [builder.sum(2, [builder.product([layer, builder.leaf(2)])])])]
        )
    builder.sum(1, [layer])
    layers, leaves = builder.build(), LevelLeaves(np.array([[0.9, 0.1], [0.2, 0.8]]), -np.inf)
    weights = builders.random_weights(layers, rng)
    circuit = builders.assemble(layers, np.arange(2501)[:, None], weights, lambda *_: leaves)
    cells = rng.choice([0, 1, np.nan], (3, 2501))
    assert_scores_equal(scores(circuit, cells), reference.log_values(circuit, cells))


def test_only_rows_that_underflow_are_redone(tug_of_war):
    circuit, torn = tug_of_war
    cells = np.array([np.zeros(402), np.ones(402), torn])
    expected = reference.log_values(circuit, cells)
    assert_scores_equal(scores(circuit, cells[:2]), expected[:2])
    assert "unrolled" not in vars(circuit)
    assert_scores_equal(scores(circuit, cells), expected)
    assert "unrolled" in vars(circuit)


@pytest.mark.parametrize("shape", builders.SHAPES)
def test_leaves_at_odds_by_hundreds_of_nats(shape):
    rng = np.random.default_rng(7)
    for _ in range(5):
        circuit = builders.extreme_circuit(shape, 6, rng)
        cells = rng.choice([0, 1, 2, np.nan], (64, 6))
        assert_scores_equal(scores(circuit, cells), reference.log_values(circuit, cells))


def test_impossible_evidence_scores_minus_infinity():
    rng, kinds = np.random.default_rng(8), ["indicator"] * 3 + ["count"]
    circuit = builders.random_circuit("shared children", kinds, rng, zero_weights=True)
    cells = builders.random_rows(kinds, 100, rng, missing=0.3)
    expected = reference.log_values(circuit, cells)
    assert 10 < np.isinf(expected).sum() < 90
    assert_scores_equal(scores(circuit, cells), expected)
    assert scores(circuit, np.full(4, np.nan), {3: np.array([[-5.0, -1.0]])}) == -np.inf


@pytest.mark.parametrize("shape", builders.SHAPES)
def test_a_small_model_sums_to_one(shape):
    kinds = ["binary", "category", "ordinal", "indicator"]
    circuit = builders.random_circuit(shape, kinds, np.random.default_rng(9), zero_weights=True)
    joint = np.exp(scores(circuit, np.indices((2, 3, 5, 3), float).reshape(4, -1).T))
    assert_allclose(joint.sum(), 1, rtol=1e-10)
    summed_out = np.exp(scores(circuit, [1, np.nan, 3, np.nan]))
    assert_allclose(summed_out, joint.reshape(2, 3, 5, 3)[1, :, 3].sum(), rtol=1e-10)


def test_a_row_scores_the_same_alone_and_in_a_batch():
    rng = np.random.default_rng(10)
    circuit = builders.random_circuit("hidden tree", builders.KINDS[:-1], rng)
    cells = builders.random_rows(builders.KINDS[:-1], 35, rng, missing=0.2)
    alone = [scores(circuit, row)[0] for row in cells]
    assert_scores_equal(scores(circuit, cells), alone, 1e-13)


def test_no_rows_and_empty_rows():
    circuit = builders.random_circuit("regions", ["real", "binary"], np.random.default_rng(11))
    assert score(circuit, Evidence(np.empty((0, 2))), Runner()).shape == (0,)
    assert_array_equal(score(circuit, Evidence(np.full((2, 2), np.nan)), Runner()), 0)
