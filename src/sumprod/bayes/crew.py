"""Running chains side by side, with progress, until they end or one is interrupted."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from sumprod.cluster.client import current_client, spread
from sumprod.engine.blocks import map_blocks
from sumprod.queries.rows import Runner

Result = TypeVar("Result")
# Given a chain's number, its threads and what to call after each sweep.
Job = Callable[[int, int, Callable[[], None]], Result]


class _StoppedError(Exception):
    """Another chain failed, or the user pressed Ctrl-C."""


def spread_chains(job: Job[Result], n_sweeps: Sequence[int], runner: Runner) -> list[Result]:
    """As `run_chains`, but on the cluster if there is one, where a job can change nothing here."""
    if not current_client():
        return run_chains(job, n_sweeps, runner)
    found = spread(lambda index: job(index, 1, lambda: None), range(len(n_sweeps)), 1)
    runner.advance(1.0)
    return found


def chains_on_blocks(job: Job[Result], n_sweeps: Sequence[int], runner: Runner) -> list[Result]:
    """One chain after another, each with every thread, so that Ctrl-C is heard between blocks."""
    shares = [1 / len(n_sweeps) / n for n in n_sweeps]
    return [
        job(i, runner.workers, partial(runner.advance, share)) for i, share in enumerate(shares)
    ]


def run_chains(job: Job[Result], n_sweeps: Sequence[int], runner: Runner) -> list[Result]:
    """Chains get a thread each; threads left over share each sweep's rows."""
    stopping, workers = threading.Event(), max(runner.workers // max(len(n_sweeps), 1), 1)

    def run(index: int) -> Result | None:
        def swept() -> None:
            if stopping.is_set():
                raise _StoppedError
            runner.advance(1 / len(n_sweeps) / n_sweeps[index])

        try:
            return job(index, workers, swept)
        except _StoppedError:
            return None
        except BaseException:
            stopping.set()
            raise

    try:
        return map_blocks(run, range(len(n_sweeps)), runner.workers)  # type: ignore[arg-type]
    finally:
        stopping.set()
