import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from sumprod import BayesianSPN, SPNImputer, SPNOutlierDetector, SumprodError, SumprodWarning

TINY = BayesianSPN(n_chains=1, n_sweeps=4, effort=0.01, n_jobs=1)
QUICK = BayesianSPN(effort=0.1, random_state=0, n_jobs=1)
ESTIMATORS = [TINY, SPNImputer(TINY), SPNOutlierDetector(TINY)]


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
    ],
)
def test_scikit_learn_checks_of_names_and_output(check):
    check("SPNImputer", SPNImputer(TINY))


@pytest.fixture
def numbers(shop, rng):
    table = shop[["items", "price", "weight"]].astype(float)
    return table.mask(rng.random(table.shape) < 0.2)


def test_a_search_over_a_density_model_prefers_the_one_that_can_see_dependence(numbers):
    pipeline = make_pipeline(StandardScaler(), clone(QUICK).set_params(structure="tree"))
    sizes = {"bayesianspn__n_states": [1, 8]}
    search = GridSearchCV(pipeline, sizes, cv=2, error_score="raise").fit(numbers)
    assert search.best_index_ == 1


def test_a_search_reaches_through_the_imputer(numbers, shop):
    pipeline = make_pipeline(SPNImputer(QUICK), LinearRegression())
    grid = {"spnimputer__estimator__effort": [0.05, 0.1]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
    assert search.fit(numbers, shop["weight"]).best_score_ > 0.85
    copy = pickle.loads(pickle.dumps(search))
    assert_array_equal(copy.predict(numbers), search.predict(numbers))


def test_a_search_reaches_through_the_detector(shop):
    table, odd = shop[["items", "price", "weight"]].copy(), np.arange(len(shop)) % 30 == 0
    table.loc[odd, "weight"] = np.linspace(40, 400, odd.sum()) * (-1) ** np.arange(odd.sum())
    pipeline = make_pipeline(StandardScaler(), SPNOutlierDetector(QUICK))
    grid = {"spnoutlierdetector__contamination": [0.4, 0.03]}
    search = GridSearchCV(pipeline, grid, scoring="accuracy", cv=2, error_score="raise")
    assert search.fit(table, np.where(odd, -1, 1)).best_index_ == 1
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(table), search.predict(table))


def test_the_imputer_is_its_estimator_under_its_own_settings(gappy):
    settings = {"random_state": 3, "column_types": {"items": "real"}}
    imputer = SPNImputer(QUICK, **settings).fit(gappy)
    expected = clone(QUICK).set_params(**settings).fit(gappy).impute(gappy)
    assert_frame_equal(imputer.transform(gappy), expected)
    assert not hasattr(QUICK, "circuit_")


def test_posterior_draws_vary_between_rows_and_repeat_under_a_seed(numbers):
    imputer = SPNImputer(QUICK, sample_posterior=True).fit(numbers)
    blank = numbers * np.nan
    assert imputer.transform(blank)["weight"].std() > numbers["weight"].std() / 2
    assert_frame_equal(imputer.transform(blank), imputer.transform(blank))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_the_imputer_returns_the_fitted_columns_in_their_order(numbers, convert):
    imputer = SPNImputer(QUICK).set_output(transform="pandas").fit(numbers)
    expected = imputer.transform(numbers.assign(price=np.nan))
    with pytest.warns(SumprodWarning, match="'price'.*'remark'"):
        found = imputer.transform(convert(numbers[["weight", "items"]].assign(remark="fine")))
    assert_array_equal(found, expected)
    assert found.columns.equals(numbers.columns)


@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray])
def test_gaps_in_a_constant_column_take_its_value(numbers, convert):
    table = convert(numbers.assign(rate=0.2 + 0 * numbers["price"]))
    assert_array_equal(np.asarray(SPNImputer(QUICK).fit_transform(table))[:, -1], 0.2)


def test_the_imputer_needs_a_density_model(numbers):
    with pytest.raises(SumprodError, match="density model"):
        SPNImputer(LinearRegression()).fit(numbers)
