import json

import pytest

from sumprod.errors import SumprodError
from sumprod.table.schema import Column, Schema

SCHEMA = Schema(
    (
        Column("name", "ignore", note="identifier"),
        Column("size", "ordinal", ("S", "M", "L"), dtype="ordered"),
        Column(7, "category", (True, 2, 2.5, "2")),
        Column("when", "datetime", zone="Europe/Vienna", step="D", day_first=False),
    ),
    "polars",
)


def test_columns_are_found_by_name():
    assert [SCHEMA.position(name) for name in ("size", 7, "7", "when")] == [0, 1, 1, 2]
    with pytest.raises(SumprodError, match="Did you mean 'size'"):
        SCHEMA["Sise"]
    with pytest.raises(SumprodError, match=r"set aside \(identifier\).*column_types"):
        SCHEMA.position("name")


def test_printing():
    schema = SCHEMA.with_notes({"when": "a\x1bnote", "name": "long"})
    assert repr(schema).splitlines() == [
        "column  kind      details",
        "name    ignore    identifier; long",
        "size    ordinal   S < M < L",
        "7       category  True, 2, 2.5, 2",
        "when    datetime  Europe/Vienna; 'a\\x1bnote'",
    ]
    assert schema.to_frame().loc["size", "levels"] == ("S", "M", "L")


def test_json_keeps_every_type():
    loaded = Schema.from_json(json.loads(json.dumps(SCHEMA.to_json())))
    assert repr(loaded.columns) == repr(SCHEMA.columns)
    assert loaded == SCHEMA


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("name", "name"),
        ("name", True),
        ("name", ["size"]),
        ("kind", "binary"),
        ("kind", "real"),
        ("kind", {}),
        ("levels", "SML"),
        ("levels", []),
        ("levels", ["S", "S"]),
        ("levels", [["S"]]),
        ("levels", [float("nan")]),
        ("dtype", "O,O"),
        ("zone", "../nowhere"),
        ("zone", "Europe"),
        ("step", "1ns"),
        ("decimal", []),
        ("day_first", 1),
        ("unknown", 1),
    ],
)
def test_an_edited_column_is_refused(field, value):
    stored = SCHEMA.to_json()
    stored["columns"][1][field] = value
    with pytest.raises(SumprodError, match="damaged"):
        Schema.from_json(stored)


@pytest.mark.parametrize(
    "stored",
    [None, {}, {"library": [], "columns": []}, {"library": "numpy", "columns": [3]}],
)
def test_other_json_is_refused(stored):
    with pytest.raises(SumprodError, match="damaged"):
        Schema.from_json(stored)
