"""Time reading, inferring and encoding a CSV file beside DuckDB's own read into pandas.

python benchmarks/reading.py [--rows 1000000] [--repeats 3]
"""

import argparse
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from sumprod.table.encode import encode
from sumprod.table.infer import infer_schema
from sumprod.table.read import read_table
from sumprod.table.write import write_table


def make_table(n_rows: int, mixed: bool) -> pd.DataFrame:
    """Return 20 real columns, or 9 real, 5 integer, 5 text and 1 of times; 5% of cells missing."""
    rng = np.random.default_rng(0)
    columns = {f"real{i}": rng.normal(50, 10, n_rows).round(3) for i in range(9 if mixed else 20)}
    if mixed:
        columns |= {f"count{i}": rng.poisson(10**i, n_rows) for i in range(5)}
        for n_levels in (2, 3, 10, 50, 500):
            levels = np.array([f"level {level}" for level in range(n_levels)], dtype=object)
            columns[f"text{n_levels}"] = rng.choice(levels, n_rows)
        columns["time"] = rng.integers(1.5e9, 1.7e9, n_rows).astype("datetime64[s]")
    table = pd.DataFrame(columns)
    return table.mask(rng.random(table.shape) < 0.05)


def time_once(path: Path) -> list[float]:
    """Return the seconds that DuckDB takes, then those of reading, inferring and encoding."""
    marks = [time.perf_counter()]
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.read_csv(str(path)).df()
    marks.append(time.perf_counter())
    table = read_table(path)
    marks.append(time.perf_counter())
    schema = infer_schema(table)
    marks.append(time.perf_counter())
    encode(table, schema)
    marks.append(time.perf_counter())
    return np.diff(marks).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    print("| table | DuckDB | read | infer | encode | ratio | write |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name in ("mixed", "real"):
            table = make_table(options.rows, mixed=name == "mixed")
            start = time.perf_counter()
            write_table(table, path)
            writing = time.perf_counter() - start
            del table
            best = np.min([time_once(path) for _ in range(options.repeats)], axis=0)
            cells = " | ".join(f"{seconds:.2f} s" for seconds in best)
            print(f"| {name} | {cells} | {best[1:].sum() / best[0]:.2f} | {writing:.2f} s |")


if __name__ == "__main__":
    main()
