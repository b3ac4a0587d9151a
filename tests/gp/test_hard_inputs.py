import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sumprod import SumprodError, SumprodWarning


def answers(model, X, y):
    mean, std = model.predict(X, return_std=True)
    others = model.log_predictive_density(X, y), model.predict_quantiles(X, 0.3)
    assert np.isfinite([mean, std, *others, model.sample_functions(X)[:, 0]]).all()
    assert (std > 0).all() and np.isfinite(model.log_marginal_likelihood_)
    return mean, std


@pytest.mark.parametrize("weights", ["stacked", "posterior"])
@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_a_few_rows(n_rows, weights, fit, waves):
    answers(fit(*waves(n_rows), weights=weights), *waves(5, seed=1))


@pytest.mark.parametrize("weights", ["stacked", "posterior"])
@pytest.mark.parametrize("value", [0.0, 7.3, -1e-146, 1e200])
def test_a_constant_target(value, weights, fit, waves):
    X, y = waves(60)[0], np.full(60, value)
    mean, std = answers(fit(X, y, weights=weights), X + 0.1, y)
    assert_allclose(mean, value, atol=1e-9 * (value == 0), rtol=1e-9)
    assert (std < 1e-3 * (abs(value) or 1)).all()


def test_one_input_with_different_targets(fit, rng):
    X, y = np.ones((500, 2)), rng.normal(3, 2, 500)
    mean, std = answers(fit(X, y), X[:3], y[:3])
    assert_allclose([mean[0], std[0]], [y.mean(), y.std()], rtol=0.05)


def test_more_ties_than_an_expert_holds_are_all_learned_from(fit, rng):
    X = rng.integers(4, size=(8000, 2)).astype(float)
    clean = np.sin(3 * X[:, 0] * X[:, 1])
    model = fit(X, clean + rng.normal(size=8000), expert_size=5)
    mean, std = answers(model, X[:200], clean[:200])
    assert model.experts_["size"].max() <= 5 and model.experts_["rows"].min() > 400
    assert np.std(mean - clean[:200]) < 0.07 and abs(std - 1).max() < 0.1


def test_copied_rows_are_not_taken_for_a_lack_of_noise(fit, waves):
    (X, y), (new, truth) = waves(200, noise=0.3), waves(500, noise=0.3, seed=1)
    model = fit(np.tile(X, (3, 1)), np.tile(y, 3))
    low, high = model.predict_quantiles(new, [0.05, 0.95]).T
    assert 0.84 < np.mean((low < truth) & (truth < high)) < 0.96


def test_equal_answers_are_not_taken_for_copies(fit, rng):
    X = rng.integers(40, size=(4000, 1)).astype(float)
    model = fit(X, rng.random(4000) < 0.5 * (X[:, 0] > 30), kernel="se")
    assert model.experts_["rows"].max() == 4000


def test_a_target_that_is_mostly_zero(fit, waves):
    X, y = waves(1500, noise=0)
    y = np.maximum(y - 1.5, 0)
    mean, _ = answers(fit(X[:1300], y[:1300], effort=0.5), X[1300:], y[1300:])
    assert np.std(mean - y[1300:]) < 0.03


def test_constant_empty_copied_and_nearly_empty_columns(fit, waves, rng):
    X, y = waves(200)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "copy": X[:, 0], "same": 1, "none": np.nan})
    table["one"], table["few"] = np.nan, np.where(rng.random(200) < 0.95, np.nan, X[:, 1])
    table.loc[0, "one"] = 2.0
    mean, _ = answers(fit(table[:150], y[:150]), table[150:], y[150:])
    assert np.std(mean - y[150:]) < 0.15


@pytest.mark.parametrize(("shift", "unit"), [(0, -1e-146), (1e12, 1), (0, 1e150)])
def test_extreme_units(shift, unit, fit, waves):
    X, y = (shift + unit * part for part in waves(150))
    mean, _ = answers(fit(X[:100], y[:100], kernel="se"), X[100:], y[100:])
    assert np.std((mean - y[100:]) / unit) < 0.15


def test_values_far_out(fit, waves):
    X, y = waves(150)
    X[0, 0], y[1] = 1e6, -1e6
    with pytest.warns(SumprodWarning, match="'y'.*mistakes.*-1000000"):
        model = fit(X[:100], y[:100])
    assert np.std(model.predict(X[100:]) - y[100:]) < 0.2
    _, std = answers(model, [[0, 0], [1e6, 0], [0, -1e300]], [1e6, 0, 1e300])
    assert (std[1:] > 5 * std[0]).all()


def test_a_counter_is_an_input_unless_it_is_named_as_an_identifier(fit):
    table = pd.DataFrame({"t": np.arange(100), "row": np.arange(100), "user_id": np.arange(100)})
    model = fit(table, np.sin(table["t"] / 5), kernel="se")
    assert [column.name for column in model.schema_.modelled] == ["t"]
    assert model.score(table, np.sin(table["t"] / 5)) > 0.99


def test_a_new_gap_is_filled_from_the_rest_of_the_row_and_widens_the_answer(fit, waves, rng):
    X, y = waves(400)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "twin": X[:, 0] + rng.normal(0, 0.05, 400)})
    model, new, truth = fit(table[:300], y[:300], kernel="se"), table[300:], y[300:]
    mean, std = answers(model, new.assign(a=np.nan), truth)
    assert np.std(mean - truth) < 0.3 * truth.std()
    with pytest.warns(SumprodWarning, match="Absent.*'b'.*not used.*'extra'"):
        mean, wide = answers(model, new.drop(columns="b").assign(extra=1), truth)
    assert 0.7 < np.std(mean - truth) / np.sqrt(np.mean(wide**2)) < 1.3 < (wide / std).mean()
    _, empty = answers(model, new[:1] * np.nan, truth[:1])
    assert 0.5 < empty[0] / y.std() < 1.5


def test_an_unseen_level_is_a_gap_and_a_row_alone_is_as_in_a_batch(flats, rents):
    table, rent = flats[0][480:500], flats[1][480:500]
    unseen = answers(rents, table.assign(town="Bregenz", street="new", grade="z"), rent)
    assert_allclose(unseen, rents.predict(table.assign(town=None, street=None, grade=None), True))
    alone = [rents.predict(table[row : row + 1])[0] for row in range(20)]
    assert_allclose(alone, rents.predict(table), rtol=1e-10)
    assert rents.predict(table[:0]).shape == (0,)


def test_far_more_columns_than_rows(fit, rng):
    X = rng.normal(size=(40, 1)) + rng.normal(size=(40, 1000))
    y = X.mean(axis=1)
    mean, _ = answers(fit(X[:30], y[:30], kernel="se", effort=0.1), X[30:], y[30:])
    assert np.std(mean - y[30:]) < 0.3 * y.std()


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ([1, np.inf, 2], "'y' has inf in row 1"),
        (["1", "cheap", "2"], "'cheap' in row 1 .* not a number"),
        ([None, np.nan, None], "has no values"),
        ([1, 2], "3 rows but y has 2"),
        (pd.Series(pd.date_range("2024", periods=3), name="day"), "'day' holds dates"),
    ],
)
def test_bad_targets_are_refused(target, message, fit, waves):
    with pytest.raises(SumprodError, match=message):
        fit(waves(3)[0], target)


def test_an_infinite_input_is_refused(fit):
    with pytest.raises(SumprodError, match="'a' has inf in row 1"):
        fit(pd.DataFrame({"a": [1, np.inf, 2]}), [1, 2, 3])
