import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from sumprod import InfiniteGMM, InfiniteSPT, SumprodError
from sumprod.nonparametric import chain, fit, settings
from tests import planted

BRIEF = {"n_chains": 1, "n_sweeps": 6, "n_draws": 2, "random_state": 0, "n_jobs": 1}
TINY = BRIEF | {"n_sweeps": 1, "n_draws": 1, "effort": 0.001, "leaf_prior": "thesis"}


@parametrize_with_checks([InfiniteSPT(**TINY), InfiniteGMM(**TINY)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def blobs(rng, n_rows, n_blobs=3):
    return rng.normal(size=(n_rows, 2)) + 9 * rng.integers(n_blobs, size=(n_rows, 1))


@pytest.mark.parametrize("leaves", ["normal-inverse-gamma", "normal-normal"])
@pytest.mark.parametrize("n_blobs", [2, 5])
def test_a_mixture_has_as_many_branches_as_the_table_needs(leaves, n_blobs, rng):
    model = InfiniteGMM(leaves, leaf_prior="plain", **BRIEF | {"n_sweeps": 60, "n_draws": 9})
    branches = model.fit(blobs(rng, 300, n_blobs)).draws_["branches"]
    assert n_blobs <= branches.min() <= (n_blobs + 1 if leaves == "normal-inverse-gamma" else 12)
    truth = -np.log(2 * np.pi * np.e * n_blobs)
    assert model.score(blobs(rng, 2000, n_blobs)) == pytest.approx(truth, abs=0.15)


@pytest.mark.parametrize("model", [InfiniteSPT, InfiniteGMM])
@pytest.mark.parametrize("leaf_prior", ["learned", "thesis"])
def test_normal_leaves_survive_ties_gaps_and_far_values(model, leaf_prior, rng):
    table = pd.DataFrame({"x": rng.normal(size=80), "same": 7.0, "count": rng.poisson(90, 80)})
    table.loc[::2, "x"], table.loc[::7, "count"] = 0.0, np.nan
    given = BRIEF | {"leaf_prior": leaf_prior, "column_types": {"same": "real"}}
    fitted = model("normal-normal", progress=True, **given).fit(table)
    far = table.head(2).assign(x=[1e6, -1e100])
    for rows in (
        table,
        far,
        fitted.impute(far),
        fitted.impute(table, 1, 0)[0],
        fitted.sample(9, None, 0),
    ):
        assert np.isfinite(fitted.score_samples(rows)).all()
    assert fitted.mean()["count"] == pytest.approx(90, abs=4)


def test_a_tree_learns_groups_of_columns_that_a_mixture_cannot(rng):
    group = np.arange(24) % 8
    train, test = (planted.column_groups(rng, 300, group) for _ in range(2))
    tree, flat = (model(**BRIEF).fit(train).score(test) for model in (InfiniteSPT, InfiniteGMM))
    truth = 8 * (0.73 * np.log(0.365) + 0.27 * np.log(0.045))
    assert tree > truth - 0.7 > flat + 1


def test_a_wide_mixture_does_not_leave_every_row_alone(rng):
    model = InfiniteGMM(**BRIEF).fit(rng.random((200, 150)) < 0.3)
    assert model.draws_["branches"].max() < 100


def test_chains_do_not_depend_on_threads(rng):
    table, several = blobs(rng, 80), BRIEF | {"n_chains": 3}
    one, many = (InfiniteSPT(**several | {"n_jobs": n}).fit(table) for n in (1, 3))
    assert_array_equal(one.score_samples(table), many.score_samples(table))
    assert one.traces_.shape == (6, 3)
    assert one.draws_["chain"].tolist() == [0, 0, 1, 1, 2, 2]
    assert np.diff(one.circuit_.layers.edge_start)[-1] == 6


def test_a_fixed_concentration_stays(rng):
    table = blobs(rng, 60)
    assert set(InfiniteSPT(concentration=0.3, **BRIEF).fit(table).draws_["concentration"]) == {0.3}
    assert InfiniteSPT(**BRIEF).fit(table).draws_["concentration"].nunique() == 2


@pytest.mark.parametrize("model", [InfiniteSPT, InfiniteGMM])
def test_an_interval_is_that_of_a_binomial_share(model, rng):
    table = pd.DataFrame({"a": np.arange(400) < 120, "x": rng.normal(size=400)})
    _, lower, upper = model(**BRIEF).fit(table).probability({"a": True}, interval=0.9)
    assert_allclose(
        [lower, upper], 0.3 + np.array([-1, 1]) * 1.645 * (0.21 / 400) ** 0.5, atol=0.012
    )


def test_a_fitted_odd_row_is_not_flattered_by_its_own_branch(rng):
    table = rng.normal(size=(100, 12)) + 5 * rng.integers(2, size=(100, 1))
    table[0] = np.resize([0, 5, 5, 0, 5], 12)
    model = InfiniteGMM(**BRIEF).fit(table)
    held_out, flattered = model.outlier_scores(table), model.outlier_scores(table, fitted=False)
    assert held_out.argmax() == 0 and held_out[0] > flattered[0] + 0.5


def test_new_levels_in_a_table_said_to_be_fitted_stay_out_of_the_sampler(rng):
    table = pd.DataFrame({"a": rng.choice(list("xy"), 40), "n": rng.integers(3, size=40)})
    model = InfiniteSPT(**BRIEF).fit(table)
    table.loc[0] = ["z", 7]
    assert model.outlier_scores(table, fitted=True).argmax() == 0


def test_a_weight_counts_copies_of_a_row():
    table = pd.DataFrame({"a": list("xyxy"), "b": list("uvvu")})
    model = InfiniteSPT(**BRIEF).fit(table, sample_weight=[150, 40, 10, 0])
    assert model.probability({"a": "x", "b": "u"}) == pytest.approx(0.75, abs=0.02)
    with pytest.raises(SumprodError, match="whole numbers"):
        model.fit(table, sample_weight=[1, 1, 1, 0.5])
    with pytest.raises(SumprodError, match="limit of 10,000,000 cells"):
        model.fit(table, sample_weight=[10**8, 1, 1, 1])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"leaves": "normal"}, "leaves must be"),
        ({"leaf_prior": None}, "leaf_prior must be"),
        ({"concentration": 0}, "concentration must be a number"),
        ({"n_sweeps": 2.5}, "n_sweeps must be a whole number"),
        ({"burn_in": 5}, "at least burn_in plus n_draws"),
        ({"n_chains": 50, "n_sweeps": 10**6, "n_draws": 10**4}, "Lower n_draws"),
    ],
)
def test_bad_settings_say_why(given, message, rng):
    with pytest.raises(SumprodError, match=message):
        InfiniteSPT(**BRIEF | given).fit(blobs(rng, 20))


def test_a_tree_past_its_limit_is_refused(rng, monkeypatch):
    monkeypatch.setattr(chain, "MAX_NODES", 100)
    with pytest.raises(SumprodError, match="smaller concentration"):
        InfiniteSPT(concentration=1000, **BRIEF).fit(blobs(rng, 60))


def test_automatic_settings_keep_to_the_budget_though_trees_grow(rng, monkeypatch):
    chains = []

    def draw_trees(own, *arguments, right=fit._draw_trees):
        chains.extend(own)
        return right(own, *arguments)

    monkeypatch.setattr(fit, "_draw_trees", draw_trees)
    given = BRIEF | {"n_sweeps": None, "n_draws": None, "concentration": 5.0}
    model = InfiniteSPT(effort=0.03, **given).fit(rng.normal(size=(500, 5)))
    assert len(model.traces_) > 2 and len(model.draws_) == 1
    assert 0.7 < chains[0].work / (0.03 * settings._WORK) < 1.2


@pytest.mark.parametrize(("burn_in", "n_draws"), [(None, 7), (0, 12), (9, None), (9, 3)])
def test_given_counts_are_kept_to(burn_in, n_draws, rng):
    given = BRIEF | {"n_sweeps": 12, "burn_in": burn_in, "n_draws": n_draws}
    model = InfiniteGMM(**given).fit(blobs(rng, 20))
    assert len(model.traces_) == 12
    assert model.draws_["concentration"].nunique() == len(model.draws_) == (n_draws or 3)
