"""Synthetic tables of mixed columns that share a few causes."""

from pathlib import Path

import numpy as np
import pandas as pd

_ROWS_A_FILE = 250_000
_MISSING = 0.02


def synthetic_rows(n_rows: int, part: int = 0) -> pd.DataFrame:
    """Return twelve reals, four counts and four categories that share five causes."""
    loadings = np.random.default_rng(0).normal(size=(5, 20))
    rng = np.random.default_rng([1, part])
    signal = rng.standard_normal((n_rows, 5)) @ loadings / 2 + rng.normal(0, 0.4, (n_rows, 20))
    columns = {f"real{j}": signal[:, j].round(3) for j in range(8)}
    columns |= {f"skewed{j}": np.exp(signal[:, j]).round(2) for j in range(8, 12)}
    columns |= {f"count{j}": rng.poisson(np.exp(1 + signal[:, j] / 2)) for j in range(12, 16)}
    names = np.array(["north", "east", "south", "west"], object)
    columns |= {f"kind{j}": names[np.digitize(signal[:, j], [-1, 0, 1])] for j in range(16, 20)}
    return pd.DataFrame(columns).mask(rng.random(signal.shape) < _MISSING)


def write_synthetic(folder: Path, n_rows: int) -> Path:
    """Write a folder of Parquet files."""
    folder.mkdir()
    for part, start in enumerate(range(0, n_rows, _ROWS_A_FILE)):
        rows = synthetic_rows(min(_ROWS_A_FILE, n_rows - start), part)
        rows.to_parquet(folder / f"part{part:04}.parquet")
    return folder


def mixed_rows(n_rows: int, n_columns: int, n_levels: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table of any shape with three causes, and a noisy function of its first columns.

    The columns are in turn a real, a skewed real, a count, a category and a flag. The first
    category has `n_levels` levels, and the others four.
    """
    rng = np.random.default_rng(2)
    signal = rng.standard_normal((n_rows, 3)) @ rng.normal(0, 0.5, (3, n_columns))
    signal += rng.normal(0, 0.5, signal.shape)
    columns = {}
    for j, values in enumerate(signal.T):
        size = n_levels if j == 3 else 4
        if j % 5 == 0:
            columns[f"real{j}"] = values.round(3)
        elif j % 5 == 1:
            columns[f"skewed{j}"] = np.exp(values).round(2)
        elif j % 5 == 2:
            columns[f"count{j}"] = rng.poisson(np.exp(1 + values / 2))
        elif j % 5 == 3:
            names = np.array([f"level {k}" for k in range(size)], object)
            columns[f"kind{j}"] = names[values.argsort().argsort() * size // n_rows]
        else:
            columns[f"flag{j}"] = np.array(["no", "yes"], object)[(values > 0).astype(int)]
    target = np.sin(2 * signal[:, 0]) + signal[:, 1] * signal[:, 3] / 2 + rng.normal(0, 0.2, n_rows)
    return pd.DataFrame(columns).mask(rng.random(signal.shape) < _MISSING), target
