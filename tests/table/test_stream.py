import gzip
import os
import signal
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

from sumprod.errors import SumprodError, SumprodWarning
from sumprod.table import batching, database, delimited, witnesses
from sumprod.table.infer import infer_schema
from sumprod.table.read import read_table
from sumprod.table.stream import is_path, open_table
from tests.table.test_read import CLEAN, SAME, spell


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    """Make every file span several chunks, and keep so few first rows that traits must decide."""
    monkeypatch.setattr(batching, "CHUNK_CELLS", 150)
    monkeypatch.setattr(witnesses, "HEAD_ROWS", 1)


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            pl.DataFrame(content).write_parquet(path, row_group_size=1000)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def assert_streams_as(expected, path, n_rows=32, **options):
    table = open_table(path, **options)
    batches = list(table.batches(n_rows))
    assert (table.names, table.n_rows) == (list(expected.columns), len(expected))
    assert len(batches) == max(1, -(-len(expected) // n_rows))
    for start, batch in zip(range(0, 2**62, n_rows), batches, strict=False):
        assert_frame_equal(batch, expected.iloc[start : start + n_rows], check_exact=True)
        assert batch.attrs == expected.attrs
    return table


@pytest.mark.parametrize("variant", [name for name in SAME if not name.startswith("gap ")])
def test_variants_stream_as_the_clean_file(save, monkeypatch, variant):
    monkeypatch.setattr(delimited, "HEAD_CHARACTERS", 1)
    assert_streams_as(CLEAN, save(SAME[variant]))


# Each column's usual cell, and two cells that come in different chunks.
LATE = [
    ("1", "2", "2.5"),
    ("1", "2", "many"),
    ("1", "2", "007"),
    ("1", "2", ""),
    ("1", "2", "unknown"),
    ("1", "2", "-200"),
    ("1", "-200", "9007199254740993"),
    ("1", "2", "18446744073709551615"),
    ("1", "-2", "18446744073709551615"),
    ("1", "1e3", "9007199254740993"),
    ("1.234", "2", "1,5"),
    ("1,234", "2", "1.5"),
    ("1,234", "1.5", "1,5"),
    ("", "", "3"),
    ("", "-", "NA"),
    ("true", "false", ""),
    ("true", "false", "maybe"),
    ("NA", "NA", "DE"),
    ("NA", "DE", "Stone"),
    ("NA", "USA", "DE"),
    ("01/02/2024", "03/02/2024", "25/02/2024"),
    ("01/02/2024", "03/02/2024", "02/25/2024"),
    ("01/02/2024", "25/02/2024", "02/25/2024"),
    ("2024-01-02", "2024-01-03", "2024-13-45"),
    ("2024-01-02", "2024-01-03", "2024-01-03 10:00:00"),
    ("2024-01-02 10:00+01:00", "2024-01-03 10:00+01:00", "2024-07-03 10:00+02:00"),
]


@pytest.mark.parametrize("options", [{}, {"missing": -200}, {"verbatim": True}])
def test_late_cells_decide_every_batch(save, monkeypatch, either_size, options):
    monkeypatch.setattr(batching, "CHUNK_CELLS", 30 * len(LATE))
    cells = pd.DataFrame([[usual for usual, _, _ in LATE]] * 100).add_prefix("c")
    cells.iloc[55], cells.iloc[95] = [early for _, early, _ in LATE], [late for *_, late in LATE]
    path = save(cells.to_csv(index=False))
    assert_streams_as(read_table(path, **options), path, **options)


def test_levels_of_a_schema_stay_text(save):
    schema = infer_schema(read_table(save("country,code\nNA,007\nDE,12\nFR,A\n")))
    path = save("country,code\n" + "NA,12\n" * 100)
    assert_streams_as(pd.DataFrame({"country": ["NA"] * 100, "code": "12"}), path, schema=schema)


@pytest.mark.parametrize(
    "text",
    [
        spell() + "Lee, Bo,2024-05-05,1,2,3\n",
        spell() + 'Al,"2024-05-05\n1,2\n',
        "a,b\n" + "01/01/2024,1\n" * 90 + "01/02/2024,1\n",
        "a;b\n" + "1;x\n" * 90 + "1.234;x\n",
        "\n\n",
        spell().encode() + "é,,,,\n".encode("cp1252"),
        gzip.compress(spell().encode())[:-30],
    ],
    ids=range(7),
)
def test_faults_are_those_of_read_table_and_come_before_any_batch(save, either_size, text):
    path = save(text, "table.csv.gz" if text[:2] == b"\x1f\x8b" else "table.csv")
    with pytest.raises(SumprodError) as whole:
        read_table(path)
    with pytest.raises(SumprodError) as streamed:
        next(open_table(path).batches(5))
    assert str(streamed.value) == str(whole.value)


def test_rows_left_out_are_reported_once(save, either_size):
    text = spell().replace("\n", "\n,,EUR,pieces,\n", 1) + "Total,,99,1,\n\nSource: a survey\n"
    with pytest.warns(SumprodWarning) as caught:
        list(assert_streams_as(CLEAN, save(text)).batches(7))
    assert [str(w.message).split(": ")[1][:20] for w in caught] == [
        "left out line 2, whi",
        "left out the footer ",
    ]


def test_other_forms_of_text(save, either_size):
    assert_streams_as(CLEAN, save(gzip.compress(spell().encode()), "table.csv.gz"))
    assert_streams_as(CLEAN, save(spell().encode("utf-16")), encoding="utf-16")
    assert_streams_as(pd.concat([CLEAN, CLEAN], ignore_index=True), save(spell() * 2))
    assert_streams_as(pd.DataFrame({"a": [1, np.nan] * 99 + [2]}), save("a\n" + "1\n\n" * 99 + "2"))
    assert_streams_as(read_table(save("a,b\n")), save("a,b\n"))


def test_a_wide_file(save, monkeypatch, either_size):
    monkeypatch.setattr(batching, "CHUNK_CELLS", 2000)
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 66)).round(2)).add_prefix("x")
    table = pd.concat([numbers, CLEAN], axis=1)
    assert_streams_as(table, save(table.to_csv(index=False)))


def test_a_pipe_can_be_read_twice(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[spell().encode()], daemon=True).start()
    assert_frame_equal(next(assert_streams_as(CLEAN, pipe).batches(80)), CLEAN)


def test_a_file_that_has_changed_is_refused(save):
    table = assert_streams_as(CLEAN, save(spell()))
    save(spell() * 2)
    with pytest.raises(SumprodError, match="has changed"):
        next(table.batches())


@pytest.mark.parametrize("missing", [(), [-200, "x"]])
def test_parquet_dtypes_do_not_depend_on_the_batch(save, missing):
    def late(usual, last):
        return [usual] * 4999 + [last]

    columns = {
        "count": late(1, None),
        "coded": late(1, -200),
        "account": late(2**60 + 1, -200),
        "flag": late(True, None),
        "note": pl.Series(late(None, "x")),
        "nothing": pl.Series(late(None, None), dtype=pl.String),
        "day": pl.Series(late(None, 3), dtype=pl.Int32).cast(pl.Date),
        "x": pl.Series(late(0.5, -200.0), dtype=pl.Float32),
    }
    path = save(columns, "table.parquet")
    whole = read_table(path, missing=missing)
    assert_streams_as(whole, path, 1500, missing=missing)
    assert whole["account"][0] == 2**60 + 1
    assert whole[["coded", "account", "x"]].isna().sum().tolist() == [1 if missing else 0] * 3


def test_a_folder_of_text_is_one_table(save, tmp_path):
    save("n,day\n1,01/02/2024\n2,01/02/2024\n", "t/part-2.csv")
    save(gzip.compress(b"day;n\n25/02/2024;2,5\n"), "t/part-10.csv.gz")
    save("n,day\n", "t/part-1.csv")
    for name in ("_SUCCESS", ".part-0.csv", "_temporary/part-0.csv"):
        save("other\n1\n", f"t/{name}")
    days = pd.to_datetime(["2024-02-01", "2024-02-01", "2024-02-25"]).as_unit("us")
    expected = pd.DataFrame({"n": [1, 2, 2.5], "day": days})
    assert_streams_as(expected, tmp_path / "t", 2)
    assert_frame_equal(read_table(tmp_path / "t"), expected)

    save("n,day\n007,01/02/2024\n", "t/part-11.csv")
    save("Notes", "t/README.txt")
    with pytest.warns(SumprodWarning, match="left out 'README.txt'"):
        assert read_table(tmp_path / "t")["n"].tolist() == ["1", "2", "2,5", "007"]


def test_a_folder_of_parquet_with_partitions(save, tmp_path):
    save({"a": [1, 2], "b": [None, None]}, "t/year=9/city=S%C3%A3o/0.parquet")
    save({"b": ["x"], "a": [2.5]}, "t/year=10/city=__HIVE_DEFAULT_PARTITION__/0.parquet")
    expected = pd.DataFrame(
        {"a": [1, 2, 2.5], "b": [None, None, "x"], "year": [9, 9, 10], "city": ["São", "São", None]}
    )
    assert_streams_as(expected, tmp_path / "t", 2)
    assert_frame_equal(read_table(tmp_path / "t"), expected)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"1.csv": "a,b\n1,2\n", "2.csv": "a,c\n1,2\n"}, r"1.csv has columns that .*2.csv.*'b'"),
        ({"1.pq": {"a": [1]}, "2.pq": {"a": [1], "b": [2]}}, r"2.pq has columns that .*1.pq.*'b'"),
        ({"1.pq": {"a": [1]}, "2.pq": {"a": ["x"]}}, "'a' is BIGINT in .* and VARCHAR in"),
        ({"1.pq": {"a": [1]}, "2.pq": "a\n1\n"}, "2.pq is not readable"),
        ({"1.pq": {"a": [1]}, "2.csv": "a\n1\n"}, "both Parquet and text"),
        ({"k=1/1.csv": "a\n1\n", "2.csv": "a\n1\n"}, "lacks: 'k'"),
        ({"_SUCCESS": ""}, "has no .csv"),
    ],
)
def test_files_that_disagree(save, tmp_path, files, message):
    for name, content in files.items():
        save(content, f"t/{name}")
    with pytest.raises(SumprodError, match=message):
        next(open_table(tmp_path / "t").batches())


def test_ctrl_c_inside_duckdb_is_still_ctrl_c(heeds_ctrl_c):
    with pytest.raises(KeyboardInterrupt), database.connection() as connection:
        connection.execute("SET threads = 1")  # DuckDB may not look up while another has the task.
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        connection.execute("SELECT sum(hash(range)) FROM range(1_000_000_000)").fetchall()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seperator": ";"}, "Did you mean 'separator'"),
        ({"skip_rows": "2"}, "skip_rows must be a whole number"),
        ({"day_first": "no"}, "day_first must be True or False"),
    ],
)
def test_bad_options_are_named(save, options, message):
    with pytest.raises(SumprodError, match=message):
        open_table(save(spell()), **options)


def test_paths_are_told_from_tables(save):
    path = save(spell())
    assert all(map(is_path, (path, str(path), open_table(path))))
    assert not any(map(is_path, (CLEAN, np.ones((1, 1)), [["a.csv"]])))
