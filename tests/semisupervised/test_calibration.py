"""What held-out rows choose, on tables whose true probabilities are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, log_softmax

from sumprod import SafeSPNClassifier, SPNClassifier, toolkit
from sumprod.semisupervised import selection
from sumprod.semisupervised.calibration import Calibration, calibrate, loss
from tests.gp.dense import differences

FIXED = {"random_state": 0, "n_jobs": 1}


def applicants(n, seed):
    """Return ten skewed echoes of three causes, a class that two of them sway, and its chance."""
    rng = np.random.default_rng(seed)
    causes = rng.normal(size=(n, 3))
    table = np.exp(causes[:, np.arange(10) % 3] + 0.3 * rng.normal(size=(n, 10)))
    chances = expit(causes[:, 0] - causes[:, 1] - 1)
    return table, 1 * (rng.random(n) < chances), chances


def excess_loss(model):
    """Return the mean divergence of the model's probabilities from the true ones."""
    table, _, chances = applicants(1000, 1)
    truth = np.c_[1 - chances, chances]
    return (truth * (np.log(truth) - model.predict_log_proba(table))).sum(axis=1).mean()


@pytest.mark.parametrize("kind", [SPNClassifier, SafeSPNClassifier])
def test_default_probabilities_are_near_the_true_ones(kind):
    table, y, _ = applicants(600, 0)
    assert excess_loss(kind(**FIXED).fit(table, y)) < 0.04
    assert excess_loss(kind(cross_validate=False, **FIXED).fit(table, y)) > 0.08


def test_repeated_rows_do_not_make_it_too_sure():
    table, y, _ = applicants(200, 0)
    assert excess_loss(SPNClassifier(**FIXED).fit(table.repeat(3, axis=0), y.repeat(3))) < 0.08


def test_a_table_of_counts_keeps_its_frequencies():
    table, y = np.array([[0], [0], [1], [1]]), [0, 1, 0, 1]
    model = SPNClassifier(**FIXED).fit(table, y, sample_weight=[2900, 100, 100, 2900])
    assert_allclose(model.predict_proba([[0], [1]]).diagonal(), 29 / 30, atol=0.01)


def test_with_few_rows_probabilities_are_softened_and_classes_kept():
    table, y, _ = applicants(40, 0)
    soft, plain = (SPNClassifier(cross_validate=on, **FIXED).fit(table, y) for on in (True, False))
    assert excess_loss(soft) < 0.5 * excess_loss(plain)
    assert_array_equal(*(model.predict(applicants(200, 1)[0]) for model in (soft, plain)))


def test_sums_are_chosen_where_columns_matter_only_together():
    table = np.random.default_rng(0).normal(size=(400, 2))
    y = table[:, 0] * table[:, 1] > 0
    first, second = (SPNClassifier(max_iter=8, random_state=0, n_jobs=n) for n in (1, 3))
    assert first.fit(table[:200], y[:200]).score(table[200:], y[200:]) > 0.85
    assert "Sum" in toolkit.summary(first.circuits_[0])
    assert_array_equal(
        second.fit(table[:200], y[:200]).predict_proba(table), first.predict_proba(table)
    )


def test_a_large_table_is_fitted_whole_after_folds_on_a_sample(monkeypatch):
    monkeypatch.setattr(selection, "_SAMPLE_ROWS", (200, 200))
    table, y, _ = applicants(3000, 0)
    model = SPNClassifier("generative", **FIXED).fit(table[:, :1], y)
    assert_allclose(model.class_prior_[1], y.mean(), atol=1e-3)
    found = np.exp(model.predict_joint_log_proba(np.linspace(0.001, 1, 400)[:, None])).sum() / 400
    assert_allclose(found, np.mean(table[:, 0] < 1), atol=0.04)


def test_a_class_of_one_row_is_never_held_out():
    table, y, _ = applicants(100, 0)
    y[0] = 2
    found = SPNClassifier("generative", max_iter=1, **FIXED).fit(table[:, :2], y)
    assert found.predict_proba(table[:, :2]).mean(axis=0)[2] < 0.05


def test_a_known_calibration_is_recovered():
    rng, shares = np.random.default_rng(0), np.array([0.2, 0.3, 0.5])
    log_joint, truth = rng.normal(0, 8, (3, 20_000)), Calibration(3.0, 1.5, np.array([0, 0.5, -1]))
    labels = (truth.log_posterior(log_joint) + rng.gumbel(size=log_joint.shape)).argmax(axis=0)
    found = calibrate(log_joint, np.eye(3)[:, labels], shares)
    assert_allclose(*(np.exp(c.log_posterior(log_joint)) for c in (found, truth)), atol=0.02)
    identity = Calibration(1.0, 1e100, np.zeros(3))
    assert_allclose(identity.log_posterior(log_joint), log_softmax(log_joint, axis=0), atol=1e-12)


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    arguments = rng.normal(0, 9, (3, 30)), rng.random((3, 30)), np.array([0.2, 0.3, 0.5])
    point = rng.random(5)
    expected = differences(lambda at: loss(at, *arguments)[0], point)
    assert_allclose(loss(point, *arguments)[1], expected, rtol=1e-6)
