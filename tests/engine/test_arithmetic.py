"""The small compiled functions: exp, log, Student's tail and random streams."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from sumprod.engine import elementary, streams
from sumprod.engine.lanes import load, n_lanes, store
from sumprod.leaves.gaussian import Student
from tests.frequencies import LEVEL, assert_counts_fit


@numba.njit
def _exp_and_log(exponents, numbers):
    for row in range(len(exponents)):
        store(exponents, row, elementary.exp(load(exponents, row)))
        store(numbers, row, elementary.log(load(numbers, row)))


def exp_and_log(exponents, numbers, dtype):
    shape = (len(exponents), n_lanes(dtype))
    tiles = [np.resize(np.array(x, dtype), shape) for x in (exponents, numbers)]
    _exp_and_log(*tiles)
    return [found.ravel()[: len(exponents)] for found in tiles]


@pytest.mark.parametrize(
    ("dtype", "reach", "error"), [(np.float64, 699, 1e-13), (np.float32, 79, 1e-5)]
)
def test_exp_and_log(dtype, reach, error):
    x = np.r_[np.linspace(-reach, reach, 2001), np.linspace(-1, 1, 2001), 1e-6].astype(dtype)
    exps, logs = exp_and_log(x, np.exp(x), dtype)
    assert_allclose(exps, np.exp(x.astype(float)), rtol=error)
    assert_allclose(logs, np.log(np.exp(x).astype(float)), rtol=error / 10)
    exps, logs = exp_and_log([-np.inf, np.nan, -1e4, 0], [0, 0, 0, 1], dtype)
    assert_array_equal(exps, [0, 0, 0, 1])
    assert_array_equal(logs, [-np.inf, -np.inf, -np.inf, 0])


def log_upper_tail(t, dof):
    return Student(*np.array([0.0, 1.0, dof])).log_tails(t)[1]


@pytest.mark.parametrize("dof", [2.5, 4, 9, 27, 100, 101, 1e4, 1e6])
def test_student_tail(dof):
    law, border = stats.t(dof), min(3, np.sqrt(dof / 3))
    t = np.r_[np.linspace(0, 8, 161), border * (1 + 1e-9), border * (1 - 1e-9), 20, 30]
    assert_allclose(log_upper_tail(t, dof), np.log(law.sf(t)), rtol=1e-11)


@pytest.mark.parametrize(("t", "dof"), [(1e6, 100), (60, 1e4), (1e3, 1e6), (1e140, 4)])
def test_student_tail_where_scipy_underflows(t, dof):
    law, length = stats.t(dof), (dof / t + t) / (dof + 1)
    area, _ = integrate.quad(
        lambda s: np.exp(law.logpdf(t + length * s) - law.logpdf(t)), 0, np.inf
    )
    found = log_upper_tail(np.array([t]), dof)
    assert_allclose(found, law.logpdf(t) + np.log(length * area), rtol=1e-10)


@numba.njit
def _draw(stream, n, p, uniforms, binomials):
    for tile in range(len(uniforms)):
        streams.restart(stream, 7, tile)
        uniforms[tile, 0], uniforms[tile, 1] = streams.uniform(stream), streams.uniform(stream)
        binomials[tile] = streams.binomial(stream, n, p)


def draw(n, p):
    uniforms, binomials = np.empty((20000, 2)), np.empty(20000, np.int64)
    _draw(np.zeros(1, np.uint64), n, p, uniforms, binomials)
    return uniforms, binomials


def test_uniforms_are_independent_within_and_between_tiles():
    uniforms, _ = draw(1, 0.5)
    assert stats.kstest(uniforms.ravel(), "uniform").pvalue > LEVEL
    for pairs in (uniforms, uniforms[:, 0].reshape(-1, 2)):
        assert_counts_fit(np.histogram2d(*pairs.T, 10, [(0, 1)] * 2)[0], np.full(100, 0.01))


@pytest.mark.parametrize("n", [0, 1, 24, 25, 300, 100_000])
@pytest.mark.parametrize("p", [0, 1e-9, 0.004, 0.37, 0.999, 1])
def test_binomial(n, p):
    counts = np.bincount(draw(n, float(p))[1], minlength=n + 1)
    assert_counts_fit(counts, stats.binom(n, p).pmf(np.arange(n + 1)))
