"""The manual's examples run, in order, and the README's stays as short as it says."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", "docs/fitting.md", "docs/large-tables.md"])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples(page):
        exec(example, names)
    assert names["model"].score(names["table"]) > -100


def test_the_whole_job_takes_at_most_eight_lines():
    (example,) = examples("README.md")
    lines = [line for line in example.splitlines() if line and "import " not in line]
    assert len(lines) <= 8


def test_demo_fills_in_the_sexes():
    demo = [sys.executable, ROOT / "examples" / "penguins.py"]
    shown = subprocess.run(demo, capture_output=True, text=True, check=True).stdout
    filled = shown.split("with the gap filled:")[1].split("The chance")[0]
    assert len(re.findall(r"\b(?:FE)?MALE\b", filled)) == 9
