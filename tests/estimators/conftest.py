import warnings
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd
import pytest

from sumprod import SumprodWarning

# Every density model joins the contract suite by a `MODELS` dict in a file of `models/`.
DENSITY_MODELS = {
    name: new_model
    for path in sorted(Path(__file__).with_name("models").glob("*.py"))
    for name, new_model in run_path(path)["MODELS"].items()
}


@pytest.fixture(autouse=True)
def unexpected_warnings_fail():
    with warnings.catch_warnings():
        warnings.simplefilter("error", SumprodWarning)
        yield


@pytest.fixture(scope="session", params=DENSITY_MODELS)
def new_model(request):
    return DENSITY_MODELS[request.param]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def _shop():
    rng, n = np.random.default_rng(0), 300
    size = rng.integers(3, size=n)
    days = pd.to_timedelta(100 * size + rng.integers(90, size=n), unit="D")
    return pd.DataFrame(
        {
            "order": [f"A{number:04}" for number in rng.permutation(n)],
            "shop": np.array(["kiosk", "market", "mall"])[size],
            "grade": pd.Categorical.from_codes(
                size + (rng.random(n) < 0.3), ["low", "mid", "high", "top"], ordered=True
            ),
            "member": rng.random(n) < 0.1 + 0.4 * size,
            "items": rng.poisson(1 + 4 * size),
            "price": rng.lognormal(1 + size, 0.2).round(2),
            "weight": rng.normal(10 * size, 1),
            "day": pd.Timestamp("2024-01-01") + days,
        },
        index=pd.RangeIndex(n) * 2 + 5,
    )


@pytest.fixture
def shop(_shop):
    """A complete table with a column of every kind, all of which depend on the shop."""
    return _shop.copy()


@pytest.fixture
def gappy(shop, rng):
    rows = shop.head(40).astype({"member": "boolean", "items": "Int32"})
    return rows.mask(rng.random(rows.shape) < 0.25)


@pytest.fixture(scope="session")
def model(new_model, _shop):
    return new_model().fit(_shop)
