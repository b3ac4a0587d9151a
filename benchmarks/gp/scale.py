"""Time the default regressor on large synthetic tables, each in a process of its own.

python -m benchmarks.gp.scale [--shapes 500000x8,360000x90] [--jobs 1]

The target is Friedman's first function of five uniform inputs, plus a weak linear term in the
others and noise of standard deviation 1. Two rows are predicted for every five fitted.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.gp.scoring import compile_loops, gaussian_scores
from benchmarks.harness.report import print_header, print_row
from benchmarks.peers import SEED
from sumprod import DSMGPRegressor

SHAPES = "5000x8,50000x8,500000x8,360000x90"


def friedman(n_rows: int, n_inputs: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    X = rng.random((n_rows, n_inputs))
    a, b, c, d, e = X[:, :5].T
    clean = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return X, clean + 0.5 * X[:, 5:].sum(axis=1) + rng.normal(size=n_rows)


def measure(n_rows: int, n_inputs: int, jobs: int) -> list[str]:
    compile_loops()
    rng = np.random.default_rng(SEED)
    (X, y), (new, truth) = (friedman(n, n_inputs, rng) for n in (n_rows, 2 * n_rows // 5))
    wall, begun = time.perf_counter(), time.process_time()
    model = DSMGPRegressor(random_state=SEED, n_jobs=jobs, progress=False).fit(X, y)
    fitted = time.process_time()
    mean, std = model.predict(new, return_std=True)
    seconds = fitted - begun, time.process_time() - fitted, time.perf_counter() - wall
    return [
        *(f"{value:.1f}" for value in seconds),
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f}",
        f"{gaussian_scores(mean, std**2, truth).rmse:.3f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", default=SHAPES, help=f"rows x inputs (default: {SHAPES})")
    parser.add_argument("--jobs", type=int, default=1, help="threads (default: 1)")
    options = parser.parse_args()
    print_header("shape", "CPU s to fit", "to predict", "wall s for both", "peak GiB", "RMSE")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for shape in options.shapes.split(","):
            n_rows, n_inputs = map(int, shape.split("x"))
            cells = pool.submit(measure, n_rows, n_inputs, options.jobs).result()
            print_row(f"{n_rows:,} x {n_inputs}", *cells)
    print("\nTarget: 500,000 x 8 in 120 s and 2 GB, and time close to linear in the rows.")


if __name__ == "__main__":
    main()
