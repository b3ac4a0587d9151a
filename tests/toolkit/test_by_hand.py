"""A circuit that is built by hand answers every query, exactly and with no fit."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

import sumprod
from sumprod import SPN, Between, SumprodError, toolkit
from sumprod.toolkit import (
    Bernoulli,
    Binomial,
    Categorical,
    Exponential,
    Gaussian,
    Indicator,
    Poisson,
    Product,
    Sum,
)
from sumprod.toolkit.layout import Layout
from tests.queries.oracle import assert_frequency, information
from tests.reference import assert_scores_equal
from tests.toolkit.examples import (
    all_rows,
    chain,
    law,
    log_density,
    log_leaf,
    log_value,
    random_nodes,
    sprinkler,
)


def expectation(root, given, **functions):
    """Return E[Π function(leaf's law) | given], with one function for each of some columns."""

    def of_leaf(leaf, table):
        own = functions.get(leaf.column)
        return log_leaf(leaf, table) + (np.log(own(law(leaf))) if own else 0)

    row = pd.DataFrame([given])
    return np.exp(log_value(root, row, of_leaf) - log_value(root, row))[0]


def test_scores_match_scipy(root, model, gappy):
    far = gappy.head(4).assign(
        x=[1e6, -300, 0, 1], k=[0, 4000, 3, 1], b=[0, 6, 7, 2], t=[0, 9e4, 1, -1]
    )
    for rows in (gappy, far, far.assign(c="purple"), far.assign(k=-1)):
        assert_scores_equal(model.score_samples(rows), log_density(root, rows))


def test_random_graphs_match_enumeration(rng):
    rows = all_rows(a=range(3), b=range(3), c=range(3))
    for _ in range(25):
        root = random_nodes(list("abc"), rng, {})
        scores = SPN.from_nodes(root).score_samples(rows)
        assert_scores_equal(scores, log_density(root, rows))
        assert np.exp(scores).sum() == pytest.approx(1)


@pytest.mark.parametrize("given", [{}, {"c": "red"}, {"f": 1, "b": 2}])
def test_probabilities_and_moments_match_scipy(root, model, given):
    event = {"x": Between(-2.2, 1), "k": Between(2, None), "t": Between(None, 0.7)}
    masses = {
        "x": lambda d: d.cdf(1) - d.cdf(-2.2),
        "k": lambda d: d.sf(1),
        "t": lambda d: d.cdf(0.7),
    }
    assert_allclose(model.probability(event, given), expectation(root, given, **masses), 1e-9)
    for name in "xkt":
        own = model.distribution(name, given)
        mean = expectation(root, given, **{name: lambda d: d.mean() + 9}) - 9
        square = expectation(root, given, **{name: lambda d: d.var() + d.mean() ** 2})
        assert_allclose([own.mean(), own.std() ** 2], [mean, square - mean**2], 1e-9)
        assert_allclose(own.cdf(2), expectation(root, given, **{name: lambda d: d.cdf(2)}), 1e-9)
    median = model.distribution("x", given).median()
    assert_allclose(expectation(root, given, x=lambda d: d.cdf(median)), 0.5, 1e-7)


def test_covariance_and_information_match_enumeration(root, model):
    k, b, kb = (
        expectation(root, {}, **dict.fromkeys(n, lambda d: d.mean())) for n in ("k", "b", "kb")
    )
    assert_allclose(model.covariance().loc["k", "b"], kb - k * b, 1e-9)
    joint = np.exp(log_density(root, all_rows(f=[0, 1], c=["red", "green", "blue"])))
    assert_allclose(model.mutual_information("f", "c"), information(joint.reshape(2, 3)), 1e-9)


def test_samples_follow_the_circuit(root, model):
    sample = model.sample(5000, {"f": 0}, random_state=0)
    assert_frequency(sample["x"] < 0, expectation(root, {"f": 0}, x=lambda d: d.cdf(0)))
    assert_frequency(sample["b"] == 3, expectation(root, {"f": 0}, b=lambda d: d.pmf(3)))
    assert_frequency(sample["t"] > 1, expectation(root, {"f": 0}, t=lambda d: d.sf(1)))


def test_the_queries_on_tables_work(model, gappy):
    for filled in (model.impute(gappy), model.most_probable(gappy), *model.impute(gappy, 1, 0)):
        assert filled.notna().all(axis=None)
    assert_array_equal(np.isfinite(model.surprise(gappy)), gappy.notna())
    assert np.isfinite(model.outlier_scores(gappy.dropna())).all()
    assert model.dependence().loc["k", "b"] > 0.2 > 1e-4 > model.dependence().loc["k", "x"]


def test_the_completion_of_a_deterministic_circuit_is_the_most_probable():
    root, rows = (
        sprinkler(0.55, (0.1, 0.55), (0.9, 0.45)),
        all_rows(weather=["dry", "rain"], wet=[0, 1], wind=[0, 1]),
    )
    found = SPN.from_nodes(root).most_probable(rows.head(1).mask(np.ones((1, 3), bool)))
    assert found.iloc[0].tolist() == rows.iloc[log_density(root, rows).argmax()].tolist()


@pytest.mark.parametrize(
    ("root", "cells"),
    [
        (Gaussian("x", 1e12, 1e-3), 1e12 + np.arange(-3, 4) / 1024),
        (0.5 * Gaussian("x", 0, 1e-8) + 0.5 * Gaussian("x", 1e9, 1e-2), [1e-8, 1e9 + 0.01, 3]),
        (Gaussian("x", -1e-146, 1e-147), [-1.1e-146, 0]),
        (0.5 * Exponential("x", 1e-9) + 0.5 * Exponential("x", 1e9), [0, 1e-9, 1e11]),
        (Bernoulli("x", 1 - 1e-15), [0, 1]),
        (0.5 * Bernoulli("x", 0) + 0.5 * Bernoulli("x", 1e-200), [0, 1]),
        (Poisson("x", 5e4), [0, 49_000, 50_000, 70_000]),
        (Binomial("x", 10_000, 1e-9), [0, 1, 10_000]),
        (Indicator("x", "only"), ["only", "other"]),
    ],
    ids=repr,
)
def test_extreme_leaves_stay_exact_through_a_file(root, cells, tmp_path):
    rows = pd.DataFrame({"x": cells})
    SPN.from_nodes(root).save(tmp_path / "model.spn")
    model = sumprod.load(tmp_path / "model.spn")
    assert_scores_equal(model.score_samples(rows), log_density(root, rows))
    assert_scores_equal(log_density(model.nodes_, rows), log_density(root, rows))


def test_numbered_columns_are_those_of_an_array():
    model = SPN.from_nodes(Gaussian(2, 5, 1) * Bernoulli(0, 0.25))
    assert_allclose(model.score_samples([[1, 99, 5]]), np.log(0.25) + stats.norm.logpdf(0))
    assert model.sample(4).shape == (4, 3)
    named = Gaussian("x") * Bernoulli("f")
    assert SPN.from_nodes(named, ["f", "x"]).sample().columns.tolist() == ["f", "x"]


def test_operators_build_what_they_read_as():
    a, b, c, d = Bernoulli("a", 0.2), Bernoulli("b", 0.3), Bernoulli("a", 0.9), Bernoulli("b", 0.6)
    root = sum([0.25 * a * b, np.float64(0.5) * (c * d)]) + a * d * 2
    assert root.weights.tolist() == [0.25, 0.5, 2]
    assert [child.children for child in root.children] == [(a, b), (c, d), (a, d)]


def test_the_leaves_of_one_product_are_one_layer():
    parts = [Product([Gaussian(j, k) for j in range(50)]) for k in range(4)]
    assert len(Layout(Sum(parts)).scaffold.layers.kind) == 5


def test_a_circuit_ten_thousand_layers_deep(tmp_path):
    root, rows = chain(10_000), pd.DataFrame({"x": [-9.0, 0, 5]})
    share = 0.999**10_000
    expected = np.log(share * stats.norm.pdf(rows.x) + (1 - share) * stats.norm.pdf(rows.x, 5, 2))
    model = SPN.from_nodes(root)
    model.save(tmp_path / "deep.spn")
    for own in (model, pickle.loads(pickle.dumps(model)), sumprod.load(tmp_path / "deep.spn")):
        assert_scores_equal(own.score_samples(rows), expected)
    assert copy.deepcopy(root) is clone(model).structure is root
    assert "depth: 10,000; induced trees: 10,001" in toolkit.summary(root)
    assert len(toolkit.heaviest_tree(root, {"x": -30.0}).choices) == 1
    assert clone(model).set_params(max_iter=1).fit(rows).score(rows) > model.score(rows)


def test_pickling_keeps_children_shared(root):
    first, second = pickle.loads(pickle.dumps(root)).children
    assert first.children[1] is second.children[1]
    with pytest.raises(AttributeError, match="never changes"):
        first.children = ()
    with pytest.raises(ValueError, match="read-only"):
        first.children[1].weights[0] = 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Sum([]), "one or more nodes"),
        (lambda: Sum([0.5, 0.5], [Gaussian("x")] * 2), "nodes, then weights"),
        (lambda: Sum([Gaussian("x")], [1, 2]), "1 weights"),
        (lambda: Sum([Gaussian("x")], [-1]), "not negative"),
        (lambda: Sum([Gaussian("x")], [np.nan]), "finite"),
        (lambda: Sum([Gaussian("x")], [0], name="s"), "Sum 's' has only weights of 0"),
        (lambda: Product(Gaussian("x")), "list of nodes"),
        (lambda: Product([]), "1 to 20,000 columns"),
        (lambda: Gaussian("x", 0, 0), "std must be"),
        (lambda: Gaussian(0.5, 1), "column's name first"),
        (lambda: Binomial("x", 3, 1), "Indicator"),
        (lambda: Categorical("x", [0.5, 0.6]), "add up to 1.1"),
        (lambda: Categorical("x", 0.5), "dict"),
        (lambda: Indicator("x", None), "not missing"),
        (lambda: Gaussian("x") + Poisson("x"), "'x' has both Gaussian.*Poisson.*one family"),
        (
            lambda: Gaussian("x") + Indicator("x", 0),
            "only Bernoulli, Categorical and Indicator mix",
        ),
        (lambda: Binomial("x", 3) + Binomial("x", 4), "one n"),
        (lambda: toolkit.Slot(), "apply_scopes"),
        (lambda: toolkit.Region("x"), "root node"),
    ],
)
def test_a_bad_node_gets_one_line_that_says_why(build, message):
    with pytest.raises(SumprodError, match=message) as caught:
        SPN.from_nodes(build())
    assert "\n" not in str(caught.value)
