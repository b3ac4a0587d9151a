import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sumprod
from sumprod import SumprodError
from sumprod.estimators.loading import save
from sumprod.storage import archive
from sumprod.toolkit import Poisson
from tests.storage.forging import spoil, spoil_json, unpacked
from tests.storage.specimens import RELEASED, SPECIMENS, answers, read_rows


def refusal(path):
    with pytest.raises(SumprodError) as caught:
        sumprod.load(path)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_a_file_cut_short_is_refused(saved, tmp_path):
    whole = saved.read_bytes()
    for length in (0, 3, 100, len(whole) // 2, len(whole) - 70, len(whole) - 1):
        (tmp_path / "cut.spn").write_bytes(whole[:length])
        assert "cut.spn" in refusal(tmp_path / "cut.spn")


def test_other_files_are_refused_and_not_executed(tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "executed").touch, ()

    (tmp_path / "pickle").write_bytes(pickle.dumps(Marker()))
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    np.savez(tmp_path / "arrays.npz", x=[1])
    for name in ("pickle", "table.csv", "arrays.npz"):
        assert "not a sumprod model" in refusal(tmp_path / name)
    assert not (tmp_path / "executed").exists()


def test_a_newer_file_asks_for_an_upgrade(saved, forge, tmp_path, monkeypatch):
    assert "Upgrade" in refusal(forge(lambda content, _: content.update(model="read_table")))
    newer = forge(lambda content, _: content["parameters"].update(speed=1))
    assert "the parameter 'speed', which this version does not have. Upgrade" in refusal(newer)
    model = sumprod.load(saved)
    with monkeypatch.context() as patch:
        patch.setattr(archive, "VERSION", archive.VERSION + 1)
        save(model, tmp_path / "newer.spn")
    assert "Upgrade" in refusal(tmp_path / "newer.spn")


def test_an_edit_with_a_zip_tool_is_noticed(saved, tmp_path):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "edited.spn", "w") as new:
        new.comment = old.comment
        for member in old.infolist():
            new.writestr(member, old.read(member).replace(b"Graz", b"Gras"))
    assert "edited (its checksum)" in refusal(tmp_path / "edited.spn")


def test_a_zip_bomb_is_not_unpacked(forge, monkeypatch):
    bomb = forge(lambda _, arrays: arrays.update({"draws/0/counts": np.zeros(2**22)}))
    tracemalloc.start()
    try:
        assert "the size of draws/0/counts" in refusal(bomb)
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()
    monkeypatch.setattr(archive, "MAX_BYTES", 2**24)
    assert "over the limit" in refusal(bomb)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_header_of_endless_brackets_is_refused(tmp_path, compression):
    with zipfile.ZipFile(tmp_path / "deep.spn", "w", compression) as zipped:
        zipped.writestr(archive.HEADER, "[" * 10**6)
    assert "damaged" in refusal(tmp_path / "deep.spn")


@pytest.mark.parametrize(
    ("name", "index", "value", "cause"),
    [
        ("graphs/0/children", 0, 99, "a number in"),
        ("graphs/0/children", 0, 1, "the tree"),
        ("graphs/0/n_children", 0, 3, "the partitions"),
        ("graphs/0/width", -1, 2, "the widths"),
        ("graphs/0/width", 0, 4, "the widths"),
        ("scopes/0/column", 0, -1, "a number in"),
        ("scopes/0/column", slice(2), 0, "the columns of"),
        ("scopes/0/region", 0, 3, "the order"),
        ("draws/0/counts", 0, -1, "a number in"),
        ("draws/0/tallies", 0, np.nan, "a number in"),
        ("draws/0/tallies", 0, -1, "the tallies"),
        ("draws/0/concentration", 0, 0, "a number in"),
        ("draws/0/log_tuning", 0, np.inf, "a number in"),
    ],
)
def test_a_wrong_number_is_named(forge, name, index, value, cause):
    def edit(_, arrays):
        arrays[name][index] = value

    assert cause in refusal(forge(edit))


def test_flipped_bits_never_change_an_answer(saved, table, tmp_path):
    rng, whole = np.random.default_rng(0), np.frombuffer(saved.read_bytes(), np.uint8)
    scores = sumprod.load(saved).score_samples(table[:3])
    for position in rng.integers(len(whole), size=100):
        flipped = whole.copy()
        flipped[position] ^= 1 << int(rng.integers(8))
        flipped.tofile(tmp_path / "flipped.spn")
        try:
            model = sumprod.load(tmp_path / "flipped.spn")
        except SumprodError:
            continue
        assert_array_equal(model.score_samples(table[:3]), scores)


def ask(model, rows):
    found = answers(model, rows)
    for name in ("scores", "mean", "std", "chances"):
        assert not np.isnan(found.get(name, 0)).any()
    if hasattr(model, "sample"):
        model.sample(4, random_state=0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SPECIMENS)
def test_fuzzed_files_are_refused_or_work(name, tmp_path):
    folder, path = RELEASED / str(archive.VERSION), tmp_path / "forged.spn"
    rows, rng, n_refused = read_rows(folder)[:6], np.random.default_rng(list(name.encode())), 0
    for _ in range(20):
        content, arrays = unpacked(folder / f"{name}.spn")
        print(spoil(content["fit"], arrays, rng))
        archive.write_archive(path, content, arrays)
        try:
            ask(sumprod.load(path), rows)
        except SumprodError as error:
            assert "\n" not in str(error)
            n_refused += 1
    assert n_refused >= 5


@pytest.mark.filterwarnings("ignore")
def test_a_fuzzed_heading_or_schema_is_refused_or_works(forge, table):
    rng, n_refused, n_files = np.random.default_rng(0), 0, 60

    def edit(content, _):
        fit = content.pop("fit")
        print(spoil_json(content, rng))
        content["fit"] = fit

    for _ in range(n_files):
        try:
            assert not np.isnan(sumprod.load(forge(edit)).score_samples(table[:3])).any()
        except SumprodError:
            n_refused += 1
    assert 0 < n_refused < n_files


def test_a_poisson_too_large_to_query_is_refused(tmp_path):
    sumprod.SPN.from_nodes(Poisson("k", 10**5)).save(tmp_path / "model.spn")
    assert sumprod.load(tmp_path / "model.spn").mean()["k"] == pytest.approx(10**5)
    content, arrays = unpacked(tmp_path / "model.spn")
    arrays["network/parameters"][0] = np.log(10**9)
    archive.write_archive(tmp_path / "model.spn", content, arrays)
    assert "the leaves" in refusal(tmp_path / "model.spn")


def test_a_stored_n_jobs_that_is_no_number_is_named(forge, table):
    model = sumprod.load(forge(lambda content, _: content["parameters"].update(n_jobs="all")))
    with pytest.raises(SumprodError, match="n_jobs must be"):
        model.score(table)
