import numpy as np
from numpy.testing import assert_allclose

from sumprod.leaves.column import EVERYTHING
from sumprod.leaves.level_leaves import LevelLeaves
from tests.frequencies import assert_counts_fit

TABLE = np.array([[0.5, 0.0, 0.2, 0.3], [0.0, 0.9, 0.1, 0.0], [0.0, 0.0, 0.0, 1.0]])
LEAVES = LevelLeaves(TABLE, np.log(1e-4))
EVENT = np.array([[0.0, 0.0], [2.0, 2.0]])


def test_points_and_sets():
    assert_allclose(np.exp(LEAVES.log_point(np.c_[0:5.0])), [*TABLE.T, [1e-4] * 3])
    assert_allclose(np.exp(LEAVES.log_probability(EVENT)), [0.7, 0.1, 0])
    assert_allclose(LEAVES.log_probability(EVERYTHING), 0, atol=1e-15)
    assert (LEAVES.log_probability(np.empty((0, 2))) == -np.inf).all()


def test_samples_follow_their_leaf_whole_and_restricted():
    rng, chosen = np.random.default_rng(0), np.arange(9000) % 3
    draws = LEAVES.sample(chosen, rng).astype(int)
    assert_counts_fit(np.bincount(4 * chosen + draws, minlength=12), TABLE / 3)
    draws = LEAVES.restricted(EVENT).sample(np.zeros(3000, int), rng).astype(int)
    assert_counts_fit(np.bincount(draws, minlength=4), [5 / 7, 0, 2 / 7, 0])


def test_modes_and_fills():
    values, log_scores = LEAVES.modes()
    assert values.tolist() == [0, 1, 3]
    assert_allclose(np.exp(log_scores), [0.5, 0.9, 1])
    weights = np.random.default_rng(1).dirichlet(np.ones(3), 50)
    assert (LEAVES.fill(weights @ LEAVES.summary()) == (weights @ TABLE).argmax(axis=1)).all()


def test_a_tail_holds_the_levels_that_are_no_more_probable():
    found = LEAVES.tail_probability(np.arange(5.0), np.tile([1.0, 0, 0], (5, 1)))
    assert_allclose(found, [1, 0, 0.2, 0.5, 1e-4])
