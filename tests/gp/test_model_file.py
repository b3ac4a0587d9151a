import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sumprod
from sumprod import SumprodError

OTHERS = [
    {"weights": "posterior", "local_scale": False, "depth": 2, "kernel": ["se", "matern12"]},
    {"weights": "precision", "fine_tune": True, "kernel": "se"},
]


def test_a_loaded_model_answers_exactly_as_the_saved_one(flats, rents, tmp_path):
    rents.save(tmp_path / "model.spn")
    loaded, (table, rent) = sumprod.load(tmp_path / "model.spn"), flats
    assert_array_equal(*(m.log_predictive_density(table, rent) for m in (loaded, rents)))
    assert loaded.target_names_ == ["rent"] and loaded.get_params() == rents.get_params()
    assert loaded.experts_.equals(rents.experts_) and loaded.covariances_.equals(rents.covariances_)
    assert b"secret" not in (tmp_path / "model.spn").read_bytes()


@pytest.mark.parametrize("settings", OTHERS)
def test_other_settings_and_several_targets_are_saved(settings, fit, waves, tmp_path):
    X, y = waves(50)
    model = fit(X, np.c_[y, y**2], expert_size=20, n_sum_children=2, **settings)
    model.save(tmp_path / "model.spn")
    assert_array_equal(
        sumprod.load(tmp_path / "model.spn").predict(X, True), model.predict(X, True)
    )


def spoil(name, value, place=1):
    return lambda _, arrays: np.put(arrays[f"targets/0/{name}"], place, value)


def rewrite(*path, value):
    def edit(outline, _):
        for key in path[:-1]:
            outline = outline[key]
        outline[path[-1]] = value

    return edit


@pytest.mark.parametrize(
    "edit",
    [
        spoil("parent", 5),
        spoil("parent", -1),
        spoil("kind", 1, place=0),
        spoil("kind", 0, place=-1),
        spoil("column", 999),
        spoil("upper", -1e50, place=range(40)),
        spoil("upper", np.nan),
        spoil("choice", 99),
        spoil("kernels", 4),
        spoil("logs", -40.0),
        spoil("inputs", np.inf),
        spoil("counts", 0),
        spoil("scatter", -1),
        spoil("log_evidence", np.nan),
        rewrite("n_sites", value=10**12),
        rewrite("weights", value="uniform"),
        rewrite("name", value=[]),
        rewrite("blend", "floor", value=-1.0),
        rewrite("blend", "parameters", value=[0.0]),
        rewrite("target", "bend", value=0.0),
        rewrite("features", "slopes", value=[1.0]),
        rewrite("features", "readings", value=[]),
        rewrite("features", "readings", 3, "effects", value=[0.0]),
        rewrite("features", "readings", 2, "codes", value=[0, 1, 7]),
    ],
)
def test_a_forged_file_is_refused(edit, rents, tmp_path, monkeypatch):
    stored, arrays = rents._pack()
    arrays = {name: array.copy() for name, array in arrays.items()}
    edit(stored["targets"][0], arrays)
    monkeypatch.setattr(rents, "_pack", lambda: (stored, arrays))
    rents.save(tmp_path / "forged.spn")
    with pytest.raises(SumprodError, match="damaged or was edited"):
        sumprod.load(tmp_path / "forged.spn")
