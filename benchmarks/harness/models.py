"""Sumprod as the benchmarks run it."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers import SEED, THREADS
from sumprod import BayesianSPN


def make_model(options: Namespace, **parameters: Any) -> BayesianSPN:
    """Return a seeded model on the benchmarks' threads. `--set` overrides `parameters`."""
    fixed = {"random_state": SEED, "n_jobs": THREADS, "progress": False}
    return BayesianSPN(**fixed | parameters | dict(options.settings))


def synthetic_table(n_rows: int, n_columns: int) -> pd.DataFrame:
    """Return real, skewed, integer, binary and category columns that share one hidden cause."""
    rng = np.random.default_rng(SEED)
    shapes = [
        lambda z: z,
        np.exp,
        lambda z: rng.poisson(np.exp(1 + z / 2)),
        lambda z: z > 0,
        lambda z: pd.Categorical.from_codes(np.digitize(z, [-1, 0, 1]), list("abcd")),
    ]
    cause = rng.normal(size=n_rows)
    columns = (shapes[j % len(shapes)](cause + rng.normal(size=n_rows)) for j in range(n_columns))
    return pd.DataFrame({f"c{j}": column for j, column in enumerate(columns)}, copy=False)


def warm_up() -> None:
    """Compile or load the passes, so that no timing includes that."""
    table = synthetic_table(300, 5)
    bits = table[["c0", "c2"]] > 0
    table["c0"] = table["c0"].mask(table["c3"])
    for structure in ("auto", "regions"):
        model = BayesianSPN(structure, effort=0.1, random_state=SEED, progress=False)
        model.fit(bits).score(bits)
        model.fit(table).score(table)
        model.impute(table)
        model.sample(10, random_state=SEED)
