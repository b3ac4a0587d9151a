"""A small table with a column of every kind, for the tests of pictures and reports."""

import numpy as np
import pandas as pd

QUICK = {"effort": 0.1, "n_chains": 2, "random_state": 0, "n_jobs": 1}


def cafe(n=400, seed=0):
    """All but `noise` depend on the shop. Four tips in ten are exactly 0."""
    rng = np.random.default_rng(seed)
    size = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    days = pd.to_timedelta(100 * size + rng.integers(90, size=n), unit="D")
    return pd.DataFrame(
        {
            "customer": [f"secret-{number:06}" for number in rng.permutation(n)],
            "shop": np.array(["kiosk", "market", "mall"])[size],
            "grade": pd.Categorical.from_codes(
                size + (rng.random(n) < 0.3), ["low", "mid", "high", "top"], ordered=True
            ),
            "items": rng.poisson(1 + 3 * size),
            "tip": rng.lognormal(1 + size / 2, 0.3).round(2) * (rng.random(n) < 0.6),
            "weight": rng.normal(10 * size, 1),
            "day": pd.Timestamp("2024-01-01") + days,
            "noise": rng.normal(size=n),
        }
    )
