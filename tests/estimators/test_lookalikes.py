"""Columns, names and cells that resemble something else."""

import numpy as np
import pandas as pd
import pytest

from sumprod import LearnSPN, RandomSPN, SPNImputer, SumprodError
from sumprod.table.infer import infer_schema


def test_one_number_that_is_no_date_reads_alike_in_blocks():
    days = (
        pd.date_range("2020-01-01", periods=3000).strftime("%Y%m%d").astype(int).to_numpy().copy()
    )
    days[2900] = 20210230
    table = pd.DataFrame({"day": days, "x": np.arange(3000) % 3})
    whole, blocks = (RandomSPN(max_iter=1, block_rows=n, random_state=0) for n in (None, 256))
    assert blocks.fit(table).schema_["day"].kind == whole.fit(table).schema_["day"].kind


def test_the_imputer_keeps_a_column_in_another_letter_case():
    table = pd.DataFrame({"age": [20.5, 31.0, 44.5, 52.0], "x": [1.5, 2.0, 3.5, 4.0]})
    imputer = SPNImputer(LearnSPN()).fit(table)
    pd.testing.assert_frame_equal(imputer.transform(table.rename(columns=str.upper)), table)


def test_a_gap_takes_the_usual_spelling_and_not_a_stray_one():
    model = LearnSPN().fit(pd.DataFrame({"sex": ["Male"] * 9 + ["Female"] * 3}))
    assert model.impute(pd.DataFrame({"sex": ["Male", "MALE", None]}))["sex"][2] == "Male"


def test_a_declared_date_column_names_the_number_that_is_no_date():
    with pytest.raises(SumprodError, match="20240230"):
        infer_schema(pd.DataFrame({"day": [20240101, 20240215, 20240230]}), "datetime")


def test_identifiers_are_not_dates_and_unclear_ranges_have_no_order():
    numbers = np.arange(20230101, 20230131)
    pay = ["500-999", "1.000-1.999", "2.000-2.999"] * 10
    schema = infer_schema(pd.DataFrame({"student_id": numbers, "date_id": numbers, "pay": pay}))
    assert [column.kind for column in schema.columns] == ["ignore", "datetime", "category"]
