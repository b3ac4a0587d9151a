"""Every page's examples run, in order, and give what the page says that they do."""

import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from matplotlib import pyplot

import sumprod

ROOT = Path(__file__).parent.parent


def examples(page):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def fits(ran):
    return ran.model.score(ran.table) > -100


# Each is given the page's variables, what it `printed` and the files that it has `written`.
RESULTS = {
    "README.md": fits,
    "docs/circuits.md": lambda ran: (
        ran.trained.score(ran.table) > ran.model.score(ran.table)
        and "The Sum at root.children[1].children[3] is not deterministic" in ran.printed
    ),
    "docs/classification.md": lambda ran: ran.gain >= ran.model.safety_margin_ > 0,
    "docs/fitting.md": fits,
    "docs/groups.md": lambda ran: len(set(ran.labels)) > 1,
    "docs/index.md": lambda ran: ran.filled.notna().all(axis=None) and 0.2 < ran.heavy < 0.5,
    "docs/infinite-mixture.md": lambda ran: len(set(ran.labels)) > 1,
    "docs/infinite-trees.md": lambda ran: (
        0.6 < ran.model.probability({"species": "Gentoo"}, {"island": "Biscoe"}) < 0.85
    ),
    "docs/large-tables.md": fits,
    "docs/learnspn.md": lambda ran: ran.model.depth_ > 0,
    "docs/maths.md": lambda ran: ran.late == pytest.approx(ran.by_hand),
    "docs/model-file.md": lambda ran: ran.loaded.score(ran.table) == ran.model.score(ran.table),
    "docs/models.md": lambda ran: ran.scores[0] > ran.scores[1] > -100,
    "docs/odd-rows.md": lambda ran: ran.odd_cells[0] == "flipper_length_mm" and ran.flags[0] == -1,
    "docs/pictures.md": lambda ran: ran.written == {"mass.png", "report.html"},
    "docs/queries.md": lambda ran: 0 < ran.lower < ran.estimate < ran.upper < 1,
    "docs/regression.md": lambda ran: ((ran.low < ran.mean) & (ran.mean < ran.high)).all(),
    "docs/tables.md": lambda ran: (
        ran.table["ozone"].mean() == 8.75 / 4 and ran.model.schema_["grade"].kind == "ordinal"
    ),
}
PAGES = [path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md")]


@pytest.mark.parametrize("page", sorted({*RESULTS, *filter(examples, PAGES)}))
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    assert page in RESULTS, "Add a check of this page's results."
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    names = {}
    try:
        exec("\n".join(examples(page)), names)
    finally:
        pyplot.close("all")
    written = {path.name for path in tmp_path.iterdir()}
    assert RESULTS[page](SimpleNamespace(**names, printed=capsys.readouterr().out, written=written))


def test_the_reference_has_every_public_name():
    text = "".join(page.read_text("utf-8") for page in (ROOT / "docs" / "api").glob("*.md"))
    listed = re.findall(r"^::: sumprod\.(\S+)", text, re.MULTILINE)
    assert {*sumprod.__all__, "plot", "toolkit"} <= set(listed)


def test_the_whole_job_takes_at_most_eight_lines():
    example = examples("README.md")[0]
    lines = [line for line in example.splitlines() if line and "import " not in line]
    assert len(lines) <= 8


def test_demo_fills_in_the_sexes():
    demo = [sys.executable, ROOT / "examples" / "penguins.py"]
    shown = subprocess.run(demo, capture_output=True, text=True, check=True).stdout
    filled = shown.split("with the gap filled:")[1].split("The chance")[0]
    assert len(re.findall(r"\b(?:FE)?MALE\b", filled)) == 9
