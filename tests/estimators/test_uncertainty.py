"""Multiple imputation, credible intervals and informative gaps, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sumprod import BayesianSPN, Between, Not
from tests.queries.oracle import assert_frequency


def fitted(table, **settings):
    return BayesianSPN(**{"effort": 0.1, "random_state": 0, "n_jobs": 1} | settings).fit(table)


def rubin_interval(tables, level):
    """Return the pooled interval for the mean of y (Rubin 1987)."""
    m, means = len(tables), np.array([table["y"].mean() for table in tables])
    within = np.mean([table["y"].sem() ** 2 for table in tables])
    between = (1 + 1 / m) * means.var(ddof=1) + 1e-12
    dof = (m - 1) * (1 + within / between) ** 2
    return stats.t.interval(level, dof, means.mean(), np.sqrt(within + between))


def test_pooled_intervals_cover_the_truth_and_filling_in_means_does_not():
    """Gaps depend on x, so a prior that shrinks the effect of x too far fails this as well."""
    n_tables, n_rows, level, pooled, naive = 80, 400, 0.9, [], []
    for seed in range(n_tables):
        rng = np.random.default_rng(seed)
        x = rng.random(n_rows) < 0.5
        y = rng.normal(2 * x - 1, 1)
        y[rng.random(n_rows) < np.where(x, 0.8, 0.5)] = np.nan
        table = pd.DataFrame({"x": x, "y": y})
        model = fitted(table, random_state=seed)
        for hits, tables in (
            (pooled, model.impute(table, draws=6, random_state=seed)),
            (naive, [model.impute(table)] * 2),
        ):
            lower, upper = rubin_interval(tables, level)
            hits.append(lower <= 0 <= upper)
    margin = 3 * np.sqrt(level * (1 - level) / n_tables)
    assert abs(np.mean(pooled) - level) < margin
    assert np.mean(naive) < level - margin


@pytest.mark.parametrize("n_rows", [100, 1600])
def test_credible_intervals_are_about_as_wide_as_the_classical_ones(n_rows, rng):
    table = pd.DataFrame({"x": rng.random(n_rows) < 0.3, "y": rng.normal(size=n_rows)})
    model = fitted(table)
    found = {
        "x": model.probability({"x": True}, interval=0.9),
        "y": model.distribution("y").mean(0.9),
    }
    for name, (estimate, lower, upper) in found.items():
        assert lower < estimate < upper
        assert lower < table[name].mean() < upper
        assert 0.6 < (upper - lower) / (2 * 1.645 * table[name].sem()) < 1.6


@pytest.fixture(scope="module")
def survey():
    """Owners seldom say what they earn."""
    rng = np.random.default_rng(0)
    owner = rng.random(600) < 0.4
    silent = rng.random(600) < np.where(owner, 0.8, 0.1)
    return pd.DataFrame(
        {"owner": owner, "income": np.where(silent, np.nan, rng.gamma(4, size=600))}
    )


@pytest.fixture(scope="module")
def aware(survey):
    return fitted(survey, model_missing=True)


def test_none_means_missing_when_gaps_are_modelled(aware, survey):
    gap = survey["income"].isna()
    for condition, rows in ((None, gap), (Not(None), ~gap), (Between(), ~gap)):
        found = aware.probability({"owner": True}, {"income": condition})
        assert found == pytest.approx(survey["owner"][rows].mean(), abs=0.05)
    assert aware.probability({"income": None}) == pytest.approx(gap.mean(), abs=0.02)
    assert aware.probability({"income": Not(None)}) == pytest.approx(1 - gap.mean(), abs=0.02)


def test_an_event_is_about_the_value_whether_recorded_or_not(aware):
    found = aware.probability({"income": Between(None, 4)}, pd.Series({"owner": True}))
    assert found == pytest.approx(aware.distribution("income", {"owner": True}).cdf(4))


def test_a_gap_says_nothing_otherwise(survey):
    model = fitted(survey)
    with pytest.warns(UserWarning, match="model_missing=True"):
        found = model.probability({"owner": True}, {"income": None})
    assert found == model.probability({"owner": True})
    assert found == model.probability({"owner": True}, {"income": np.nan})
    assert model.sample(500, random_state=0).notna().all(axis=None)


def test_a_gap_in_a_table_is_evidence_but_an_absent_column_is_not(aware):
    table = pd.DataFrame({"owner": [True], "income": [np.nan]})
    assert np.exp(aware.score(table)) == pytest.approx(
        aware.probability({"owner": True, "income": None})
    )
    assert aware.distribution("owner", table).pdf(True)[0] == pytest.approx(
        aware.probability({"owner": True}, {"income": None})
    )
    with pytest.warns(UserWarning, match="income"):
        assert np.exp(aware.score(table[["owner"]])) == pytest.approx(
            aware.probability({"owner": True})
        )
    for answer in (aware.impute(table), aware.most_probable(table), *aware.impute(table, 1)):
        assert answer.notna().all(axis=None)
    assert aware.surprise(table).columns.tolist() == aware.dependence().columns.tolist()


def test_samples_have_gaps_at_the_modelled_rate(aware):
    income = aware.sample(4000, {"owner": True}, random_state=0)["income"]
    assert_frequency(income.isna(), aware.probability({"income": None}, {"owner": True}))
    recorded = {"owner": True, "income": Not(None)}
    assert_frequency(income.dropna() >= 4, aware.probability({"income": Between(4)}, recorded))
    assert aware.sample(20, {"income": None})["income"].isna().all()
    assert aware.sample(20, {"income": Between(4)})["income"].min() >= 4
