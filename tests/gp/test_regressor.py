import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import estimator_checks
from threadpoolctl import ThreadpoolController

from sumprod import DSMGPRegressor, SumprodError
from sumprod.gp import lapack, predictions


@estimator_checks.parametrize_with_checks([DSMGPRegressor("matern32", effort=0.1, n_jobs=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_defaults_are_accurate_and_calibrated_where_the_noise_varies(fit, waves, rng):
    X, clean = waves(4000, 3, noise=0)
    noise = np.where(X[:, 1] > 0, 0.4, 0.08)
    y = clean + noise * rng.normal(size=4000) + X[:, 1]
    model = fit(X[:1500], y[:1500])
    mean, (low, high) = model.predict(X[1500:]), model.predict_quantiles(X[1500:], [0.05, 0.95]).T
    covered = (low < y[1500:]) & (y[1500:] < high)
    assert np.std(mean - (clean + X[:, 1])[1500:]) < 0.08
    for side in (X[1500:, 1] > 0, X[1500:, 1] < 0):
        assert 0.83 < covered[side].mean() < 0.97
    best_gaussian = -0.5 * np.log(2 * np.pi * np.e * np.mean(noise**2))
    assert model.log_predictive_density(X[1500:], y[1500:]).mean() > best_gaussian + 0.15


@pytest.mark.parametrize(("winner", "power"), [("se", 4.0), ("matern12", 1.0)])
def test_the_sum_over_kernels_picks_the_one_that_made_the_data(winner, power, fit, rng):
    x = np.sort(rng.uniform(0, 10, 150))
    y = (
        np.sin(power * x)
        if winner == "se"
        else np.cumsum(rng.normal(size=150) * np.diff(x, prepend=0) ** 0.5)
    )
    model = fit(x[:, None], y + 0.01 * rng.normal(size=150), kernel=["matern12", "se"])
    experts = model.experts_.join(model.covariances_["kernel"], on=["target", "covariance"])
    assert experts.eval("posterior * rows").groupby(experts["kernel"]).sum()[winner] > 0.99 * 150


def test_the_density_its_moments_and_its_quantiles_agree(flats, rents):
    row = flats[0][490:491]  # It has a gap, so its mixture is over completions.
    (mean,), (std,) = rents.predict(row, return_std=True)
    grid = np.linspace(mean - 15 * std, mean + 15 * std, 801)
    mass = np.exp(rents.log_predictive_density(row.iloc[[0] * 801], grid)) * (grid[1] - grid[0])
    assert_allclose([mass.sum(), mass @ grid, mass @ (grid - mean) ** 2], [1, mean, std**2], 1e-3)
    quantiles = rents.predict_quantiles(row, [0, 0.1, 0.8, 1])[0]
    assert_allclose(
        np.interp(quantiles, grid, mass.cumsum() - mass / 2), [0, 0.1, 0.8, 1], atol=2e-3
    )


def test_a_table_is_read_as_it_is(flats, rents):
    table, rent = (part[450:] for part in flats)
    assert rents.score(table, rent) > 0.97 and rents.target_names_ == ["rent"]
    shuffled = pl.from_pandas(table[table.columns[::-1]])
    assert_array_equal(rents.predict(shuffled), rents.predict(table))


def test_each_target_has_its_own_rows_unit_and_name(fit, waves):
    (X, y), (new, truth) = waves(150), waves(50, seed=1)
    targets = pd.DataFrame({"wave": y, "line": 1e6 * X[:, 0]})
    targets.loc[:40, "wave"] = targets.loc[100:, "line"] = np.nan
    model = fit(X, targets, kernel="se")
    truths = pd.DataFrame({"line": 1e6 * new[:, 0], "wave": truth})
    assert (abs(model.predict(new) - truths[["wave", "line"]]).mean() < [0.15, 1e3]).all()
    assert model.experts_.groupby(["target", "branch"])["rows"].sum()[:, 0].tolist() == [100, 109]
    parts = [model.log_predictive_density(new, truths.assign(**{n: np.nan})) for n in truths]
    assert_allclose(model.log_predictive_density(new, truths), sum(parts))
    assert model.predict_quantiles(new, [0.1, 0.5, 0.9]).shape == (50, 2, 3)
    assert model.predict_quantiles(new, q=0.5).shape == (50, 2)
    assert model.sample_functions(new, 4).shape == (50, 2, 4)


def test_a_change_of_unit_changes_only_the_jacobian(fit, waves):
    (X, y), (new, truth) = waves(120), waves(30, seed=1)
    first, second = fit(X, y, kernel="se"), fit(X * [1024, 2**-20], y * 64, kernel="se")
    found = second.log_predictive_density(new * [1024, 2**-20], truth * 64)
    assert_allclose(found + np.log(64), first.log_predictive_density(new, truth), atol=1e-6)


def test_stacked_functions_centre_on_the_prediction_and_spread_away_from_the_data(fit, waves):
    model, new = fit(*waves(200, 1)), [[0.0], [0.001], [30.0]]
    draws, (mean, std) = model.sample_functions(new, 1000, 0), model.predict(new, return_std=True)
    assert (abs(draws.mean(axis=1) - mean) < 0.15 * draws.std(axis=1)).all()
    assert np.corrcoef(draws)[0, 1] > 0.95 and draws[0].std() < 0.5 * std[0]
    assert_allclose(draws[2].std(), std[2], rtol=0.1)
    assert_array_equal(draws, model.sample_functions(new, 1000, 0))


@pytest.mark.parametrize("n_inputs", [1, 3])
def test_threads_cache_and_batches_change_nothing(n_inputs, fit, waves, monkeypatch):
    (X, y), (new, _) = waves(400, n_inputs), waves(300, n_inputs, seed=1)
    new[::7, 0], settings = np.nan, {"kernel": "se", "expert_size": 60}
    expected = fit(X, y, **settings).predict(new, return_std=True)
    model = fit(X, y, n_jobs=3, cache_size=0.1, **settings)
    assert_array_equal(model.predict(new, return_std=True), expected)
    kept = model._fitted.fits[0].committee._kept.values()
    owners = {id(one.factor if one.factor.base is None else one.factor.base): one for one in kept}
    assert 0 < sum(one.factor.nbytes for one in owners.values()) < 0.1 * 2**20
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(new, return_std=True), expected)
    monkeypatch.setattr(predictions, "_BATCH_CELLS", 700)
    assert_allclose(model.predict(new, return_std=True), expected, atol=1e-9)


def test_blas_is_serial_while_experts_work_and_restored_after(fit, waves, monkeypatch):
    pools, seen, factorise = ThreadpoolController().select(user_api="blas"), set(), lapack.factorise

    def threads():
        return {pool["num_threads"] for pool in pools.info()}

    monkeypatch.setattr(lapack, "factorise", lambda A: (seen.update(threads()), factorise(A)))
    with pools.limit(limits=2):
        before = threads()
        fit(*waves(60), kernel="se", expert_size=20, n_jobs=2)
        assert seen <= {1} and threads() == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": "rbf"}, "kernel must be 'auto' or"),
        ({"kernel": []}, "kernel must be"),
        ({"kernel": ["se", "auto"]}, "kernel must be 'matern12'"),
        ({"weights": "flat"}, "weights must be"),
        ({"expert_size": 10**6}, "expert_size must be"),
        ({"n_product_children": 1}, "n_product_children must be"),
        ({"effort": np.nan}, "effort must be"),
        ({"depth": 8, "n_sum_children": 9, "expert_size": 2}, "Lower depth"),
    ],
)
def test_bad_settings_are_refused(settings, message, fit, waves):
    with pytest.raises(SumprodError, match=message):
        fit(*waves(50), **settings)


def test_bad_questions_are_refused(flats, rents):
    table, rent = flats
    for q in (1.5, [], "median", [[0.5]], np.nan):
        with pytest.raises(SumprodError, match="q must be a number from 0 to 1"):
            rents.predict_quantiles(table, q)
    with pytest.raises(SumprodError, match="y has 2 columns"):
        rents.log_predictive_density(table, np.c_[rent, rent])
    with pytest.raises(SumprodError, match="Give fewer rows"):
        rents.sample_functions(table.iloc[[1] * 5001])
