import errno
import io
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sumprod
from sumprod import BayesianSPN, RandomSPN, SumprodError, SumprodWarning
from sumprod.fitting.rows import fingerprint
from sumprod.table.exceptional import exceptional_rows, watches
from sumprod.table.infer import infer_schema
from sumprod.toolkit import Indicator, Sum
from tests.large.conftest import MODELS


@pytest.mark.parametrize("name", ["rows.parquet", "rows.csv", "folder"])
def test_a_streamed_fit_is_the_fit_in_memory(new_model, table, scores, tmp_path, name):
    if name == "folder":
        (tmp_path / name).mkdir()
        for index, start in enumerate(range(0, len(table), 700)):
            table[start : start + 700].to_parquet(tmp_path / name / f"part{index}.parquet")
    else:
        sumprod.write_table(table, tmp_path / name)
    model = new_model(n_jobs=2).fit(tmp_path / name)
    assert_array_equal(model.score_samples(table[::50]), scores)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_other_libraries_go_by_blocks_too(table, convert):
    found, expected = (MODELS["em"]().fit(own) for own in (convert(table), table))
    assert_array_equal(found.score_samples(table), expected.score_samples(table))


def test_blocks_are_as_good_as_the_whole_table(new_model, table, scores):
    whole = new_model(block_rows=None).fit(table).score(table[::50])
    assert scores.mean() > whole - 0.15


def test_every_row_is_counted(table):
    model = MODELS["trees"]().fit(table)
    for draw in model._fit.posterior.draws:
        assert_allclose(draw.counts[-draw.scaffold.n_leaves :].sum(), len(table))
    assert model._fit.fingerprint == fingerprint(model._coding.cells(table), np.ones(1))
    share = (table["shop"] == "mall").mean()
    assert model.probability({"shop": "mall"}) == pytest.approx(share, abs=2e-3)


def test_rare_values_outside_the_sample_shape_the_schema(table):
    rare = table.assign(flag=0, count=table["items"] * 1.0)
    rare.loc[[7, 8, 9], "shop"] = ["stall", "barge", "van"]
    rare.loc[4321, ["flag", "count", "price"]] = 1, 2.5, -1.0
    small, large = (MODELS["trees"](block_rows=n).fit(rare) for n in (None, 128))
    describe = lambda model: [(c.kind, c.levels) for c in model.schema_.columns]  # noqa: E731
    assert describe(large) == describe(small)
    assert large.probability({"price": sumprod.Between(None, -0.5)}) > 0


def test_weights_may_be_a_column_or_an_array(table, tmp_path):
    weights = np.where(table["shop"] == "mall", 4.0, np.arange(len(table)) % 2)
    table.assign(copies=weights).to_parquet(tmp_path / "rows.parquet")
    by_name = MODELS["trees"]().fit(tmp_path / "rows.parquet", sample_weight="copies")
    by_array = MODELS["trees"]().fit(table, sample_weight=weights)
    assert by_name.schema_["copies"].kind == "ignore"
    share = np.average(table["shop"] == "mall", weights=weights)
    assert by_name.probability({"shop": "mall"}) == by_array.probability({"shop": "mall"})
    assert by_name.probability({"shop": "mall"}) == pytest.approx(share, abs=2e-3)


def test_a_bad_cell_is_named_by_its_row_in_the_table(table):
    bad = table.copy()
    bad.loc[4444, "weight"] = np.inf
    with pytest.raises(SumprodError, match="'weight' has inf in row 4444"):
        MODELS["trees"]().fit(bad)


def test_a_small_file_is_fitted_as_its_table_is(table, tmp_path):
    sumprod.write_table(table[::20], tmp_path / "rows.csv")
    new = lambda: BayesianSPN(effort=0.05, random_state=0)  # noqa: E731
    read = sumprod.read_table(tmp_path / "rows.csv")
    assert new().fit(tmp_path / "rows.csv").score(read) == new().fit(read).score(read)


@pytest.mark.parametrize("settings", [{}, {"optimizer": "adam"}, {"block_rows": 8192}], ids=str)
def test_batches_give_a_common_row_its_due(settings):
    rng = np.random.default_rng(0)
    X = (rng.random((30_000, 20)) < 0.3) & (rng.random((30_000, 1)) < 0.2)
    n_ones = X.sum(axis=1)
    truth = np.log(0.8 * (n_ones == 0) + 0.2 * 0.3**n_ones * 0.7 ** (20 - n_ones)).mean()
    model = RandomSPN(1, n_repetitions=1, n_leaves=3, max_iter=20, random_state=0, **settings)
    assert model.fit(X).score(X) > truth - 0.02


def test_a_batch_of_a_few_left_over_rows_does_no_harm(table):
    even, odd = (MODELS["em"](block_rows=n, batch_size=None).fit(table) for n in (1024, 1025))
    assert odd.score(table) > even.score(table) - 0.05


@pytest.mark.parametrize("by_name", [False, True])
def test_a_few_rows_may_have_all_the_weight(new_model, table, by_name):
    weights = np.zeros(len(table))
    weights[-40:] = 1
    rows = table.assign(copies=weights) if by_name else table
    model = new_model(block_rows=64).fit(rows, sample_weight="copies" if by_name else weights)
    assert model.mean()["weight"] == pytest.approx(table["weight"][-40:].mean(), abs=0.5)
    with pytest.raises(SumprodError, match="must not all be zero"):
        model.fit(table, sample_weight=0 * weights)


def test_a_row_of_no_weight_does_not_hide_a_rare_value(table):
    rows, weights = table.assign(grade=np.arange(len(table)) % 3), np.ones(len(table))
    rows.loc[[7, 8], "grade"], weights[[7, 8]] = 5, [0, 500]
    model = MODELS["trees"](block_rows=128).fit(rows, sample_weight=weights)
    assert model.probability({"grade": 5}) == pytest.approx(500 / weights.sum(), abs=0.02)


def test_a_column_that_seems_constant_has_its_extremes_found():
    times = pd.Timestamp("2020") + pd.to_timedelta(np.r_[0:200], "D")
    table = pd.DataFrame({"when": times})
    watched = watches(table[:1], infer_schema(table[:1]))
    assert 199 in exceptional_rows(table, watched)


def test_row_numbers_are_set_aside_unless_declared(table):
    rows = table.assign(line=np.arange(len(table)) + 1)
    small, large = (MODELS["em"](block_rows=n, max_iter=1).fit(rows) for n in (None, 1024))
    assert large.schema_["line"] == small.schema_["line"]
    assert large.schema_["line"].note == "identifier"
    declared = MODELS["em"](column_types={"line": "integer"}, max_iter=1).fit(rows)
    assert declared.schema_["line"].kind == "integer"


def test_rows_that_a_structure_rules_out_are_not_counted():
    root = Sum([Indicator("a", k) * Indicator("b", k) for k in (0, 1)], [0.5, 0.5])
    rows = pd.DataFrame(np.repeat([[0, 0], [1, 1], [0, 1]], [200, 800, 1000], 0), columns=[*"ab"])
    model = BayesianSPN(root, n_sweeps=8, concentration=1, block_rows=256, random_state=0)
    with pytest.warns(SumprodWarning, match="left out"):
        model.fit(rows)
    assert model.probability({"a": 0}) == pytest.approx(0.2, abs=2e-3)


def test_a_full_temporary_disk_is_named_and_freed(table, tmp_path, monkeypatch):
    class Full(io.BytesIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, "No space left on device")

    table.to_parquet(tmp_path / "rows.parquet")
    spool = Full()
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: spool)
    with pytest.raises(SumprodError, match=r"No space left.*TMPDIR"):
        MODELS["em"]().fit(tmp_path / "rows.parquet")
    assert spool.closed


def test_threads_score_through_one_model(table):
    model, parts = MODELS["trees"]().fit(table), [table[i::16] for i in range(16)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(model.score_samples, parts))
    for part, own in zip(parts, found, strict=True):
        assert_array_equal(own, model.score_samples(part))
