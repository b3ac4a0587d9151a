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
from sumprod.table.write import write_table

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
