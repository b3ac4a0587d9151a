"""Timed calls and what came of them."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    """A call's value and seconds, or else why it has none."""

    value: Any = math.nan
    seconds: float = math.nan
    failure: str = ""

    def then(self, measure: Callable[[Any], Any]) -> "Outcome":
        """Return the outcome with its value measured, untimed."""
        return self if self.failure else self._replace(value=measure(self.value))

    def cell(self, digits: int = 3) -> str:
        return self.failure or f"{self.value:.{digits}f} ({self.seconds:.1f} s)"


def timed(
    function: Callable[..., Any], *arguments: Any, clock: Callable[[], float] = time.perf_counter
) -> Outcome:
    start = clock()
    value = function(*arguments)
    return Outcome(value, clock() - start)


def cpu_timed(function: Callable[..., Any], *arguments: Any) -> Outcome:
    """Count this process's CPU seconds, which other work on the machine hardly changes."""
    return timed(function, *arguments, clock=time.process_time)
