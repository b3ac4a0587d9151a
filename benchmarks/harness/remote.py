"""Calling the functions of `benchmarks.peers` in another environment, one at a time."""

import os
import pickle
import select
import subprocess
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any, Self

from benchmarks.harness.timing import Outcome
from benchmarks.peers import THREADS

IMPORT_SECONDS = 120
THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "POLARS_MAX_THREADS",
)


class PeerError(Exception):
    """A peer raised an error, or its process died."""


class Peers:
    """A worker process that lasts until a call fails or runs out of time."""

    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._worker: subprocess.Popen[bytes] | None = None
        self.versions: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def call(self, name: str, *arguments: Any) -> Outcome:
        """Run `module.function` of `benchmarks.peers`. The seconds leave out imports."""
        if self._options.only:
            return Outcome(failure="skipped")
        try:
            self.versions.add(self._ask((name, arguments), IMPORT_SECONDS))
            return Outcome(*self._ask("go", self._options.timeout))
        except TimeoutError:
            failure = f"over {self._options.timeout:g} s"
        except (PeerError, EOFError, BrokenPipeError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            failure = "failed"
        self._stop()
        return Outcome(failure=failure)

    def _ask(self, request: object, seconds: float) -> Any:
        self._worker = worker = self._worker or self._start()
        pickle.dump(request, worker.stdin)
        worker.stdin.flush()
        if not select.select([worker.stdout], [], [], seconds)[0]:
            raise TimeoutError
        status, answer = pickle.load(worker.stdout)
        if status == "failed":
            raise PeerError(answer)
        return answer

    def _start(self) -> subprocess.Popen[bytes]:
        environment = os.environ | dict.fromkeys(THREAD_LIMITS, str(THREADS))
        environment["PYTHONPATH"] = str(Path(__file__).parents[2])
        return subprocess.Popen(
            [self._options.peers, "-m", "benchmarks.peers"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
        )

    def _stop(self) -> None:
        if self._worker:
            self._worker.kill()
            self._worker.communicate()
            self._worker = None
