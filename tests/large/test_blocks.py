import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sumprod
from sumprod import BayesianSPN, SumprodError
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
