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
from sumprod.fitting.journal import Journal
from tests.large.conftest import MODELS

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


@pytest.mark.parametrize("change", ["one cell", "a setting"])
def test_another_fits_checkpoint_is_not_used(table, tmp_path, notes, change):
    notes.stop_at, other = 20, table.copy()
    with pytest.raises(KeyboardInterrupt):
        MODELS["trees"]().fit(table, checkpoint=tmp_path / "a")
    other.loc[4000, "weight"] += change == "one cell"
    model = MODELS["trees"](n_states=5 if change == "a setting" else None)
    with pytest.warns(SumprodWarning, match="starts afresh"):
        found = model.fit(other, checkpoint=tmp_path / "a").score(other)
    assert found == model.fit(other).score(other)


def test_a_file_that_is_no_checkpoint_is_left_alone(table, tmp_path):
    MODELS["em"]().fit(table).save(tmp_path / "model.spn")
    before = (tmp_path / "model.spn").read_bytes()
    with pytest.raises(SumprodError, match="not a checkpoint"):
        MODELS["em"]().fit(table, checkpoint=tmp_path / "model.spn")
    assert (tmp_path / "model.spn").read_bytes() == before


@pytest.mark.parametrize(
    "model",
    [
        BayesianSPN("tree", n_sweeps=10**6, n_chains=3, n_jobs=2, random_state=0),
        RandomSPN(max_iter=10**6, tol=0, n_jobs=2, random_state=0),
    ],
)
def test_ctrl_c_leaves_what_was_learned(model, table, tmp_path, notes):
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
