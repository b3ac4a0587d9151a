"""The report finds what was planted, and nothing where nothing was."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import sumprod
from sumprod import BayesianSPN, LearnSPN, SumprodError, SumprodWarning
from sumprod.report import agreement, relations, subject
from sumprod.toolkit import Bernoulli, Indicator, Product, Sum
from tests.cafe import QUICK, cafe

SEEDED = {"random_state": 0, "n_jobs": 1}


def test_a_model_of_its_own_table(words, model, table):
    text = words(model, table)
    assert "It sets aside customer." in text and "secret" not in text
    assert "No clear difference from the data shows in the 7 columns" in text
    assert "Little or nothing goes with noise." in text
    assert f"items whole number 0 to {table['items'].max()}" in text
    assert re.search(r"Group Rows What sets it apart 0 \d+ \(\d+%\) ", text)


def test_a_column_that_moved_is_named(words, model):
    new = cafe(seed=1)
    assert "differs from the data in 1 of 7 columns: noise." in words(
        model, new.assign(noise=new["noise"] + 0.6)
    )


def test_gaps_that_depend_on_other_columns_are_no_misfit(words, table):
    hidden = (table["shop"] == "kiosk") & (table["noise"] < 0.8)
    gappy = table.assign(weight=table["weight"].mask(hidden))
    text = words(BayesianSPN(**QUICK).fit(gappy), gappy)
    assert "No clear difference" in text and "allowing for the rows with no value" in text


def test_a_planted_error_is_the_oddest_row_and_is_explained(words, model):
    new = cafe(seed=1)
    row = new.index[new["shop"] == "kiosk"][20]
    new.loc[row, "weight"] = 55.5
    text = words(model, new)
    assert f"The oddest is row {row + 1}." in text
    ends = model.distribution("weight", given=new.loc[[row]]).quantile([0.05, 0.95])[0]
    said = re.search(r"weight is 55.5; the rest of the row suggests (\S+) to (\S+)", text)
    assert list(map(float, said.groups())) == pytest.approx(ends, abs=0.006)


def test_rows_that_pile_on_one_value_are_a_difference(words, model):
    new = cafe(4000, seed=1)[["noise"]]
    new.loc[abs(new["noise"]) < 0.09, "noise"] = 0.0  # 7% of the rows, half from either side
    with pytest.warns(SumprodWarning, match="Absent"):
        assert "differs from the data in 1 of 1 column" in words(model, new)


def test_one_of_many_equally_rare_levels_is_no_reason(words):
    rows = pd.DataFrame({"town": [f"town {k % 60}" for k in range(600)]})
    text = words(LearnSPN(**SEEDED).fit(rows), rows)
    assert "No single cell is unlikely" in text and "of the rows have that" not in text


def test_effort_is_advised_only_where_training_was_cut_short(words, table):
    rows, shape = table[["shop", "weight"]], {"n_repetitions": 1, "n_leaves": 4, **SEEDED}
    assert "ran to its limit" in words(sumprod.RandomSPN(max_iter=1, **shape).fit(rows), rows)
    assert "more would not help" in words(sumprod.RandomSPN(**shape).fit(rows), rows)
    assert "too short to tell" in words(BayesianSPN(n_sweeps=4, **QUICK).fit(rows), rows)


@pytest.mark.parametrize(
    "new",
    [
        BayesianSPN("regions", model_missing=True, **QUICK),
        sumprod.InfiniteSPNMixture(**QUICK),
        sumprod.InfiniteSPT(n_sweeps=8, n_draws=2, **QUICK),
        sumprod.InfiniteGMM(n_sweeps=8, n_draws=2, **QUICK),
        sumprod.SPN(n_states=6, **SEEDED),
        sumprod.SPNImputer(LearnSPN(), **SEEDED),
    ],
    ids=lambda new: type(new).__name__,
)
def test_every_density_model(words, new, table):
    rows = table[["shop", "weight"]].head(150).copy()
    rows.iloc[:5, 1] = rows.iloc[0, 0] = np.nan
    text = words(new.fit(rows), rows, drawn=isinstance(new, sumprod.InfiniteSPT))
    assert "strongest link is between shop and weight" in text


def test_a_row_that_a_circuit_by_hand_rules_out(words):
    kinds = [Product([Indicator("a", k), Indicator("b", k), Bernoulli("c", 0.5)]) for k in (0, 1)]
    rows = pd.DataFrame({"a": [0, 1] * 20, "b": [0, 1] * 19 + [0, 0], "c": [0, 0, 1, 1] * 10})
    text = words(sumprod.SPN.from_nodes(Sum(kinds, [0.5, 0.5])), rows)
    assert "The oddest is row 40." in text and "rules this row out" in text


def test_every_kind_of_table_gives_the_same_findings(words, table, tmp_path):
    table = table[["customer", "shop", "tip", "day"]].head(100)
    model = LearnSPN(**SEEDED).fit(table)
    table.to_csv(tmp_path / "cafe.csv", index=False)
    expected = words(model, table.set_axis(table["customer"]))
    assert words(model, pl.from_pandas(table)) == expected
    assert words(model, tmp_path / "cafe.csv").replace("cafe.csv", "the table") == expected


@pytest.mark.parametrize("shape", [(1, 2), (60, 1)])
def test_tiny_arrays(words, shape):
    rows = np.random.default_rng(0).normal(size=(60, shape[1]))
    text = words(LearnSPN(**SEEDED).fit(rows), rows[: shape[0]], drawn=True)
    assert text.startswith(f"What the model found in the table {shape[0]} row")


def test_durations_and_a_wild_value(words, table):
    rows = pd.DataFrame({"wait": pd.to_timedelta(abs(table["weight"]), "h"), "tip": table["tip"]})
    model = LearnSPN(**SEEDED).fit(rows)
    rows.loc[6, "tip"] = 1e300
    text = words(model, rows)
    assert "oddest is row 7." in text and "tip is 1e+300" in text and " days " in text


def test_absent_columns_and_unseen_levels_are_noted(words, model, table):
    with pytest.warns(SumprodWarning, match="Absent") as caught:
        text = words(model, table.drop(columns="tip").replace("mall", "stall"))
    assert len(caught) == 1 and "Note: Absent columns are taken as missing: 'tip'" in text
    assert f"{(table['shop'] == 'mall').sum()} rows with a value that was not there" in text
    assert "1 of 6 columns checked: shop" in text


def test_large_and_wide_tables_are_cut_and_the_page_says_so(words, model, tmp_path, monkeypatch):
    monkeypatch.setattr(subject, "MOST_ROWS", 600)
    monkeypatch.setattr(agreement, "MOST_DRAWN", 2)
    monkeypatch.setattr(relations, "MOST_MAPPED", 4)
    monkeypatch.setattr("sumprod.table.batching.CHUNK_CELLS", 4000)
    new = cafe(2000, seed=2)
    new.loc[1500:1530, "noise"] = 9.0
    new.to_csv(tmp_path / "large.csv", index=False)
    text = words(model, tmp_path / "large.csv")
    assert "2,000 rows, of which this page uses 600" in text
    assert 1501 <= int(re.search(r"oddest is row (\d+)", text)[1]) <= 1531
    assert "the 2 that agree least are drawn" in text and text.count("The model over the") == 2
    assert "first 4 of 7 columns are mapped" in text


@pytest.mark.parametrize("kind", [sumprod.SPNClassifier, sumprod.SafeSPNClassifier])
def test_classifiers_report_their_accuracy(words, kind, table):
    X, y = table[["items", "tip"]], table["shop"].mask(table.index % 4 == 0)
    model = kind(max_iter=3, **SEEDED).fit(X, y)
    text = words(model, X.assign(shop=y))
    assert f"is right in {model.score(X, y):.0%} of 300 rows" in text
    with pytest.raises(SumprodError, match="no column 'shop'"):
        words(model, X)


def test_a_regression_reports_its_errors(words, table):
    X, y = table[["shop", "day"]], table["weight"]
    model = sumprod.DSMGPRegressor("se", effort=0.1, **SEEDED).fit(X[:80], y[:80])
    text = words(model, X.assign(weight=y)[80:], drawn=True)
    assert f"off by {abs(model.predict(X) - y)[80:].mean():.3g} on average" in text
