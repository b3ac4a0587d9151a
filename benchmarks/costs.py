"""Measure what sumprod costs to start, to fit and to query, beside its targets.

python -m benchmarks.costs DATA [--sets start,penguins,queries,large]

The `sumprod` command runs with its defaults, on every core. Memory is read from /proc, on Linux.
"""

import math
import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness.models import make_model, synthetic_table, warm_up
from benchmarks.harness.options import add_sets, data_parser
from benchmarks.harness.report import print_header, print_row, print_summary
from benchmarks.harness.tables import FILES
from benchmarks.harness.timing import timed
from benchmarks.peers import SEED
from sumprod import read_table

REPEATS = 3
QUERY_FIT_ROWS = 10_000


class Cost(NamedTuple):
    """A measurement, which is NaN if it failed, and its target if it has one."""

    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def judged(self) -> tuple[str, str]:
        """Return the target in words, and whether it was met."""
        if self.at_most is not None:
            target, met = f"at most {self.at_most:,g}", self.value <= self.at_most
        elif self.at_least is not None:
            target, met = f"at least {self.at_least:,g}", self.value >= self.at_least
        else:
            return "", ""
        return f"{target} {self.unit}", "met" if met else "missed"

    def cell(self) -> str:
        if math.isnan(self.value):
            return "failed"
        return f"{self.value:,.{2 if self.value < 100 else 0}f} {self.unit}"


def median_seconds(function: Callable[..., Any], *arguments: Any) -> float:
    return float(np.median([timed(function, *arguments).seconds for _ in range(REPEATS)]))


def command_seconds(arguments: list[Any], cache: str, repeats: int = REPEATS) -> float:
    """Return the median seconds of the `sumprod` command as a whole process, or NaN."""
    command = [Path(sys.executable).with_name("sumprod"), *arguments]
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}

    def run() -> None:
        subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    try:
        return float(np.median([timed(run).seconds for _ in range(repeats)]))
    except subprocess.CalledProcessError as error:
        print(error.stderr, file=sys.stderr)
        return math.nan


def start_costs(options: Namespace) -> Iterator[Cost]:
    with tempfile.TemporaryDirectory() as cache:
        yield Cost("`sumprod --help`", command_seconds(["--help"], cache), "s", at_most=0.3)
        fit = ["fit", options.data / FILES["penguins"], "-o", Path(cache, "penguins.spn")]
        first = command_seconds(fit, cache, repeats=1)
        yield Cost("first ever `sumprod fit` on penguins", first, "s")
        later = command_seconds(fit, cache)
    yield Cost("later `sumprod fit` on penguins", later, "s", at_most=4)
    yield Cost("compiling: the difference", first - later, "s", at_most=30)


def penguin_costs(options: Namespace) -> Iterator[Cost]:
    warm_up()
    seconds = median_seconds(make_model(options).fit, read_table(options.data / FILES["penguins"]))
    yield Cost("fit on penguins, in process", seconds, "s", at_most=2)


def query_costs(options: Namespace) -> Iterator[Cost]:
    warm_up()
    table = read_table(options.data / FILES["adult"])
    model = make_model(options).fit(table[:QUERY_FIT_ROWS])
    what = f"scoring adult, {len(table):,} x {table.shape[1]}, fitted on {QUERY_FIT_ROWS:,} rows"
    rate = len(table) / median_seconds(model.score_samples, table)
    yield Cost(what, rate, "rows/s", at_least=50_000)
    gappy = table.mask(np.random.default_rng(SEED).random(table.shape) < 0.2)
    ratio = median_seconds(model.impute, gappy) / median_seconds(model.score_samples, gappy)
    yield Cost("imputing over scoring, adult with 20% hidden", ratio, "times", at_most=4)


def megabytes(field: str) -> float:
    """Return one of this process's memory figures, or NaN where there is no /proc."""
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    sizes = (int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith(field))
    return next(sizes, math.nan)


def fit_large(options: Namespace) -> tuple[float, float]:
    """Return the seconds of the fit, and its peak memory beyond what was held before it."""
    warm_up()
    table = synthetic_table(options.large_rows, 50)
    before = megabytes("VmRSS")
    seconds = timed(make_model(options).fit, table).seconds
    return seconds, megabytes("VmHWM") - before


def large_costs(options: Namespace) -> Iterator[Cost]:
    # In a new process, the peak is that of this fit alone.
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        seconds, memory = process.submit(fit_large, options).result()
    yield Cost(f"fit on {options.large_rows:,} x 50 mixed columns", seconds, "s")
    yield Cost("its peak memory beyond the table", memory, "MB", at_most=1000)


SETS = {
    "start": start_costs,
    "penguins": penguin_costs,
    "queries": query_costs,
    "large": large_costs,
}


def main() -> None:
    parser = data_parser(__doc__)
    add_sets(parser, SETS)
    parser.add_argument("--large-rows", type=int, default=1_000_000)
    options = parser.parse_args()

    print(f"Medians of {REPEATS} runs; the first fit and the large one run once.\n")
    print_header("cost", "measured", "target", "result")
    results = []
    for name in options.sets:
        for cost in SETS[name](options):
            target, result = cost.judged()
            results.append(result)
            print_row(cost.what, cost.cell(), target, result)
    print_summary(f"Targets: {results.count('met')} met, {results.count('missed')} missed.")


if __name__ == "__main__":
    main()
