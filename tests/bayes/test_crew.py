import threading
import time

import pytest

from sumprod.bayes.crew import run_chains
from sumprod.queries.rows import Runner


@pytest.mark.parametrize(("workers", "each"), [(1, 1), (2, 1), (7, 2)])
def test_results_come_in_order_and_progress_adds_up(workers, each):
    n_sweeps, progress = [3, 1, 5], []

    def job(index, own_workers, swept):
        for _ in range(n_sweeps[index]):
            swept()
        return index, own_workers

    found = run_chains(job, n_sweeps, Runner(workers, progress.append))
    assert found == [(index, each) for index in range(3)]
    assert sum(progress) == pytest.approx(1)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("in_main_thread", [True, False])
def test_a_failing_chain_stops_the_others(error, in_main_thread):
    both_running, started, finished = threading.Barrier(2, timeout=60), [], []

    def job(index, workers, swept):
        started.append(index)
        if index < 2:
            both_running.wait()
        if (threading.current_thread() is threading.main_thread()) == in_main_thread:
            raise error
        for _ in range(10_000):
            time.sleep(0.001)
            swept()
        finished.append(index)

    with pytest.raises(error):
        run_chains(job, [10_000] * 4, Runner(2))
    assert len(started) >= 2
    assert not finished
