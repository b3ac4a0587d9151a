"""Fit a Dask DataFrame of 20 columns on one and on two one-thread workers, on this machine."""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import dask.dataframe as dd
import numpy as np
from distributed import Client, LocalCluster

import sumprod
from benchmarks.harness.report import print_header, print_row, print_summary
from benchmarks.harness.synthetic import synthetic_rows, write_synthetic
from benchmarks.harness.timing import timed
from sumprod.fitting import cluster_store, stores


def warm_up() -> None:
    sumprod.BayesianSPN(effort=0.01, n_jobs=1).fit(synthetic_rows(200))


def measure(path: Path, n_workers: int, effort: float) -> tuple[float, ...]:
    """Return the seconds of the fit and of its sweeps over blocks, their bytes, and a score."""
    sweeps, fold = [], cluster_store.ClusterStore.fold

    def watched(store: cluster_store.ClusterStore, task: stores.Fold, *others: object) -> object:
        start = time.perf_counter()
        found = fold(store, task, *others)
        n_bytes = len(cluster_store.sealed(task)) + len(cluster_store.sealed(found))
        sweeps.append((time.perf_counter() - start, n_bytes))
        return found

    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=n_workers, **local) as cluster, Client(cluster) as client:
        client.run(warm_up)
        model = sumprod.BayesianSPN(effort=effort, random_state=0, n_jobs=1)
        with patch.object(cluster_store.ClusterStore, "fold", watched):
            seconds = timed(model.fit, dd.read_parquet(path)).seconds
    in_sweeps, n_bytes = np.array(sweeps[1:]).T  # The first fold encodes the rows.
    return (
        seconds,
        sweeps[0][0],
        in_sweeps.sum(),
        n_bytes.max(),
        model.score(synthetic_rows(5000, 999)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--effort", type=float, default=1.0)
    options = parser.parse_args()
    warm_up()
    print_header("rows", "workers", "fit, s", "encoding, s", "sweeps, s", "kB a sweep", "score")
    seconds = []
    for n_rows, counts in ((options.rows, (1, 2)), (options.rows // 3, (2,))):
        with tempfile.TemporaryDirectory() as folder:
            path = write_synthetic(Path(folder) / "rows", n_rows)
            for n_workers in counts:
                *times, n_bytes, score = measure(path, n_workers, options.effort)
                seconds.append(times[0])
                shown = (f"{part:.1f}" for part in times)
                print_row(f"{n_rows:,}", n_workers, *shown, f"{n_bytes / 1e3:.0f}", f"{score:.10f}")
    print_summary(f"Two workers are {seconds[0] / seconds[1]:.2f}x as quick as one.")


if __name__ == "__main__":
    main()
