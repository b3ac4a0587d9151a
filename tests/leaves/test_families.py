"""The one contract that every leaf family meets, against the model written out in `scipy.stats`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import gammaln

from sumprod.leaves.bernoulli import Bernoulli
from sumprod.leaves.categorical import Categorical
from sumprod.leaves.exponential import Exponential
from sumprod.leaves.family import log_mass, sample_between
from sumprod.leaves.gaussian import Gaussian
from sumprod.leaves.poisson import NegativeBinomial, Poisson
from tests.frequencies import assert_draws_fit, z_scores
from tests.reference import panels

UNIT, UNIT_WEIGHTS = panels(np.array([0, 0.01, 0.5, 0.99, 1]))
POSITIVE, POSITIVE_WEIGHTS = panels(np.r_[0, np.geomspace(1e-4, 200, 14)])


def bernoulli_grid():
    weights = stats.beta(3, 2).pdf(UNIT) * UNIT_WEIGHTS
    return weights, stats.bernoulli(UNIT).pmf


def categorical_grid():
    """Break the stick twice."""
    a, b = (x.ravel() for x in np.meshgrid(UNIT, UNIT))
    table = np.array([a, (1 - a) * b, (1 - a) * (1 - b)])
    weights = stats.dirichlet([2, 1, 3]).pdf(table) * (1 - a)
    return weights * np.outer(UNIT_WEIGHTS, UNIT_WEIGHTS).ravel(), lambda x: table[int(x)]


def gaussian_grid():
    z, z_weights = panels(np.linspace(-9, 9, 13))
    deviation = POSITIVE[:, None] ** -0.5
    weights = np.outer(stats.gamma(4, scale=1 / 3).pdf(POSITIVE) * POSITIVE_WEIGHTS, z_weights)
    return weights * stats.norm.pdf(z), stats.norm(0.5 + z * deviation / 2**0.5, deviation).pdf


def poisson_grid():
    weights = stats.gamma(3, scale=1 / 0.8).pdf(POSITIVE) * POSITIVE_WEIGHTS
    return weights, stats.poisson(POSITIVE).pmf


def exponential_grid():
    weights = stats.gamma(7, scale=1 / 5).pdf(POSITIVE) * POSITIVE_WEIGHTS
    return weights, stats.expon(-1, 1 / POSITIVE).pdf


class Case(NamedTuple):
    family: type
    fields: tuple
    grid: Callable  # gives the prior's mass at each node, and the likelihood there of one value
    data: list
    support: list | range | None  # None if continuous
    interval: tuple
    log_base: Callable = np.zeros_like

    def prior(self, n_leaves=1):
        return self.family(*(np.array([field] * n_leaves, float) for field in self.fields))

    def posterior(self, n_leaves=1):
        prior = self.prior(n_leaves)
        return prior.posterior(prior.statistics(np.array(self.data, float)).sum(axis=0)[None])

    def evidence(self, data):
        weights, likelihood = self.grid()
        return (weights * np.prod([likelihood(x) for x in data], axis=0)).sum()

    def points(self, cut=None):
        """Return nodes and weights that sum or integrate over the values, up to `cut`."""
        if self.support is not None:
            x = np.array(self.support, float)
            return x, 1.0 * (cut is None or x <= cut)
        reach = np.geomspace(0.1, 1e4, 21)
        edges = np.r_[-reach[::-1], 0, reach] - 1
        return panels(edges if cut is None else np.r_[edges[edges < cut], cut])


CASES = [
    Case(Bernoulli, (2, 3), bernoulli_grid, [1, 0, 0, 0], [0, 1], (0.5, 1.5)),
    Case(Categorical, ([2, 1, 3],), categorical_grid, [1, 0, 1, 2], [0, 1, 2], (0.5, 2.5)),
    Case(Gaussian, (0.5, 2, 4, 3), gaussian_grid, [0.3, -1.2, 2.0], None, (1.5, 4)),
    Case(Poisson, (3, 0.8), poisson_grid, [0, 4, 2], range(200), (3, 7), lambda x: -gammaln(x + 1)),
    Case(Exponential, (-1, 7, 5), exponential_grid, [-0.8, 0.5, 2], None, (0.5, 3)),
]
every_family = pytest.mark.parametrize("case", CASES, ids=lambda case: case.family.__name__)


def density(law, x):
    return np.exp(law.log_density(np.c_[x]))[:, 0]


def cdf(law, x):
    return np.exp(law.log_tails(np.c_[x])[0])[:, 0]


@every_family
def test_marginal_likelihood_equals_quadrature(case):
    prior, data = case.prior(), np.array(case.data, float)
    statistics = prior.statistics(data).sum(axis=0)[None]
    found = prior.log_marginal(statistics) + case.log_base(data).sum()
    assert_allclose(found, np.log(case.evidence(data)), rtol=1e-8)
    assert_allclose(prior.log_marginal(0 * statistics), 0, atol=1e-12)


@every_family
def test_predictive_is_a_ratio_of_marginals(case):
    expected = [case.evidence([*case.data, x]) / case.evidence(case.data) for x in case.data]
    assert_allclose(density(case.posterior().predictive(), case.data), expected, rtol=1e-7)


@every_family
def test_mass_moments_and_tails_follow_from_the_density(case):
    law, (x, weights) = case.posterior().predictive(), case.points()
    masses = weights * density(law, x)
    mean = masses @ x
    assert_allclose(masses.sum(), 1, rtol=1e-9)
    assert_allclose(np.ravel(law.moments()), [mean, masses @ (x - mean) ** 2], rtol=1e-8)
    for cut in (-3, 0, 0.5, 1, 6):
        x, weights = case.points(cut)
        below = (weights * density(law, x)).sum()
        tails = np.exp(law.log_tails(np.array([cut], float))).ravel()
        assert_allclose(tails, [below, 1 - below], atol=1e-10)
    ends = np.exp(law.log_tails(np.array([[-np.inf], [np.inf]])))[..., 0]
    assert_allclose(ends, [[0, 1], [1, 0]], atol=1e-15)


@every_family
@pytest.mark.parametrize("upper", [False, True])
def test_quantiles_invert_the_tails(case, upper):
    tails = np.array([1e-250 if upper else 1e-7, 1e-30 if upper else 1e-5, 0.01, 0.35, 0.9])
    law = case.posterior(len(tails)).predictive()
    x = law.quantile(tails, upper)
    at, before = (np.exp(law.log_tails(point)[upper]) for point in (x, x - 1))
    if case.support is None:
        assert_allclose(at, tails, rtol=1e-7)
    else:
        assert (
            (at <= tails) & (tails < before) if upper else (before < tails) & (tails <= at)
        ).all()


@every_family
def test_drawn_parameters_average_to_the_predictive(case):
    family, data = case.posterior(20000), np.array(case.data, float)
    parameters = family.draw(np.random.default_rng(0))
    log_likelihoods = parameters @ family.statistics(data).T + case.log_base(data)
    expected = density(case.posterior().predictive(), data)
    assert abs(z_scores(np.exp(log_likelihoods) - expected)).max() < 4.5
    assert_allclose(family.at(parameters).log_density(data[:, None]).T, log_likelihoods, atol=2e-3)


@every_family
def test_samples_follow_the_law_whole_and_truncated(case):
    rng, one, many = np.random.default_rng(1), *(case.posterior(n).predictive() for n in (1, 5000))
    assert_draws_fit(many.sample(rng), lambda x: cdf(one, x))
    lower, upper = np.array(case.interval, float)
    draws, (start, stop) = sample_between(many, lower, upper, rng), cdf(one, [lower, upper])
    assert ((lower < draws) & (draws <= upper)).all()
    assert_allclose(np.exp(log_mass(one, lower, upper)), stop - start)
    assert_draws_fit(draws, lambda x: (cdf(one, x) - start) / (stop - start))


@pytest.mark.parametrize("case", CASES[2:], ids=lambda case: case.family.__name__)
def test_truncation_far_into_the_tail(case):
    one, many = (case.posterior(n).predictive() for n in (1, 3000))
    lower = np.array(80.0)
    draws = sample_between(many, lower, np.array(np.inf), np.random.default_rng(2))
    assert (draws > lower).all()
    log_whole = one.log_tails(lower)[1]
    assert_draws_fit(draws, lambda x: 1 - np.exp(one.log_tails(x)[1] - log_whole))


def test_a_poisson_with_a_tiny_mean_can_be_made_positive():
    law = NegativeBinomial(np.full(10, 1e6), np.full(10, 1e18))
    draws = sample_between(law, np.array(0.5), np.array(20.5), np.random.default_rng(3))
    assert (draws == 1).all()


def geweke_z(case, update):
    """Alternate new data and new parameters in many chains: the prior must stay as it is."""
    rng, prior = np.random.default_rng(4), case.prior(4000)
    parameters = prior.draw(rng)
    for _ in range(8):
        statistics = sum(prior.statistics(prior.at(parameters).sample(rng)) for _ in range(3))
        parameters = update(prior, statistics).draw(rng)
    chained, direct = np.arcsinh(parameters), np.arcsinh(prior.draw(rng))
    return abs(z_scores(np.hstack([chained - direct, chained**2 - direct**2]))).max()


@every_family
def test_geweke_tells_right_from_wrong(case):
    assert geweke_z(case, lambda prior, statistics: prior.posterior(statistics)) < 4
    assert geweke_z(case, lambda prior, statistics: prior.posterior(3 * statistics)) > 6


@every_family
def test_tuning_moves_the_prior(case):
    prior = case.prior()
    statistics = prior.statistics(np.array(case.data, float)).sum(axis=0)[None]
    same, moved = (prior.tuned(np.array([factor])).log_marginal(statistics) for factor in (1, 9))
    assert same == prior.log_marginal(statistics)
    assert abs(moved - same) > 0.01
