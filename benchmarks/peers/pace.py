"""The timings of one circuit, made in the same way for every library."""

import time
from collections.abc import Callable
from typing import NamedTuple

BATCHES = (256, 1024, 4096)
N_SAMPLES = 10_000
_ENOUGH_SECONDS = 0.4


class Shape(NamedTuple):
    depth: int
    n_repetitions: int
    n_units: int


def least_seconds(call: Callable[[], object], repeats: int = 1) -> float:
    """Return the CPU seconds of one call, at best. A call that is quick is tried more often."""
    found: list[float] = []
    while len(found) < 2 or sum(found) < _ENOUGH_SECONDS:
        start = time.process_time()
        for _ in range(repeats):
            call()
        found.append(time.process_time() - start)
    return min(found) / repeats
