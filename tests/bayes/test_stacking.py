import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sumprod.bayes.stacking import HeldOut, hold_out
from tests.frequencies import LEVEL
from tests.generative import as_rows


def test_planted_shares_are_found():
    rng, n, shares = np.random.default_rng(0), 20_000, np.array([0.6, 0.3, 0.1, 0])
    centres = np.array([0, 4, 8, 12])
    x = rng.normal(rng.choice(centres, n, p=shares))
    log_scores = stats.norm.logpdf(x, centres[:, None]) - 5000
    held_out = HeldOut(np.arange(n), np.ones(n))
    assert_allclose(held_out.stack(log_scores), shares, atol=4 * 0.5 / n**0.5)
    expected = np.log(shares @ stats.norm.pdf(x, centres[:, None])).mean() - 5000
    assert_allclose(held_out.score(log_scores, 3 * shares), expected, rtol=1e-12)


def test_weights_count_as_copies():
    rng = np.random.default_rng(0)
    log_scores, copies = rng.normal(size=(3, 50)), rng.integers(1, 5, 50)
    repeated = HeldOut(np.arange(copies.sum()), np.ones(copies.sum()))
    found = HeldOut(np.arange(50), copies).stack(log_scores)
    assert_allclose(found, repeated.stack(log_scores.repeat(copies, axis=1)))


def test_without_rows_shares_are_even():
    assert_allclose(HeldOut(np.arange(0), np.ones(0)).stack(np.empty((4, 0))), 0.25)


def test_each_copy_is_either_kept_or_held_out():
    rng = np.random.default_rng(0)
    weights, source = rng.integers(1, 30, 300), rng.permutation(300)
    kept, held_out = hold_out(as_rows(np.zeros((300, 1)), weights), source, rng)
    held = np.bincount(held_out.rows, held_out.weights, 300)[source]
    assert_array_equal(kept.weights().ravel()[:300] + held, weights)
    assert stats.binomtest(int(held.sum()), weights.sum(), 0.12).pvalue > LEVEL


def test_a_lone_row_is_never_held_out():
    rng, rows = np.random.default_rng(0), as_rows(np.zeros((1, 1)))
    assert not any(len(hold_out(rows, np.arange(1), rng)[1].rows) for _ in range(100))
