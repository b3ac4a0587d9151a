"""What every density model must do with the tables that users bring."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError

from sumprod import Between, Not, SumprodError

LIBRARIES = {
    "pandas": (lambda table: table, lambda table: table),
    "polars": (pl.from_pandas, pl.DataFrame.to_pandas),
    "arrow": (lambda table: pa.table(table.reset_index(drop=True)), pa.Table.to_pandas),
    "numpy": (lambda table: table.astype(object).to_numpy(na_value=None), pd.DataFrame),
}


def test_imputing_keeps_the_index_the_dtypes_and_the_observed_cells(model, gappy):
    original = gappy.copy(deep=True)
    for filled in (model.impute(gappy), model.most_probable(gappy), *model.impute(gappy, 2, 0)):
        assert_frame_equal(filled.mask(gappy.isna()), gappy)
        assert filled.isna().any().tolist() == [name == "order" for name in gappy]
    model.surprise(gappy), model.distribution("price", gappy).mean()
    assert_frame_equal(gappy, original)


@pytest.mark.parametrize("library", LIBRARIES)
def test_answers_are_the_kind_of_table_that_was_given(new_model, gappy, library):
    convert, to_pandas = LIBRARIES[library]
    gappy = gappy.drop(columns="grade")  # Only pandas and Arrow mark a categorical as ordered.
    table, shop = convert(gappy), 1 if library == "numpy" else "shop"
    model, expected = new_model().fit(table), new_model().fit(gappy)
    assert_allclose(model.score_samples(table), expected.score_samples(gappy))
    for answer in (
        model.impute(table),
        model.impute(table, draws=1)[0],
        model.most_probable(table),
        model.surprise(table),
        model.sample(len(gappy)),
        model.distribution(shop, table).probabilities(),
    ):
        assert type(answer) is type(table)
        assert len(answer) == len(gappy)
    filled = to_pandas(model.impute(table))
    assert_allclose(filled.iloc[:, 4].astype(float), expected.impute(gappy)["price"])
    assert_frame_equal(to_pandas(table), to_pandas(convert(gappy)))


def test_a_read_only_array_is_enough(new_model, rng):
    array = np.where(rng.random((60, 3)) < 0.2, np.nan, rng.normal(size=(60, 3)))
    array.flags.writeable = False
    model = new_model().fit(array)
    assert np.isfinite(model.impute(array)).all()
    assert model.distribution(2, array).mean().shape == (60,)


def test_an_empty_table_has_empty_answers(model, shop):
    empty, price = shop.head(0), model.distribution("price", shop.head(0))
    for filled in (model.impute(empty), model.most_probable(empty), *model.impute(empty, 2)):
        assert_frame_equal(filled, empty)
    assert np.isnan(model.score(empty))
    assert model.surprise(empty).shape == (0, 7)
    assert model.distribution("shop", empty).probabilities().shape == (0, 3)
    assert price.quantile([0.1, 0.9]).shape == (0, 2)
    for answer in (model.score_samples(empty), price.mean(), price.std(), price.cdf(3)):
        assert answer.shape == (0,)


def test_samples_have_the_fitted_dtypes_and_possible_values(model, shop):
    sample = model.sample(3000, random_state=0)
    assert sample.dtypes.equals(shop.dtypes)
    assert sample["order"].isna().all()
    assert sample["items"].min() >= 0 < sample["price"].min()
    assert_array_equal(sample["price"], sample["price"].round(2))
    assert_array_equal(sample["day"], sample["day"].dt.normalize())


def test_dates_and_ordinals_are_asked_and_answered_in_their_own_terms(model):
    day = model.distribution("day", {"grade": Between("high", None)})
    assert pd.Timestamp("2024-04-10") < day.mean() < pd.Timestamp("2024-10-17")
    assert pd.Timedelta(days=20) < day.std() < pd.Timedelta(days=120)
    assert day.cdf(day.median() - pd.Timedelta(days=1)) < 0.5 <= day.cdf(day.median())
    assert model.distribution("grade", {"day": Between(None, "2024-03-01")}).median() == "low"


def test_a_declared_order_outranks_the_order_of_the_numbers(new_model, rng):
    table = pd.DataFrame({"place": rng.choice([3, 2, 1], 200, p=[0.7, 0.2, 0.1])})
    model = new_model(column_types={"place": [3, 2, 1]}).fit(table)
    place = model.distribution("place")
    assert place.cdf(3) == pytest.approx(model.probability({"place": Between(None, 3)}))
    assert place.cdf(3) == pytest.approx(place.pdf(3))
    assert place.quantile([0.3, 0.99]).tolist() == [3, 1]


def test_a_change_of_unit_changes_scores_by_the_jacobian(new_model, model, shop, gappy):
    def converted(table):
        return table.assign(price=table["price"] * 1.609344, weight=table["weight"] / 1000)

    other = new_model().fit(converted(shop))
    jacobian = gappy[["price", "weight"]].notna() @ np.log([1.609344, 1 / 1000])
    expected = model.score_samples(gappy) - jacobian
    assert_allclose(other.score_samples(converted(gappy)), expected, atol=1e-6)
    assert_allclose(other.surprise(converted(gappy)), model.surprise(gappy), atol=1e-6)


def test_a_fit_depends_on_its_seed_and_not_on_its_threads(new_model, model, shop):
    scores = model.score_samples(shop)
    assert_array_equal(new_model(n_jobs=3).fit(shop).score_samples(shop), scores)
    assert not np.array_equal(new_model(random_state=1).fit(shop).score_samples(shop), scores)


def test_a_pickled_model_gives_the_same_answers(model, gappy):
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.score_samples(gappy), model.score_samples(gappy))
    assert_frame_equal(copy.impute(gappy, 1, 0)[0], model.impute(gappy, 1, 0)[0])


def test_an_unfitted_model_says_so(new_model, shop):
    model = new_model()
    for query in (model.impute, model.surprise, model.probability, model.distribution, model.mean):
        with pytest.raises(NotFittedError):
            query(shop)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (lambda m: m.probability({"shop": "kiosc"}), "Did you mean 'kiosk'"),
        (lambda m: m.distribution("prize"), "Did you mean 'price'"),
        (lambda m: m.distribution("order"), "set aside"),
        (lambda m: m.probability({"shop": Between("kiosk", "mall")}), "no order"),
        (lambda m: m.probability({"price": Between(9, 2)}), "lower end first"),
        (lambda m: m.probability({"price": (2, 9)}), "a range or two values"),
        (lambda m: m.probability({"price": {"min": 2}}), "not a dict"),
        (lambda m: m.probability({"price": Not(None)}), "model_missing"),
        (lambda m: m.probability({"price": "cheap"}), "takes a number"),
        (lambda m: m.probability("price > 2"), "must be a dict"),
        (lambda m: m.sample(2.5), "whole number"),
        (lambda m: m.sample(10**10), "output="),
        (lambda m: m.sample(random_state="one"), "random_state"),
    ],
)
def test_a_bad_question_gets_one_line_that_says_why(model, query, message):
    with pytest.raises(SumprodError, match=message) as caught:
        query(model)
    assert "\n" not in str(caught.value)
