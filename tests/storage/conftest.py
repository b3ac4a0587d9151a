import numpy as np
import pandas as pd
import pytest

import sumprod
from sumprod.estimators.loading import save
from sumprod.storage.archive import write_archive
from tests.storage.forging import unpacked


@pytest.fixture(scope="session")
def table():
    """Every kind of column, with gaps."""
    rng, n = np.random.default_rng(0), 80
    table = pd.DataFrame(
        {
            "id": [f"secret-{row}" for row in range(n)],
            "member": rng.random(n) < 0.3,
            "town": rng.choice(["Graz", "Linz", "Wien"], n),
            "grade": pd.Categorical.from_codes(rng.integers(3, size=n), list("cba"), ordered=True),
            "children": rng.poisson(1.5, n),
            "visits": rng.integers(500, size=n),
            "height": rng.normal(170, 10, n),
            "tip": rng.lognormal(size=n).round(2) * (rng.random(n) < 0.5),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D"),
        }
    )
    table.loc[::7, "height"] = table.loc[::9, "town"] = None
    return table


@pytest.fixture(scope="session")
def fit():
    def fit(table, sample_weight=None, **settings):
        quick = {"effort": 0.1, "n_sweeps": 12, "n_chains": 2, "n_jobs": 1, "random_state": 0}
        return sumprod.BayesianSPN(**quick | settings).fit(table, sample_weight=sample_weight)

    return fit


@pytest.fixture(scope="session")
def saved(table, fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.spn"
    shape = {"n_sums": 2, "n_leaves": 3, "n_partitions": 2, "depth": 1}
    save(fit(table, structure="regions", model_missing=True, **shape), path)
    return path


@pytest.fixture
def forge(saved, tmp_path):
    """Return a copy of the saved model after `edit(content, arrays)`, with right checksums."""

    def forge(edit):
        content, arrays = unpacked(saved)
        edit(content, arrays)
        write_archive(tmp_path / "forged.spn", content, arrays)
        return tmp_path / "forged.spn"

    return forge
