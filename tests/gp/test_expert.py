import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_t

from sumprod.gp.covariance import KERNELS, Covariance
from sumprod.gp.expert import PRIOR_ROWS, Expert
from sumprod.gp.sites import Sites, merge
from tests.gp.dense import differences, exact_gp, reference_kernel

LOGS = np.log([1.7, 0.05, 0.4, 0.8, 2.0, 1.3])


@pytest.fixture
def rows(waves):
    """Over two tiles of sites, a third of which have several rows."""
    X, y = waves(110, 3)
    X[75:] = X[np.arange(35) % 25]
    return X, y


def dense(kernel):
    return reference_kernel(KERNELS[kernel], np.exp(LOGS[3:]), 1.7, 1.7 * 0.05, 1.7 * 0.4)


@pytest.mark.parametrize("kernel", range(len(KERNELS)))
def test_merged_rows_give_the_exact_gp(kernel, rows, waves):
    sites, _ = merge(*rows)
    expert, exact = (
        Expert(Covariance(kernel, True, False, LOGS), sites),
        exact_gp(dense(kernel), *rows),
    )
    new = np.vstack([waves(20, 3, seed=1)[0], rows[0][:2], [[1e3, 0, 0]]])
    mean, covariance = exact.predict(new, return_cov=True)
    found = expert.predict(new)
    assert len(sites.means) == 75
    assert_allclose(expert.log_evidence, exact.log_marginal_likelihood_value_, rtol=1e-11)
    assert_allclose(found.mean, mean, atol=1e-10)
    assert_allclose(found.signal + found.noise, covariance.diagonal(), rtol=1e-10)
    assert_allclose(expert.joint(new)[1] + np.diag(found.noise), np.tril(covariance), atol=1e-10)


def test_very_many_rows_without_noise_can_still_be_factorised():
    x, covariance = np.linspace(0, 1, 200), Covariance(3, True, False, np.log([1, 1e-8, 1e4, 5]))
    expert = Expert(covariance, Sites(x[:, None], np.full(200, 1e9), x, np.zeros(200)))
    assert_allclose(expert.predict(np.array([[0.123]])).mean, 0.123, atol=1e-3)


def test_a_scale_of_its_own_is_integrated_out(rows):
    expert = Expert(Covariance(1, True, True, LOGS), merge(*rows)[0])
    student = multivariate_t(shape=dense(1)(rows[0]), df=PRIOR_ROWS)
    assert_allclose(expert.log_evidence, student.logpdf(rows[1]), rtol=1e-11)


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize("kernel", range(len(KERNELS)))
def test_gradients_match_finite_differences(kernel, local, rows):
    covariance, sites = Covariance(kernel, local, local, LOGS), merge(*rows)[0]
    expected = differences(lambda logs: Expert(covariance.at(logs), sites).log_evidence, LOGS)
    assert_allclose(Expert(covariance, sites).gradient(), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("count", [4, 110])
@pytest.mark.parametrize("local", [False, True])
def test_leaving_a_row_out_is_fitting_without_it(local, count, rows):
    (X, y), covariance = rows, Covariance(2, local, local, LOGS)
    sites, site = merge(X, y)
    chosen = np.arange(count) * 29 % len(y)
    found = Expert(covariance, sites).leave_one_out(site[chosen], y[chosen])
    for place, row in enumerate(chosen[:8]):
        others, _ = merge(np.delete(X, row, 0), np.delete(y, row))
        expected = Expert(covariance, others).predict(X[[row]])
        assert_allclose(np.array(found)[:, place], np.ravel(expected), rtol=1e-8)
