"""A large synthetic table: twelve reals, four counts and four categories that share five causes."""

from pathlib import Path

import numpy as np
import pandas as pd

_ROWS_A_FILE = 250_000
_MISSING = 0.02


def synthetic_rows(n_rows: int, part: int = 0) -> pd.DataFrame:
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
