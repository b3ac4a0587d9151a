"""Damaged files of networks, and of posteriors on a given structure."""

import tracemalloc

import numpy as np
import pytest

import sumprod
from sumprod import SPN, BayesianSPN, RandomSPN, SumprodError
from tests.toolkit.examples import every_family


@pytest.fixture(scope="module")
def rows():
    return SPN.from_nodes(every_family()).sample(60, random_state=0)


@pytest.fixture(scope="module")
def files(rows, tmp_path_factory):
    folder, root = tmp_path_factory.mktemp("networks"), every_family()
    SPN(root, max_iter=2).fit(rows).save(folder / "network")
    BayesianSPN(root, n_chains=1, n_sweeps=3, random_state=0).fit(rows).save(folder / "given")
    return folder


@pytest.fixture
def saved(files, folder):
    """The file that `forge` edits."""
    return files / folder


def put(name, index, value):
    return lambda arrays, folder: arrays[f"{folder}/{name}"].__setitem__(index, value)


def assert_refused(path):
    with pytest.raises(SumprodError, match="damaged") as caught:
        sumprod.load(path)
    assert "\n" not in str(caught.value)


LAYER_FAULTS = {
    "an unknown kind": put("kind", 0, 9),
    "a leaf with an edge": put("kind", -1, 0),
    "a wide root": put("width", -1, 2),
    "a product of uneven layers": put("width", 0, 2),
    "a width of 0": put("width", 0, 0),
    "too many edges": put("n_edges", -1, 3),
    "a child out of range": put("right", 0, 10**6),
    "a cycle": lambda arrays, f: put("right", -1, len(arrays[f"{f}/kind"]) - 1)(arrays, f),
    "an incomplete sum": put("right", -1, 0),
    "a column twice": put("column", slice(None), 0),
    "a column out of range": put("column", 0, 6),
    "terms out of order": put("region", 0, 2),
    "a short array": lambda arrays, f: arrays.update({f"{f}/left": arrays[f"{f}/left"][:-1]}),
    "a lost array": lambda arrays, f: arrays.pop(f"{f}/column"),
}


@pytest.mark.parametrize("folder", ["network", "given"])
def test_broken_layers_are_refused(forge, folder, rows):
    assert np.isfinite(sumprod.load(forge(lambda *_: None)).score(rows))
    for edit in LAYER_FAULTS.values():
        assert_refused(forge(lambda _, arrays, edit=edit: edit(arrays, folder)))


@pytest.mark.parametrize("folder", ["wide"])
def test_widths_that_the_file_has_no_numbers_for_cost_no_memory(forge, saved, rows):
    RandomSPN(n_sums=2, n_leaves=2, max_iter=0, random_state=0).fit(rows).save(saved)

    def widen(_, arrays):
        arrays["network/width"][:-1] = 100  # 16 million weights

    path = forge(widen)
    tracemalloc.start()
    try:
        assert_refused(path)
        assert tracemalloc.get_traced_memory()[1] < 2e7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("folder", "edit"),
    [
        ("network", put("weights", 0, 0.999)),
        ("network", put("weights", slice(2), [1.5, -0.5])),
        ("network", put("weights", 0, np.nan)),
        ("network", put("parameters", 0, np.nan)),
        ("network", put("parameters", 0, -np.inf)),
        ("network", put("parameters", 1, -1e5)),
        ("network", put("parameters", slice(None), 0)),
        ("network", put("parameters", slice(None), -np.inf)),
        ("given", put("pins", 0, 10**4)),
        ("given", put("pins", 0, 0)),
        ("given", put("pins", 1, 1)),
        ("given", put("pins", 2, 3)),
        ("given", put("pins", 2, -1)),
    ],
)
def test_impossible_numbers_are_refused(forge, folder, edit):
    assert_refused(forge(lambda _, arrays: edit(arrays, folder)))


@pytest.mark.parametrize("folder", ["network"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda own: own["choices"][0].update(family="cauchy"),
        lambda own: own["choices"][0].update(family="poisson"),
        lambda own: own["choices"][0].update(least_spread=0.0),
        lambda own: own["choices"].pop(),
        lambda own: own["sizes"].update(n_layers=2**40),
        lambda own: own["sizes"].update(n_terms=1),
        lambda own: own["domains"][2]["axis"]["grid"].update(highest=1e12),
        lambda own: own.update(exact="yes"),
    ],
)
def test_an_outline_that_does_not_fit_is_refused(forge, edit):
    assert_refused(forge(lambda content, _: edit(content["fit"]["network"])))


@pytest.mark.parametrize("folder", ["network", "given"])
def test_a_changed_index_is_refused_or_still_gives_a_distribution(forge, folder, rows):
    rng, blank = np.random.default_rng(0), rows.head(1).assign(x=np.nan)

    def nudge(_, arrays):
        array = arrays[f"{folder}/{rng.choice(['kind', 'n_edges', 'left', 'right', 'region'])}"]
        array[rng.integers(len(array))] += rng.choice([-2, -1, 1, 2])

    n_refused = 0
    for _ in range(40):
        try:
            model = sumprod.load(forge(nudge))
        except SumprodError:
            n_refused += 1
        else:
            assert model.distribution("f").probabilities().sum() == pytest.approx(1)
            assert not np.isnan(model.score(blank))
    assert n_refused > 30
