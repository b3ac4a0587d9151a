import errno
import os
import shutil
import subprocess
import sys

import pytest

import sumprod
from sumprod.cli.messages import with_flags


@pytest.fixture
def folder(penguins, model_file, tmp_path, monkeypatch):
    shutil.copy(penguins, tmp_path / "table.csv")
    shutil.copy(model_file, tmp_path / "model.spn")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit table.csv -o ./table.csv", "is an input"),
        ("impute model.spn table.csv -o table.csv", "is an input"),
        ("score model.spn table.csv -o link.csv", "is an input"),
        ("predict model.spn table.csv --target sex -o model.spn", "is an input"),
        ("sample model.spn -o model.spn", "is an input"),
        ("query model.spn sex -o model.spn", "is an input"),
        ("fit table.csv -o other.csv", "End it in .spn"),
        # The output is checked first: these inputs are never opened.
        ("fit absent.csv -o nowhere/model.spn", "There is no folder"),
        ("fit absent.csv -o .", "is a folder"),
        ("score absent.spn absent.csv -o out.json", "End its name in .csv"),
        ("fit absent.csv -o new.spn", "There is no file 'absent.csv'"),
        ("info absent.spn", "No such file or directory: 'absent.spn'"),
        ("score table.csv model.spn", "'table.csv' is not a sumprod model"),
        ("fit table.csv", "Missing option '-o'"),
        ("fitt", "No such command"),
        ("sample model.spn -n 0", "sumprod sample --help"),
        ("fit table.csv -o new.spn --type yeer=real", "Did you mean 'year'?"),
        ("cluster model.spn table.csv --groups 0", "--groups must"),
        ("fit table.csv -o new.spn --hidden 0", "--hidden must"),
        ("fit table.csv -o new.spn --type year", "lacks a kind"),
        ("fit table.csv -o new.spn --type species=binary", "another kind in --type"),
        ("fit table.csv -o new.spn --weights body_mass_g", "--weights must"),
        ("fit table.csv -o new.spn --weights sex", "not a number"),
        ("fit table.csv -o new.spn --decimal x", "--decimal must"),
        ("fit table.csv -o new.spn --encoding hex", "no encoding"),
        ("impute model.spn table.csv --draws 2 --most-probable", "Choose one"),
        ("predict model.spn table.csv --target sex --interval 90", "--interval must"),
    ],
)
def test_bad_input_is_one_line_and_changes_no_file(cli, folder, command, cause):
    (folder / "link.csv").symlink_to("table.csv")
    before = contents(folder)
    assert cause in cli(*command.split()).error()
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("day\n01/02/2024\n03/04/2024\n", "Give --day-first or --month-first,"),
        ("a;b\n1,234;x\n2,345;y\n", "--decimal '.' or --decimal ','"),
        ("a,a\n1,2\n3,4\n", "--no-header"),
        ("a,b\ncafé,2\nthé,4\n", "--encoding 'cp1252'"),
    ],
)
def test_messages_name_flags(cli, tmp_path, text, flag):
    (tmp_path / "table.csv").write_text(text, encoding="cp1252")
    assert flag in cli("fit", tmp_path / "table.csv", "-o", tmp_path / "model.spn").error()


def test_flags_replace_keywords_but_not_the_text_of_users():
    message = "The model's column 'n_sums' has 'sheet=1'. Lower n_sums, or give skip_rows=."
    assert with_flags(message).endswith(
        "'n_sums' has 'sheet=1'. Lower --sums, or give --skip-rows."
    )


@pytest.mark.parametrize(
    ("failure", "status", "line"),
    [
        (KeyboardInterrupt(), 130, "Interrupted."),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "error: No space left on device."),
        (MemoryError(), 1, "error: There is not enough memory."),
    ],
)
def test_a_failure_while_writing_keeps_the_old_output(
    cli, folder, monkeypatch, failure, status, line
):
    def fail(_):
        raise failure

    (folder / "out.csv").write_text("old")
    before = contents(folder)
    monkeypatch.setattr(os, "fsync", fail)
    outcome = cli("sample", "model.spn", "-o", "out.csv")
    assert (
        outcome.status == status and outcome.err.startswith(line) and outcome.err.count("\n") == 1
    )
    assert contents(folder) == before


def test_a_closed_pipe_ends_the_program_quietly(model_file):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "sumprod", "sample", model_file, "--jobs", "1"]
    finished = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (1, b"")


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "sumprod", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in finished.stdout
    imported = {line.split("|")[-1].strip() for line in finished.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "pandas", "duckdb", "rich"}


def test_version(cli):
    assert cli("--version") == (0, f"sumprod {sumprod.__version__}\n", "")
