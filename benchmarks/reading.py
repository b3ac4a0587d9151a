"""Time reading, inferring, encoding and writing a CSV file, beside DuckDB's own read into pandas.

Times are CPU seconds of all threads, as the best of several runs.
"""

import argparse
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from benchmarks.harness.report import print_header, print_row
from benchmarks.harness.synthetic import mixed_rows
from benchmarks.harness.timing import cpu_timed
from sumprod.table.encode import encode
from sumprod.table.infer import infer_schema
from sumprod.table.read import read_table
from sumprod.table.write import write_table

N_LEVELS = 500


def read_with_duckdb(path: Path) -> pd.DataFrame:
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        return connection.read_csv(str(path)).df()


def time_once(table: pd.DataFrame, path: Path) -> list[float]:
    """Return the seconds to write, to read with DuckDB alone, and to read, infer and encode."""
    writing, baseline = cpu_timed(write_table, table, path), cpu_timed(read_with_duckdb, path)
    reading = cpu_timed(read_table, path)
    inferring = cpu_timed(infer_schema, reading.value)
    encoding = cpu_timed(encode, reading.value, inferring.value)
    return [step.seconds for step in (writing, baseline, reading, inferring, encoding)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    mixed, _ = mixed_rows(options.rows, options.columns, N_LEVELS)
    real = pd.DataFrame(np.random.default_rng(0).normal(50, 10, mixed.shape).round(3))
    print_header("table", "DuckDB", "read", "infer", "encode", "ratio", "write")
    with tempfile.TemporaryDirectory() as folder:
        for name, table in (("mixed", mixed), ("real", real.add_prefix("real"))):
            runs = [time_once(table, Path(folder, "table.csv")) for _ in range(options.repeats)]
            writing, baseline, *ours = np.min(runs, axis=0)
            cells = [f"{seconds:.2f} s" for seconds in (baseline, *ours)]
            print_row(name, *cells, f"{sum(ours) / baseline:.2f}", f"{writing:.2f} s")


if __name__ == "__main__":
    main()
