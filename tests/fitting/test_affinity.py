import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.metrics import adjusted_rand_score, mutual_info_score

from sumprod.bayes.shapes import Regions, Tree
from sumprod.fitting.affinity import group_columns, measure_affinity, spanning_tree
from tests import planted


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def affinity_of(cells, weights=None, ordered=False):
    weights = np.ones(len(cells)) if weights is None else weights
    return measure_affinity(cells.astype(float), weights, [ordered] * cells.shape[1], 1)


def edges(parent):
    return {frozenset(edge) for edge in enumerate(parent.tolist()) if edge[1] >= 0}


def test_affinity_is_mutual_information_less_what_chance_gives(rng):
    n, n_levels = 3000, np.array([2, 3, 5, 8])
    cells = np.where(planted.flips(rng, (n, 4), 0.4), rng.random((n, 4)), rng.random((n, 1)))
    cells = (cells * n_levels).astype(int)
    expected = np.zeros((4, 4))
    for a, b in itertools.permutations(range(4), 2):
        chance = ((n_levels[a] - 1) * (n_levels[b] - 1) - 1) / (2 * n)
        expected[a, b] = mutual_info_score(cells[:, a], cells[:, b]) - chance
    assert_allclose(affinity_of(cells).information, expected, atol=2e-5)


def test_numbers_are_binned_by_rank(rng):
    cells = rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 2))
    octiles = cells.argsort(axis=0).argsort(axis=0) // 250
    found = affinity_of(np.exp(3 * cells), ordered=True).information[0, 1]
    assert_allclose(found, mutual_info_score(*octiles.T) - 48 / 4000, atol=2e-5)


def test_weights_count_as_copies(rng):
    cells, copies = planted.markov_chain(rng, 500), rng.integers(4, size=500)
    repeated = affinity_of(cells.repeat(copies, axis=0))
    assert_allclose(affinity_of(cells, 1.0 * copies).information, repeated.information, atol=2e-5)


@pytest.mark.parametrize("ordered", [False, True])
def test_shared_gaps_and_constants_make_no_ties(rng, ordered):
    cells = rng.integers(2, size=(4000, 4)).astype(float)
    cells[:2000, :2], cells[:, 2], cells[:, 3] = np.nan, np.nan, 1
    assert_allclose(affinity_of(cells, ordered=ordered).information, 0, atol=24 / (2 * 4000))


@pytest.mark.parametrize("n", [1, 2, 30])
def test_spanning_tree_agrees_with_scipy(rng, n):
    similarity = np.triu(rng.random((n, n)), 1)
    expected = {
        frozenset(edge) for edge in np.argwhere(minimum_spanning_tree(-similarity).toarray())
    }
    parent = spanning_tree(similarity + similarity.T, n // 2)
    assert parent[n // 2] == -1
    assert edges(parent) == expected


def test_a_planted_chain_is_recovered(rng):
    order = rng.permutation(12)
    similarity = affinity_of(planted.markov_chain(rng, 3000, 12)[:, order]).perturbed(rng)
    found = {frozenset(order[list(edge)]) for edge in edges(spanning_tree(similarity, 0))}
    assert found == {frozenset(pair) for pair in itertools.pairwise(range(12))}


def test_planted_groups_are_recovered_and_share_hidden_variables(rng):
    group = rng.permutation(np.repeat(range(4), [3, 5, 6, 10]))
    affinity = affinity_of(planted.column_groups(rng, 2000, group))
    assert adjusted_rand_score(group, group_columns(affinity.perturbed(rng), 4, rng)) == 1
    _, scopes = Tree(4, 3).build(affinity, rng)
    assert_array_equal(np.sort(scopes.column), range(24))
    assert adjusted_rand_score(group[scopes.column], scopes.region) == 1


def test_first_scopes_from_the_data_keep_groups_whole_and_random_ones_do_not(rng):
    group, shape = rng.permutation(np.repeat(range(2), 8)), Regions(2, 2, 6, 1)
    affinity = affinity_of(planted.column_groups(rng, 2000, group))

    def n_pure(scopes):
        assert_array_equal(np.bincount(scopes.column), np.full(16, 6))
        return sum(len(set(group[scopes.column[scopes.region == r]])) == 1 for r in range(12))

    assert n_pure(shape.build(affinity, rng)[1]) == 12
    assert n_pure(shape.build_at_random(16, 10.0, rng)[1]) < 4
