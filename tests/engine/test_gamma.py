import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from sumprod.engine.gamma import draw_gammas, log_gamma
from tests.frequencies import LEVEL, assert_counts_fit


@pytest.mark.parametrize("shape", [0.03, 0.3, 0.999, 1.0, 1.001, 2.5, 40.0, 1e4, 1e9])
@pytest.mark.parametrize("n", [500, 100_001])
def test_draws_follow_the_gamma_law(shape, n):
    draws = draw_gammas(np.full(n, shape), np.random.default_rng(0))
    assert stats.kstest(draws, stats.gamma(shape).cdf).pvalue > LEVEL


@pytest.mark.parametrize("shape", [1e-30, 1e-6, 1e-3])
def test_tiny_shapes_give_positive_draws_with_the_right_tail(shape):
    draws = draw_gammas(np.full(200_000, shape), np.random.default_rng(0))
    assert draws.min() > 0
    cuts = [1e-250, 1e-100, 1e-10, 0.1]
    tails = np.r_[1, special.gammaincc(shape, cuts), 0]
    assert_counts_fit(np.bincount(np.searchsorted(cuts, draws), minlength=5), -np.diff(tails))


def test_each_draw_has_its_own_shape_and_its_own_noise():
    rng = np.random.default_rng(0)
    shapes = np.exp(rng.uniform(-3, 8, (301, 203))).T
    before = shapes.copy()
    first, second = (special.gammainc(shapes, draw_gammas(shapes, rng)).ravel() for _ in range(2))
    assert_array_equal(shapes, before)
    assert stats.kstest(first, "uniform").pvalue > LEVEL
    assert stats.pearsonr(first, second).pvalue > LEVEL
    for lag in (1, 4, 8, 16, 32, 64):
        assert stats.pearsonr(first[lag:], first[:-lag]).pvalue > LEVEL


@pytest.mark.parametrize("shape", [(3,), (511,), (512,), (37, 101)])
def test_log_gamma_agrees_with_scipy(shape):
    rng = np.random.default_rng(0)
    for x in (10 ** rng.uniform(-35, 35, shape), rng.uniform(0, 12, shape)):
        assert_allclose(log_gamma(x), special.gammaln(x), rtol=1e-11, atol=1e-11)
