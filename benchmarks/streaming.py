"""Fit, score and impute a Parquet table of 20 columns, streamed and in memory.

Each job has a process of its own, so that its peak memory can be read. A job in memory is timed
without its reading and writing; a streamed job with both.
"""

import argparse
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import sumprod
from benchmarks.harness.report import print_header, print_row, print_summary
from benchmarks.harness.synthetic import synthetic_rows, write_synthetic
from benchmarks.harness.timing import timed

JOBS = ("fit", "score", "impute")


def run(job: str, path: Path, streamed: bool, effort: float) -> tuple[float, float]:
    """Return the seconds and the peak in gigabytes."""
    warm = synthetic_rows(200)
    sumprod.BayesianSPN(effort=0.01).fit(warm).impute(warm)
    table, saved = path if streamed else sumprod.read_table(path), path.with_suffix(".spn")
    if job == "fit":
        found = timed(sumprod.BayesianSPN(effort=effort, random_state=0).fit, table)
        found.value.save(saved)
    elif job == "score":
        found = timed(sumprod.load(saved).score, table)
    else:
        output = {"output": path.with_suffix(".filled.parquet")} if streamed else {}
        model = sumprod.load(saved)
        found = timed(lambda: model.impute(table, **output))
    return found.seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def alone(*arguments: object) -> tuple[float, float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(run, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000_000, 20_000_000])
    parser.add_argument("--effort", type=float, default=0.1)
    parser.add_argument("--most-in-memory", type=int, default=2_000_000, metavar="ROWS")
    options = parser.parse_args()
    print_header("rows", "job", "streamed, s", "peak, GB", "in memory, s", "peak, GB", "rate")
    for n_rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # A child inherits a peak.
                path = pool.submit(write_synthetic, Path(folder) / "rows", n_rows).result()
            for job in JOBS:
                seconds, peak = alone(job, path, True, options.effort)
                whole = ["-"] * 3
                if n_rows <= options.most_in_memory:
                    base, base_peak = alone(job, path, False, options.effort)
                    whole = [f"{base:.1f}", f"{base_peak:.2f}", f"{base / seconds:.0%}"]
                print_row(f"{n_rows:,}", job, f"{seconds:.1f}", f"{peak:.2f}", *whole)
    print_summary(f"BayesianSPN(effort={options.effort:g}).")


if __name__ == "__main__":
    main()
