"""Inputs that have broken other tools, for every density model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from sumprod import Between, SumprodError, SumprodWarning
from tests import reference
from tests.queries.oracle import assert_frequency


def assert_every_query_is_finite(model, table):
    names = [column.name for column in model.schema_.modelled]
    assert np.isfinite(model.score_samples(table)).all()
    assert_array_equal(np.isfinite(model.surprise(table)), table[names].notna())
    for answer in (model.impute(table), model.most_probable(table), model.sample(50, None, 0)):
        assert answer.columns.equals(table.columns)
        assert np.isfinite(model.score_samples(answer)).all()
        assert answer[names].notna().all(axis=None)
    assert np.isfinite(model.dependence()).all(axis=None)


@pytest.mark.parametrize("kind", [None, "real", "integer", "category"])
def test_constant_and_nearly_empty_columns(new_model, rng, kind):
    table = pd.DataFrame({"x": rng.normal(size=50), "constant": 7.0, "once": np.nan})
    table.loc[3, "once"], table["never"] = 2.0, np.nan
    declared = {"constant": kind, "once": kind} if kind else None
    model = new_model(column_types=declared).fit(table)
    assert_every_query_is_finite(model, table)
    assert_frame_equal(model.impute(table)[["constant", "never"]], table[["constant", "never"]])


@pytest.mark.parametrize(
    "columns",
    [{"x": np.sin(np.arange(50))}, {"x": list("abcab") * 6}, {"x": [1.5, 2.5], "y": ["a", "b"]}],
    ids=["one number", "one category", "two rows"],
)
def test_tiny_tables(new_model, columns):
    table = pd.DataFrame(columns)
    assert_every_query_is_finite(new_model().fit(table), table)


def test_a_table_with_nothing_to_learn_says_what_is_too_small(new_model, shop):
    with pytest.raises(SumprodError, match="1 sample"):
        new_model().fit(shop.head(1))
    with pytest.raises(SumprodError, match=r"order.*identifier"):
        new_model().fit(shop[["order"]])


@pytest.mark.parametrize(("origin", "unit"), [(0, -1e-146), (1e12, 1), (0, 1e100)])
def test_extreme_magnitudes_lose_nothing_to_cancellation(new_model, rng, origin, unit):
    z = rng.normal(size=300)
    table = pd.DataFrame({"x": origin + unit * z, "y": rng.normal(size=300)})
    model = new_model().fit(table)
    assert_every_query_is_finite(model, table)
    x = model.distribution("x")
    assert (x.mean() - origin) / unit == pytest.approx(z.mean(), abs=0.15)
    assert x.std() / abs(unit) == pytest.approx(z.std(), abs=0.2)
    assert model.covariance().loc["x", "x"] == pytest.approx(x.std() ** 2, rel=1e-6, abs=0)
    assert model.score(table.assign(y=np.nan)) + np.log(abs(unit)) == pytest.approx(-1.42, abs=0.15)


def test_half_zeros_and_half_large_integers(new_model, rng):
    table = pd.DataFrame({"x": rng.integers(8, 155, 400) * (np.arange(400) % 2)})
    model = new_model().fit(table)
    sample = model.sample(4000, random_state=0)["x"]
    assert model.schema_["x"].kind == "integer"
    assert model.probability({"x": 0}) == pytest.approx(0.5, abs=0.05)
    assert_frequency(sample == 0, model.probability({"x": 0}))


def test_ties_do_not_collapse_the_variance(new_model, rng):
    table = pd.DataFrame({"x": rng.normal(size=400).round(1) / 2, "y": rng.normal(size=400)})
    model = new_model().fit(table)
    edges = np.arange(-2, 2.1, 0.25)
    cells = [Between(low, low + 0.25, exclude_high=True) for low in edges]
    masses = [model.probability({"x": cell}) for cell in cells]
    assert min(masses) > 0
    assert 0.98 < sum(masses) <= 1
    assert model.distribution("x").pdf(table["x"]).max() < 3


def test_a_copy_predicts_its_twin_and_noise_predicts_nothing(new_model, rng):
    x, noise = rng.choice(list("abc"), (2, 600))
    table = pd.DataFrame({"x": x, "twin": x, "noise": noise})
    model = new_model().fit(table)
    assert_array_equal(model.impute(table.assign(twin=None))["twin"], x)
    assert model.mutual_information("x", "twin") > 0.8 * np.log(3)
    assert model.mutual_information("x", "noise") < 0.02


def test_nearly_every_cell_missing(new_model, shop, rng):
    table = shop.mask(rng.random(shop.shape) < 0.92)
    model = new_model().fit(table)
    assert_every_query_is_finite(model, table)
    assert model.distribution("shop").probabilities().sum() == pytest.approx(1)
    assert model.probability({"weight": Between()}) == pytest.approx(1)
    assert set(model.score_samples(table)[table.isna().all(axis=1)]) == {0}


def test_a_column_that_was_complete_is_imputed_from_the_rest(model, shop):
    errors = model.impute(shop.assign(weight=np.nan))["weight"] - shop["weight"]
    assert errors.std() < shop["weight"].std() / 3


def test_an_unseen_level_or_an_impossible_value_scores_finite_and_low(model, shop):
    rows = shop.head(20)
    for change in ({"shop": "harbour"}, {"grade": "superb"}, {"price": -3.0}, {"items": -1}):
        changed, (name,) = rows.assign(**change), change
        assert np.isfinite(model.score_samples(changed)).all()
        assert model.score(changed) < model.score(rows) - 3
        assert (model.surprise(changed)[name] > 5).all()
        assert (model.impute(changed.assign(weight=np.nan))[name] == change[name]).all()


def test_a_batch_is_matched_by_name(model, shop):
    chosen = shop["shop"] == "mall"
    batch = shop[chosen].iloc[:, ::-1].astype({"shop": "category", "grade": str})
    assert_allclose(model.score_samples(batch), model.score_samples(shop)[chosen])


def test_an_absent_column_is_summed_out_and_an_extra_one_passed_through(model, gappy):
    table = gappy.drop(columns="price").assign(remark="fine")
    with pytest.warns(SumprodWarning, match="'price'.*'remark'"):
        scores, filled = model.score_samples(table), model.impute(table)
    assert_allclose(scores, model.score_samples(gappy.assign(price=np.nan)))
    assert filled.columns.equals(table.columns)
    model.distribution("price", gappy.drop(columns="price"))  # No warning: it is being asked for.


def test_very_many_distinct_strings_are_set_aside(new_model, rng):
    n = 300_000
    table = pd.DataFrame({"key": [f"k{i}" for i in range(n)], "flag": rng.random(n) < 0.3})
    model = new_model().fit(table)
    assert (model.schema_["key"].kind, model.schema_["key"].levels) == ("ignore", ())
    assert model.probability({"flag": True}) == pytest.approx(table["flag"].mean(), abs=0.005)


def test_thousands_of_columns_do_not_underflow(new_model, rng):
    array = 1.0 * (rng.random((24, 5000)) < np.linspace(0.3, 0.7, 24)[:, None])
    model, tiny = new_model(column_types="binary"), {"effort": 0.01, "n_chains": 1, "n_draws": 1}
    model.set_params(**{name: tiny[name] for name in tiny.keys() & model.get_params()}).fit(array)
    rows = 1.0 * (rng.random((2, 5000)) < 0.5)
    found = model.score_samples(rows)
    assert found.max() < -3000
    reference.assert_scores_equal(found, reference.log_values(model.circuit_, rows))


def test_a_value_a_million_deviations_out(model, shop):
    table = shop.head(3).assign(weight=np.array([1e6, -1e6, 1e100]) * shop["weight"].std())
    assert_every_query_is_finite(model, table.assign(price=np.nan))
    assert_allclose(model.distribution("shop", table).probabilities().sum(axis=1), 1)
    assert (model.surprise(table).idxmax(axis=1) == "weight").all()


def test_infinity_is_an_error_that_names_the_cell(new_model, model, shop):
    shop.iloc[4, shop.columns.get_loc("weight")] = np.inf
    for method in (new_model().fit, model.score_samples, model.impute):
        with pytest.raises(SumprodError, match=r"'weight'.* row 4"):
            method(shop)


@pytest.mark.parametrize(
    "given",
    [{"items": 1}, {"member": True}, {"member": 1}, {"weight": 21.5}, {"price": Between(40, None)}],
)
def test_samples_agree_with_probability(model, given):
    sample = model.sample(4000, given, random_state=0)
    for level in ("kiosk", "market", "mall"):
        assert_frequency(sample["shop"] == level, model.probability({"shop": level}, given))
    early = model.probability({"day": Between(None, "2024-08-20")}, given)
    assert_frequency(sample["day"] <= "2024-08-20", early)


def test_evidence_on_every_column(model, shop):
    row = shop.drop(columns="order").head(1)
    given = row.iloc[0].to_dict()
    sample = model.sample(1, given).drop(columns="order")
    assert_frame_equal(sample, row.reset_index(drop=True))
    assert model.probability({"shop": given["shop"], "weight": given["weight"]}, given) == 1


def test_a_row_has_the_same_answer_alone_as_in_a_batch(model, gappy):
    for query in (model.impute, model.most_probable, model.surprise):
        alone = pd.concat(query(gappy.iloc[[row]]) for row in range(5))
        assert_frame_equal(alone, query(gappy).head(5), rtol=1e-9, atol=1e-12)
    alone = [model.score(gappy.iloc[[row]]) for row in range(5)]
    assert_allclose(alone, model.score_samples(gappy)[:5], rtol=1e-12)


@pytest.mark.parametrize(
    "levels", [("NA", "DE", "FR"), ("None", "some", "007"), ("=1+1", "+x", "@y", "<script>")]
)
def test_awkward_text_stays_text(new_model, rng, levels):
    table = pd.DataFrame({"text": rng.choice(levels, 90), "x": rng.normal(size=90)})
    model = new_model().fit(table)
    assert set(model.sample(300, random_state=0)["text"]) == set(levels)
    assert_frame_equal(model.impute(table), table)
