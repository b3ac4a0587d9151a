import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sumprod.leaves.counts import BinomialLaw, PoissonLaw
from sumprod.leaves.family import take
from tests.frequencies import assert_counts_fit
from tests.reference import assert_scores_equal, scipy_law

LAWS = [
    PoissonLaw(np.array([1e-9, 0.7, 6, 45])),
    BinomialLaw(np.array([1.0, 12, 12, 70]), np.array([0.3, 1e-7, 0.999, 0.5])),
]
X = np.arange(-2.0, 90)[:, None]
pytestmark = pytest.mark.parametrize("law", LAWS, ids=["poisson", "binomial"])


def test_masses_and_moments(law):
    assert_scores_equal(law.log_density(X), scipy_law(law).logpmf(X))
    assert_allclose(law.moments(), scipy_law(law).stats())


def test_tails_are_sums_of_masses(law):
    masses, x = (
        scipy_law(law).pmf(np.arange(300)[:, None]),
        np.r_[-np.inf, -1, 0, 2.5, 12, 20, np.inf],
    )
    below, above = np.exp(law.log_tails(x[:, None]))
    assert_allclose(below, (np.arange(300) <= x[:, None]) @ masses, 1e-9)
    assert_allclose(above, (np.arange(300) > x[:, None]) @ masses, 1e-9)


def test_quantiles(law):
    tails = np.array([1e-12, 0.013, 0.41, 0.97])[:, None]
    assert_array_equal(law.quantile(tails, False), scipy_law(law).ppf(tails))
    assert_array_equal(law.quantile(tails, True), scipy_law(law).isf(tails))


def test_samples(law):
    draws = take(law, np.full(5000, 3)).sample(np.random.default_rng(0)).astype(int)
    masses = scipy_law(take(law, 3)).pmf(np.arange(120))
    assert_counts_fit(np.bincount(draws, minlength=120), masses)
