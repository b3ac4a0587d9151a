import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

from sumprod.errors import SumprodError
from sumprod.table.decode import fill
from sumprod.table.encode import encode
from sumprod.table.infer import infer_schema
from sumprod.table.read import read_table
from sumprod.table.stream import open_table
from sumprod.table.write import write_batches, write_table

TEXTS = ["=1+1", "+cmd", "@SUM(A1)", "<script>alert(1)</script>", 'a "b",\nc']
TABLE = pd.DataFrame(
    {
        'the "text", it\'s': TEXTS,
        "code": ["007", "012", None, "130", "007"],
        "mass": [3750.0, np.nan, 3800, 1, 2],
        "x": [0.25, 2.0, np.nan, -1e-146, 1e22],
        "account": [9007199254740993, 2, 3, 4, 5],
        "ok": pd.array([True, None, False, True, True]),
        "day": pd.to_datetime(["2024-01-02", None, *["2024-03-04"] * 3]).as_unit("us"),
        "time": pd.date_range("2024-01-02 03:04:05", periods=5, tz="UTC", unit="us"),
    }
)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "tsv.gz", "parquet", "xlsx"])
def test_round_trip(tmp_path, suffix):
    write_table(TABLE, tmp_path / f"t.{suffix}")
    table = read_table(tmp_path / f"t.{suffix}")
    assert_frame_equal(table.drop(columns="time"), TABLE.drop(columns="time"), check_exact=True)
    assert table["time"].tolist() == TABLE["time"].tolist()
    assert [path.name for path in tmp_path.iterdir()] == [f"t.{suffix}"]


def test_csv_on_standard_output(capsys):
    write_table(TABLE[["mass", "x", "day"]][:2].set_axis(["a", "A", "day"], axis=1), None)
    assert capsys.readouterr().out == "a,A,day\n3750,0.25,2024-01-02\n,2,\n"
    write_table(pl.DataFrame({"a": [1, None], "b": ["x", "y"]}), None)
    assert capsys.readouterr().out == "a,b\n1,x\n,y\n"
    write_table(TABLE[["mass", "code"]][:0], None)
    assert capsys.readouterr().out == "mass,code\n"


def test_text_is_never_a_formula(tmp_path):
    write_table(pd.DataFrame({"=name": TEXTS}), tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(t, "s") for t in ["=name", *TEXTS]]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "t.xlsx").write_text("old")
    with pytest.raises(SumprodError, match="control character"):
        write_table(pd.DataFrame({"a": ["\x01"]}), tmp_path / "t.xlsx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(SumprodError, match="End its name in"):
        write_table(TABLE, tmp_path / "t.pdf")


def test_filling_a_file_keeps_every_observed_cell_as_spelled(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(
        "id;x;n;day;ok\n007;1,50;1.200;25/01/2024;TRUE\n008;-200;?;;\n"
        "009;2,25;3;01/02/2024;FALSE\n010;3,0;4;03/02/2024;TRUE\n"
    )
    schema = infer_schema(read_table(path, missing=-200), {"id": "ignore"})
    text = read_table(path, missing=-200, verbatim=True)
    values = encode(text, schema)
    values[1] = values[2]
    write_table(fill(text, schema, values), path)
    assert path.read_text() == (
        'id,x,n,day,ok\n007,"1,50",1.200,25/01/2024,TRUE\n008,"2,25",3,01/02/2024,FALSE\n'
        '009,"2,25",3,01/02/2024,FALSE\n010,"3,0",4,03/02/2024,TRUE\n'
    )


WITHOUT_OPTIONAL_LIBRARIES = """
import sys
from dataclasses import replace
sys.modules.update(pyarrow=None, polars=None)
import pandas as pd
from sumprod.table import decode, encode, infer, read, write

table = pd.DataFrame({"a": ["x", None, "y", "z"] * 20_000, "b": [1.5, 2, None, 4] * 20_000})
for name in ("t.csv", "t.parquet"):
    write.write_table(table, name)
    pd.testing.assert_frame_equal(read.read_table(name), table)
schema = infer.infer_schema(table)
for library in ("polars", "arrow"):
    rows = decode.new_table(replace(schema, library=library), encode.encode(table, schema))
    pd.testing.assert_frame_equal(rows, table)
"""


def test_pyarrow_and_polars_are_optional(tmp_path):
    subprocess.run([sys.executable, "-c", WITHOUT_OPTIONAL_LIBRARIES], cwd=tmp_path, check=True)


def in_batches(table, size):
    return (table.iloc[start : start + size] for start in range(0, len(table), size))


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "parquet", "xlsx"])
def test_a_file_does_not_depend_on_its_batches(tmp_path, suffix):
    table = TABLE.assign(
        late=pd.to_datetime(["2024-01-02 10:30"] + ["2024-01-02 00:00"] * 4).as_unit("us"),
        small=np.float32([123456792, -0.0, 1, 2, 0.1]),
        mixed=pd.Series([True, False, 2.5, None, "x"], dtype=object),
        sparse=pd.Series([None, None, None, None, 7], dtype=object),
    )
    whole, batched = tmp_path / f"whole.{suffix}", tmp_path / f"batched.{suffix}"
    write_table(table, whole)
    for size in (1, 2):
        write_batches(in_batches(table, size), batched)
        assert_frame_equal(read_table(batched), read_table(whole), check_exact=True)
        assert suffix in ("parquet", "xlsx") or batched.read_bytes() == whole.read_bytes()
    assert len(list(tmp_path.iterdir())) == 2


def test_a_time_after_a_batch_of_dates_is_kept(tmp_path):
    times = pd.to_datetime(["2024-01-02 00:00", "2024-01-02 10:30"]).as_unit("us")
    write_batches(in_batches(table := pd.DataFrame({"t": times}), 1), tmp_path / "t.csv")
    assert_frame_equal(read_table(tmp_path / "t.csv"), table)


def test_parquet_columns_are_never_renamed(tmp_path):
    with pytest.raises(SumprodError, match="'a' and 'A' differ only in case"):
        write_table(pd.DataFrame({"a": [1], "A": [2]}), tmp_path / "t.parquet")


def test_the_home_folder_is_found_as_in_reading(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_table(TABLE, "~/t.csv")
    with pytest.raises(SumprodError, match="is an input"):
        write_table(open_table("~/t.csv"), "~/t.csv")


def test_a_later_batch_may_need_a_wider_type(tmp_path):
    batches = [pd.DataFrame({"n": np.int8([1])}), pd.DataFrame({"n": [300.5]})]
    write_batches(batches, tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet")["n"].tolist() == [1, 300.5]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_ctrl_c_between_batches_leaves_the_old_file(tmp_path, suffix):
    def interrupted():
        yield from in_batches(TABLE[["x"]], 1)
        raise KeyboardInterrupt

    (tmp_path / f"t.{suffix}").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_batches(interrupted(), tmp_path / f"t.{suffix}")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_open_table_is_converted_but_never_over_itself(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    write_table(TABLE, folder / "0.csv")
    write_table(open_table(folder), tmp_path / "t.parquet")
    assert_frame_equal(read_table(tmp_path / "t.parquet"), read_table(folder / "0.csv"))
    for source, output in ((folder, "1.csv"), (folder, "0.csv"), (folder / "0.csv", "0.csv")):
        with pytest.raises(SumprodError, match="input"):
            write_table(open_table(source), folder / output)
