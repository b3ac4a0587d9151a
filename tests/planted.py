"""Tables drawn from structures that are known, for fits to find again."""

import numpy as np
import pandas as pd


def flips(rng, shape, chance):
    return rng.random(shape) < chance


def markov_chain(rng, n_rows, n_columns=6, noise=0.15):
    """Each column is the one before it, flipped with probability `noise`."""
    steps = flips(rng, (n_rows, n_columns), np.r_[0.5, np.full(n_columns - 1, noise)])
    return steps.cumsum(axis=1) % 2


def log_markov_chain(cells, noise=0.15):
    return np.log(0.5) + np.log(np.where(np.diff(cells), noise, 1 - noise)).sum(axis=1)


def column_groups(rng, n_rows, group, noise=0.1):
    """Column j is a noisy copy of coin number group[j]."""
    coins = flips(rng, (n_rows, max(group) + 1), 0.5)
    return 1 * (coins[:, group] ^ flips(rng, (n_rows, len(group)), noise))


def clusters(rng, n_rows):
    """Three clusters, which show in a column of each main kind."""
    cluster = rng.integers(3, size=n_rows)
    return pd.DataFrame(
        {
            "kind": np.array(["ant", "bee", "cow"])[cluster],
            "flag": flips(rng, n_rows, 0.1 + 0.4 * cluster),
            "count": rng.poisson(1 + 4 * cluster),
            "x": rng.normal(6 * cluster, 1),
            "y": rng.normal(-6 * cluster, 1),
        }
    )
