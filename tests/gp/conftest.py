import numpy as np
import pandas as pd
import pytest

from sumprod import DSMGPRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def waves():
    """Return n rows of a smooth function of two of the inputs, with noise."""

    def waves(n, n_inputs=2, noise=0.1, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-2, 2, (n, n_inputs))
        return X, np.sin(2 * X[:, 0]) + X[:, -1] ** 2 / 2 + noise * rng.normal(size=n)

    return waves


@pytest.fixture(scope="session")
def fit():
    def fit(X, y, **settings):
        return DSMGPRegressor(**{"random_state": 0, "n_jobs": 1} | settings).fit(X, y)

    return fit


@pytest.fixture(scope="session")
def flats():
    """Every kind of input, with gaps, and a rent that depends on most of them."""
    rng, n = np.random.default_rng(0), 600
    area, street, days = (
        rng.lognormal(4, 0.5, n),
        rng.integers(30, size=n),
        rng.integers(900, size=n),
    )
    town, grade = rng.integers(3, size=n), rng.integers(3, size=n)
    table = pd.DataFrame(
        {
            "id": [f"secret-{row}" for row in range(n)],
            "area": area,
            "rooms": area / 25 + rng.normal(0, 0.1, n),
            "town": np.array(["Graz", "Linz", "Wien"])[town],
            "street": [f"street {number}" for number in street],
            "grade": pd.Categorical.from_codes(grade, list("cba"), ordered=True),
            "let": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "garden": np.where(rng.random(n) < 0.4, np.nan, rng.uniform(0, 50, n)),
        }
    )
    rent = 200 * np.log(area) + 150 * (town == 1) + 60 * np.sin(street) + 40 * grade + days / 9
    table.loc[::70, "rooms"] = np.nan
    return table, (rent + 80 * table["garden"].notna() + rng.normal(0, 10, n)).rename("rent")


@pytest.fixture(scope="session")
def rents(flats, fit):
    return fit(flats[0][:450], flats[1][:450], effort=0.5)
