import numpy as np
import pandas as pd
import pytest


def orchard(n, seed=0):
    """Return a table with a column of every kind and some gaps, and three classes."""
    rng = np.random.default_rng(seed)
    k, ripe = np.arange(n) % 3, rng.normal(size=n)
    table = pd.DataFrame(
        {
            "mass": rng.lognormal(k + 0.5 * ripe, 0.2).round(2),
            "sugar": rng.normal(3 * ripe - 2 * k, 0.5),
            "seeds": rng.poisson(1 + 2 * k),
            "bruise": np.where(rng.random(n) < 0.2 + 0.3 * k, 0, rng.gamma(3, size=n)),
            "colour": np.array(["red", "green", "gold"])[(k + (rng.random(n) < 0.3)) % 3],
            "grade": pd.Categorical.from_codes(k + (ripe > 0), list("dcba"), ordered=True),
            "waxed": rng.random(n) < 0.2 + 0.3 * k,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(40 + 30 * k), "D"),
        }
    )
    gaps = (rng.random(table.shape) < 0.05) & table.columns.isin(["mass", "colour", "grade"])
    return table.mask(gaps), pd.Series(np.array(["apple", "pear", "quince"])[k], name="fruit")


@pytest.fixture(scope="session")
def new_orchard():
    return orchard
