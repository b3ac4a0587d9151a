import csv
import gzip
import io
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from sumprod.errors import SumprodError, SumprodWarning
from sumprod.table import delimited
from sumprod.table.infer import infer_schema
from sumprod.table.read import read_table

HEADER = ["name", "day", "price", "count", "code"]
CLEAN = pd.DataFrame(
    {
        "name": ["Zoë", "Lee, Bo", 'the "Al"', "#4"] * 20,
        "day": pd.date_range("2024-01-01", periods=80).as_unit("us"),
        "price": [1234.5, -2.25, np.nan, 0.125] * 20,
        "count": np.arange(80) * 100,
        "code": ["007", "012", "130", "007"] * 20,
    }
)


def spell(separator=",", number="{}".format, day="%Y-%m-%d", gap="", header=HEADER, **form):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, **{"lineterminator": "\n", **form})
    writer.writerows([header] if header else [])
    for name, when, price, count, code in CLEAN.itertuples(index=False):
        price = gap if np.isnan(price) else number(price)
        writer.writerow([name, when.strftime(day), price, number(count), code])
    return text.getvalue()


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


SAME = {
    "clean": spell(),
    "tabs": spell("\t"),
    "bars": spell("|"),
    "all quoted": spell(quoting=csv.QUOTE_ALL),
    "windows": "\ufeff" + spell(lineterminator="\r\n"),
    "mixed line ends": spell().replace("\n", "\r\n", 60),
    "no last line end": spell().rstrip(),
    "decimal commas": spell(";", lambda number: str(number).replace(".", ",")),
    "german thousands": spell(";", german, "%d.%m.%Y"),
    "english thousands": spell(number="{:,}".format),
    "french thousands": spell(";", lambda number: german(number).replace(".", "\u202f")),
    "currency": spell(number="${:,}".format),
    "day first": spell(day="%d/%m/%Y"),
    "month first": spell(day="%m/%d/%y"),
    "month names": spell(day="%d-%b-%Y"),
    "long dates": spell(day="%B %d, %Y"),
    "twelve-hour clock": spell(day="%m/%d/%Y %I:%M %p"),
    "space after separator": spell(";", gap="?").replace(";", "; "),
    "titles": "Sales, by day\n\nExported 2024\n" + spell(),
    "padded titles": "Sales,,,,\nBy:,Al,,,\n,,,,\n" + spell(),
    "separator hint": "sep=;\n" + spell(";"),
    "empty rows": spell().replace("130\n", "130\n,,,,\n\n") + ",,,,\n",
    "blank lines": spell().replace("130\n", "130\n  \n"),
    "empty columns": spell().replace("\n", ",,\n"),
    "separator ends rows": spell(lineterminator=",\n").replace(",\n", "\n", 1),
    **{f"gap {gap}": spell(gap=gap) for gap in ("?", "NA", "NaN", "n/a", "null", "-", "#N/A")},
}


@pytest.mark.parametrize("variant", SAME)
def test_variants_read_as_the_clean_file(read, either_size, variant):
    assert_frame_equal(read(SAME[variant]), CLEAN)


@pytest.mark.parametrize("variant", ["clean", "titles", "decimal commas", "empty rows", "gap NA"])
def test_large_regular_files_are_not_read_row_by_row(read, monkeypatch, variant):
    monkeypatch.setattr(delimited, "HEAD_CHARACTERS", 1)
    monkeypatch.setattr(delimited, "columns_of", None)
    assert_frame_equal(read(SAME[variant]), CLEAN)


def test_gzip_and_joined_files(read, either_size):
    assert_frame_equal(read(gzip.compress(spell().encode())), CLEAN)
    assert_frame_equal(read(spell() * 2), pd.concat([CLEAN, CLEAN], ignore_index=True))
    with pytest.raises(SumprodError, match="damaged gzip"):
        read(gzip.compress(spell().encode())[:-30])


def test_columns_without_a_header_are_numbered(read, either_size):
    assert_frame_equal(read(spell(header=None)), CLEAN.set_axis(range(5), axis=1))
    assert_frame_equal(read(spell(header=range(5))), CLEAN.set_axis(range(5), axis=1))


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        ("country,2019,2020\nChad,1,2\nPeru,3,4\n", ["country", "2019", "2020"], 2),
        ("a,b\nx,y\nx,z\n", ["a", "b"], 2),
        ("x,y\nx,y\nw,y\n", [0, 1], 3),
        ("0,1\n1,1\n0,0\n", [0, 1], 3),
        ("0,1\n1.5,1\n0.5,0\n", [0, 1], 2),
        (",a\n0,x\n1,y\n", ["Unnamed: 0", "a"], 2),
        ("Al,,\nBo,1,2\nCy,3,4\n", [0, 1, 2], 3),
        ("a  b c\n1  2 3\n4 50 6\n", ["a", "b", "c"], 2),
        ("price\n1,5\n2,25\n", ["price"], 2),
        ("a\n1\n\n2\n", ["a"], 3),
        ("a,b\nNA,NA\n1,2\n", ["a", "b"], 2),
    ],
)
def test_header_and_rows_are_found(read, text, names, n_rows):
    table = read(text)
    assert (list(table.columns), len(table)) == (names, n_rows)


def test_options_override_what_is_found(read):
    assert list(read("5,7\n1,2\n", header=True).columns) == ["5", "7"]
    assert list(read("x,y\na,b\n1,2\n", skip_rows=1).columns) == ["a", "b"]
    assert list(read("a:b\n1:2\n", separator=":").columns) == ["a", "b"]
    assert_frame_equal(read(spell().encode("cp1252"), encoding="cp1252"), CLEAN)


@pytest.mark.parametrize(
    ("late", "expected"),
    [
        ("007", "007"),
        ("1_000", "1_000"),
        ("+442071234567", "+442071234567"),
        ("many", "many"),
        ("2.5", 2.5),
        ('"1,234"', 1234),
        ("9007199254740993", 9007199254740993),
        ("18446744073709551615", 18446744073709551615),
        ("123456789012345678901234567", "123456789012345678901234567"),
    ],
)
def test_a_late_cell_decides_its_column(read, either_size, late, expected):
    table = read("a,b\n" + "1,x\n" * 70 + f"{late},y\n")
    assert table["a"].tolist()[-1] == expected


def test_big_integers_keep_their_digits_beside_gaps(read):
    assert read("a,b\n9007199254740993,x\n,y\n")["a"].tolist() == [9007199254740993, pd.NA]


def test_words_for_missing_can_be_levels(read):
    table = read("country,sex,veneer,x\nNA,MALE,None,None\nDE,NA,Stone,2\nFR,FEMALE,NA,3\n")
    assert table["country"].tolist() == ["NA", "DE", "FR"]
    assert table["veneer"][0] == "None"
    assert table.isna().sum().tolist() == [0, 1, 1, 1]


def test_schema_keeps_the_levels_of_a_small_batch(read):
    schema = infer_schema(read("country,code\nNA,007\nDE,12\nFR,A\n"))
    assert read("country,code\nNA,12\n", schema=schema).iloc[0].tolist() == ["NA", "12"]


def test_further_spellings_of_missing(read, either_size):
    table = read("a;b;c\n" + "-200,0;-200;refused\n1,5;3;x\n" * 40, missing=[-200, "refused"])
    assert table.iloc[0].isna().all()
    assert table.iloc[1].tolist() == [1.5, 3, "x"]
    assert read("a\n-200\n3\n", missing=np.int64(-200))["a"].isna().tolist() == [True, False]


def test_ambiguous_dates_need_an_option_or_another_column(read):
    text = "day,x\n01/02/2024,1\n03/04/2024,2\n"
    with pytest.raises(SumprodError, match=r"'day' has '01/02/2024'.*day_first=True"):
        read(text)
    assert read(text, day_first=True)["day"][0] == datetime(2024, 2, 1)
    assert read(text, day_first=False)["day"][0] == datetime(2024, 1, 2)
    assert read("a,b\n01/02/2024,25/02/2024\n")["a"][0] == datetime(2024, 2, 1)


@pytest.mark.parametrize("text", ["a;b\n1.234;x\n", "a\tb\n1,234\tx\n"])
def test_ambiguous_numbers_need_an_option(read, either_size, text):
    text += text.split("\n", 1)[1] * 70
    with pytest.raises(SumprodError, match=r"'a' has '1.234'.*decimal="):
        read(text)
    assert {read(text, decimal=mark)["a"][0] for mark in ".,"} == {1.234, 1234}


def test_other_spellings_of_numbers(read):
    table = read('a,b\n(3.50),1.2.10\n12%,10.0.0.1\n−4,10.20.300\n"12,34,567",2.0.1\n1e-146,3\n')
    assert_array_equal(table["a"], [-3.5, 0.12, -4, 1234567, 1e-146])
    assert table["b"][2] == "10.20.300"


def test_time_zones(read):
    table = read(
        "one,many\n2024-01-01T10:00:00+02:00,2024-01-01 10:00+01:00\n"
        "2024-07-01T10:00:00+02:00,2024-07-01 10:00+02:00\n"
    )
    assert str(table["one"][0]) == "2024-01-01 10:00:00+02:00"
    assert str(table["many"][1]) == "2024-07-01 08:00:00+00:00"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (spell() + "Total,,99,1,\n", "footer from line 82"),
        (spell() + "\nSource: a survey\n", "footer from line 83"),
        (spell().replace("\n", "\n,,EUR,pieces,\n", 1), "line 2, which looks like units"),
    ],
    ids=["total", "note", "units"],
)
def test_rows_left_out_are_reported(read, either_size, text, message):
    with pytest.warns(SumprodWarning, match=message):
        assert_frame_equal(read(text), CLEAN)


def test_short_rows_are_kept_and_reported(read, either_size):
    with pytest.warns(SumprodWarning, match="first on line 82"):
        assert len(read(spell() + "Al,2024-05-05\n")) == 81


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (spell() + "Lee, Bo,2024-05-05,1,2,3\n", "line 82 has 6 cells"),
        ("a,b\n1,2\n3,4,5\n6,7,8\n9,1\n", "line 3 has 3 cells"),
        ("a,b\n" + "1,x\n" * 70 + '2,"y\n3,z\n', "quote opened on line 72"),
        ("a,b\n" + "1,x\n" * 70 + '2,"y\n3,"z\n4,w\n', "quote opened on line 72"),
        ("a,a\n1,2\n", "two columns are named 'a'"),
        ("\n\n", "is empty"),
        (spell().encode("cp1252"), "encoding='cp1252'"),
        (spell().encode("utf-16"), "encoding="),
    ],
    ids=range(8),
)
def test_faults_name_their_cause(read, either_size, text, message):
    with pytest.raises(SumprodError, match=message):
        read(text)


def test_a_path_is_one_local_file(tmp_path, either_size):
    (tmp_path / "a1'x.csv").write_text("other\n1\n")
    (tmp_path / "a[1]'*.csv").write_text(spell(), encoding="utf-8")
    assert_frame_equal(read_table(tmp_path / "a[1]'*.csv"), CLEAN)
    with pytest.raises(SumprodError, match="no file"):
        read_table(tmp_path / "*.csv")


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the survey"])
    sheet = book.create_sheet("Data")
    for row in (["Title"], [], ["zip", "x", "day"], [7, 1.5, datetime(2024, 1, 2)], [12, "n/a"]):
        sheet.append(row)
    sheet["A4"].number_format = sheet["A5"].number_format = "000"
    book.save(tmp_path / "book.xlsx")
    with pytest.warns(SumprodWarning, match="read sheet 'Data'"):
        table = read_table(tmp_path / "book.xlsx")
    assert table.iloc[0].tolist() == ["007", 1.5, datetime(2024, 1, 2)]
    assert table.iloc[1, 1:].isna().all()
    with pytest.raises(SumprodError, match="Did you mean 'Data'"):
        read_table(tmp_path / "book.xlsx", sheet="Date")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_damaged_files(tmp_path, suffix):
    (tmp_path / f"t.{suffix}").write_text("a,b\n1,2\n")
    with pytest.raises(SumprodError, match="readable"):
        read_table(tmp_path / f"t.{suffix}")


def test_wide_files(read, either_size):
    values = np.random.default_rng(0).normal(size=(3000, 70)).round(2)
    table = pd.concat(
        [
            pd.DataFrame(values).add_prefix("x"),
            CLEAN.sample(3000, replace=True, random_state=0, ignore_index=True),
        ],
        axis=1,
    )
    table["x3"] = ["1"] * 2999 + ["007"]
    assert_frame_equal(read(table.to_csv(index=False)), table)
