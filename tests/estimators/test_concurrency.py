"""One model in many threads, and in a forked process."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sumprod
from sumprod import Between
from sumprod.table import batching, delimited
from sumprod.table.stream import open_table

N_THREADS = 8
QUERIES = [
    lambda model, rows, _: model.score_samples(rows),
    lambda model, rows, _: model.impute(rows)["weight"],
    lambda model, rows, _: model.outlier_scores(rows),
    lambda model, rows, _: model.sample(50, random_state=len(rows))["price"],
    lambda model, rows, _: model.distribution("price", given=rows).median(),
    lambda model, rows, _: model.probability({"items": Between(2, len(rows))}, interval=0.9),
    lambda model, _, files: model.score_samples(files[0]),
    lambda model, _, files: model.score_samples(files[1]),
]


@pytest.fixture(scope="module")
def folder(_shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    settings = {"effort": 0.1, "n_chains": 2, "n_sweeps": 6, "n_jobs": 2}
    sumprod.BayesianSPN(random_state=0, **settings).fit(_shop).save(folder / "model.spn")
    for suffix in ("csv", "parquet"):
        sumprod.write_table(_shop, folder / f"table.{suffix}")
    return folder


@pytest.fixture
def cold(folder, monkeypatch):
    """Return a model and two files on which nothing has been worked out yet."""
    monkeypatch.setattr(batching, "CHUNK_CELLS", 1600)
    monkeypatch.setattr(delimited, "HEAD_CHARACTERS", 1)
    return lambda: (
        sumprod.load(folder / "model.spn").set_params(n_jobs=2),
        [open_table(folder / f"table.{suffix}") for suffix in ("csv", "parquet")],
    )


def answers(model, rows, files):
    return np.concatenate([np.asarray(query(model, rows, files), float) for query in QUERIES])


def test_eight_threads_querying_one_model_give_right_answers(cold, gappy):
    tables = [gappy[:12], gappy[12:20]] * (N_THREADS // 2)
    alone, files = cold()
    expected = [answers(alone, rows, files) for rows in tables[:2]] * (N_THREADS // 2)
    (model, files), start = cold(), threading.Barrier(N_THREADS)

    def work(rows):
        found = []
        for query in QUERIES:
            start.wait(60)  # All threads meet each cache while it is empty.
            found.append(np.asarray(query(model, rows, files), float))
        return np.concatenate(found)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(2e-4)
    try:
        with ThreadPoolExecutor(N_THREADS) as pool:
            found = list(pool.map(work, tables))
    finally:
        sys.setswitchinterval(interval)
    for own, right in zip(found, expected, strict=True):
        assert_array_equal(own, right)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_query_after_fork_gives_right_answers(cold, gappy, tmp_path):
    model, files = cold()
    rows = gappy.sample(5000, replace=True, random_state=0)  # Enough to start the threads.
    expected = model.score_samples(rows), answers(model, gappy, files)
    model.impute(files[1], output=tmp_path / "parent.csv")
    begun = files[1].batches(10)
    next(begun)  # DuckDB is in the middle of a query when the process forks.

    def child():
        assert_array_equal(model.score_samples(rows), expected[0])
        assert_array_equal(answers(model, gappy, files), expected[1])
        model.impute(files[1].path, output=tmp_path / "child.csv")

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0
    assert (tmp_path / "child.csv").read_bytes() == (tmp_path / "parent.csv").read_bytes()
    assert sum(map(len, begun)) == 290
