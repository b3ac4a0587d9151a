import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import sumprod
from sumprod import InfiniteGMM, InfiniteSPT, SumprodError

BRIEF = {"n_chains": 2, "n_sweeps": 3, "n_draws": 1, "random_state": 0, "n_jobs": 1}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    columns = {
        "member": rng.random(60) < 0.3,
        "town": rng.choice(["Graz", "Linz", "Wien"], 60),
        "children": rng.poisson(1.5, 60),
        "height": np.where(rng.random(60) < 0.2, np.nan, rng.normal(170, 10, 60)),
        "tip": rng.lognormal(size=60).round(2) * (rng.random(60) < 0.5),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def model(table):
    return InfiniteSPT(concentration=1.0, **BRIEF).fit(table)


@pytest.mark.parametrize(
    ("new", "columns"),
    [
        (InfiniteSPT(model_missing=True, **BRIEF), slice(None)),
        (
            InfiniteGMM("normal-normal", leaf_prior="thesis", concentration=1e6, **BRIEF),
            slice(None),
        ),
        (InfiniteSPT(first_scopes="random", concentration=1e-6, **BRIEF), slice(3)),
        (InfiniteGMM(**BRIEF), slice(3, 4)),
    ],
)
def test_a_loaded_model_gives_the_same_answers(new, columns, table, tmp_path):
    table = table.iloc[:, columns]
    new.fit(table).save(tmp_path / "model.spn")
    loaded = sumprod.load(tmp_path / "model.spn")
    assert type(loaded) is type(new) and loaded.get_params() == new.get_params()
    assert_array_equal(loaded.score_samples(table), new.score_samples(table))
    assert_frame_equal(loaded.impute(table, 1, 0)[0], new.impute(table, 1, 0)[0])
    assert_frame_equal(loaded.traces_, new.traces_)
    assert_frame_equal(loaded.draws_, new.draws_)


def load_edited(model, edit, path, monkeypatch):
    """Save the model with right checksums, after `edit(content, arrays)`."""
    content, arrays = model._pack()
    arrays = {name.removeprefix("draws/0/"): array.copy() for name, array in arrays.items()}
    edit(content, arrays)
    named = {
        k if k.startswith(("draws", "traces")) else f"draws/0/{k}": v for k, v in arrays.items()
    }
    with monkeypatch.context() as patch:
        patch.setattr(model, "_pack", lambda: (content, named))
        model.save(path)
    return sumprod.load(path)


def setting(name, index, value):
    return lambda _, arrays: arrays[name].put(index, value)


EDITS = {
    "a loop": setting("product_parent", 0, 1),
    "a product under the wrong sum": setting("product_parent", -1, 0),
    "a parent that is not there": setting("leaf_parent", 0, 10**6),
    "a leaf of another column": setting("leaf_column", -1, 0),
    "a leaf under the root": setting("leaf_parent", 0, 0),
    "rows that do not add up": setting("leaf_rows", 0, 1000),
    "a negative count": setting("tallies/0", 0, -1),
    "no mass for new branches": setting("concentrations/products", 0, 0),
    "no number": setting("log_tuning", 0, np.nan),
    "no draws": lambda content, _: content.update(draws=[]),
    "a vast tree": lambda content, _: content["draws"][0].update(n_products=10**12),
    "no chains": lambda content, _: content.update(n_chains=0),
    "too few columns": lambda content, _: content["domains"].pop(),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_file_is_refused(edit, model, tmp_path, monkeypatch):
    with pytest.raises(SumprodError, match="damaged or was edited"):
        load_edited(model, EDITS[edit], tmp_path / "model.spn", monkeypatch)


@pytest.mark.parametrize("new", [InfiniteSPT, InfiniteGMM])
def test_any_small_edit_is_refused_or_leaves_a_distribution(new, table, rng, tmp_path, monkeypatch):
    def edit(_, arrays):
        array = arrays[rng.choice(["product_parent", "product_mark", "leaf_column", "leaf_parent"])]
        array[rng.integers(len(array))] += rng.choice([-2, -1, 1, 2])

    model, refused = new(concentration=1.0, **BRIEF).fit(table), 0
    for _ in range(30):
        try:
            loaded = load_edited(model, edit, tmp_path / "model.spn", monkeypatch)
        except SumprodError:
            refused += 1
        else:
            assert loaded.distribution("town").probabilities().sum() == pytest.approx(1)
    assert 15 < refused < 30
