"""Which rows are fitted and which are scored. The valid split never yields a test row."""

from argparse import Namespace

import numpy as np

from benchmarks.peers import SEED

Parts = tuple[np.ndarray, np.ndarray, np.ndarray]


def shuffled(rows: np.ndarray) -> np.ndarray:
    return rows[np.random.default_rng(SEED).permutation(len(rows))]


def complete(rows: np.ndarray) -> np.ndarray:
    """Return the rows that have no gap."""
    return rows[~np.isnan(rows).any(axis=1)]


def divide(rows: np.ndarray) -> Parts:
    """Return train, valid and test rows of a set with no standard split: 1/2, 1/6 and 1/3."""
    train, valid, test = np.split(shuffled(rows), [len(rows) // 2, len(rows) * 2 // 3])
    return train, valid, test


def fitted_and_held_out(parts: Parts, options: Namespace) -> tuple[np.ndarray, np.ndarray]:
    """Return train and valid, or else train + valid and test. `--rows` caps the first."""
    train, valid, test = parts
    if options.split == "test":
        train, valid = np.concatenate([train, valid]), test
    if options.rows and options.rows < len(train):
        train = shuffled(train)[: options.rows]
    return train, valid


def fitted_and_scored(parts: Parts, options: Namespace) -> tuple[np.ndarray, int]:
    """For tasks on the fitted table itself, return it and how many of its first rows to score.

    The valid split fits and scores train + valid. The test split scores test rows only, and fits
    other rows with them as far as `--rows` allows.
    """
    train, valid, test = parts
    if options.split == "valid":
        rows = np.concatenate([valid, train])[: options.rows]
        return rows, len(rows)
    rows = np.concatenate([test, valid, train])[: options.rows]
    return rows, min(len(test), len(rows))
