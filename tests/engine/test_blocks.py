import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sumprod.engine.blocks import map_blocks, n_workers, split
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, impute, sample, score
from tests import builders

KINDS = ["category", "tips", "integer", "binary"]


def new_circuit():
    return builders.random_circuit("regions", KINDS, np.random.default_rng(0))


def answers(circuit, workers=1, n_rows=500):
    rng, runner = np.random.default_rng(1), Runner(workers)
    cells = builders.random_rows(KINDS, n_rows, rng, missing=0.3)
    drawn = sample(circuit, Evidence(cells), rng, runner)
    return np.c_[score(circuit, Evidence(cells), runner), impute(circuit, cells, runner), drawn]


@pytest.mark.parametrize("workers", [1, 3, 50])
def test_results_come_in_order_even_when_nested(workers):
    def row_sum(block):
        return sum(map_blocks(lambda x: x * block, range(4), workers))

    assert map_blocks(row_sum, range(20), workers) == list(range(0, 120, 6))
    assert map_blocks(row_sum, [], workers) == []


@pytest.mark.parametrize("in_caller", [False, True])
@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_in_any_thread_stops_the_rest(error, in_caller):
    caller, both_began, done = threading.current_thread(), threading.Barrier(2), []

    def task(block):
        if block < 2:
            both_began.wait(10)
        if (threading.current_thread() is caller) == in_caller:
            raise error
        time.sleep(0.01)
        done.append(block)

    with pytest.raises(error):
        map_blocks(task, range(1000), 2)
    assert 1 <= len(done) < 500


def test_split_and_n_workers():
    assert split(5, 2) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    assert (n_workers(3), n_workers(-10_000), n_workers(-1)) == (3, 1, n_workers(None))


def test_answers_do_not_depend_on_the_workers():
    circuit = new_circuit()
    assert_array_equal(answers(circuit, 3, 20000), answers(circuit, 1, 20000))


def test_eight_threads_share_one_fresh_circuit():
    expected, circuit = answers(new_circuit()), new_circuit()
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(answers, [circuit] * 8):
            assert_array_equal(found, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_query_after_fork():
    circuit = new_circuit()
    expected = answers(circuit, 2, 20000)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(answers, (circuit, 2, 20000)).get(60), expected)
