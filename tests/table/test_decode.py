from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from sumprod.errors import SumprodError, SumprodWarning
from sumprod.table.decode import decode_column, fill, like, new_table
from sumprod.table.encode import encode
from sumprod.table.infer import infer_schema

# The last row repeats the first, so that gaps in it can be filled from there.
COMPLETE = pd.DataFrame(
    {
        "text": ["a", "b", "=c", "a"],
        "category": pd.Categorical(["x", "y", "z", "x"]),
        "size": pd.Categorical(["L", "S", "M", "L"], ["S", "M", "L"], ordered=True),
        "flag": pd.array([True, False, True, True]),
        "count": pd.array([1, 5, 9, 1], dtype="Int16"),
        "big": pd.array([2**53 + 1, 2**53 + 3, 2**53 + 1, 2**53 + 1]),
        "real": np.float32([0.1, 0.2, 0.3, 0.1]),
        "time": pd.to_datetime([1e9 + 0.25, 1.1e9, 1.2e9, 1e9 + 0.25], unit="s").as_unit("us"),
        "zoned": pd.DatetimeIndex(
            ["2024-01-01", "2024-07-01", "2024-03-31", "2024-01-01"], tz="Europe/Vienna"
        ).as_unit("ns"),
        "day": [date(2024, 1, day) for day in (1, 2, 3, 1)],
        "wait": pd.to_timedelta([timedelta(seconds=n) for n in (1, 2, 3, 1)]).as_unit("us"),
    }
).set_axis([7, 7, 3, 1])
EXOTIC = COMPLETE.assign(
    money=[Decimal(text) for text in ("1.50", "2.25", "3.00", "1.50")],
    clock=[time(hour) for hour in (1, 2, 3, 1)],
)


def to_arrow(table):
    return pa.Table.from_pandas(table, preserve_index=False)


def to_polars(table):
    return pl.from_pandas(table).cast({"size": pl.Enum(["S", "M", "L"])})


LIBRARIES = {
    "pandas": pd.DataFrame.copy,
    "pandas on arrow": lambda table: to_arrow(table).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": to_polars,
    "arrow": to_arrow,
    "arrow batch": lambda table: to_arrow(table).to_batches()[0],
}


def assert_same(table, expected):
    assert type(table) is type(expected)
    if isinstance(expected, pd.DataFrame):
        assert_frame_equal(table, expected, check_exact=True)
    else:
        assert table.schema == expected.schema
        assert table.equals(expected)


@pytest.mark.parametrize("library", LIBRARIES)
def test_fill_keeps_type_index_and_dtypes(library):
    convert = LIBRARIES[library]
    gappy = EXOTIC.copy()
    gappy.iloc[3] = None
    table = convert(gappy)
    schema = infer_schema(table)
    assert len(schema.modelled) == EXOTIC.shape[1]
    # Every row is offered the first row's values; only gaps may take them.
    values = encode(table, schema)[[0, 0, 0, 0]]
    assert_same(fill(table, schema, values), convert(EXOTIC))
    assert_same(table, convert(gappy))


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_new_rows_have_the_fitted_type(library):
    table = LIBRARIES[library](COMPLETE.reset_index(drop=True))
    schema = infer_schema(table)
    rows = new_table(schema, encode(table, schema))
    if library == "arrow":  # Arrow has two widths of string.
        rows = rows.cast(table.schema)
    assert_same(rows, table)
    assert len(new_table(schema, np.empty((0, len(schema.modelled))))) == 0


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, to_arrow])
def test_new_rows_leave_set_aside_columns_empty(raw_penguins, convert):
    table = convert(raw_penguins.assign(id=range(344)))
    schema = infer_schema(table)
    rows = new_table(schema, encode(table, schema)[:3])
    rows = rows if isinstance(rows, pd.DataFrame) else rows.to_pandas()
    assert list(rows.columns) == [*raw_penguins.columns, "id"]
    assert rows[["Individual ID", "Comments", "id"]].isna().all(axis=None)
    assert rows["Body Mass (g)"].dtype.kind == "i"


def test_fill_leaves_other_columns_alone():
    fitted = pd.DataFrame({"a": [1.5, 2, 3], "b": [1.5, 2, 3], "same": 1})
    table = pd.DataFrame({"extra": [None, "x"], "same": [nan, 1], "a": [nan, 7]})
    filled = fill(table, infer_schema(fitted), np.full((2, 2), 2.5))
    assert_frame_equal(filled, table.assign(a=[2.5, 7]))
    with pytest.warns(SumprodWarning):
        assert_array_equal(encode(filled, infer_schema(fitted)), [[2.5, nan], [7, nan]])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, to_arrow])
@pytest.mark.parametrize("empty", [nan, None])
def test_a_column_of_gaps_takes_the_dtype_it_needs(convert, empty):
    schema = infer_schema(COMPLETE)
    values = encode(COMPLETE, schema)
    table = convert(pd.DataFrame({name: [empty] * 4 for name in COMPLETE.columns.drop("big")}))
    filled = encode(fill(table, schema, values), schema, optional=["big"])
    assert_array_equal(np.delete(filled, 5, axis=1), np.delete(values, 5, axis=1))


def test_dtypes_widen_when_they_must():
    schema = infer_schema(pd.DataFrame({"c": ["a", "b", "c"], "n": [1, 2, 3], "x": [0.5, 1, 2]}))
    small = pd.array([1, None], dtype="Int8")
    table = pd.DataFrame({"c": pd.Categorical(["a", None]), "n": small, "x": small})
    values = np.array([[0, 0, 0], [2, 300, 0.5]])
    assert fill(table, schema, values).iloc[1].tolist() == ["c", 300, 0.5]
    assert fill(pl.from_pandas(table), schema, values).row(1) == ("c", 300, 0.5)
    assert fill(to_arrow(table), schema, values).to_pylist()[1] == {"c": "c", "n": 300, "x": 0.5}


def test_text_is_filled_with_text():
    table = pd.DataFrame({"n": ["1", "?", "2", "5"], "day": ["25/01/2024", "?", "01/02/2024", ""]})
    schema = infer_schema(table)
    filled = fill(table, schema, encode(table, schema)[[2] * 4])
    assert filled.iloc[1].tolist() == ["2", "01/02/2024"]


def test_arrays_and_lists():
    array = np.float32([[0.5, 1, 7], [1.5, nan, 7], [nan, 2, 7], [2.5, 1, 7]])
    schema = infer_schema(array)
    filled = fill(array, schema, np.ones((4, 2)))
    assert_array_equal(filled[1:3], np.float32([[1.5, 2, 7], [1, 2, 7]]), strict=True)
    assert np.isnan(array).sum() == 2
    assert_array_equal(new_table(schema, np.ones((1, 2))), np.float32([[1, 2, nan]]), strict=True)

    bits = np.uint8([[0, 1], [1, 0]])
    assert_array_equal(new_table(infer_schema(bits), bits.astype(float)), bits, strict=True)

    rows = [[1, "a"], [None, "b"], [3, None], [4, "a"]]
    assert fill(rows, infer_schema(rows), np.ones((4, 2)))[1:3] == [[1, "b"], [3, "b"]]
    assert new_table(infer_schema(rows), np.ones((1, 2))).tolist() == [[1, "b"]]


def test_decoded_values_are_rounded_to_the_column():
    schema = infer_schema(COMPLETE)
    assert decode_column(schema["count"], np.array([1.6])).tolist() == [2]
    assert decode_column(schema["size"], np.array([2.0, 0.0])).tolist() == ["L", "S"]
    assert pd.isna(decode_column(schema["text"], np.array([nan, 3]))).all()
    evening = pd.Timestamp("2024-06-30 20:00", tz="Europe/Vienna").timestamp()
    assert decode_column(schema["zoned"], np.array([evening]))[0] == COMPLETE["zoned"].iloc[1]
    far = decode_column(schema["time"], np.array([1e30, nan]))
    assert np.isnat(far).tolist() == [False, True]


@pytest.mark.parametrize("zone", [None, "Europe/Vienna"])
@pytest.mark.parametrize("step", ["MS", "ME"])
def test_months_are_equally_long_and_new_dates_keep_to_them(step, zone):
    table = pd.DataFrame({"month": pd.date_range("1969-10-01", periods=700, freq=step, tz=zone)})
    schema = infer_schema(table)
    values = encode(table, schema)
    assert np.ptp(np.diff(values[:, 0])) == 0
    for days in (-12, 12):
        assert_frame_equal(new_table(schema, values + days * 86400), table)
    assert pd.isna(decode_column(schema["month"], np.array([nan]))).all()


@pytest.mark.parametrize("dtype", [float, "Int64", object, str])
def test_packed_dates_stay_packed(dtype):
    complete = pd.DataFrame({"day": [20240131, 20240229, 20231231, 20240115]}).astype(dtype)
    table = complete.mask(complete == complete.iloc[3])
    schema = infer_schema(complete)
    values = encode(complete, schema)
    assert_array_equal(encode(pd.DataFrame({"day": ["2024-01-31"]}), schema), values[:1])
    assert new_table(schema, values + 86400)["day"].tolist()[:3] == [20240201, 20240301, 20240101]
    assert_frame_equal(fill(table, schema, values), complete)
    with pytest.raises(SumprodError, match="20240230 in row 0"):
        encode(pd.DataFrame({"day": [20240230]}), schema)


def test_fill_keeps_what_describes_a_frame_and_shares_no_memory():
    table = pd.DataFrame({"a": [1.5, nan, 3, 4], "b": [1.5, 2, 3, 4], "c": list("xyzx")})
    table = table.astype({"c": object}).rename_axis(index="row", columns="name")
    table.attrs["source"] = "survey"
    filled = fill(table, infer_schema(table), np.ones((4, 3)))
    assert_frame_equal(filled, table.fillna(1.0))
    filled.iloc[0] = [0, 0, "new"]
    assert filled.attrs == table.attrs and table.iloc[0].tolist() == [1.5, 1.5, "x"]


def test_like():
    values = np.ones((4, 2))
    expected = pd.DataFrame(values, COMPLETE.index, ["a", 1])
    assert_frame_equal(like(COMPLETE, values, ["a", 1]), expected)
    assert like(to_polars(COMPLETE), values, ["a", 1]).columns == ["a", "1"]
    assert like(to_arrow(COMPLETE), values, ["a", 1]).column_names == ["a", "1"]
    assert_array_equal(like(np.zeros((4, 9)), values, ["a", 1]), values)
