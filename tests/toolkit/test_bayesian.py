"""Bayesian parameters on a given structure (Trapp 2020, section 5.2)."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import betaln, softmax

import sumprod
from sumprod import SPN, BayesianSPN, SumprodWarning, toolkit
from sumprod.toolkit import Bernoulli, Indicator, Region, Sum
from tests import reference
from tests.toolkit.examples import all_rows, own_graph, sprinkler

FIXED = {
    "concentration": 1.0,
    "leaf_prior": "thesis",
    "n_chains": 1,
    "random_state": 0,
    "n_jobs": 1,
}
ROWS = all_rows(weather=["dry", "rain"], wet=[0, 1], wind=[0, 1])


@pytest.fixture
def days():
    return SPN.from_nodes(sprinkler()).sample(40, random_state=0)


def closed_form(days, leaf_prior=0.5):
    """Every row's tree is known, so each sum and leaf has a Beta posterior of its own."""
    found = []
    for weather, wet, wind in ROWS.itertuples(index=False):
        own = days[days["weather"] == weather]
        of_sums = (len(own) + 1) / (len(days) + 2) * (sum(own.wet == wet) + 1) / (len(own) + 2)
        found.append(of_sums * (sum(own.wind == wind) + leaf_prior) / (len(own) + 2 * leaf_prior))
    return np.log(found)


def test_the_posterior_of_a_deterministic_circuit_is_the_closed_form(days):
    model = BayesianSPN(sprinkler(), n_sweeps=6, **FIXED).fit(
        days.iloc[:, ::-1].assign(other=days.index % 3)
    )
    assert_allclose(model.score_samples(ROWS.assign(other=0)), closed_form(days), 1e-9)
    assert toolkit.satisfies(toolkit.to_nodes(model).children[0], "deterministic")
    n_rainy = sum(days["weather"] == "rain")
    _, *ends = model.probability({"weather": "rain"}, interval=0.8)
    assert_allclose(ends, stats.beta(n_rainy + 1, 41 - n_rainy).interval(0.8), atol=0.03)


def test_a_loaded_posterior_is_updated_to_that_of_all_the_rows(days, tmp_path):
    BayesianSPN(sprinkler(), n_sweeps=4, **FIXED).fit(days[:25]).save(tmp_path / "model.spn")
    model = sumprod.load(tmp_path / "model.spn")
    assert_allclose(model.score_samples(ROWS), closed_form(days[:25]), 1e-9)
    assert_allclose(model.update(days[25:]).score_samples(ROWS), closed_form(days), 1e-9)


def test_an_indicator_of_a_level_that_the_table_lacks_stays_one(days):
    dry = days[days["weather"] == "dry"]
    model = BayesianSPN(sprinkler(), n_sweeps=4, **FIXED).fit(dry)
    assert_allclose(model.score_samples(ROWS), closed_form(dry), 1e-9)


def test_rows_that_indicators_rule_out_are_not_counted():
    both = [Indicator("a", level) * Indicator("b", level) for level in (0, 1)]
    root = Sum([*both, Indicator("a", 0) * Indicator("b", 1)], [1, 1, 0])
    table = pd.DataFrame({"a": [0, 0, 1, 1, 1], "b": [1, 0, 1, 1, 1]})
    with pytest.warns(SumprodWarning, match="1 of the 5 rows"):
        model = BayesianSPN(root, n_sweeps=4, **FIXED).fit(table)
    assert_allclose(np.exp(model.score_samples(table[:3])), [0, 2 / 6, 4 / 6])


def test_a_shared_leaf_with_hidden_trees_matches_enumeration():
    """Sum over the 2⁸ ways to give the rows to two branches, which share the leaf on `b`."""
    shared = Bernoulli("b")
    root = Sum([Bernoulli("a", p) * Bernoulli("c", p) * shared for p in (0.2, 0.8)])
    X = np.array(
        [[0, 0, 1], [0, 0, 1], [0, 0, 0], [1, 1, 1], [1, 1, 1], [1, 0, 1], [1, 1, 0], [1, 1, 1]]
    )
    first = all_rows(**{str(row): [0, 1] for row in range(8)}).to_numpy()
    sizes = np.array([first.sum(axis=1), 8 - first.sum(axis=1)])[..., None]
    ones = np.array([first @ X[:, :2], (1 - first) @ X[:, :2]])
    log_p = betaln(*(sizes[..., 0] + 1)) + betaln(ones + 0.5, sizes - ones + 0.5).sum(axis=(0, 2))
    both = ((sizes[..., 0] + 1) / 10 * ((ones + 0.5) / (sizes + 1)).prod(axis=2)).sum(axis=0)

    model = BayesianSPN(root, n_sweeps=1020, burn_in=20, n_draws=1000, **FIXED)
    model.fit(pd.DataFrame(X, columns=list("acb")))
    assert model.probability({"b": 1}) == pytest.approx(6.5 / 9)
    assert model.probability({"a": 1, "c": 1}) == pytest.approx(softmax(log_p) @ both, abs=0.008)


def test_every_family_of_leaf_guides_the_chain(root, model, table):
    posterior = BayesianSPN(root, effort=0.05, random_state=0, n_jobs=1).fit(table[:1000])
    assert posterior.score(table[1000:]) > model.score(table[1000:]) - 0.15


def test_shared_regions_of_different_widths(rng, tmp_path):
    group = rng.integers(2, size=(400, 1))
    X = np.where(rng.random((400, 5)) < 0.1, np.nan, rng.normal(4 * group, 1, (400, 5)))
    model = BayesianSPN(own_graph(), n_leaves=4, effort=0.1, random_state=0, n_jobs=1).fit(X)
    scores = model.score_samples(X)
    reference.assert_scores_equal(scores[:20], reference.log_values(model.circuit_, X[:20]))
    truth = np.nansum(stats.norm.logpdf(X, 4 * group), axis=1).mean() + np.log(0.5)
    assert scores.mean() > truth - 0.15
    model.save(tmp_path / "model.spn")
    assert_array_equal(sumprod.load(tmp_path / "model.spn").score_samples(X), scores)
    assert model.update(X + 0.5).score(X + 0.5) > sumprod.load(tmp_path / "model.spn").score(
        X + 0.5
    )


def test_a_graph_may_name_a_constant_column(days):
    graph = Region(partitions=[[Region("wet"), Region(["wind", "year"]), Region("sun")]])
    model = BayesianSPN(graph, effort=0.02, n_leaves=2).fit(days.assign(year=2024, sun=1))
    assert [column.name for column in model.schema_.modelled] == ["wet", "wind"]
    assert model.distribution("wet").probabilities().sum() == pytest.approx(1)
