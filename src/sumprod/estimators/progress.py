"""A progress bar on standard error, for work that turns out to be long."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from sumprod.engine.blocks import n_workers
from sumprod.queries.rows import Runner

_PATIENCE_SECONDS = 1.0


class _Bar:
    def __init__(self, label: str) -> None:
        self._label, self._begun, self._lock = label, time.monotonic(), threading.Lock()
        self._done = 0.0
        self._shown: Any = None

    def advance(self, share: float) -> None:
        with self._lock:
            self._done += share
            if self._shown is None and time.monotonic() - self._begun > _PATIENCE_SECONDS:
                from rich.console import Console
                from rich.progress import Progress

                self._shown = Progress(
                    console=Console(stderr=True),
                    transient=sys.stderr.isatty(),
                    redirect_stdout=False,
                )
                self._shown.add_task(self._label, total=1.0)
                self._shown.start()
            if self._shown is not None:
                self._shown.update(self._shown.task_ids[0], completed=min(self._done, 1.0))

    def close(self) -> None:
        if self._shown is not None:
            self._shown.stop()


def running(
    label: str, n_jobs: int | None, progress: bool | None
) -> AbstractContextManager[Runner]:
    """With `progress` None, show a bar only to a person at a terminal or in a notebook."""
    if progress is None:
        progress = bool(sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
    return _with_bar(label, n_jobs) if progress else nullcontext(Runner(n_workers(n_jobs)))


@contextmanager
def _with_bar(label: str, n_jobs: int | None) -> Iterator[Runner]:
    bar = _Bar(label)
    try:
        yield Runner(n_workers(n_jobs), bar.advance)
    finally:
        bar.close()
