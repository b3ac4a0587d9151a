from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sumprod.errors import SumprodError, SumprodWarning
from sumprod.table.infer import infer_schema
from sumprod.table.schema import MAX_COLUMNS, MAX_LEVELS

RNG = np.random.default_rng(0)


def column_of(cells, declared=None, name="x"):
    return infer_schema(pd.DataFrame({name: cells}), declared and {name: declared})[name]


@pytest.mark.parametrize(
    ("cells", "kind", "levels"),
    [
        ([True, False, None], "binary", (False, True)),
        ([1.0, 2.0, np.nan, 1.0], "binary", (1, 2)),
        (["b", " a", "a ", "?"], "binary", ("a", "b")),
        (["NA", "DE", "FR"], "category", ("DE", "FR", "NA")),
        (["None", "Stone", "Brick"], "category", ("Brick", "None", "Stone")),
        (["007", "12", "8"], "category", ("007", "8", "12")),
        (pd.Categorical([3, 1, 2], [3, 2, 1, 0]), "category", (3, 2, 1)),
        (pd.Categorical(["lo", "hi"], ["lo", "mid", "hi"], True), "ordinal", ("lo", "mid", "hi")),
        ([1.0, 2.0, 3.0, np.nan], "integer", ()),
        (np.r_[np.zeros(100), RNG.integers(8, 155, 100)], "integer", ()),
        (["1", "2", "?", "3"], "integer", ()),
        (["1,5", "2", "3,25"], "real", ()),
        (pd.Series([1.5, None, 2, "3"], dtype=object), "real", ()),
        (pd.Series([1.5, None, 2.5, 3.5], dtype=object), "real", ()),
        ([Decimal("1.5"), Decimal(2), Decimal(3)], "real", ()),
        ([-1e-146, 0, 1e-146], "real", ()),
        (1e12 + RNG.random(20), "real", ()),
        ([1e30, 2e30, 3e30], "real", ()),
        (pd.to_timedelta([1, 2, 3], unit="h"), "real", ()),
        (["25/01/2024", "01/02/2024", "?"], "datetime", ()),
        ([date(2024, 1, 1), None, date(2024, 1, 5)], "datetime", ()),
    ],
)
def test_kinds(cells, kind, levels):
    column = column_of(cells)
    assert (column.kind, repr(column.levels)) == (kind, repr(levels))


@pytest.mark.parametrize(
    ("name", "cells", "note"),
    [
        ("x", [3.5] * 4, "constant"),
        ("x", ["a", None, None], "constant"),
        ("x", [np.nan] * 4, "empty"),
        ("x", ["?", None], "empty"),
        ("x", [f"user {i}" for i in range(300_000)], "identifier"),
        ("x", np.arange(1, 41), "identifier"),
        ("customerId", RNG.choice(10**6, 40, replace=False), "identifier"),
        ("x", RNG.integers(10**17, 10**18, 40), "identifier"),
        ("x", [f"this is what person {i} had to say" for i in range(5)], "free text"),
        ("x", [f"c{i}" for i in range(MAX_LEVELS + 1)] * 3, "more than 10,000 levels"),
        ("x", [[1], [2], [1, 3]], "nested values"),
        ("x", [f"user{i}@example.org" for i in range(5)] * 20, "identifier"),
        ("SSN", RNG.integers(10**8, 10**9, 40), "identifier"),
        ("home_phone_number", np.repeat([2025550101, 2025550102, 2025550103], 9), "identifier"),
    ],
    ids=range(14),
)
def test_set_aside_columns_store_nothing(name, cells, note):
    column = column_of(cells, name=name)
    assert (column.kind, column.note, column.levels) == ("ignore", note, ())


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("price", RNG.choice(10**6, 200, replace=False)),
        ("paid", RNG.choice(10**6, 200, replace=False)),
        ("price index", RNG.choice(900, 50, replace=False)),
        ("year", np.arange(1950, 2020)),
        ("store_id", RNG.integers(0, 8, 200)),
        ("phone", np.arange(200) % 4),
        ("zip_population", np.arange(1000, 9000, 37)),
    ],
)
def test_distinct_measurements_are_kept(name, cells):
    assert column_of(cells, name=name).kind == "integer"


def test_levels_that_occur_once_are_kept():
    assert len(column_of(["a", "b"] * 200 + [f"c{i}" for i in range(100)]).levels) == 102


def test_raw_penguins(raw_penguins):
    schema = infer_schema(raw_penguins)
    assert {column.name: column.note for column in schema.columns if column.kind == "ignore"} == {
        "Region": "constant",
        "Stage": "constant",
        "Individual ID": "identifier",
        "Comments": "free text",
    }
    kinds = [schema[name].kind for name in ("Date Egg", "Body Mass (g)", "Sex", "Island")]
    assert kinds == ["datetime", "integer", "binary", "category"]


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        (["1.5", "2", "3", "4", "about 5"], "about 5"),
        (["1.5", "2.5", "3,5"], "3,5"),
        (["2024-01-01", "2024-01-02", "2024-02-31"], "2024-02-31"),
    ],
)
def test_cells_that_spoil_a_column_are_named(cells, stray):
    with pytest.warns(SumprodWarning, match=f"except for '{stray}'"):
        column_of(cells)


def test_units_and_twins_are_named():
    with pytest.warns(SumprodWarning, match=r"a unit in its cells \('0.5 mm'"):
        column_of([f"{n}.5 mm" for n in range(10)])
    with pytest.warns(SumprodWarning, match="both '>50K' and '>50K.'"):
        column_of([">50K", "<=50K", ">50K."])


@pytest.mark.parametrize(
    ("cells", "declared", "kind", "levels"),
    [
        ([0, 0], "binary", "binary", (0, 1)),
        ([1.0, np.nan], "binary", "binary", (0, 1)),
        ([5, 5], "real", "real", ()),
        (["a", "a"], "category", "category", ("a",)),
        ([10, 2, 3], "ordinal", "ordinal", (2, 3, 10)),
        (["007", "008", "010"], "integer", "integer", ()),
        (["hi", "lo"], ["lo", "mid", "hi"], "ordinal", ("lo", "mid", "hi")),
        ([1, 2, 3], "ignore", "ignore", ()),
    ],
)
def test_declared_kinds(cells, declared, kind, levels):
    column = column_of(cells, declared)
    assert (column.kind, column.levels) == (kind, levels)


def test_an_order_that_was_guessed_is_reported():
    with pytest.warns(SumprodWarning, match="'hi', 'lo', 'mid'"):
        column_of(["lo", "mid", "hi"], "ordinal")


def test_arrays_and_lists_have_numbered_columns():
    schema = infer_schema([[1.5, "a"], [2, "b"], [3, None]])
    assert [(column.name, column.kind) for column in schema.columns] == [(0, "real"), (1, "binary")]
    wide = infer_schema(RNG.integers(0, 2, (20, 5000)), "binary")
    assert [column.name for column in wide.modelled] == list(range(5000))


XY = pd.DataFrame({"x": [1.5, 2, 3], "y": ["a", "b", "c"]})


@pytest.mark.parametrize(
    ("table", "column_types", "message"),
    [
        (np.zeros(3), None, "Reshape your data"),
        (np.zeros((0, 3)), None, "no rows"),
        (np.zeros((3, 0)), None, r"0 feature\(s\) \(shape=\(3, 0\)\) while a minimum of 1 is req"),
        (np.zeros((1, MAX_COLUMNS + 1)), None, "limit is 20,000"),
        (np.zeros((3, 2), complex), None, "Complex data not supported"),
        (sparse.eye(3, format="csr"), None, "Sparse"),
        ([[1, 2], [3]], None, "differ in length"),
        ("penguins.csv", None, "read_table"),
        (XY.set_axis(["x", "x"], axis=1), None, "2 columns are named 'x'"),
        (XY.assign(x=[1, np.inf, 3]), None, "'x' has inf in row 1"),
        (XY.assign(y=["01/02/2024", "03/04/2024", None]), None, "may be 01 February"),
        (XY, {"xx": "real"}, "Did you mean 'x'"),
        (XY, {"x": "categorical"}, "Did you mean 'category'"),
        (XY, {"x": "integer"}, "1.5 in row 0"),
        (XY, {"y": "real"}, "'a' in row 0"),
        (XY, {"y": "binary"}, "3 levels"),
        (XY, {"y": ["a", "b"]}, "has 'c', which its list"),
        (np.arange(MAX_LEVELS + 1)[:, None], "category", "allows 10,000"),
    ],
)
def test_refusals(table, column_types, message):
    with pytest.raises(SumprodError, match=message):
        infer_schema(table, column_types)


@pytest.mark.parametrize("name", ["zip", "ZipCode", "billing postal_code"])
def test_postcodes_are_categories(name):
    column = column_of([94110, 10001, np.nan, 60614] * 5, name=name)
    assert (column.kind, column.levels) == ("category", (10001, 60614, 94110))


def test_dates_packed_into_numbers_are_dates():
    assert column_of([20240131, 20240229, 20231225], name="date_id").kind == "datetime"
    assert column_of([20240131, 20230229, 20231225]).kind == "integer"
    assert column_of([20240131, 20240131], "datetime").packed


@pytest.mark.parametrize(
    "levels",
    [
        ("<5", "5", "6", "10+"),
        ("Under 18", "18-24", "25 to 64", "65 or more"),
        ("0-4", "5-9", "10-14"),
    ],
)
def test_ranges_are_in_order(levels):
    column = column_of(sorted(levels) * 3)
    assert (column.kind, column.levels) == ("ordinal", levels)


@pytest.mark.parametrize("levels", [["1-0", "2-1", "0-0"], ["1-3", "2-4", "0-5"]])
def test_scores_are_no_ranges(levels):
    assert column_of(levels * 3).kind == "category"


@pytest.mark.parametrize(
    ("name", "cells", "ceiling"),
    [
        ("humidity (%)", [20, 55, 99], 100),
        ("voteShare", [0.2, 0.5, 0.9], 1),
        ("share_price", [0.2, 0.5, 0.9], None),
        ("pct_change", [-2, 5, 9], None),
        ("percent_of_target", [80, 95, 120], None),
    ],
)
def test_parts_of_a_whole_have_a_ceiling(name, cells, ceiling):
    assert column_of(cells, name=name).ceiling == ceiling
