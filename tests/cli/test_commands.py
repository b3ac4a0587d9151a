import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import sumprod
from sumprod.cli import predict
from sumprod.toolkit import Indicator, Product, Sum

AS_TEXT = {"dtype": str, "keep_default_na": False}


def test_fit_says_how_columns_were_read(cli, penguins, tmp_path):
    flags = ["--sweeps", "4", "--chains", "1", "--jobs", "1", "--seed", "3", "--effort", "0.1"]
    flags += ["--type", "year=category", "--type", "island=Dream<Biscoe<Torgersen"]
    status, out, err = cli("fit", penguins, "-o", tmp_path / "model.spn", *flags)
    assert (status, out) == (0, "")
    assert "Dream < Biscoe < Torgersen" in err and "8 of 8 columns, from 344 rows" in err
    model = sumprod.load(tmp_path / "model.spn")
    assert model.schema_["year"].kind == "category"
    assert (model.n_sweeps, model.n_chains, model.random_state, model.effort) == (4, 1, 3, 0.1)


def test_weights_count_rows_and_are_not_modelled(cli, fit_text):
    model, _ = fit_text(["side,n", *["heads,90", "tails,10"] * 5], "--weights", "n")
    assert cli("query", model, "side = heads").table().probability[0] == pytest.approx(
        0.9, abs=0.03
    )
    assert sumprod.load(model).schema_["n"].kind == "ignore"


def test_info_shows_the_schema_and_the_circuit(cli, model_file, model):
    out = cli("info", model_file).out
    assert repr(model.schema_) in out and repr(model.circuit_) in out


def test_impute_returns_observed_cells_as_they_were_spelled(cli, fit_text):
    rows = [
        f"{row:03},{'' if row % 5 == 0 else f'{row}.50'},{row % 27 + 1}/01/2024,{'ab?'[row % 3]}"
        for row in range(40)
    ]
    model, table = fit_text(["code,price,day,group", *rows])
    before = pd.read_csv(table, **AS_TEXT)
    gaps = before.isin(["", "?"])
    for flags in ([], ["--most-probable"]):
        after = cli("impute", model, table, *flags).table(**AS_TEXT)
        assert_frame_equal(after.mask(gaps), before.mask(gaps))
        assert not after.isin(["", "?"]).any(axis=None)


def test_draws_are_stacked_and_differ(cli, model_file, penguins):
    command = ("impute", model_file, penguins, "--draws", "3", "--seed", "1")
    drawn = cli(*command).table()
    assert drawn.draw.tolist() == [1] * 344 + [2] * 344 + [3] * 344
    assert drawn.body_mass_g[0::344].nunique() == 1 and drawn.body_mass_g[3::344].nunique() > 1
    assert_frame_equal(cli(*command).table(), drawn)


def test_spellings_of_missing_are_remembered(cli, fit_text, tmp_path):
    rows = [f"{-200 if row % 6 == 0 else row + 0.5},{row % 2}" for row in range(40)]
    model, _ = fit_text(["co,night", *rows], "--missing", "-200")
    (tmp_path / "later.csv").write_text("co,night\n-200,1\n-999,0\n")
    filled = cli("impute", model, tmp_path / "later.csv", "--missing", "-999").table()
    assert filled.co.between(0, 40).all()
    assert "--missing -200" in cli("info", model).out


def test_the_order_of_dates_is_remembered(cli, fit_text, tmp_path):
    rows = [f"{row % 12 + 1:02}/0{row % 2 + 2}/2024" for row in range(30)]
    model, table = fit_text(["day", *rows], "--day-first")
    assert cli("impute", model, table, "-o", tmp_path / "out.parquet").status == 0
    assert sumprod.read_table(tmp_path / "out.parquet").day[0] == pd.Timestamp("2024-02-01")


def test_score_adds_the_library_scores(cli, model_file, model, penguins):
    scored, table = cli("score", model_file, penguins).table(), sumprod.read_table(penguins)
    assert list(scored) == [*table, "log_density", "outlier_score"]
    assert_allclose(scored.log_density, model.score_samples(table))
    assert_allclose(scored.outlier_score, model.outlier_scores(table))


def test_score_finds_and_explains_a_planted_error(cli, model_file, model, penguins, tmp_path):
    table = sumprod.read_table(penguins)
    table.loc[9, "body_mass_g"] = 42500
    sumprod.write_table(table, tmp_path / "typo.csv")
    top = cli("score", model_file, tmp_path / "typo.csv", "--top", "5", "--explain").table()
    assert len(top) == 5 and top.outlier_score.is_monotonic_decreasing
    assert (top.row[0], top.odd_column[0], float(top.odd_value[0])) == (10, "body_mass_g", 42500)
    for row, name, expected in zip(top.row, top.odd_column, top.expected, strict=True):
        others = model.distribution(name, given=table.iloc[[row - 1]])
        if others.column.levels:
            assert expected.startswith(others.probabilities().idxmax(axis=1).item())
        else:
            ends = [float(end) for end in expected.split(" to ")]
            assert_allclose(ends, others.quantile([0.05, 0.95])[0], 0.002)


def test_a_row_that_is_ruled_out_has_no_odd_cell(cli, tmp_path):
    kinds = [Product([Indicator("a", k), Indicator("b", k)]) for k in (0, 1)]
    sumprod.SPN.from_nodes(Sum(kinds, [0.5, 0.5])).save(tmp_path / "m")
    (tmp_path / "t.csv").write_text("a,b\n1,1\n0,1\n")
    rows = cli("score", tmp_path / "m", tmp_path / "t.csv", "--explain").table()
    assert rows.odd_column.isna().tolist() == [False, True]


def test_an_empty_row_has_no_odd_cell(cli, model_file, tmp_path):
    (tmp_path / "few.csv").write_text("species,island\nNA,NA\nGentoo,Torgersen\n")
    outcome = cli("score", model_file, tmp_path / "few.csv", "--explain")
    assert outcome.table().odd_column.isna().tolist() == [True, False]
    assert outcome.err.count("note: Absent columns") == 1


def test_new_columns_never_replace_old_ones(cli, model_file, penguins, tmp_path):
    cli("score", model_file, penguins, "-o", tmp_path / "once.csv")
    twice = cli("score", model_file, tmp_path / "once.csv").table()
    assert_allclose(twice.log_density_2, twice.log_density)


def test_sample_keeps_to_its_conditions(cli, model_file):
    given = ("--given", "species = Gentoo", "--given", "body_mass_g > 5000 and body_mass_g <= 5500")
    rows = cli("sample", model_file, "-n", "50", "--seed", "1", *given).table()
    assert len(rows) == 50 and set(rows.species) == {"Gentoo"}
    assert rows.body_mass_g.between(5001, 5500).all()


def test_predict_gives_numbers_an_interval(cli, model_file, penguins):
    rows = cli("predict", model_file, penguins, "--target", "body_mass_g").table().dropna()
    assert 0.8 < rows.body_mass_g.between(rows.body_mass_g_lower, rows.body_mass_g_upper).mean() < 1
    assert 0.7 < np.corrcoef(rows.body_mass_g, rows.body_mass_g_predicted)[0, 1] < 0.99


def test_predict_gives_levels_their_probabilities(cli, model_file, penguins, monkeypatch):
    rows = cli("predict", model_file, penguins, "--target", "species").table()
    assert (rows.species_predicted == rows.species).mean() > 0.9
    assert_allclose(rows.filter(like="p(species=").sum(axis=1), 1)
    monkeypatch.setattr(predict, "_MOST_LEVELS", 2)
    monkeypatch.setattr(predict, "_CHANCES_A_BATCH", 600)
    brief = cli("predict", model_file, penguins, "--target", "species").table()
    assert list(brief)[8:] == ["species_predicted", "species_probability"]
    assert_allclose(brief.species_probability, rows.filter(like="p(species=").max(axis=1))


def test_dates_are_asked_about_and_predicted_as_dates(cli, fit_text):
    days = pd.date_range("2024-01-01", periods=60)
    model, table = fit_text(["day,month", *(f"{day:%F},{day:%B}" for day in days)])
    assert 0.3 < cli("query", model, "day < 2024-02-01").table().probability[0] < 0.7
    summary = cli("query", model, "day", "--interval", "0.9").table(index_col=0).value
    assert summary["median"] in days[15:45].strftime("%F")
    rows = cli("predict", model, table, "--target", "day").table()
    assert rows.day_lower[0] < rows.day_predicted[0] < rows.day_predicted[59] < rows.day_upper[59]


def test_text_stays_text_in_every_output(cli, fit_text, tmp_path):
    texts = ["=1+1", "+x", "@SUM(A1)", "<script>", "[bold]b[/red]"]
    model, table = fit_text(["[red]text,n", *(f"{texts[i % 5]},{i % 3}" for i in range(30))])
    assert all(text in cli("info", model).out for text in ["[red]text", *texts])
    assert set(cli("query", model, "[red]text").table().level) == set(texts)
    for command in (["impute"], ["score", "--explain"], ["predict", "--target", "[red]text"]):
        assert cli(*command, model, table).table()["[red]text"][:5].tolist() == texts
        assert cli(*command, model, table, "-o", tmp_path / "out.xlsx").status == 0
        sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
        assert sheet["A2"].value == "=1+1"
        assert all(cell.data_type != "f" for row in sheet for cell in row)


def test_a_terminal_gets_no_escapes_but_a_pipe_gets_the_data(cli, fit_text, monkeypatch):
    model, table = fit_text(["a\x1b[2J,n", *["x\x1b[31m,1", "y,2"] * 10])
    assert "x\x1b[31m" in cli("impute", model, table).out
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    for command in (["info", model], ["impute", model, table], ["query", model, "b\x1b = 1"]):
        _, out, err = cli(*command)
        assert "\x1b" not in out + err and "\\x1b" in out + err


def test_fit_takes_the_number_of_hidden_variables(cli, penguins, tmp_path):
    flags = ["--structure", "tree", "--hidden", "3", "--sweeps", "4", "--chains", "1"]
    cli("fit", penguins, "-o", tmp_path / "model.spn", *flags)
    assert sumprod.load(tmp_path / "model.spn").n_hidden == 3
