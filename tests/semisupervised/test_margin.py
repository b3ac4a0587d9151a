"""What the safety margin promises, checked through `predict_*` alone."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from sumprod import LearnSPN, SafeSPNClassifier
from sumprod.semisupervised import safe
from sumprod.toolkit.graphs import random_regions

BOTH = ["generative", "discriminative"]


def fitted(table, y, X_val=None, y_val=None, weights=None, **settings):
    model = SafeSPNClassifier(**{"random_state": 0, "n_jobs": 1} | settings)
    return model.fit(table, y, weights, X_val=X_val, y_val=y_val)


def gains(model, table):
    method = "predict_joint_log_proba" if model.objective == "generative" else "predict_log_proba"
    return getattr(model, method)(table) - getattr(model.supervised_, method)(table)


def first_labelled(y, n):
    return y.where(np.arange(len(y)) < n)


def two_bells(n, n_labelled, seed=0, apart=2.5):
    k = np.arange(n) % 2
    x = np.random.default_rng(seed).normal(apart * k)[:, None]
    return x, np.where(np.arange(n) < n_labelled, k, -1)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"first_labels": "dirichlet"},
        {"optimism": 1},
        {"objective": "discriminative", "optimism": 0.9},
        {"structure": random_regions(["mass", "sugar", "seeds", "colour"], 1, 2, random_state=0)},
    ],
)
def test_the_margin_is_the_worst_of_all_labellings(new_orchard, settings):
    table, y = new_orchard(14)
    weights = np.resize([1, 2.5, 0.5, 1, 1, 1, 1, 0], 14)
    model = fitted(table, first_labelled(y, 6), weights=weights, **settings)
    found, known = gains(model, table) * weights[:, None], [0, 1, 2] * 2
    totals = [
        found[np.arange(14), [*known, *guess]].sum()
        for guess in itertools.product(range(3), repeat=8)
    ]
    assert model.best_iter_ > 0
    assert model.safety_margin_ == pytest.approx(min(totals), abs=1e-9)


@pytest.mark.parametrize("structure", [None, LearnSPN(significance=1, min_rows=6)])
def test_learning_and_queries_agree_on_every_kind_of_column(new_orchard, structure):
    table, y = new_orchard(400)
    table.loc[399, "sugar"] = 1e7
    with pytest.warns(UserWarning, match="mistakes"):
        model = fitted(table, first_labelled(y, 30), structure=structure)
    assert model.safety_margin_ > 20
    assert model.safety_margin_ == pytest.approx(model.trace_["margin"].max(), abs=1e-6)
    assert model.trace_["margin"].idxmax() == model.best_iter_


@pytest.mark.parametrize("seed", range(4))
def test_no_labelling_loses_even_where_clusters_mislead(seed):
    rng, k = np.random.default_rng(seed), np.arange(300) % 2
    table = rng.normal(np.c_[2 * k, np.outer(8 * rng.integers(2, size=300), np.ones(3))])
    y = np.where(np.arange(300) < 8, k, -1)
    model, em = fitted(table, y), fitted(table, y, optimism=1)
    assert gains(model, table)[np.arange(300), k].sum() >= model.safety_margin_ > 0
    assert em.safety_margin_ < 0
    assert model.score(table, k) > em.score(table, k)


def test_the_margin_is_near_the_greatest_that_any_parameters_have():
    x, y = two_bells(120, 6)
    model = fitted(x, y, structure=LearnSPN(max_depth=0), leaves="gaussian", smoothing=1e-6)
    before = model.supervised_.predict_joint_log_proba(x)

    def loss(free):
        prior = -np.logaddexp(0, [free[4], -free[4]])
        found = norm.logpdf(x, free[:2], np.exp(free[2:4])) + prior - before
        return -found[np.arange(6), y[:6]].sum() - found[6:].min(axis=1).sum()

    greatest = -minimize(loss, [0, 2.5, 0, 0, 0], method="Nelder-Mead").fun
    assert model.safety_margin_ == pytest.approx(greatest, rel=0.03)


def test_full_optimism_is_em():
    x, y = two_bells(2000, 6, apart=3.5)
    flat = {"structure": LearnSPN(max_depth=0), "leaves": "gaussian", "tol": 1e-7}
    model = fitted(x, y, optimism=1, cross_validate=False, **flat)
    mixture = GaussianMixture(2, means_init=[[0], [3.5]], tol=1e-8, max_iter=500).fit(x)
    assert_allclose(model.predict_proba(x), mixture.predict_proba(x), atol=0.03)


def test_optimism_costs_margin_and_buys_likelihood(new_orchard):
    table, y = new_orchard(300)
    models = [fitted(table, first_labelled(y, 9), optimism=share) for share in (0, 0.7, 1)]
    totals = [np.logaddexp.reduce(m.predict_joint_log_proba(table), axis=1).sum() for m in models]
    assert (np.diff([model.safety_margin_ for model in models]) < 0).all()
    assert (np.diff(totals) > 0).all()


def test_the_discriminative_margin_comes_from_labelled_rows_alone(new_orchard):
    (table, y), validation = new_orchard(300), new_orchard(60, 1)
    plain = fitted(table, first_labelled(y, 9), objective="discriminative")
    assert plain.safety_margin_ >= 0
    model = fitted(table, first_labelled(y, 9), *validation, objective="discriminative")
    found = gains(model, table)
    assert found[9:].min(axis=1).max() <= 1e-12
    assert model.safety_margin_ < min(found[np.arange(9), np.arange(9) % 3].sum(), 0)
    assert gains(model, validation[0])[np.arange(60), np.arange(60) % 3].sum() > 0


def test_validation_picks_only_among_certified_generative_iterates():
    x, y = two_bells(60, 60, seed=1)
    model = fitted(
        *two_bells(300, 30), x, 1 - y, first_labels="dirichlet"
    )  # These favour a vague model.
    assert model.trace_["margin"][model.trace_["validation"].idxmax()] < 0 <= model.safety_margin_
    assert model.best_iter_ == model.trace_.query("margin >= 0")["validation"].idxmax()


def test_a_margin_that_the_final_circuits_refute_gives_the_supervised_model(monkeypatch):
    x, y = two_bells(200, 20)
    monkeypatch.setattr(safe, "margin", lambda *_: 1.0)
    model = fitted(x, y, first_labels="dirichlet", max_iter=1)
    assert (model.best_iter_, model.safety_margin_) == (0, 0)
    assert_array_equal(model.predict_proba(x), model.supervised_.predict_proba(x))


@pytest.mark.parametrize("objective", BOTH)
def test_with_every_row_labelled_it_is_the_supervised_model(new_orchard, objective):
    table, y = new_orchard(60)
    model = fitted(table, y, objective=objective)
    assert model.safety_margin_ == 0
    assert not gains(model, table).any()


def test_stochastic_em_comes_near_the_full_batch(new_orchard):
    table, y = new_orchard(2000)
    y, tree = first_labelled(y, 45), LearnSPN(significance=1, max_depth=1)
    whole, batched = (fitted(table, y, structure=tree, batch_size=size) for size in ("all", 256))
    assert whole.safety_margin_ != batched.safety_margin_ > 0.9 * whole.safety_margin_ > 0


def test_soft_labels_and_transduction_follow_the_rows(new_orchard):
    table, y = new_orchard(200)
    model = fitted(table, y.where(np.arange(200) % 10 == 0))
    assert_array_equal(model.soft_labels_[::10], np.eye(3)[np.arange(0, 200, 10) % 3])
    assert model.soft_labels_.min() >= 0
    assert_allclose(model.soft_labels_.sum(axis=1), 1)
    assert_allclose(model.class_prior_, (model.soft_labels_.sum(axis=0) + 1) / 203)
    assert_array_equal(model.transduction_[::10], y[::10])
    assert_array_equal(model.transduction_[1::10], model.predict(table)[1::10])
