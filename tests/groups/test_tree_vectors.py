"""Tree vectors and their embedding, against enumeration."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform

from sumprod import LearnSPN
from sumprod.circuit.circuit import Circuit, new_terms
from sumprod.circuit.layers import LayerBuilder
from sumprod.groups import trees
from sumprod.groups.clustering import find_grouping
from sumprod.groups.trees import TreeVectors
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.queries.rows import Runner
from tests import planted

CELLS = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [1, np.nan], [np.nan, np.nan]])
SHARES = np.array([0.9, 0.1])


@pytest.fixture
def chains():
    """Return a sum over two chains a → b of hidden states, and each chain's p(a, b | row)."""
    rng, builder = np.random.default_rng(0), LayerBuilder()
    first, moves = rng.dirichlet(np.ones(3), 2), rng.dirichlet(np.ones(3), (2, 3))
    emitted = rng.dirichlet(np.ones(2), (2, 2, 3))  # column, chain, state, level
    roots, leaf_layers = [], []
    for _ in SHARES:
        below = builder.sum(3, [b := builder.leaf(3)])
        roots.append(builder.sum(1, [builder.product([a := builder.leaf(3), below])]))
        leaf_layers += [b, a]
    builder.sum(1, roots)
    layers = builder.build()
    weights = np.concatenate(
        [*(np.r_[m.ravel(), f] for m, f in zip(moves, first, strict=True)), SHARES]
    )
    terms = new_terms(layers, np.array(leaf_layers), np.array([1, 0, 1, 0]))
    columns = tuple(LevelLeaves(own.reshape(6, 2), -9.0) for own in emitted)

    def likelihoods(column, cell):
        return np.ones((2, 3)) if np.isnan(cell) else emitted[column, ..., int(cell)]

    joint = np.array(
        [
            (first * likelihoods(0, x))[..., None] * moves * likelihoods(1, y)[:, None]
            for x, y in CELLS
        ]
    )
    return Circuit(layers, weights, terms, columns), joint


def by_unit(joint):
    return np.concatenate([joint.sum(axis=2), joint.sum(axis=3)], axis=2)


def test_every_draw_gives_each_row_a_tree_whatever_its_share(chains):
    circuit, joint = chains
    expected = by_unit(joint / joint.sum(axis=(2, 3), keepdims=True)).reshape(len(CELLS), -1)
    for shares in (SHARES, [1, 0]):
        shared = replace(circuit, weights=np.r_[circuit.weights[:-2], shares])
        found = TreeVectors(shared, True, np.random.default_rng(0)).of(CELLS, Runner())
        assert_allclose(found[:, :-1], expected, rtol=1e-6)


def test_the_choice_at_a_real_root_is_part_of_the_tree(chains):
    circuit, joint = chains
    joint = joint * SHARES[:, None, None]
    joint /= joint.sum(axis=(1, 2, 3), keepdims=True)
    expected = np.concatenate([by_unit(joint), joint.sum(axis=(2, 3))[..., None]], axis=2)
    found = TreeVectors(circuit, False, np.random.default_rng(0)).of(CELLS, Runner())
    assert_allclose(found[:, :-1], expected.reshape(len(CELLS), -1), rtol=1e-6)


def test_the_embedding_is_classical_scaling_of_distances_averaged_over_draws(chains):
    circuit, joint = chains
    vectors = by_unit(joint / joint.sum(axis=(2, 3), keepdims=True))
    distances = np.mean([squareform(pdist(vectors[:, k], "sqeuclidean")) for k in range(2)], 0)
    centring = np.eye(len(CELLS)) - 1 / len(CELLS)
    values, axes = np.linalg.eigh(-centring @ distances @ centring / 2)
    expected = axes[:, -1] * np.sqrt(values[-1])
    grouping, _ = find_grouping(circuit, True, CELLS, 2, np.random.default_rng(0), Runner())
    found = grouping.place(CELLS, Runner())[1]
    assert_allclose(found * np.sign(found @ expected), expected, atol=1e-5)


def test_an_input_that_only_later_units_take_counts_as_used():
    builder = LayerBuilder()
    builder.sum(1, [builder.sum(2, [builder.leaf(1), builder.leaf(1)])])
    layers, columns = builder.build(), (LevelLeaves(np.full((2, 2), 0.5), -9.0),)
    terms = new_terms(layers, np.arange(2), np.zeros(2, int))
    circuit = Circuit(layers, np.array([1, 0, 0, 1, 0.5, 0.5]), terms, columns)
    assert_allclose(trees._usage(circuit), [0.5, 0.5, 1, 1])


def test_of_a_large_circuit_a_bounded_sample_of_units_is_kept(monkeypatch):
    rng = np.random.default_rng(0)
    cells = 1.0 * planted.markov_chain(rng, 1000, 12)
    circuit = LearnSPN(random_state=0, n_jobs=1).fit(cells).circuit_
    whole = TreeVectors(circuit, False, rng).of(cells[:50], Runner())
    monkeypatch.setattr(trees, "MOST_UNITS", 20)
    part = TreeVectors(circuit, False, rng).of(cells[:50], Runner())
    assert 20 <= part.shape[1] < 25 < whole.shape[1] / 2
    assert abs(part[:, :, None] - whole[:, None]).max(axis=0).min(axis=1).max() < 1e-6
    assert part.mean() > whole.mean()
