import re
from html import unescape

import pytest

import sumprod
from sumprod.markup import Html
from sumprod.report import agreement, effort, grouping, predictions, relations
from tests.cafe import QUICK, cafe


@pytest.fixture(scope="session")
def table():
    return cafe()


@pytest.fixture(scope="session")
def model(table):
    return sumprod.BayesianSPN(**QUICK).fit(table)


@pytest.fixture
def words(tmp_path, monkeypatch):
    """Write a report and return its words. Drawing takes most of the time, so it is optional."""

    def words(model, table, drawn=False):
        with monkeypatch.context() as patch:
            for module in () if drawn else (agreement, effort, grouping, predictions, relations):
                patch.setattr(module, "picture", lambda _, __, *text: Html(f"<p>{text}</p>"))
            sumprod.write_report(model, table, tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text("utf-8")
        spaced = re.sub(r"</(td|th|p|li|h\d)>", " ", page.split("<body>")[1])
        return " ".join(unescape(re.sub(r"<[^>]*>", "", spaced)).split())

    return words
