"""Each test is held to a direct computation: the level at which its verdict turns is a p-value."""

import numpy as np
import pytest
from scipy import stats

from sumprod.learnspn.bins import binned, ranked
from sumprod.learnspn.independence import TESTS, independent_groups, linked
from sumprod.learnspn.pair_tests import BANDWIDTH


def bins_of(cells, ordered, weights, most=16):
    rows, columns = map(np.arange, cells.shape)
    return binned(ranked(cells, np.array(ordered)), rows, columns, weights, most, most)


def groups_of(cells, ordered, test, level):
    rows, columns = map(np.arange, cells.shape)
    ranks = ranked(cells, np.array(ordered))
    return independent_groups(ranks, rows, columns, np.ones(len(cells)), test, level)


def assert_turns_at(p_value, bins, weights, test):
    assert 1e-4 < p_value < 0.3
    assert len(set(linked(bins, weights, test, p_value * 1.15))) == 1
    assert len(set(linked(bins, weights, test, p_value / 1.15))) == 2


def weakly_dependent(n):
    rng = np.random.default_rng(3)
    x = rng.integers(6, size=n)
    return np.c_[x, np.where(rng.random(n) < 0.2, x // 2, rng.integers(4, size=n))].astype(float)


def test_the_g_test_equals_scipys_with_gaps_and_weights():
    cells, rng = weakly_dependent(200), np.random.default_rng(0)
    cells[rng.random(cells.shape) < 0.1] = np.nan
    weights, both = rng.uniform(0.3, 1.2, len(cells)), ~np.isnan(cells).any(axis=1)
    table = np.zeros((6, 4))
    np.add.at(table, tuple(cells[both].astype(int).T), weights[both])
    p_value = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").pvalue
    assert_turns_at(p_value, bins_of(cells, [False, False], weights), weights, "g-test")


def test_hsic_equals_the_quadratic_formula():
    cells = weakly_dependent(200)
    n, quantile = len(cells), (stats.rankdata(cells[:, 0]) - 0.5) / len(cells)
    centring = np.eye(n) - 1 / n
    left = centring @ np.exp(-((quantile - quantile[:, None]) ** 2) / (2 * BANDWIDTH**2)) @ centring
    right = centring @ (cells[:, 1] == cells[:, 1:]) @ centring
    mean = np.trace(left) * np.trace(right) / n**2
    variance = 2 * (left**2).mean() * (right**2).mean()
    statistic = (n - 1) * (left * right).mean()
    p_value = stats.gamma.sf(statistic, mean**2 / variance, scale=variance / mean)
    assert_turns_at(p_value, bins_of(cells, [True, False], np.ones(n)), np.ones(n), "hsic")


@pytest.mark.parametrize("test", TESTS)
def test_independent_columns_are_linked_as_often_as_the_level_says(test):
    rng = np.random.default_rng(0)
    tables = (np.c_[rng.exponential(size=300), rng.integers(3, size=300)] for _ in range(600))
    links = [len(set(groups_of(cells, [True, False], test, 0.1))) == 1 for cells in tables]
    assert np.mean(links) == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize("test", TESTS)
def test_groups_follow_chains_and_uncorrelated_dependence(test):
    a, b, c, noise, *errors = np.random.default_rng(0).normal(size=(6, 3000))
    cells = np.c_[a, c, b, noise, a + b + errors[0], c**2 + errors[1], 0 * a, a * np.nan]
    group = groups_of(cells, [True] * 8, test, 1e-4)
    found = {tuple(np.flatnonzero(group == label)) for label in group}
    assert found == {(0, 2, 4), (1, 5), (3,), (6,), (7,)}


def test_numbers_are_binned_by_quantile_and_levels_by_frequency():
    levels = np.repeat([0, 1, 2, 3, 4, 5], [5, 40, 4, 30, 1, 20])
    bins = bins_of(np.c_[np.exp(np.arange(100.0)), levels], [True, False], np.ones(100), 4)
    assert bins.totals[:, :5].tolist() == [[25, 25, 25, 25, 0], [40, 30, 20, 10, 0]]
    assert (np.diff(bins.cells[0].astype(int)) >= 0).all()
