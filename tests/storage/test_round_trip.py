import errno
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError

import sumprod
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.sweep import State
from sumprod.circuit.regions import hidden_tree
from sumprod.estimators.loading import save
from sumprod.fitting.scaffold import Scaffold, Scopes, place
from sumprod.leaves.prior import MOST_FAMILIES
from sumprod.storage import archive, posteriors


def reloaded(model, folder):
    save(model, folder / "model.spn")
    return sumprod.load(folder / "model.spn")


@pytest.mark.parametrize(
    "settings",
    [
        {"structure": "regions", "model_missing": True},
        {"structure": "regions", "leaf_prior": "thesis"},
        {"structure": "tree"},
    ],
    ids=str,
)
def test_a_loaded_model_answers_bit_for_bit(table, fit, tmp_path, settings):
    model = fit(table, np.linspace(0.1, 2.5, len(table)), **settings)
    loaded = reloaded(model, tmp_path)
    assert loaded.schema_ == model.schema_
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.score_samples(table), model.score_samples(table))
    for ask in (
        lambda m: m.impute(table),
        lambda m: m.impute(table, draws=1, random_state=1)[0],
        lambda m: m.sample(20, {"town": "Graz"}, random_state=1),
    ):
        assert_frame_equal(ask(loaded), ask(model), check_exact=True)
    event = {"height": sumprod.Between(175, None)}
    assert loaded.probability(event, interval=0.9) == model.probability(event, interval=0.9)
    np.testing.assert_equal(loaded._fit[2:], model._fit[2:])
    np.testing.assert_equal(list(loaded._fit.chains), list(model._fit.chains))


def test_saving_a_loaded_model_gives_the_same_bytes(saved, tmp_path):
    save(sumprod.load(saved), tmp_path / "again.spn")
    assert (tmp_path / "again.spn").read_bytes() == saved.read_bytes()


def test_parameters_that_json_lacks_survive(fit, tmp_path):
    array = np.random.default_rng(0).integers(3, size=(40, 2))
    types = {0: np.array([2, 0, 1]), 1: "category"}
    model = fit(array, column_types=types, random_state=np.random.default_rng(0), depth=np.int8(1))
    loaded = reloaded(model, tmp_path)
    assert loaded.column_types == {0: [2, 0, 1], 1: "category"}
    assert (loaded.random_state, loaded.depth) == (None, 1)
    assert_array_equal(loaded.sample(5, random_state=0), model.sample(5, random_state=0))


def test_the_file_holds_no_rows(table, fit, tmp_path):
    def unpacked(table):
        shape = {"n_sums": 2, "n_leaves": 2, "n_partitions": 1, "depth": 1, "n_draws": 2}
        save(fit(table, structure="regions", **shape), tmp_path / "model.spn")
        with zipfile.ZipFile(tmp_path / "model.spn") as zipped:
            return b"".join(map(zipped.read, zipped.namelist()))

    assert b"secret" not in unpacked(table)
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)))
    assert len(unpacked(numbers)) < 1.2 * len(unpacked(numbers[:100]))


def test_a_circuit_of_ten_thousand_layers_saves_and_loads(fit, tmp_path):
    table = pd.DataFrame({"x": [0, 1, 1, 0]})
    model = fit(table)
    prior, length = model._fit.posterior.prior, 3400
    graph, rank = hidden_tree(np.arange(length) - 1, np.full(length, 2))
    scaffold = Scaffold.of(graph)
    draw = State(
        scaffold,
        place(scaffold, prior, Scopes(rank[-1:], np.array([0]))),
        np.ones(scaffold.layers.weight_start[-1]),
        np.array([[3.0, 1.0], [1.0, 1.0]]),
        np.ones(scaffold.sums.n_inputs.sum()),
        np.zeros((1, MOST_FAMILIES)),
    )
    posterior = Posterior(prior, [draw, draw], np.array([0.5, 0.5]))
    chains = [model._fit.chains[0]._replace(n_draws=2)]
    model._take(model._coding, model._fit._replace(posterior=posterior, chains=chains))
    loaded = reloaded(model, tmp_path)
    assert len(scaffold.layers.kind) > 10_000
    assert_array_equal(loaded.score_samples(table), model.score_samples(table))
    first, second = loaded._fit.posterior.draws
    assert first.scaffold is second.scaffold


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_failed_save_leaves_the_old_file(saved, tmp_path, monkeypatch, failure):
    def fail(_):
        raise failure

    model, path = sumprod.load(saved), tmp_path / "old.spn"
    path.write_text("old")
    monkeypatch.setattr(archive, "_seal", fail)
    with pytest.raises(type(failure)):
        save(model, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_what_could_not_be_loaded_is_not_saved(saved, tmp_path, monkeypatch):
    with pytest.raises(NotFittedError):
        save(sumprod.BayesianSPN(), tmp_path / "model.spn")
    model = sumprod.load(saved)
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    with pytest.raises(sumprod.SumprodError, match="over the limit"):
        save(model, tmp_path / "model.spn")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("limit", ["MAX_REGIONS", "MAX_WIDTH", "MAX_TERMS", "MAX_UNITS"])
def test_a_model_too_large_to_load_is_not_saved(saved, tmp_path, monkeypatch, limit):
    model, path = sumprod.load(saved), tmp_path / "model.spn"
    path.write_bytes(b"old")
    monkeypatch.setattr(posteriors, limit, 2)
    with pytest.raises(sumprod.SumprodError, match="over the limit of 2 for a model file"):
        model.save(path)
    assert path.read_bytes() == b"old"


def test_a_loaded_ensemble_still_knows_its_own_rows(table, fit, tmp_path):
    model = fit(table, n_hidden=3)
    loaded = reloaded(model, tmp_path)
    assert loaded._fit.fingerprint == model._fit.fingerprint != 0
    for ours, theirs in zip(loaded._fit.chains, model._fit.chains, strict=True):
        assert ours.sharpness == theirs.sharpness
    assert_array_equal(loaded.outlier_scores(table), model.outlier_scores(table))
