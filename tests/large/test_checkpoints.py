import errno
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sumprod import BayesianSPN, RandomSPN, SumprodError, SumprodWarning
from sumprod.cli.main import execute
from sumprod.estimators import checkpointing
from sumprod.fitting import epochs, journal
from sumprod.fitting.journal import Journal
from sumprod.storage.archive import CHECKPOINT, write_archive
from tests.large.conftest import MODELS
from tests.storage.forging import unpacked

KILLED = """
import os, signal, sys
from sumprod.fitting import journal
from tests.large.conftest import MODELS, sorted_table

save, saves = journal.Journal.save, []
def save_then_die(self):
    saves.append(save(self))
    if len(saves) == 30:
        os.kill(os.getpid(), signal.SIGKILL)
journal.Journal.save, journal.SECONDS_BETWEEN_SAVES, journal._WORK_TO_SAVING = save_then_die, 0, 0
MODELS["trees"]().fit(sorted_table(5000), checkpoint=sys.argv[1])
"""


@pytest.fixture
def notes(monkeypatch):
    """Counts the pieces of work done, and presses Ctrl-C after `stop_at` of them."""
    note = Journal.note

    def counted(self, entries):
        note(self, entries)
        counted.n += 1
        if counted.n == counted.stop_at:
            raise KeyboardInterrupt

    counted.n, counted.stop_at = 0, None
    monkeypatch.setattr(Journal, "note", counted)
    return counted


@pytest.mark.parametrize("share", [0.3, 0.6, 0.95])
def test_a_resumed_fit_is_the_same_and_repeats_no_work(
    new_model, table, scores, tmp_path, notes, share
):
    path = tmp_path / "fit.checkpoint"
    new_model().fit(table, checkpoint=path)
    assert not path.exists()
    n_pieces, notes.n, notes.stop_at = notes.n, 0, max(int(share * notes.n), 1)
    with pytest.raises(KeyboardInterrupt):
        new_model().fit(table, checkpoint=path)
    resumed = new_model(n_jobs=1).fit(table, checkpoint=path)
    assert_array_equal(resumed.score_samples(table[::50]), scores)
    assert notes.n == n_pieces and not path.exists()


def test_a_killed_fit_resumes(table, tmp_path, notes):
    path, root = tmp_path / "fit.checkpoint", Path(__file__).parents[2]
    assert subprocess.run([sys.executable, "-c", KILLED, path], cwd=root).returncode == -9
    resumed = MODELS["trees"]().fit(table, checkpoint=path)
    n_left, notes.n = notes.n, 0
    whole = MODELS["trees"]().fit(table, checkpoint=path)
    assert_array_equal(resumed.score_samples(table), whole.score_samples(table))
    assert n_left == notes.n - 30


def test_a_fit_with_no_seed_resumes(table, tmp_path, notes):
    notes.stop_at = 20
    with pytest.raises(KeyboardInterrupt):
        MODELS["regions"](random_state=None).fit(table, checkpoint=tmp_path / "a")
    (tmp_path / "b").write_bytes((tmp_path / "a").read_bytes())
    a, b = (MODELS["regions"](random_state=None).fit(table, checkpoint=tmp_path / n) for n in "ab")
    assert a.score(table) == b.score(table)


@pytest.mark.parametrize("change", ["one cell", "one weighted cell", "a setting"])
def test_another_fits_checkpoint_is_not_used(table, tmp_path, notes, change):
    notes.stop_at, other = 20, table.copy()
    weights = np.full(len(table), 2.0) if "weighted" in change else None
    with pytest.raises(KeyboardInterrupt):
        MODELS["trees"]().fit(table, None, weights, checkpoint=tmp_path / "a")
    other.loc[4000, "weight"] += "cell" in change
    model = MODELS["trees"](n_states=5 if change == "a setting" else None)
    with pytest.warns(SumprodWarning, match="starts afresh"):
        found = model.fit(other, None, weights, checkpoint=tmp_path / "a").score(other)
    assert found == model.fit(other, None, weights).score(other)


def test_a_file_that_is_no_checkpoint_is_left_alone(table, tmp_path):
    MODELS["em"]().fit(table).save(tmp_path / "model.spn")
    before = (tmp_path / "model.spn").read_bytes()
    with pytest.raises(SumprodError, match="not a checkpoint"):
        MODELS["em"]().fit(table, checkpoint=tmp_path / "model.spn")
    assert (tmp_path / "model.spn").read_bytes() == before


@pytest.mark.parametrize(
    "model",
    [
        BayesianSPN("tree", n_sweeps=10**4, n_chains=3, n_jobs=2, random_state=0),
        RandomSPN(max_iter=10**4, tol=0, n_jobs=2, random_state=0),
    ],
)
def test_ctrl_c_leaves_what_was_learned(model, table, tmp_path, notes, heeds_ctrl_c):
    def press():
        while notes.n < 60:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(table, checkpoint=tmp_path / "a")
    assert (tmp_path / "a").exists()
    assert model.probability({"shop": "mall"}, given={"weight": 20}) > 0.9
    assert np.isfinite(model.score_samples(table)).all()


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def press_ctrl_c(*_):
    raise KeyboardInterrupt


def test_a_save_that_fails_does_not_end_the_fit(table, tmp_path, monkeypatch, notes):
    monkeypatch.setattr(journal, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(checkpointing, "write_checkpoint", full_disk)
    with pytest.warns(SumprodWarning, match="No space left") as caught:
        model = MODELS["em"]().fit(table, checkpoint=tmp_path / "a")
    assert len(caught) == 1 and model.score(table) == MODELS["em"]().fit(table).score(table)
    notes.stop_at = notes.n + 2
    with pytest.raises(KeyboardInterrupt), pytest.warns(SumprodWarning, match="No space left"):
        model.fit(table, checkpoint=tmp_path / "a")


def test_a_checkpoint_must_be_a_plain_file(table, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe", True):
        with pytest.raises(SumprodError, match="file"):
            MODELS["em"]().fit(table, checkpoint=path)


@pytest.mark.parametrize("damage", ["cut short", "an array"])
def test_a_damaged_checkpoint_is_refused_with_its_cure(table, tmp_path, notes, damage):
    path, notes.stop_at = tmp_path / "a", 3
    with pytest.raises(KeyboardInterrupt):
        MODELS["em"]().fit(table, checkpoint=path)
    content = path.read_bytes()
    at = content.index(b"entries/0/state 0") + 40
    path.write_bytes(content[:at] + (b"?" * 8 + content[at + 8 :]) * (damage == "an array"))
    with pytest.raises(SumprodError, match=r"damaged\. Delete it"):
        MODELS["em"]().fit(table, checkpoint=path)


def in_facts(key, edit):
    def edit_entries(content, _):
        for entry in content["entries"]:
            if key in entry["facts"]:
                entry["facts"][key] = edit(entry["facts"][key])

    return edit_entries


def with_a_row_more(content, _):
    content["states"]["domains"][0]["counts"][0] += 1


@pytest.mark.parametrize(
    ("name", "edits"),
    [
        ("trees", [with_a_row_more, in_facts("rng", lambda old: old | {"state": {}})]),
        (
            "mixture",
            [
                in_facts("mixture", lambda old: [old[0], 1e12, *old[2:]]),
                in_facts("mixture", lambda old: [*old[:3], 2**40, *old[4:]]),
                in_facts("mixture", lambda old: [[np.nan] * len(old[0]), *old[1:]]),
            ],
        ),
        (
            "em",
            [
                in_facts("weight", lambda _: np.nan),
                in_facts("trace", lambda _: ["high"]),
                in_facts("n_batches", lambda _: -1),
                lambda _, arrays: arrays["entries/0/state 0"].fill(np.inf),
                lambda content, _: content["entries"][0]["arrays"].pop(0),
            ],
        ),
    ],
)
def test_a_checkpoint_with_impossible_facts_is_refused(table, tmp_path, notes, name, edits):
    path, forged, notes.stop_at = tmp_path / "a", tmp_path / "b", 3
    with pytest.raises(KeyboardInterrupt):
        MODELS[name]().fit(table[::10], checkpoint=path)
    for edit in edits:
        content, arrays = unpacked(path)
        edit(content, arrays)
        write_archive(forged, content, arrays, CHECKPOINT)
        with pytest.raises(SumprodError, match=r"damaged\. Delete it"):
            MODELS[name]().fit(table[::10], checkpoint=forged)


def test_ctrl_c_in_the_last_epoch_keeps_the_others(table, monkeypatch):
    last_epoch, pressed = epochs._last_epoch, map(press_ctrl_c, [0])
    monkeypatch.setattr(epochs, "_last_epoch", lambda a, b, _, c: last_epoch(a, b, pressed, c))
    model = MODELS["em"](block_rows=None)
    with pytest.raises(KeyboardInterrupt):
        model.fit(table)
    assert model.n_iter_ == 3


def test_the_command_keeps_its_checkpoint_until_the_model_is_saved(table, tmp_path, monkeypatch):
    """The output is a link to a file elsewhere, as a redirected /dev/stdout is."""
    table[::10].to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "link").symlink_to(tmp_path / "m.spn")
    line = ["fit", str(tmp_path / "rows.csv"), "-o", str(tmp_path / "link"), "--model", "random"]
    line += ["--set", "max_iter=2"]
    monkeypatch.setattr(journal, "SECONDS_BETWEEN_SAVES", 0)
    with monkeypatch.context() as patch:
        patch.setattr(RandomSPN, "save", full_disk)
        assert execute(line) == 1 and (tmp_path / "m.spn.checkpoint").exists()
    assert execute(line) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "m.spn", "rows.csv"]
