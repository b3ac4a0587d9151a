import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import sumprod
from sumprod.estimators import batched
from sumprod.table import batching


@pytest.fixture
def parts(penguins, tmp_path):
    header, *lines = penguins.read_text().splitlines(keepends=True)
    (tmp_path / "parts").mkdir()
    for name, own in (("part-9.csv", lines[:130]), ("part-10.csv", lines[130:])):
        (tmp_path / "parts" / name).write_text(header + "".join(own))
    return tmp_path / "parts"


@pytest.mark.parametrize(
    "command",
    [
        "score --explain",
        "score --top 7",
        "impute",
        "impute --most-probable",
        "predict --target sex",
        "predict --target body_mass_g",
    ],
)
def test_a_folder_in_batches_gives_what_one_file_gives(
    cli, model_file, penguins, parts, monkeypatch, command
):
    whole = cli(*command.split(), model_file, penguins)
    monkeypatch.setattr(batching, "CHUNK_CELLS", 800)
    streamed = cli(*command.split(), model_file, parts)
    assert_frame_equal(streamed.table(), whole.table(), atol=1e-5)
    assert streamed.err == whole.err
    assert "--model gp" in whole.err if "body_mass_g" in command else not whole.err


def test_the_oddest_rows_of_a_large_file(cli, model_file, model, penguins, monkeypatch):
    monkeypatch.setattr(batching, "CHUNK_CELLS", 800)
    monkeypatch.setattr(batched, "MAX_HELD_OUT_CELLS", 0)
    oddness = model.outlier_scores(sumprod.read_table(penguins), fitted=False)
    top = cli("score", model_file, penguins, "--top", "5").table()
    assert top.row.tolist() == (np.argsort(-oddness)[:5] + 1).tolist()


def test_samples_are_written_in_batches(cli, model_file, monkeypatch):
    monkeypatch.setattr(batching, "CHUNK_CELLS", 800)
    rows = cli("sample", model_file, "-n", "250", "--seed", "0").table()
    assert len(rows.drop_duplicates()) == len(rows) == 250


def test_an_output_may_not_join_the_input_folder(cli, model_file, parts):
    assert "inside the input" in cli("impute", model_file, parts, "-o", parts / "new.csv").error()


def test_a_density_model_needs_a_target(cli, model_file, penguins):
    assert "--target" in cli("predict", model_file, penguins).error()


@pytest.mark.parametrize("targets", ["body_mass_g", ["body_mass_g", "bill_depth_mm"]])
def test_a_regressor_predicts_its_own_targets(cli, penguins, tmp_path, targets):
    table, path = sumprod.read_table(penguins), tmp_path / "model.spn"
    inputs = table.drop(columns=targets)
    model = sumprod.DSMGPRegressor("se", effort=0.1, random_state=0, n_jobs=1)
    model.fit(inputs[::6], table[targets][::6]).save(path)
    outcome = cli("predict", path, penguins, "--interval", "0.8")
    rows = outcome.table()
    assert outcome.err == "" and list(rows)[:8] == list(table)
    assert_allclose(rows.filter(like="_predicted").squeeze(), model.predict(inputs))
    upper = model.predict_quantiles(inputs, [0.1, 0.9])[..., 1]
    assert_allclose(rows.filter(like="_upper").squeeze(), upper)
    assert cli("predict", path, penguins, "--target", "body_mass_g").table().shape == (344, 11)
    assert "not 'sex'" in cli("predict", path, penguins, "--target", "sex").error()
    for command, *rest in (["score", penguins], ["impute", penguins], ["sample"], ["query", "sex"]):
        assert "only predicts" in cli(command, path, *rest).error()


def test_a_classifier_predicts_its_own_target(cli, penguins, tmp_path):
    table, path = sumprod.read_table(penguins), tmp_path / "model.spn"
    inputs = table.drop(columns="species")
    model = sumprod.SPNClassifier(max_iter=2, random_state=0, n_jobs=1)
    model.fit(inputs[::4], table["species"][::4]).save(path)
    outcome = cli("predict", path, penguins)
    rows = outcome.table()
    assert outcome.err == "" and rows.species_predicted.tolist() == model.predict(inputs).tolist()
    chances = rows[[f"p(species={level})" for level in model.classes_]]
    assert_allclose(chances, model.predict_proba(inputs))
