"""Lace: a cross-categorisation model, with its default eight states and default transitions."""

import time
from importlib.metadata import version

import lace
import numpy as np
import polars as pl

from benchmarks.peers import SEED

VERSION = f"Lace {version('pylace')}"


def _frame(cells: np.ndarray, n_levels: np.ndarray) -> pl.DataFrame:
    """Return levels as text, so that Lace takes every column as the other methods do."""
    columns = [pl.Series(f"c{j}", column, nan_to_null=True) for j, column in enumerate(cells.T)]
    return pl.DataFrame(
        [
            column.cast(pl.Int64).cast(pl.String) if levels else column
            for column, levels in zip(columns, n_levels, strict=True)
        ]
    )


def _start(cells: np.ndarray, n_levels: np.ndarray) -> lace.Engine:
    frame = _frame(cells, n_levels).with_columns(ID=pl.int_range(len(cells)).cast(pl.String))
    return lace.Engine.from_df(frame, rng_seed=SEED)


def impute(cells: np.ndarray, n_levels: np.ndarray, iterations: int) -> np.ndarray:
    """Return two tables: with Lace's own imputations, which are modes, and with means of draws."""
    engine = _start(cells, n_levels)
    engine.update(iterations, quiet=True)
    modes, means = cells.copy(), cells.copy()
    for j in np.flatnonzero(np.isnan(cells).any(axis=0)):
        name, rows = f"c{j}", np.flatnonzero(np.isnan(cells[:, j])).tolist()
        filled = engine.impute(name, rows, with_uncertainty=False)[name]
        modes[rows, j] = means[rows, j] = filled.cast(pl.Float64).to_numpy()
        if not n_levels[j]:
            means[rows, j] = [engine.draw(row, name, 200).mean() for row in rows]
    return np.stack([modes, means])


def score_path(
    train: np.ndarray, held_out: np.ndarray, stops: tuple[int, ...]
) -> list[tuple[float, float]]:
    """Return the held-out score and the seconds of fitting so far, at each count of iterations."""
    n_levels = np.zeros(train.shape[1], int)
    start = time.perf_counter()
    engine = _start(train, n_levels)
    seconds, path = time.perf_counter() - start, []
    for iterations in np.diff(stops, prepend=0).tolist():
        start = time.perf_counter()
        engine.update(iterations, quiet=True)
        seconds += time.perf_counter() - start
        path.append((engine.logp(_frame(held_out, n_levels)).mean(), seconds))
    return path


def sample(cells: np.ndarray, n_levels: np.ndarray, n_samples: int, iterations: int) -> np.ndarray:
    engine = _start(cells, n_levels)
    engine.update(iterations, quiet=True)
    names = [f"c{j}" for j in range(len(n_levels))]
    return engine.simulate(names, n=n_samples).select(names).cast(pl.Float64).to_numpy()
