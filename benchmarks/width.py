"""Time every public method of every model on short, long and wide tables, and on a huge category.

Times are CPU seconds on one thread, with default settings. Each model and table has a process of
its own, which first runs every call on a tiny table, so that loading compiled code is not timed.
"""

import argparse
import resource
import signal
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from threadpoolctl import threadpool_limits

import sumprod
from benchmarks.harness.options import add_sets
from benchmarks.harness.report import print_header, print_row, print_summary
from benchmarks.harness.synthetic import mixed_rows
from benchmarks.harness.timing import cpu_timed

MODELS = [name for name in sumprod.__all__ if hasattr(getattr(sumprod, name), "fit")]
# Rows, columns, and the levels of the first category.
TABLES = {
    "300x5": (300, 5, 4),
    "30000x5": (30_000, 5, 4),
    "1000000x5": (1_000_000, 5, 4),
    "300x1000": (300, 1000, 4),
    "30000x1000": (30_000, 1000, 4),
    "levels": (30_000, 5, 5000),
}
_ASKED_CELLS = 300_000  # Methods that take rows get as many as hold this many cells.
_LABELLED = 200  # The safe classifier's labelled rows.

Calls = Iterator[tuple[str, Callable[[], Any]]]


def density_calls(model: Any, rows: pd.DataFrame, folder: Path) -> Calls:
    given = {"real0": sumprod.Between(0, None)}
    for name in (
        "score_samples",
        "impute",
        "most_probable",
        "surprise",
        "outlier_scores",
        "groups",
    ):
        yield name, lambda name=name: getattr(model, name)(rows)
    yield "impute, 5 draws", lambda: model.impute(rows, draws=5, random_state=0)
    yield "sample", lambda: model.sample(len(rows), random_state=0)
    yield "probability", lambda: model.probability({"count2": sumprod.Between(3, None)}, given)
    yield "distribution", lambda: model.distribution("skewed1", given).quantile([0.05, 0.95])
    yield "row means", lambda: model.distribution("skewed1", rows).mean()
    yield "row quantiles", lambda: model.distribution("skewed1", rows).quantile([0.05, 0.95])
    yield "row levels", lambda: model.distribution("kind3", rows).probabilities()
    yield "mean", lambda: model.mean(given)
    yield "covariance", lambda: model.covariance(given)
    yield "mutual_information", lambda: model.mutual_information("real0", "kind3")
    yield "dependence", model.dependence
    yield "write_report", lambda: sumprod.write_report(model, rows, folder / "report.html")
    if hasattr(model, "responsibilities"):
        yield "responsibilities", lambda: model.responsibilities(rows)
    if hasattr(model, "update"):
        yield "update", lambda: model.update(rows)


def calls(model: Any, table: pd.DataFrame, signal_of_rows: np.ndarray, folder: Path) -> Calls:
    rows = table[: _ASKED_CELLS // table.shape[1]]
    target = None
    if is_regressor(model):
        target = signal_of_rows
    elif is_classifier(model):
        target = np.digitize(signal_of_rows, [-0.5, 0.5])
        if hasattr(model, "unlabelled"):
            target[_LABELLED:] = -1
    yield "fit", lambda: model.fit(table, target)
    if is_regressor(model):
        yield "predict", lambda: model.predict(rows, return_std=True)
        yield "predict_quantiles", lambda: model.predict_quantiles(rows, [0.05, 0.95])
        yield "log density", lambda: model.log_predictive_density(rows, target[: len(rows)])
        yield "sample_functions", lambda: model.sample_functions(rows[:1000], 10, random_state=0)
    elif hasattr(model, "impute"):
        yield from density_calls(model, rows, folder)
    else:
        for name in ("predict_proba", "transform", "decision_function"):
            if hasattr(model, name):
                yield name, lambda name=name: getattr(model, name)(rows)
    if hasattr(model, "save"):
        yield "save", lambda: model.save(folder / "model.spn")
        yield "load", lambda: sumprod.load(folder / "model.spn")


def _give_up(*_: object) -> None:
    raise TimeoutError


def time_calls(name: str, shape: tuple[int, int, int], options: argparse.Namespace) -> dict:
    table, signal_of_rows = mixed_rows(*shape)
    model = getattr(sumprod, name)(random_state=0, n_jobs=1, progress=False)
    cells = {}
    with tempfile.TemporaryDirectory() as folder:
        for method, call in calls(model, table, signal_of_rows, Path(folder)):
            if options.methods and method not in ["fit", *options.methods]:
                continue
            signal.setitimer(signal.ITIMER_PROF, options.timeout)
            try:
                cells[method] = f"{cpu_timed(call).seconds:.2f}"
            except TimeoutError:
                cells[method] = f"over {options.timeout:g}"
            except sumprod.SumprodError:
                cells[method] = "refused"
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
            if not cells["fit"][0].isdigit():
                break
    return cells


def measure(name: str, table: str, options: argparse.Namespace) -> dict:
    signal.signal(signal.SIGPROF, _give_up)
    warnings.simplefilter("ignore", sumprod.SumprodWarning)
    with threadpool_limits(1):
        time_calls(name, (40, 5, 4), options)
        cells = time_calls(name, TABLES[table], options)
    return cells | {"peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_sets(parser, TABLES)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--methods", nargs="+", help="time only these, after the fit")
    parser.add_argument("--timeout", type=float, default=120, help="CPU seconds for one call")
    options = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in options.models:
            columns = [pool.submit(measure, name, each, options).result() for each in options.sets]
            print_header(name, *options.sets)
            for method in max(columns, key=len):
                print_row(method, *(column.get(method, "") for column in columns))
            print()
    print_summary(f"Methods that take rows get {_ASKED_CELLS:,} cells, or the table if smaller.")


if __name__ == "__main__":
    main()
