import numpy as np
import pandas as pd
import pytest

from sumprod import SafeSPNClassifier, SPNClassifier, SumprodError, SumprodWarning, toolkit

DAYS = pd.DataFrame({"day": np.arange(60), "x": np.random.default_rng(0).normal(size=60)})


def test_a_counter_is_an_input_but_an_identifier_is_not():
    model = SPNClassifier(random_state=0).fit(DAYS.assign(id=np.arange(60)), DAYS["day"] >= 30)
    assert [column.name for column in model.schema_.modelled] == ["day", "x"]
    assert model.predict(DAYS.iloc[[3, 55]]).tolist() == [False, True]
    assert "Gaussian('day'" in toolkit.summary(model.circuits_[0])


def test_an_identifier_stays_one_under_weights_that_repeat_it():
    table = DAYS.assign(key=[f"k{day}" for day in range(60)])
    model = SPNClassifier(max_iter=1).fit(table, DAYS["day"] >= 30, np.arange(60) % 4)
    assert [column.name for column in model.schema_.modelled] == ["day", "x"]


def test_bins_are_classes():
    model = SPNClassifier(random_state=0).fit(DAYS, pd.cut(DAYS["day"], [-1, 29, 59]))
    assert model.predict(DAYS.iloc[[3, 55]]).tolist() == ["(-1, 29]", "(29, 59]"]


def test_an_identifier_as_target_is_pointed_out():
    with pytest.warns(SumprodWarning, match="identifier"):
        SPNClassifier(max_iter=1).fit(DAYS[:25], [f"name {day}" for day in range(25)])


@pytest.mark.parametrize(
    ("y", "cause"),
    [("x", "not a name"), ([0, -1] * 30, "unlabelled=None"), ([1, 2, 3, 4.5] * 15, "has 4.5")],
)
def test_bad_labels_are_explained(y, cause):
    with pytest.raises(SumprodError, match=cause):
        SafeSPNClassifier().fit(DAYS, y)
