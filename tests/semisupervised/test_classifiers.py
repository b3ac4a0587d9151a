import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from sklearn.datasets import make_moons
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks

from sumprod import LearnSPN, SafeSPNClassifier, SPNClassifier, SumprodError, SumprodWarning
from sumprod.fitting.gradients import moved
from sumprod.fitting.smoothing import imagined_rows
from sumprod.semisupervised.axes import least_spread
from sumprod.semisupervised.classes import unweighted
from sumprod.semisupervised.objectives import Batch, Discriminative
from sumprod.semisupervised.settings import Settings
from sumprod.toolkit.graphs import random_regions
from sumprod.toolkit.regions import Partition, Region
from tests import reference

FIXED = {"random_state": 0, "n_jobs": 1}
PLAIN = {"cross_validate": False, **FIXED}
FLAT = LearnSPN(max_depth=0)


@pytest.fixture(scope="module", params=["generative", "discriminative", "safe"])
def fit(request):
    """Fit a classifier. The safe one gets a label for half the rows."""

    def run(table, y, **settings):
        if request.param != "safe":
            return SPNClassifier(request.param, max_iter=20, **PLAIN | settings).fit(table, y)
        y = np.where(np.arange(len(y)) % 12 < 6, np.asarray(y, object), None)
        return SafeSPNClassifier(max_iter=20, **PLAIN | settings).fit(table, y)

    return run


@pytest.fixture(scope="module")
def model(fit, new_orchard):
    return fit(*new_orchard(300))


def assert_sound(model, table):
    assert np.isfinite(model.predict_joint_log_proba(table)).all()
    assert_allclose(model.predict_proba(table).sum(axis=1), 1)


@parametrize_with_checks(
    [
        SPNClassifier(structure=FLAT, n_jobs=1, max_iter=2),
        SafeSPNClassifier(n_jobs=1, max_iter=2, cross_validate=False),
    ]
)
@pytest.mark.filterwarnings("ignore:The labels are -1 and 1")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_with_no_sums_it_is_naive_bayes():
    table, y = make_moons(200, noise=0.2, random_state=0)
    model = SPNClassifier("generative", structure=FLAT, leaves="gaussian", smoothing=1e-6, **PLAIN)
    model.fit(table, y)
    expected = GaussianNB().fit(table, y).predict_joint_log_proba(table)
    assert_allclose(model.predict_joint_log_proba(table), expected, atol=1e-5)


@pytest.mark.parametrize("structure", [None, random_regions(2, 1, 1)])
def test_sums_follow_curved_classes(fit, structure):
    train, unseen = (make_moons(400, noise=0.1, random_state=seed) for seed in (0, 1))
    assert fit(*train, structure=structure).score(*unseen) > 0.97
    assert fit(*train, structure=FLAT).score(*unseen) < 0.93


@pytest.mark.parametrize("batch_size", [None, 64])
def test_the_discriminative_objective_mends_a_wrong_model(batch_size):
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    table = rng.normal(size=(600, 1)) + np.c_[y, 0 * y] + 0.2 * rng.normal(size=(600, 2))
    settings = {"structure": FLAT, "batch_size": batch_size, **PLAIN}
    assert SPNClassifier("generative", **settings).fit(table, y).score(table, y) < 0.85
    assert SPNClassifier("discriminative", **settings).fit(table, y).score(table, y) > 0.94


def test_the_conditional_gradient_equals_finite_differences(new_orchard):
    (table, y), rng = new_orchard(40), np.random.default_rng(0)
    graph = random_regions(table.columns, 1, 2, random_state=0)
    model = SPNClassifier("generative", structure=graph, max_iter=1, variance_floor=1e-4, **FIXED)
    model.fit(table, y)
    classes = model._fitted.answering.classes
    sample = unweighted(model._coding.cells(table), np.zeros(40, int)).sample(classes.families, rng)
    targets = rng.dirichlet(np.ones(3), len(sample.labels)).T * (sample.labels == 0)
    imagined = [imagined_rows(network, 0.7) for network in classes.networks]

    def objective(step):
        own = classes._replace(
            networks=(moved(classes.networks[0], step, "softmax"), *classes.networks[1:])
        )
        prior = Discriminative(own, imagined, Settings(), 1).log_prior()
        return np.vdot(targets, log_softmax(own.log_joint(sample.cells, 1), axis=0)) + prior

    expected = np.exp(log_softmax(classes.log_joint(sample.cells, 1), axis=0)) * targets.sum(axis=0)
    learner = Discriminative(classes, imagined, Settings(), 1)
    slope = learner.slopes(Batch(sample.cells, targets), expected)[0]
    for step in 1e-6 * rng.normal(size=(3, len(slope))):
        assert (objective(step) - objective(-step)) / 2 == pytest.approx(slope @ step, rel=1e-4)


def test_a_row_of_weight_w_counts_as_w_rows(fit, new_orchard):
    (table, y), copies = new_orchard(48), np.arange(48) % 4
    table, rows = table[["sugar", "waxed"]], np.repeat(np.arange(48), copies)
    model = fit(table, y, structure=FLAT, tol=0)
    y = y.where(np.arange(48) % 12 < 6) if hasattr(model, "supervised_") else y
    unweighted = model.predict_proba(table)
    expected = model.fit(table.iloc[rows], y.iloc[rows]).predict_proba(table)
    assert_allclose(model.fit(table, y, copies).predict_proba(table), expected, atol=1e-5)
    assert abs(unweighted - expected).max() > 0.05


def test_validation_rows_stop_overfitting():
    (table, unseen), y = np.random.default_rng(0).normal(size=(2, 60, 20)), np.arange(60) % 2
    model = SPNClassifier("discriminative", structure=FLAT, **PLAIN)
    free = model.fit(table, y).predict_log_proba(unseen)[np.arange(60), y].mean()
    model.fit(table, y, X_val=unseen, y_val=y)
    stopped = model.predict_log_proba(unseen)[np.arange(60), y].mean()
    assert stopped > free + 0.2


def test_the_variance_floor_is_from_the_first_percentile_of_distances_above_zero():
    assert least_spread(np.array([0.0, 0.5, 3.0]), np.full(3, 100)) == 0.25
    x = np.random.default_rng(0).normal(size=100) * 20
    first = np.quantile(abs(x[:, None] - x)[np.triu_indices(100, 1)], 0.01)
    assert least_spread(x, np.ones(100)) == pytest.approx(first / 2, rel=0.05)
    table, y = np.array([[0.0]] * 50 + [[2.0]] * 50), np.arange(100) // 50
    model = SPNClassifier("generative", leaves="gaussian", variance_floor=0.25, **PLAIN).fit(
        table, y
    )
    peak = np.exp(model.predict_joint_log_proba([[0.0]])[0, 0])
    assert peak == pytest.approx(0.5 / np.sqrt(2 * np.pi * 0.25), rel=1e-3)


def test_mixed_columns_with_gaps(model, new_orchard):
    table, y = new_orchard(300, 1)
    assert model.score(table, y) > 0.95
    assert (model.classes_.tolist(), len(model.circuits_)) == (["apple", "pear", "quince"], 3)
    assert_allclose(model.predict_proba(table.head(1).map(lambda _: None))[0], model.class_prior_)
    assert model.predict_proba(table.head(0)).shape == (0, 3)


def from_circuits(model, table):
    cells = model._coding.cells(table)
    found = [reference.log_values(circuit, cells) for circuit in model.circuits_]
    return np.transpose(found) + np.log(model.class_prior_)


def test_answers_equal_the_log_space_reference_on_the_circuits(model, new_orchard):
    rows = new_orchard(40, 1)[0]
    rows["sugar"] *= np.linspace(1, 10, 40)
    assert_allclose(model.predict_joint_log_proba(rows), from_circuits(model, rows), rtol=1e-9)


def test_products_unit_by_unit_do_not_underflow():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    table = rng.normal(100 * (rng.random((400, 1)) < 0.5), 1, (400, 2))
    graph = Region(partitions=[Partition([Region([0]), Region([1])], "elementwise")])
    model = SPNClassifier("generative", structure=graph, smoothing=1e-6, leaves="gaussian", **PLAIN)
    model.fit(table, y)
    found = model.predict_joint_log_proba([[0.0, 100.0]])
    assert found.max() < -1000
    assert_allclose(found, from_circuits(model, [[0.0, 100.0]]))


def test_a_gap_is_summed_out(model, new_orchard):
    rows = new_orchard(5, 1)[0]
    each = [model.predict_joint_log_proba(rows.assign(colour=c)) for c in ("red", "green", "gold")]
    assert_allclose(
        model.predict_joint_log_proba(rows.assign(colour=None)), np.logaddexp.reduce(each)
    )


@pytest.mark.parametrize("change", [{"colour": "blue"}, {"grade": "z"}, {"sugar": 1e100}])
def test_a_strange_cell_scores_low_and_says_nothing_of_the_class(model, new_orchard, change):
    rows = new_orchard(5, 1)[0]
    strange, gap = rows.assign(**change), rows.assign(**dict.fromkeys(change))
    assert_sound(model, strange)
    assert_allclose(model.predict_proba(strange), model.predict_proba(gap))
    assert (model.predict_joint_log_proba(strange) < model.predict_joint_log_proba(gap) - 5).all()


def test_columns_are_matched_by_name_and_rows_answered_alone(model, new_orchard):
    rows = new_orchard(5, 1)[0]
    assert_allclose(model.predict_proba(rows.iloc[[3], ::-1]), model.predict_proba(rows)[[3]])
    with pytest.warns(SumprodWarning, match="'mass'.*'note'"):
        found = model.predict_proba(rows.drop(columns="mass").assign(note="x"))
    assert_allclose(found, model.predict_proba(rows.assign(mass=np.nan)))
    with pytest.raises(SumprodError, match=r"'sugar'.* row 0"):
        model.predict(rows.assign(sugar=np.inf))


def test_units_threads_and_pickling_change_nothing(fit, model, new_orchard):
    table, y = new_orchard(300)
    expected = model.predict_proba(table)
    assert_array_equal(fit(table, y, n_jobs=3).predict_proba(table), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(table), expected)
    table["sugar"] *= 1e-146
    assert_allclose(fit(table, y).predict_proba(table), expected, atol=1e-5)


def test_awkward_columns(fit):
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    x = rng.normal(4 * y)
    table = pd.DataFrame({"x": x, "copy": x, "far": 1e12 + x, "same": 7.0, "never": np.nan})
    table["tied"], table["zeros"] = x.round(), rng.integers(8, 155, 120) * (rng.random(120) < 0.5)
    table["in one class"], table["key"] = np.where(y, x, np.nan), [f"k{i}" for i in range(120)]
    model = fit(table, y)
    assert_sound(model, table)
    assert model.score(table, y) > 0.9
    sparse = table.mask(rng.random(table.shape) < 0.92)
    assert_sound(fit(sparse, y), sparse)


def test_one_row_a_class_is_enough(fit):
    model = fit([[1.5, "a"], [2.5, "b"]], [0, 1])
    assert model.predict([[1.5, "a"], [2.5, None]]).tolist() == [0, 1]


def test_thousands_of_columns_do_not_underflow():
    y = np.arange(24) % 2
    table = 1.0 * (np.random.default_rng(0).random((24, 5000)) < 0.3 + 0.4 * y[:, None])
    model = SafeSPNClassifier(max_iter=3, **FIXED).fit(table, np.where(np.arange(24) < 8, y, -1))
    assert_sound(model, table)
    assert_array_equal(model.transduction_, y)


@pytest.mark.parametrize("leaves", ["binomial", "poisson", "exponential"])
def test_other_families(leaves):
    y = np.arange(200) % 2
    table = np.random.default_rng(0).binomial(40, 0.1 + 0.5 * y[:, None], (200, 4))
    model = SafeSPNClassifier(leaves=leaves, **FIXED).fit(
        table, np.where(np.arange(200) < 8, y, -1)
    )
    assert model.safety_margin_ == pytest.approx(max(model.trace_["margin"].max(), 0), abs=1e-6)
    assert model.score(table, y) > 0.95
    assert_allclose(model.predict_joint_log_proba(table), from_circuits(model, table), rtol=1e-9)
    assert_sound(model, [[-3, 2.5, 1e9, 41]])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table, np.asarray])
def test_rows_without_a_label_are_left_out(new_orchard, convert):
    table, y = new_orchard(90)
    table, kept = table[["mass", "sugar"]], np.arange(90) % 4 > 0
    found = SPNClassifier(max_iter=2, **FIXED).fit(convert(table), y.where(kept))
    expected = SPNClassifier(max_iter=2, **FIXED).fit(table[kept], y[kept])
    assert_array_equal(found.predict_proba(convert(table)), expected.predict_proba(table))
    assert found.score(convert(table), y.where(kept)) == expected.score(table[kept], y[kept])


@pytest.mark.parametrize(
    ("y", "settings", "classes"),
    [
        ([3, 5, -1, -1], {}, [3, 5]),
        (np.array([3, 5, np.nan, -1]), {}, [3.0, 5.0]),
        (pd.Series([3, 5, None, -1], dtype="Int8"), {}, [3, 5]),
        (pd.Series(["NA", "b", None, ""], dtype="category"), {}, ["NA", "b"]),
        (pl.Series([False, True, None, None]), {}, [False, True]),
        (pa.array(["a", "b", None, None]), {}, ["a", "b"]),
        (["a", "b", np.nan, -1], {}, ["a", "b"]),
        (np.array(["a", "b", -1, -1]), {}, ["a", "b"]),
        (np.ma.masked_array([3, 5, 7, 7], [0, 0, 1, 1]), {}, [3, 5]),
        (["a", "b", "?", "?"], {"unlabelled": "?"}, ["a", "b"]),
        ([-1, 0, None, None], {"unlabelled": None}, [-1, 0]),
    ],
)
def test_ways_to_say_unlabelled(y, settings, classes):
    model = SafeSPNClassifier(max_iter=2, **settings).fit([[0.0], [5.5], [0.2], [5.1]], y)
    assert repr(model.classes_.tolist()) == repr(classes)
    assert model.transduction_.tolist() == classes * 2


def test_labels_of_plus_and_minus_one_are_two_classes():
    with pytest.warns(SumprodWarning, match="taken as a class"):
        model = SafeSPNClassifier().fit([[0.0], [5.5], [0.2], [5.1]], [-1, 1, -1, 1])
    assert model.classes_.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ([[0, 1]], {}, "each of 3 rows"),
        ([[0, 0, -1]], {}, "1 class among"),
        ([[None] * 3], {}, "0 classes"),
        ([[0.5, 1, 2]], {}, "continuous"),
        ([["a", 1, 2]], {}, "all text"),
        ([[0, 1, 0], None, [[1.0]]], {}, "both X_val and y_val"),
        ([[0, 1, 0], None, [[1.0]], [7]], {}, "y_val has 7"),
        ([[0, 1, 0], None, [[1.0]], [-1]], {}, "no label"),
        ([[0, 1, 0]], {"objective": "hybrid"}, "objective"),
        ([[0, 1, 0]], {"optimism": 1.5}, "optimism"),
        ([[0, 1, 0]], {"first_labels": "random"}, "first_labels"),
        ([[0, 1, 0]], {"cross_validate": 5}, "cross_validate"),
        ([[0, 1, 0], [1, -1, 1]], {}, "not negative"),
        ([[0, 1, 0], [1, 0, 1]], {}, "1 class among"),
        ([[0, 1, 0]], {"unlabelled": [-1]}, "unlabelled"),
        ([[0, 1, 0]], {"structure": "tree"}, "structure"),
        ([[0, 1, 0]], {"structure": random_regions(3)}, "table lacks"),
        ([[0, 1, 0]], {"variance_floor": 0}, "variance_floor"),
    ],
)
def test_bad_input_gets_one_line_that_says_why(arguments, settings, message):
    with pytest.raises(SumprodError, match=message) as caught:
        named = dict(zip(("y", "sample_weight", "X_val", "y_val"), arguments, strict=False))
        SafeSPNClassifier(**settings).fit([[0.5], [1.5], [2.0]], **named)
    assert "\n" not in str(caught.value)
