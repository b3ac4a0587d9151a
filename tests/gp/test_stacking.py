import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from sumprod.gp.mixture import Mixture
from sumprod.gp.stacking import Blend, Opinions, n_parameters, stack
from tests.gp.dense import differences


@pytest.fixture
def task(rng):
    """Two branches that are right, though too sure, and one that is wrong. Errors are skewed."""
    n, truth = 3000, rng.normal(size=3000)
    means = truth[:, None] + rng.normal(size=(n, 4)) * [0.05, 0.05, 0.05, 2]
    log_priors = np.zeros((n, 4))
    log_priors[::3, 1] = -np.inf
    logs = rng.normal(-2, 0.1, (n, 4)), rng.normal(0, 0.1, (n, 4))
    opinions = Opinions(log_priors, np.tile([0, 0, 1, 2], (n, 1)), means, *logs)
    return opinions, truth + (rng.exponential(size=n) - 1) / 2


def test_the_gradient_matches_finite_differences(task, rng):
    point = rng.normal(size=n_parameters(3))
    expected = differences(lambda at: Blend(at, 0.01).objective(*task)[0], point)
    assert_allclose(Blend(point, 0.01).objective(*task)[1], expected, rtol=1e-5, atol=1e-4)


def test_stacking_drops_the_wrong_branch_and_learns_the_skew(task):
    opinions, targets = task
    mixture = stack(opinions, targets, 3, 0.0).mixture(opinions)
    assert np.std(mixture.mean() - targets) < 1.01 * np.std(opinions.means[:, 0] - targets)
    for level in (0.05, 0.5, 0.95):
        assert abs(np.mean(targets < mixture.quantile(level)) - level) < 0.025


@pytest.mark.parametrize("level", [1e-12, 0.2, 0.5, 0.9, 1 - 1e-9])
def test_quantiles_invert_the_cdf_of_far_apart_modes(level, rng):
    weights = rng.dirichlet(np.full(4, 0.3), 200)
    means, widths = rng.normal(0, 100, (200, 4)), rng.lognormal(0, 3, (200, 4))
    x = Mixture(np.log(weights), means, widths**2).quantile(level)[:, None]
    tail = norm.cdf if level <= 0.5 else norm.sf
    assert_allclose(
        (weights * tail(x, means, widths)).sum(axis=1), min(level, 1 - level), rtol=1e-6
    )
