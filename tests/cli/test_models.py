import numpy as np
import pandas as pd
import pytest

import sumprod
from sumprod.fitting.journal import Journal

QUICK = {
    "random": ["--sums", "3", "--set", "optimizer=adam", "--set", "n-repetitions = 2"],
    "LearnSPN": ["--set", "independence=hsic"],
    "chow-liu": ["--states", "4"],
    "ispt": ["--sweeps", "20"],
    "infinite_gmm": ["--sweeps", "20"],
    "infinite-mixture": ["--effort", "0.05", "--chains", "1"],
}


@pytest.mark.parametrize("name", QUICK)
def test_every_density_model_is_fitted_and_queried(cli, penguins, tmp_path, name):
    path = tmp_path / "model.spn"
    fitted = cli("fit", penguins, "-o", path, "--model", name, "--jobs", 1, *QUICK[name])
    assert fitted.status == 0, fitted.err
    assert type(sumprod.load(path)).__name__ in cli("info", path).out
    found = cli("predict", path, penguins, "--target", "species").table()
    assert (found["species_predicted"] == found["species"]).mean() > 0.9
    assert [file.name for file in tmp_path.iterdir()] == ["model.spn"]


def test_set_reaches_any_parameter(cli, penguins, tmp_path):
    cli("fit", penguins, "-o", tmp_path / "m", "--model", "random", *QUICK["random"])
    model = sumprod.load(tmp_path / "m")
    assert (model.n_sums, model.optimizer, model.n_repetitions) == (3, "adam", 2)


def test_a_gp_predicts_its_targets_with_intervals(cli, penguins, tmp_path):
    flags = ["--model", "gp", "--target", "body_mass_g", "--set", "kernel=se,matern32"]
    flags += ["--target", "bill_depth_mm", "--effort", 0.1]
    fitted = cli("fit", penguins, "-o", tmp_path / "m", *flags)
    assert "holds the training rows" in fitted.err
    assert "predicts 'body_mass_g', 'bill_depth_mm'" in cli("info", tmp_path / "m").out
    found = cli("predict", tmp_path / "m", penguins).table().dropna(subset="body_mass_g")
    inside = found["body_mass_g"].between(found["body_mass_g_lower"], found["body_mass_g_upper"])
    assert 0.85 < inside.mean() < 0.99


def test_only_an_empty_label_is_unlabelled(cli, tmp_path):
    rng = np.random.default_rng(0)
    sign = rng.choice([-1, 1], 200)
    labels = pd.array(np.where(np.arange(200) < 30, sign, None), "Int64")
    table = pd.DataFrame({"x": rng.normal(3 * sign), "z": rng.normal(size=200), "sign": labels})
    table.to_csv(tmp_path / "t.csv", index=False)
    flags = ["--model", "classifier", "--target", "sign"]
    assert cli("fit", tmp_path / "t.csv", "-o", tmp_path / "m", *flags).status == 0
    assert "2 classes; safety margin" in cli("info", tmp_path / "m").out
    found = cli("predict", tmp_path / "m", tmp_path / "t.csv").table()
    assert (found["sign_predicted"] == sign).mean() > 0.95
    table[:30].to_csv(tmp_path / "t.csv", index=False)
    assert cli("fit", tmp_path / "t.csv", "-o", tmp_path / "m", *flags).status == 0
    assert type(sumprod.load(tmp_path / "m")) is sumprod.SPNClassifier
    assert list(found)[-2:] == ["p(sign=-1)", "p(sign=1)"]


@pytest.mark.parametrize("flags", [["--model", "gp", "--target", "0"], ["--model", "learnspn"]])
def test_a_table_without_a_header_must_keep_its_columns_in_place(cli, tmp_path, flags):
    cells = np.random.default_rng(0).normal(size=(40, 3))
    for name, part in {"all": cells, "moved": cells[:, 1:]}.items():
        np.savetxt(tmp_path / f"{name}.csv", part, delimiter=",")
    assert cli("fit", tmp_path / "all.csv", "-o", tmp_path / "m", *flags).status == 0
    assert "0_predicted" in cli("predict", tmp_path / "m", tmp_path / "all.csv", "--target", 0).out
    moved = cli("predict", tmp_path / "m", tmp_path / "moved.csv", "--target", 0)
    assert "lacks column 2" in moved.error()


def test_fractions_can_be_declared_classes(cli, tmp_path):
    dose = np.arange(60) % 2 + 0.5
    x = np.random.default_rng(0).normal(9 * dose)
    pd.DataFrame({"x": x, "dose": dose}).to_csv(tmp_path / "t.csv", index=False)
    flags = ["--model", "classifier", "--target", "dose", "--type", "dose=category"]
    assert cli("fit", tmp_path / "t.csv", "-o", tmp_path / "m", *flags).status == 0
    found = cli("predict", tmp_path / "m", tmp_path / "t.csv").table()
    assert (found["dose_predicted"] == dose).all()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--model", "forest"], "Choose from bayesian, random"),
        (["--model", "gp"], "needs --target"),
        (["--model", "classifier", "--target", "year", "--target", "sex"], "--target once"),
        (["--target", "sex"], "sumprod predict"),
        (["--model", "gp", "--target", "mass"], "no column 'mass'"),
        (["--model", "learnspn", "--chains", "2"], "--chains does not apply to --model learnspn"),
        (["--set", "n_chain=2"], "Did you mean 'n_chains'"),
        (["--set", "random_state=2"], "--seed"),
        (["--set", "effort"], "NAME=VALUE"),
        (["--model", "random", "--set", "optimizer=sgd"], "optimizer must be"),
        (["--model", "gp", "--target", "year", "--weights", "year"], "--weights does not apply"),
        (["--scheduler", "no://where"], "No Dask scheduler"),
    ],
)
def test_a_wrong_choice_is_one_clear_line(cli, penguins, tmp_path, flags, cause):
    assert cause in cli("fit", penguins, "-o", tmp_path / "m", *flags).error()
    assert not list(tmp_path.iterdir())


def test_an_interrupted_fit_keeps_the_old_model_and_goes_on(cli, penguins, tmp_path, monkeypatch):
    command = ["fit", penguins, "-o", tmp_path / "m", "--chains", 2, "--sweeps", 20, "--jobs", 1]
    cli(*command)
    whole, note, notes = (tmp_path / "m").read_bytes(), Journal.note, []

    def interrupted(self, entries):
        notes.append(note(self, entries))
        if len(notes) == 15:
            raise KeyboardInterrupt

    monkeypatch.setattr(Journal, "note", interrupted)
    (tmp_path / "m").write_text("old")
    stopped = cli(*command)
    assert stopped.status == 130 and "m.checkpoint" in stopped.err
    assert (tmp_path / "m").read_text() == "old"
    assert cli(*command).status == 0 and len(notes) == 40
    assert sumprod.load(tmp_path / "m").traces_.shape == (20, 2)
    assert (tmp_path / "m").read_bytes() == whole
    assert not (tmp_path / "m.checkpoint").exists()
