"""A model that a release saved opens, whole, in every later release.

If one of these fails, the change has altered the format. Undo it, or follow "Changing the format"
in docs/model-file.md. Never write a released file again.
"""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sumprod
from sumprod.estimators.model import Model
from sumprod.storage.archive import VERSION, write_archive
from tests.storage.forging import unpacked
from tests.storage.specimens import RELEASED, SPECIMENS, answers, read_rows

FILES = sorted(RELEASED.glob("*/*.spn"))
CURRENT = RELEASED / str(VERSION)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_model_gives_its_recorded_answers(path):
    model = sumprod.load(path)
    found = answers(model, read_rows(path.parent))
    for name, recorded in json.loads(path.with_suffix(".json").read_text()).items():
        if np.asarray(recorded).dtype.kind == "f":  # Classifiers answer in single precision.
            assert_allclose(found[name], recorded, rtol=1e-5 if name == "chances" else 1e-7)
        else:
            assert found[name] == recorded


def test_every_kind_of_model_has_a_file_in_the_current_format():
    public = [getattr(sumprod, name) for name in sumprod.__all__]
    kinds = {kind.__name__ for kind in public if isinstance(kind, type) and issubclass(kind, Model)}
    assert {unpacked(CURRENT / f"{name}.spn")[0]["model"] for name in SPECIMENS} == kinds


@pytest.mark.parametrize("name", SPECIMENS)
def test_what_is_written_changes_only_with_the_version(name, tmp_path):
    """Nothing is lost on the way, and nothing is added that this version's readers would refuse."""
    sumprod.load(CURRENT / f"{name}.spn").save(tmp_path / "again.spn")
    (old, old_arrays), (new, arrays) = map(
        unpacked, [CURRENT / f"{name}.spn", tmp_path / "again.spn"]
    )
    new["release"] = old["release"]
    new["parameters"] = {key: new["parameters"][key] for key in old["parameters"]}
    assert json.dumps(new, sort_keys=True, indent=0) == json.dumps(old, sort_keys=True, indent=0)
    assert arrays.keys() == old_arrays.keys()
    for member, array in arrays.items():
        assert_array_equal(array, old_arrays[member], strict=True)


def test_a_parameter_or_a_field_that_is_newer_than_the_file_takes_its_default(tmp_path):
    content, arrays = unpacked(CURRENT / "bayesian-tree.spn")
    del content["parameters"]["n_chains"], content["fit"]["posterior"]["given"]
    write_archive(tmp_path / "older.spn", content, arrays)
    model, rows = sumprod.load(tmp_path / "older.spn"), read_rows(CURRENT)
    assert model.n_chains is sumprod.BayesianSPN().n_chains
    assert model.score(rows) == sumprod.load(CURRENT / "bayesian-tree.spn").score(rows)
