import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import sumprod
from sumprod import LearnSPN, SafeSPNClassifier, SPNClassifier, SumprodError
from sumprod.toolkit.graphs import random_regions


@pytest.fixture(scope="module")
def model(new_orchard):
    table, y = new_orchard(200)
    return SafeSPNClassifier(random_state=0, n_jobs=1).fit(table, y.where(y.index < 60))


def reloaded(model, folder):
    model.save(folder / "model.spn")
    return sumprod.load(folder / "model.spn")


def test_a_loaded_model_has_the_same_answers_and_certificate(model, new_orchard, tmp_path):
    table, loaded = new_orchard(50, 1)[0], reloaded(model, tmp_path)
    for own, expected in [(loaded, model), (loaded.supervised_, model.supervised_)]:
        assert_array_equal(
            own.predict_joint_log_proba(table), expected.predict_joint_log_proba(table)
        )
        assert_array_equal(own.predict_proba(table), expected.predict_proba(table))
        assert (own.target_names_, own.get_params()) == (["fruit"], expected.get_params())
    assert (loaded.safety_margin_, loaded.best_iter_) == (model.safety_margin_, model.best_iter_)
    pd.testing.assert_frame_equal(loaded.trace_, model.trace_)
    assert not hasattr(loaded, "soft_labels_")


@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        (np.array([7, 200], np.uint8), {"leaves": "binomial"}),
        (np.array([False, True]), {"leaves": "gaussian"}),
        (np.array([-1.0, 2.0]), {"structure": random_regions(2, 1, 2)}),
        (np.array(["=1+1", "007"]), {"structure": LearnSPN("hsic")}),
    ],
)
def test_classes_keep_their_type(labels, settings, tmp_path):
    table = np.random.default_rng(0).poisson(3, (40, 2))
    model = SPNClassifier(max_iter=2, **settings).fit(table, np.tile(labels, 20))
    loaded = reloaded(model, tmp_path)
    assert_array_equal(loaded.classes_, np.sort(labels), strict=True)
    assert_array_equal(loaded.predict_proba(table), model.predict_proba(table))


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored, arrays: stored["labels"]["values"].pop(),
        lambda stored, arrays: stored["labels"].update(values=["a", "a", "b"]),
        lambda stored, arrays: stored["labels"].update(values=[[], {}, None]),
        lambda stored, arrays: stored["labels"].update(dtype="int8"),
        lambda stored, arrays: stored["labels"].update(dtype="V99999999999"),
        lambda stored, arrays: stored["labels"].update(target_names=[]),
        lambda stored, arrays: stored["classes"][1]["choices"].pop(),
        lambda stored, arrays: stored["classes"][0].clear(),
        lambda stored, arrays: stored["calibration"].update(temperature=0.0),
        lambda stored, arrays: stored["calibration"].update(bend=float("nan")),
        lambda stored, arrays: stored["calibration"]["offsets"].pop(),
        lambda stored, arrays: stored.pop("supervised"),
        lambda stored, arrays: stored["certificate"].update(margin="high"),
        lambda stored, arrays: stored["certificate"]["trace"].pop(),
        lambda stored, arrays: arrays.update({"classes/prior": np.array([0.5, 0.5, 0.5])}),
        lambda stored, arrays: arrays.update({"supervised/prior": np.array([0.0, 0.5, 0.5])}),
        lambda stored, arrays: arrays.update({"classes/2/right": arrays["classes/2/right"] + 99}),
    ],
)
def test_an_edited_file_is_refused(model, damage, tmp_path, monkeypatch):
    stored, arrays = model._pack()
    damage(stored, arrays)
    monkeypatch.setattr(model, "_pack", lambda: (stored, arrays))
    with pytest.raises(SumprodError, match="damaged"):
        reloaded(model, tmp_path)
