import io
import re
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score

import sumprod
from sumprod import SumprodError
from sumprod.cli.main import execute
from sumprod.estimators import groups as groups_module
from sumprod.groups.describing import describe
from sumprod.table import batching
from sumprod.table.schema import Column
from tests import planted

SEEDED = {"random_state": 0, "n_jobs": 1}
MODELS = [
    sumprod.BayesianSPN(effort=0.1, **SEEDED),
    sumprod.InfiniteSPNMixture(effort=0.2, **SEEDED),
    sumprod.InfiniteSPT(n_chains=1, n_sweeps=20, n_draws=5, **SEEDED),
    sumprod.LearnSPN(**SEEDED),
    sumprod.RandomSPN(max_iter=10, **SEEDED),
]


@pytest.fixture(scope="module")
def table():
    return planted.clusters(np.random.default_rng(0), 300)


@pytest.fixture(scope="module")
def model(table):
    return sumprod.BayesianSPN(effort=0.1, **SEEDED).fit(table)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_every_model_finds_planted_clusters(model, table):
    found = model.fit(table).groups(table, 3)
    assert len(model.groups(table).sizes) in (3, 4)
    assert adjusted_rand_score(table["kind"], found.labels) > 0.95
    assert_array_equal(found.sizes, np.sort(np.bincount(found.labels))[::-1])
    assert pd.Series(found.embedding).groupby(found.labels).std().max() < found.embedding.std()


def test_the_shares_in_a_description_are_true(model, table):
    found = model.groups(table)
    for label, text in enumerate(found.descriptions):
        conditions = re.findall(r"(.+?) \((\d+)% against (\d+)%\)(?:; )?", text)
        assert len(conditions) == 3
        assert f"{label}: {found.sizes[label]} rows" in repr(found) and text in repr(found)
        for condition, *shares in conditions:
            met = table.eval(re.sub(r" = ([a-z]+)", r" == '\1'", condition).replace(" = ", " == "))
            expected = [met[found.labels == label].mean(), met[found.labels != label].mean()]
            assert_allclose(np.array(shares, float) / 100, expected, atol=0.0051)


def test_a_later_condition_parts_a_group_from_its_likes_and_noise_is_not_named():
    rng = np.random.default_rng(0)
    labels = rng.integers(8, size=800)
    kind, sex = labels // 2, labels % 2
    cells = np.c_[kind, kind, kind, kind, sex, rng.normal(size=800)]
    columns = [Column(f"kind{j}", "category", tuple("abcd")) for j in range(4)]
    columns += [Column("sex", "binary", ("f", "m")), Column("noise", "real")]
    assert re.match(r"kind0 = b .*?; sex = m ", describe(columns, (), cells, labels, 8)[3])
    assert set(describe(columns[5:], (), cells[:, 5:], labels, 8)) == {
        "no single column clearly sets it apart"
    }


def test_dates_orders_and_gaps_are_described_in_their_own_terms():
    labels = np.arange(200) // 100
    columns = [
        Column("day", "datetime", step="D"),
        Column("grade", "ordinal", ("low", "mid", "high", "top")),
        Column("tip", "real"),
    ]
    days, tips = 86400.0 * (np.arange(200) % 50 + 365 * labels), np.where(labels, np.nan, 1.0)
    cells = np.c_[days, 2 * labels + np.arange(200) % 2, tips, labels]
    text = describe(columns, (2,), cells, labels, 2)[1]
    assert all(part in text for part in ("day >= 1971-01-0", "grade >= high", "tip = missing"))


def test_more_groups_divide_fewer(model, table):
    few, many = (model.groups(table, n_groups) for n_groups in (2, 6))
    assert (len(few.sizes), len(many.sizes)) == (2, 6)
    assert (pd.crosstab(many.labels, few.labels) > 0).sum(axis=1).max() == 1
    assert_array_equal(abs(few.embedding), abs(many.embedding))


@pytest.mark.parametrize(
    "shares", [(0.4, 0.1, 0.3, 0.2), (0.4, 0.3, 0.2, 0.1), (0.4, 0.2, 0.3, 0.1)]
)
def test_groups_that_share_no_unit_merge_by_likeness(shares):
    rng = np.random.default_rng(0)
    cluster = rng.choice(4, 600, p=shares)
    far = np.repeat(20 * (cluster[:, None] // 2), 4, axis=1)
    cells = np.c_[far, 20 * (cluster % 2)] + rng.normal(size=(600, 5))
    model = sumprod.InfiniteGMM(n_chains=1, n_sweeps=20, n_draws=5, **SEEDED).fit(cells)
    assert adjusted_rand_score(cluster // 2, model.groups(cells, 2).labels) > 0.95


def test_by_default_groups_are_not_cut_into_the_models_small_clusters():
    rng = np.random.default_rng(0)
    kind, batch = rng.integers(3, size=(2, 450))
    cells = 12 * np.c_[np.eye(3)[kind].repeat(3, axis=1), batch] + rng.normal(size=(450, 10))
    model = sumprod.InfiniteGMM(n_chains=1, n_sweeps=20, n_draws=1, **SEEDED).fit(cells)
    assert adjusted_rand_score(kind, model.groups(cells).labels) > 0.95


def test_groups_depend_on_neither_threads_nor_the_kind_of_table(model, table):
    expected = model.groups(table)
    found = sumprod.BayesianSPN(**model.get_params() | {"n_jobs": 3}).fit(table)
    found = found.groups(pl.from_pandas(table.iloc[:, ::-1]))
    assert_array_equal(found.labels, expected.labels)
    assert_array_equal(found.embedding, expected.embedding)


def test_equal_rows_are_never_parted(model, table):
    for n_distinct in (1, 2, 5):
        rows = table.iloc[np.arange(40) % n_distinct]
        labels = model.groups(rows, 10).labels.reshape(-1, n_distinct)
        assert (labels == labels[0]).all() and labels.max() < n_distinct
    assert repr(model.groups(table.head(1))) == "1 group of 1 row.\n0: 1 row (100%): all the rows"
    assert len(model.groups(table.head(2)).labels) == 2


def test_gaps_new_levels_and_far_values_get_a_group(model, table):
    odd = table.astype({"flag": object}).mask(np.random.default_rng(0).random(table.shape) < 0.2)
    odd.iloc[0], odd.loc[1, "kind"], odd.loc[2, "x"], odd["count"] = np.nan, "dog", 1e9, np.nan
    found = model.groups(odd, 3)
    assert np.isfinite(found.embedding).all()
    assert adjusted_rand_score(table["kind"], found.labels) > 0.85


def test_a_model_with_no_choices_gives_one_group():
    cells = np.random.default_rng(0).integers(2, size=(200, 3))
    found = sumprod.LearnSPN(max_depth=0, **SEEDED).fit(cells).groups(cells, 3)
    assert found.sizes.tolist() == [200] and not found.embedding.any()


def test_memory_grows_only_with_the_cells(table):
    model, peaks = sumprod.LearnSPN(**SEEDED).fit(table), []
    for n_rows in (30_000, 130_000):
        rows = planted.clusters(np.random.default_rng(1), n_rows)
        tracemalloc.start()
        found = model.groups(rows, 3)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert adjusted_rand_score(rows["kind"], found.labels) > 0.95
    assert peaks[1] - peaks[0] < 100_000 * 200


def test_bad_input_is_refused(model, table):
    for n_groups in (0, 2.5, "three", 10**6):
        with pytest.raises(SumprodError, match="n_groups"):
            model.groups(table, n_groups)
    with pytest.raises(SumprodError, match="no rows"):
        model.groups(table.head(0))
    with pytest.raises(NotFittedError):
        sumprod.BayesianSPN().groups(table)


def test_the_command_and_a_path_agree_with_the_table_in_memory(tmp_path, capsys, monkeypatch):
    table = planted.clusters(np.random.default_rng(0), 400).round(2)[["kind", "count"]]
    table["kind"] = table["kind"].replace({"ant": "\x1b[2Jant\nfake", "bee": "=1+1"})
    model, paths = sumprod.LearnSPN(**SEEDED).fit(table), [tmp_path / "m.spn", tmp_path / "t.csv"]
    model.save(paths[0]), table.to_csv(paths[1], index=False)
    monkeypatch.setattr(batching, "CHUNK_CELLS", 128)
    monkeypatch.setattr(groups_module, "_DESCRIBED_ROWS", 250)
    expected = model.groups(table, 3)
    assert_array_equal(model.groups(paths[1], 3).labels, expected.labels)

    capsys.readouterr()
    assert execute(["cluster", *map(str, paths), "--groups", "3", "--jobs", "1"]) == 0
    out, err = capsys.readouterr()
    written = pd.read_csv(io.StringIO(out))
    assert list(written) == [*table, "group", "embedding"]
    assert_array_equal(written["group"], expected.labels)
    assert_allclose(written["embedding"], expected.embedding)
    assert err == repr(expected).replace("\x1b", r"\x1b") + "\n"
    assert r"\x1b[2Jant fake" in err
    assert execute(["cluster", *map(str, paths), "--groups", "0"]) == 1
    assert "--groups must be" in capsys.readouterr().err
