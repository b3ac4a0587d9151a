import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import estimator_checks

import sumprod
from sumprod import InfiniteSPNMixture, SumprodError
from sumprod.bayes import chain, mixture_fit
from sumprod.bayes.planning import Planner
from tests import planted


def mixture(**settings):
    return InfiniteSPNMixture(**{"n_chains": 1, "random_state": 0, "n_jobs": 1} | settings)


@estimator_checks.parametrize_with_checks([mixture(n_sweeps=2, effort=0.001)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_three_components_that_differ_only_in_structure_are_recovered():
    rng = np.random.default_rng(0)
    orders = [rng.permutation(24) for _ in range(3)]
    source = rng.choice(3, 3000, p=[0.45, 0.33, 0.22])
    cells = np.take_along_axis(
        planted.markov_chain(rng, 3000, 24, 0.1), np.argsort(orders)[source], axis=1
    )
    exact = np.array([planted.log_markov_chain(cells[2000:, order], 0.1) for order in orders])
    exact += np.log([[0.45], [0.33], [0.22]])

    model = mixture().fit(cells[:2000])
    assert_allclose(model.components_.iloc[0, :3], [0.45, 0.33, 0.22], atol=0.04)
    found = model.responsibilities(cells[2000:]).argmax(axis=1)
    assert adjusted_rand_score(exact.argmax(axis=0), found) > 0.85
    assert model.score(cells[2000:]) > np.logaddexp.reduce(exact).mean() - 0.3


def test_the_sampler_opens_components_that_the_start_lacks():
    table = planted.clusters(np.random.default_rng(0), 150)
    settings = {"n_states": 1, "first_components": 1}
    model = mixture(**settings, n_sweeps=60).fit(table)
    assert (model.components_.iloc[0] > 0.1).sum() >= 2
    assert model.score(table) > mixture(**settings, n_sweeps=1).fit(table).score(table) + 0.5


@pytest.mark.parametrize("structure", ["tree", "regions"])
def test_a_saved_model_gives_the_same_answers(structure, tmp_path):
    table = planted.clusters(np.random.default_rng(0), 200)
    model = mixture(structure=structure, effort=0.1, n_draws=2, mixture_concentration=2).fit(table)
    model.save(tmp_path / "model.spn")
    loaded = sumprod.load(tmp_path / "model.spn")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.score_samples(table), model.score_samples(table))
    assert_array_equal(loaded.responsibilities(table, 1), model.responsibilities(table, 1))
    assert_frame_equal(loaded.components_, model.components_)
    assert_allclose(model.components_["new"], 2 / 202)
    estimate, lower, upper = loaded.probability({"kind": "ant"}, interval=0.9)
    assert 0.2 < lower < estimate < upper < 0.5
    assert np.isfinite(loaded.outlier_scores(table)).all()


def test_responsibilities_of_an_empty_row_are_the_shares():
    table = planted.clusters(np.random.default_rng(0), 200)
    model = mixture(effort=0.1, n_states=1).fit(table)
    blank = table.head(1).mask(table.head(1).notna())
    assert_allclose(model.responsibilities(blank), model.components_)


@pytest.mark.parametrize("scale", [1e-2, 1, 1e7])
def test_a_row_of_weight_w_counts_as_w_rows(scale, monkeypatch):
    monkeypatch.setattr(mixture_fit, "_MOST_PIECES", 2000)
    cells = np.tile([[0, 0], [1, 1], [0, 1]], (100, 1))
    weights = np.tile([0.6, 0.3, 0.1], 100) * scale * (10 if scale < 1e7 else 0.9)
    model = mixture(effort=0.1, mixture_concentration=1).fit(cells, sample_weight=weights)
    assert model.components_["new"][0] == pytest.approx(1 / (1 + weights.sum()), rel=0.1)
    assert model.components_.shape[1] < 20
    tolerance = 0.2 if scale < 1 else 0.02
    assert_allclose(np.exp(model.score_samples(cells[:3])), [0.6, 0.3, 0.1], atol=tolerance)


def test_a_large_table_ends_on_all_its_rows_whatever_the_threads(monkeypatch):
    for module in (chain, mixture_fit):
        monkeypatch.setattr(module, "SUBSAMPLE_ROWS", 512)
    monkeypatch.setattr(Planner, "is_worth_threads", lambda *_: True)
    cells = planted.markov_chain(np.random.default_rng(0), 10_000)
    one, three = (mixture(effort=0.3, n_jobs=n_jobs).fit(cells) for n_jobs in (1, 3))
    assert_array_equal(one.score_samples(cells), three.score_samples(cells))
    assert one.components_["new"][0] < 5 / 10_000
    assert one.score(cells) > planted.log_markov_chain(cells).mean() - 0.05


@pytest.mark.parametrize(
    "setting",
    [
        {"first_components": 0},
        {"first_components": 10**6},
        {"mixture_concentration": 1e9},
        {"mixture_concentration": "high"},
        {"structure": mixture()},
        {"n_states": 0},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(SumprodError, match=next(iter(setting))):
        mixture(**setting).fit(np.eye(3))
