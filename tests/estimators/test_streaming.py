import copy

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import sumprod
from sumprod import SumprodError, SumprodWarning, read_table, write_table
from sumprod.estimators import batched
from sumprod.estimators.streaming import streamed
from sumprod.table import batching
from sumprod.table.stream import open_table


@pytest.fixture(autouse=True)
def batches_of_100_rows(monkeypatch):
    monkeypatch.setattr(batching, "CHUNK_CELLS", 800)


@pytest.fixture(scope="module")
def table(_shop):
    rows = _shop.astype({"member": "boolean", "items": "Int64", "grade": str})
    return rows.mask(np.random.default_rng(1).random(rows.shape) < 0.15).reset_index(drop=True)


@pytest.fixture(scope="module")
def model(table):
    settings = {"effort": 0.1, "n_chains": 2, "n_sweeps": 10, "n_jobs": 1}
    return sumprod.BayesianSPN(random_state=0, **settings).fit(table)


@pytest.fixture(params=["csv", "parquet"])
def path(request, table, tmp_path):
    write_table(table, tmp_path / f"table.{request.param}")
    return tmp_path / f"table.{request.param}"


def test_scores_are_those_in_memory(model, table, path):
    for source in (path, str(path), open_table(path)):
        assert_allclose(model.score_samples(source), model.score_samples(table), rtol=1e-6)
    assert model.score(path) == pytest.approx(model.score(table))


def test_the_training_file_is_held_out_unless_it_is_large(model, table, path, monkeypatch):
    held_out, as_new = model.outlier_scores(table), model.outlier_scores(table, fitted=False)
    assert np.abs(held_out - as_new).max() > 0.1
    assert_allclose(model.outlier_scores(path), held_out, atol=1e-4)
    monkeypatch.setattr(batched, "MAX_HELD_OUT_CELLS", 100)
    assert_allclose(model.outlier_scores(path), as_new, atol=1e-4)
    with pytest.raises(SumprodError, match="at most 100 cells"):
        model.outlier_scores(path, fitted=True)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_imputing_a_file(model, path, tmp_path, suffix):
    assert model.impute(path, output=tmp_path / f"filled.{suffix}") is None
    write_table(model.impute(read_table(path)), tmp_path / f"expected.{suffix}")
    assert_frame_equal(*(read_table(tmp_path / f"{n}.{suffix}") for n in ("filled", "expected")))


def test_each_draw_of_a_file_has_one_draw_of_the_parameters(model, table, path, monkeypatch):
    draw, circuits = type(model)._one_draw, []
    monkeypatch.setattr(type(model), "_one_draw", lambda *a: circuits.append(1) or draw(*a))
    model.impute(path, draws=2, random_state=0, output=(output := path.with_name("drawn.parquet")))
    drawn = read_table(output)
    assert len(circuits) == 2 and drawn["draw"].tolist() == [1] * 300 + [2] * 300
    first, second = drawn["weight"].to_numpy().reshape(2, -1)
    assert ((first != second) == table["weight"].isna()).all() and not np.isnan(first).any()


def test_a_small_file_draws_as_in_memory(model, table, tmp_path):
    write_table(table[:50], tmp_path / "few.parquet")
    model.impute(tmp_path / "few.parquet", 2, 5, tmp_path / "drawn.parquet")
    expected = pd.concat(model.impute(table[:50], 2, 5))["weight"]
    assert_allclose(read_table(tmp_path / "drawn.parquet")["weight"], expected)


def test_imputing_needs_an_output_that_is_not_the_input(model, table, path):
    before = path.read_bytes()
    for source, output, message in (
        (path, None, "give both its path and output="),
        (table, path, "takes no output"),
        (path, path, "is an input"),
        (path.parent, path.with_name("new.csv"), "inside the input folder"),
    ):
        with pytest.raises(SumprodError, match=message):
            model.impute(source, output=output)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_sampling_to_a_file(model, tmp_path):
    model.sample(950, {"shop": "mall"}, 0, tmp_path / "new.parquet")
    rows = read_table(tmp_path / "new.parquet")
    assert len(rows) == 950 and set(rows["shop"]) == {"mall"}
    assert not np.array_equal(rows["weight"][:100], rows["weight"][100:200])
    expected = model.distribution("weight", {"shop": "mall"})
    assert abs(rows["weight"].mean() - expected.mean()) < 4 * expected.std() / 950**0.5


def test_the_options_of_a_loaded_model_apply(model, tmp_path):
    loaded = copy.copy(model)
    loaded.read_options_ = {"missing": ["-200"], "day_first": True}
    rows = pd.DataFrame({"weight": [-200, -999], "day": "01/02/2024"})
    rows.reindex(columns=model.feature_names_in_).to_csv(tmp_path / "t.csv", index=False)
    expected = model.distribution("day").pdf("2024-02-01")
    scores = loaded.score_samples(open_table(tmp_path / "t.csv", missing=-999))
    assert_allclose(np.exp(scores), expected, rtol=1e-4)


@pytest.mark.parametrize("cell", ["about 5", np.inf])
def test_errors_give_the_row_of_the_file(model, table, tmp_path, cell):
    rows = table.astype({"weight": object})
    rows.loc[257, "weight"] = cell
    write_table(rows, tmp_path / "t.csv")
    with pytest.raises(SumprodError, match=r"'weight' has .* in row 257 "):
        model.score_samples(tmp_path / "t.csv")
    with pytest.raises(SumprodError, match=r"in row 7 "):
        model.score_samples(rows[250:])


def test_a_warning_is_given_once(model, table, tmp_path):
    rows = table.rename(columns={"price": "cost"})
    write_table(rows, tmp_path / "t.csv")
    with pytest.warns(SumprodWarning) as caught:
        model.impute(tmp_path / "t.csv", draws=2, output=tmp_path / "filled.csv")
    assert [str(warning.message)[:13] for warning in caught] == ["Absent column"]


def test_a_file_without_rows(model, table, path):
    write_table(table[:0], path)
    assert model.score_samples(path).shape == (0,) and np.isnan(model.score(path))
    model.impute(path, output=path.with_name("filled.csv"))
    assert path.with_name("filled.csv").read_text() == ",".join(table) + "\n"


def test_answers_of_any_shape_are_stacked(model, table, path):
    def query(model, rows):
        return model.surprise(rows), model.distribution("price", rows).quantile([0.1, 0.9])

    (surprises, ends), expected = streamed(model, path, query), query(model, table)
    assert_frame_equal(surprises, expected[0])
    assert_allclose(ends, expected[1])


def test_a_dask_frame_is_answered_lazily_or_refused(model, table):
    read = []
    frame = dd.from_map(
        lambda at: read.append(at) or table[at : at + 150], [0, 150], meta=table[:0]
    )
    with dask.config.set(scheduler="synchronous"):
        scores, filled = model.score_samples(frame), model.impute(frame)
        for query in (model.outlier_scores, model.surprise, lambda X: model.impute(X, draws=2)):
            with pytest.raises(SumprodError, match="map_partitions"):
                query(frame)
        assert read == []
        assert_allclose(scores.compute(), model.score_samples(table), rtol=1e-6)
        assert_frame_equal(filled.compute(), model.impute(table), check_dtype=False)
        assert model.score(frame) == pytest.approx(model.score(table))
