import tracemalloc
from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from sumprod.errors import SumprodError, SumprodWarning
from sumprod.table import few_rows
from sumprod.table.decode import fill
from sumprod.table.encode import encode, encode_value
from sumprod.table.infer import infer_schema

DAY = 86400.0
TABLE = pd.DataFrame(
    {
        "species": ["Gentoo", "Adélie", "Chinstrap", None],
        "same": 1,
        "mass": [1.5, nan, 2.5, 4.0],
        "ringed": [True, False, True, True],
        "day": pd.to_datetime(["1970-01-02", "1970-01-03", None, "1969-12-31"]),
    }
)
SCHEMA = infer_schema(TABLE)
ENCODED = np.array([[2, 1.5, 1, DAY], [0, nan, 0, 2 * DAY], [1, 2.5, 1, nan], [nan, 4, 1, -DAY]])


def test_columns_match_by_name_and_rows_stand_alone():
    assert_array_equal(encode(TABLE, SCHEMA), ENCODED)
    assert_array_equal(encode(TABLE.iloc[:, ::-1], SCHEMA), ENCODED)
    assert_array_equal(encode(TABLE.to_numpy(), SCHEMA), ENCODED)
    assert_array_equal(np.vstack([encode(TABLE[i : i + 1], SCHEMA) for i in range(4)]), ENCODED)
    assert encode(TABLE[:0], SCHEMA).shape == (0, 4)


def test_a_few_rows_encode_as_many_do():
    table = TABLE.assign(
        big=[2**60, 2**60 + 1, 2**60, 2**60],
        small=np.float32([0.1, 0.2, 0.1, nan]),
        count=pd.array([1, None, 3, 4]),
        wait=pd.to_timedelta([1, 2, None, 3], unit="s"),
    )
    schema, many = infer_schema(table), [0, 1, 2, 3] * few_rows.MAX_ROWS
    for rows in (table, table[["big", "mass"]], table.assign(ringed=[1.0, 7, nan, 0])):
        expected = encode(rows.iloc[many], schema, optional=table.columns)[:4]
        assert_array_equal(encode(rows, schema, optional=table.columns), expected)


def test_other_spellings_match():
    table = pd.DataFrame(
        {
            "species": [" Gentoo ", "Ade\u0301lie", "Chinstrap", "?"],
            "mass": ["1.5", "n/a", 2.5, "4"],
            "ringed": ["1", 0.0, "TRUE", 1],
            "day": ["2 Jan 1970", date(1970, 1, 3), None, "1969-12-31"],
        }
    )
    assert_array_equal(encode(table, SCHEMA), ENCODED)


def test_unseen_levels_share_one_code():
    assert_array_equal(encode(TABLE.assign(species="Emperor"), SCHEMA)[:, 0], 3)
    schema = infer_schema(pd.DataFrame({"code": ["007", "12", "A"]}))
    assert_array_equal(encode(pd.DataFrame({"code": [7, 12, "07"]}), schema)[:, 0], [0, 1, 3])


def test_a_row_of_gaps():
    assert np.isnan(encode(pd.DataFrame(nan, [0], TABLE.columns), SCHEMA)).all()
    assert np.isnan(encode([[None] * 5], SCHEMA)).all()


def test_absent_and_extra_columns():
    with pytest.warns(SumprodWarning, match=r"'mass'.*'weight'") as caught:
        matrix = encode(TABLE.rename(columns={"mass": "weight"}), SCHEMA)
    assert len(caught) == 1
    assert np.isnan(matrix[:, 1]).all()
    assert_array_equal(encode(TABLE.drop(columns="mass"), SCHEMA, optional=["mass"]), matrix)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(mass=[1, 2, -np.inf, 3]), "'mass' has -inf in row 2"),
        (TABLE.assign(mass=["1", "inf", "2", "3"]), "'mass' has inf in row 1"),
        (TABLE.assign(mass=["1", "?", "1", "heavy"]), "'mass' has 'heavy' in row 3"),
        (TABLE.assign(day=5), "'day' has 5 in row 0"),
        (TABLE.add_prefix("other "), "none of the model's columns"),
        (np.zeros((2, 1)), r"X has 1 features, but \w+ is expecting 5 features as input"),
    ],
)
def test_refusals(table, message):
    with pytest.raises(SumprodError, match=message):
        encode(table, SCHEMA)


def test_zones_mean_the_same_instant():
    times = pd.DataFrame({"t": pd.date_range("1970-01-01 01:00", periods=3, tz="Europe/Vienna")})
    schema = infer_schema(times)
    for other in (times["t"], times["t"].dt.tz_convert("UTC"), times["t"].dt.tz_localize(None)):
        assert_array_equal(encode(other.to_frame(), schema)[:, 0], [0, DAY, 2 * DAY])


def test_arrays_encode_as_data_frames_do():
    rng = np.random.default_rng(0)
    choices = ([0, 1], [5, -1], [0.1, 0.7], [3], [1, 2, 3], rng.random(50))
    array = np.column_stack([rng.choice(values, 30_000) for values in choices])
    schema = infer_schema(array, {4: "category"})
    array[rng.random(array.shape) < 0.1] = nan
    array[rng.random(array.shape) < 0.1] = 9
    before = array.copy()
    matrix = encode(array, schema)
    assert_array_equal(matrix, encode(pd.DataFrame(array), schema))
    assert_array_equal(matrix[:, :4], encode(array.astype(np.float32), schema)[:, :4])
    assert_array_equal(array, before)
    array[20_000, 5] = np.inf
    with pytest.raises(SumprodError, match="Column 5 has inf in row 20000"):
        encode(array, schema)


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
def test_peak_memory_is_about_the_output(wrap):
    table = wrap(np.random.default_rng(0).integers(0, 2, (50_000, 40), dtype=np.uint8))
    schema = infer_schema(table)
    tracemalloc.start()
    matrix = encode(table, schema)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * matrix.nbytes


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("species", "Gentoo", 2),
        ("ringed", 1, 1),
        ("ringed", "false", 0),
        ("mass", "4e3", 4000),
        ("mass", np.float32(2), 2),
        ("mass", None, nan),
        ("day", "1970-01-02 12:00", 1.5 * DAY),
        ("day", np.datetime64("1970-01-02"), DAY),
        ("day", pd.Timestamp("1970-01-02"), DAY),
    ],
)
def test_one_value(name, value, expected):
    assert_array_equal(encode_value(SCHEMA[name], value), expected)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("species", "Gento", r"^Column 'species' has no level 'Gento'. Did you mean 'Gentoo'\?$"),
        ("mass", "heavy", "takes a number"),
        ("mass", [1, 2], "takes one value"),
        ("day", "soon", "takes a date"),
        ("day", "01/02/2024", "YYYY-MM-DD"),
    ],
)
def test_one_bad_value(name, value, message):
    with pytest.raises(SumprodError, match=message):
        encode_value(SCHEMA[name], value)


def test_levels_and_names_match_in_another_case():
    shouted = TABLE.assign(species=TABLE["species"].str.upper()).drop(columns="same")
    assert_array_equal(encode(shouted.rename(columns=str.title), SCHEMA), ENCODED)


def test_case_matters_where_it_alone_tells_two_apart():
    fitted = pd.DataFrame({"x": ["AA", "Aa", "b"], "X": [1.5, 2, 3]})
    with pytest.warns(SumprodWarning, match="both 'AA' and 'Aa'"):
        schema = infer_schema(fitted)
    matrix = encode(pd.DataFrame({"x": ["Aa", "aa", "B"]}), schema, optional=["X"])
    assert_array_equal(matrix, [[1, nan], [3, nan], [2, nan]])


def test_a_gap_among_percentages_is_filled_with_a_percentage():
    table = pd.DataFrame({"off": ["28%", None, "5.5%", "12%"]})
    filled = fill(table, infer_schema(table), np.full((4, 1), 0.07))
    assert filled["off"].tolist() == ["28%", "7%", "5.5%", "12%"]
