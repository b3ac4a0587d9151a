import pandas as pd
import pytest
from sklearn import config_context

from sumprod import LearnSPN
from sumprod.estimators.display import distribution_html, groups_html, percent, range_text
from sumprod.estimators.groups import find_groups

EVIL = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def rows(table):
    return pd.DataFrame({"<b>": table["shop"].replace("kiosk", EVIL), "weight": table["weight"]})


def test_models_schemas_and_answers_escape_the_table(rows):
    model = LearnSPN(column_types={"<b>": "category"}, n_jobs=1).fit(rows)
    pages = [
        model._repr_mimebundle_()["text/html"],
        model.schema_._repr_html_(),
        distribution_html(model.distribution("<b>")),
        groups_html(find_groups(model, rows, 3, 0)),
    ]
    for page in pages:
        assert "&lt;script&gt;" in page and "&lt;b&gt;" in page and "<script" not in page
        assert "tex2jax_ignore" in page


def test_an_unfitted_model_and_the_text_setting_stay_with_scikit_learn(model):
    assert "sk-" in LearnSPN()._repr_html_()
    assert "7 columns, with 1 more set aside" in model._repr_html_()
    with config_context(display="text"):
        assert model._repr_mimebundle_() == {"text/plain": repr(model)}


def test_a_number_shows_its_quantiles(model, table):
    items = model.distribution("items")
    assert f">{items.quantile(0.95)}</td></tr>" in distribution_html(items)
    assert distribution_html(model.distribution("items", given=table)) is None


def test_a_range_keeps_the_digits_that_tell_its_ends_apart():
    ranges = [(0.0031234, 15000.5), (1000.00012345, 1000.0003), (3, 3.0), (0.0, 23.514)]
    expected = ["0.00312 to 15000", "1000.000123 to 1000.0003", "3", "0 to 23.5"]
    assert [range_text(*ends) for ends in ranges] == expected


def test_only_none_and_all_are_0_and_100_percent():
    shown = [percent(share) for share in (0, 1e-9, 0.004, 0.5, 0.996, 0.99999, 1)]
    assert shown == ["0%", "<0.1%", "0.4%", "50%", "99.6%", ">99.9%", "100%"]
