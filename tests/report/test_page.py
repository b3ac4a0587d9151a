"""The page is inert and self-contained, and its file is written safely."""

import os
import shutil
import subprocess
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import image

import sumprod
from sumprod.cli.main import execute

SCRIPT, IMAGE = "<script>document.title='run'</script>", '"><img src=x onerror=alert(1)> $^$ 東京'
TAGS = "html head meta title style body main section h1 h2 h3 p b a code ul li div details summary"
TAGS += " table thead tbody tr th td figure figcaption img"
FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking"
FLAGS += " disable-component-update disable-sync"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def require_inert(self):
        assert {tag for tag, _ in self.elements} <= set(TAGS.split())
        for _, attributes in self.elements:
            assert not any(name.startswith("on") for name in attributes)
            assert attributes.get("src", "data:").startswith("data:")
            assert attributes.get("href", "#").startswith("#")
        assert IMAGE in self.texts and any(SCRIPT in text for text in self.texts)


@pytest.fixture(scope="module")
def files(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    model, rows, page = folder / "model.spn", folder / "<i>.csv", folder / "report.html"
    if os.name == "nt":
        rows = folder / "rows.csv"
    hostile = pd.DataFrame({"shop": table["shop"].replace("kiosk", SCRIPT), IMAGE: table["weight"]})
    hostile.to_csv(rows, index=False)
    sumprod.BayesianSPN(effort=0.1, random_state=0, n_jobs=1).fit(hostile).save(model)
    assert execute(["report", str(model), str(rows), "-o", str(page), "--jobs", "1"]) == 0
    return model, rows, page


def test_table_text_stays_text_in_the_page_and_in_its_pictures(files):
    page = Page(files[2].read_text("utf-8"))
    page.require_inert()
    sources = [own["src"] for tag, own in page.elements if tag == "img"]
    assert len(sources) == 7 and files[2].stat().st_size < 400_000
    for source in sources:
        for element in ElementTree.fromstring(b64decode(source.split(",")[1])).iter():
            assert not element.tag.endswith("script")
            links = [link for name, link in element.attrib.items() if name.endswith("href")]
            assert all(link.startswith(("#", "data:")) for link in links)


@pytest.mark.skipif(not shutil.which("chromium"), reason="There is no chromium on PATH.")
def test_chromium_shows_the_pictures_and_runs_nothing(files, tmp_path):
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    flags = [*FLAGS.split(), f"user-data-dir={tmp_path / 'profile'}", *["no-sandbox"] * is_root]
    flags += ["dump-dom", f"screenshot={tmp_path / 'shot.png'}", "window-size=1000,1400"]
    command = ["chromium", *(f"--{flag}" for flag in flags), files[2].as_uri()]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    Page(shown).require_inert()
    assert "<title>What the model found" in shown
    pixels = image.imread(tmp_path / "shot.png")[..., :3] * 255
    assert np.all(abs(pixels - [0xC3, 0xC9, 0xD0]) < 1, axis=-1).sum() > 10_000  # the data's bars


@pytest.mark.parametrize("output", ["model", "table", "link.html", "other.spn", "no/such.html"])
def test_inputs_and_wrong_places_are_refused(files, output, tmp_path, capsys):
    model, rows, _ = files
    (tmp_path / "link.html").symlink_to(rows)
    before = model.read_bytes(), rows.read_bytes()
    path = {"model": model, "table": rows}.get(output, tmp_path / output)
    assert execute(["report", str(model), str(rows), "-o", str(path)]) == 1
    assert len(capsys.readouterr().err.splitlines()) == 1
    with pytest.raises((sumprod.SumprodError, FileNotFoundError)):
        sumprod.write_report(sumprod.load(model), rows, path)
    assert (model.read_bytes(), rows.read_bytes()) == before


def test_a_full_disk_leaves_the_old_report(words, model, table, tmp_path, monkeypatch):
    def fail(path, text, **_):
        path.write_bytes(text[:50].encode())
        raise OSError("full")

    (tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(Path, "write_text", fail)
    with pytest.raises(OSError, match="full"):
        words(model, table)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_tables_with_nothing_in_them_are_refused(words, model, table):
    with pytest.raises(sumprod.SumprodError, match="no rows"):
        words(model, table.head(0))
    with pytest.raises(sumprod.SumprodError, match="is empty"):
        words(model, pd.DataFrame(np.nan, range(3), table.columns))
