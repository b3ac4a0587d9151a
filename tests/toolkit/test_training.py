"""`SPN(root).fit` trains a circuit from its own parameters."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.mixture import GaussianMixture

import sumprod
from sumprod import SPN, SumprodError, SumprodWarning, toolkit
from sumprod.toolkit import Bernoulli, Binomial, Gaussian, Indicator, Poisson, Product, Sum
from tests.reference import assert_scores_equal
from tests.toolkit.examples import log_density, log_value, sprinkler


def named(root):
    return {node.name: node for node in root.below()}


def test_with_no_epoch_the_circuit_is_the_one_given(root, gappy):
    table = gappy.iloc[:, ::-1].assign(extra=np.arange(len(gappy)) % 7)
    model = SPN(root, max_iter=0).fit(table)
    assert_scores_equal(model.score_samples(table), log_density(root, gappy))
    assert_scores_equal(log_value(model.nodes_, gappy), log_density(root, gappy))
    assert model.schema_["extra"].kind == "ignore"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_takes_the_steps_of_a_gaussian_mixture(rng):
    """The clusters are far apart for their width, which a floor or a prior would blur."""
    X = rng.normal(size=(3000, 2)) * [1, 1e-3] + np.outer(rng.integers(2, size=3000), [1000, 1e-3])
    means, stds = np.array([[-1, 0], [1002, 2e-3]]), np.array([[2, 1e-3], [3, 2e-3]])
    root = Sum([Product(map(Gaussian, range(2), *pair)) for pair in zip(means, stds, strict=True)])
    found = SPN(root, max_iter=4, tol=0).fit(X).nodes_
    start = {"weights_init": [0.5, 0.5], "means_init": means, "precisions_init": stds**-2}
    peer = GaussianMixture(2, covariance_type="diag", max_iter=4, tol=0, reg_covar=0, **start).fit(
        X
    )
    assert_allclose(found.weights, peer.weights_)
    assert_allclose([[leaf.mean for leaf in c.children] for c in found.children], peer.means_, 1e-6)
    variances = [[leaf.std**2 for leaf in c.children] for c in found.children]
    assert_allclose(variances, peer.covariances_, 1e-6)


def test_one_step_on_a_deterministic_circuit_gives_the_frequencies(rng):
    table = SPN.from_nodes(sprinkler()).sample(400, random_state=0).astype({"wind": bool})
    weights, rain = rng.integers(4, size=400), table["weather"] == "rain"
    start = sprinkler(0.5, (0.5, 0.5), (0.5, 0.5))
    found = named(SPN(start, max_iter=1).fit(table, sample_weight=weights).nodes_)
    assert_allclose(found["weather"].weights[1], np.average(rain, weights=weights))
    assert_allclose(found["wet | rain"].weights[1], np.average(table.wet, weights=weights * rain))
    assert_allclose(found["wind | dry"].p, np.average(table.wind, weights=weights * ~rain))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"batch_size": 256, "smoothing": 0.1, "max_iter": 30},
        {"optimizer": "adam", "parameterisation": "unnormalised"},
        {"optimizer": "adam", "parameterisation": "simplex", "learning_rate": 0.02},
        {"optimizer": "gradient", "batch_size": 128, "max_iter": 60},
    ],
    ids=str,
)
def test_training_recovers_the_circuit_and_keeps_its_form(root, model, table, settings, rng):
    def shaken(node, children):
        if isinstance(node, Sum):
            return Sum(children, node.weights > 0, name=node.name)
        if isinstance(node, Gaussian | Poisson):
            return type(node)(node.column, 1.3 * getattr(node, node.parameters[0]), name=node.name)
        return Product(children) if children else node

    start, rows = root.fold(shaken)[root], table.mask(rng.random(table.shape) < 0.1)
    trained = SPN(start, random_state=0, **settings).fit(rows)
    assert log_density(start, rows).mean() < model.score(rows) - 0.25
    assert trained.score(rows) == pytest.approx(model.score(rows), abs=0.03)
    assert_scores_equal(log_value(trained.nodes_, rows), trained.score_samples(rows))
    for old, new in zip(start.below(), trained.nodes_.below(), strict=True):
        assert (type(new), new.name) == (type(old), old.name)
    assert named(trained.nodes_)["mix"].weights[2] == 0
    assert "Indicator('c', 'red')" in map(repr, toolkit.to_nodes(trained.circuit_).below())
    if not settings:
        assert (np.diff(trained.trace_["log_likelihood"]) > 0).all()


def test_unnormalised_weights_take_the_step_of_equation_3_38(rng):
    """The step depends on how a sum's scale is shared out, so normalising first would show."""
    table = pd.DataFrame({"c": rng.choice(3, 500, p=[0.6, 0.3, 0.1])})
    a, b, c = (Indicator("c", level) for level in range(3))
    root = Sum([Sum([a, b], [0.01, 0.03]), Sum([c], [5.0])], [2.0, 0.004])
    settings = {"optimizer": "gradient", "parameterisation": "unnormalised", "learning_rate": 0.5}
    found = SPN(root, max_iter=1, **settings).fit(table).distribution("c").probabilities()
    paths = np.array([0.02, 0.06, 0.02])
    slope = np.bincount(table["c"]) / 500 - paths / paths.sum()
    above = np.array([slope[:2].sum(), slope[:2].sum(), slope[2]])
    assert_allclose(found, softmax(np.log(paths) + 0.5 * (slope + above)))


def test_a_trained_circuit_is_saved_and_can_be_trained_again(root, gappy, tmp_path):
    model = SPN(root, max_iter=2, tol=0).fit(gappy)
    model.save(tmp_path / "model.spn")
    loaded = sumprod.load(tmp_path / "model.spn")
    assert_array_equal(loaded.score_samples(gappy), model.score_samples(gappy))
    longer = SPN(root, max_iter=4, tol=0).fit(gappy)
    assert_allclose(loaded.fit(gappy).score_samples(gappy), longer.score_samples(gappy), 1e-6)


@pytest.mark.parametrize("x", [[7.0] * 5, [np.nan] * 5, [1e12, 1e12 + 1, 1e12, 1e12, np.nan]])
def test_a_constant_or_empty_column_stays_in_the_circuit(x):
    root = Sum([Gaussian("x", 1e12 * k) * Bernoulli("f") * Indicator("c", "a") for k in range(2)])
    table = pd.DataFrame({"x": x, "f": 1, "c": None})
    model = SPN(root).fit(table)
    assert np.isfinite(model.score_samples(table)).all()
    assert model.impute(table).notna().all(axis=None)


def test_rows_that_the_structure_rules_out_are_left_out_with_a_warning():
    root = Indicator("a", 0) * Indicator("b", 0) + Indicator("a", 1) * Indicator("b", 1)
    table = pd.DataFrame({"a": [0, 1, 1, 1, 0], "b": [0, 1, 1, 1, 1]})
    with pytest.warns(SumprodWarning, match="1 of the 5 rows"):
        assert_allclose(SPN(root).fit(table).nodes_.weights, [0.25, 0.75])
    with pytest.raises(SumprodError, match="probability 0"):
        SPN(root).fit(table.tail(1))


@pytest.mark.parametrize(
    ("root", "settings", "message"),
    [
        (Gaussian("z"), {}, "table lacks: 'z'"),
        (Indicator("c", "a"), {}, "has 'b', but its leaves have only 'a'"),
        (Binomial("k", 3), {}, "whole numbers from 0 to 3"),
        (Poisson("x"), {}, "has -0.5 in row 0"),
        (toolkit.Exponential("x"), {}, "numbers from 0 up"),
        (Gaussian("c"), {}, "not a number"),
        (Gaussian("k"), {"column_types": "category"}, "but has gaussian leaves"),
        (Gaussian("x"), {"leaves": "poisson"}, "leaves of their own"),
        ("chowliu", {}, "must be 'chow-liu'"),
        (3, {}, "not a int"),
        (
            "chow-liu",
            {"leaves": {"kk": "poisson"}},
            "leaves has columns that the table lacks: 'kk'",
        ),
        (
            "chow-liu",
            {"leaves": {"k": "poisson"}, "column_types": "category"},
            "Change column_types",
        ),
    ],
)
def test_a_table_that_does_not_suit_says_why(root, settings, message):
    table = pd.DataFrame({"x": [-0.5, 1.5], "k": [2, 4], "c": ["a", "b"]})
    with pytest.raises(SumprodError, match=message):
        SPN(root, **settings).fit(table)


def test_a_table_in_blocks_gives_the_same_frequencies():
    table = SPN.from_nodes(sprinkler()).sample(1000, random_state=0)
    model = SPN(sprinkler(0.5), block_rows=128, random_state=0).fit(table)
    assert_allclose(model.nodes_.weights[1], np.mean(table["weather"] == "rain"), 1e-5)


def test_a_far_value_does_not_cost_the_other_leaf_its_variance(rng):
    x = rng.normal(2, 1.5, 200)
    root = 0.9 * Gaussian("x", 0, 1, name="bulk") + 0.1 * Gaussian("x", 1e12, 1e11)
    bulk = named(SPN(root).fit(pd.DataFrame({"x": [*x, 1e12]})).nodes_)["bulk"]
    assert_allclose([bulk.mean, bulk.std], [x.mean(), x.std()], rtol=1e-6)


def test_only_a_density_model_is_told_to_fit_first():
    for model, ending in [(SPN(), "Fit it first."), (sumprod.SPNClassifier(), "SPNClassifier.")]:
        with pytest.raises(SumprodError, match=f"{ending}$"):
            toolkit.summary(model)
