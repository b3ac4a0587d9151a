import numpy as np
import pandas as pd
import pytest

from sumprod import BayesianSPN, InfiniteSPNMixture, RandomSPN

SHARED = {"block_rows": 1024, "random_state": 0, "n_jobs": 1}
SMALL = {"n_repetitions": 2, "n_sums": 3, "n_leaves": 4, "max_iter": 3, **SHARED}
MODELS = {
    "trees": lambda **more: BayesianSPN(**{"n_chains": 3, "n_sweeps": 12, **SHARED} | more),
    "regions": lambda **more: BayesianSPN(
        **{"n_partitions": 2, "n_chains": 2, "n_sweeps": 10, **SHARED} | more
    ),
    "mixture": lambda **more: InfiniteSPNMixture(
        **{"effort": 0.02, "n_chains": 2, "n_sweeps": 6, **SHARED} | more
    ),
    "em": lambda **more: RandomSPN(**SMALL | {"batch_size": 1000} | more),
    "adam": lambda **more: RandomSPN(**SMALL | {"optimizer": "adam", "batch_size": 1000} | more),
}


def sorted_table(n_rows):
    """The rows come group by group, so the first block is no sample of the table."""
    rng = np.random.default_rng(0)
    group = np.sort(rng.integers(3, size=n_rows))
    return pd.DataFrame(
        {
            "shop": np.array(["kiosk", "market", "mall"])[group],
            "items": rng.poisson(1 + 4 * group),
            "price": np.where(rng.random(n_rows) < 0.1, np.nan, rng.lognormal(group, 0.3).round(2)),
            "weight": rng.normal(10 * group, 1).round(4),
        }
    )


@pytest.fixture(scope="session")
def table():
    return sorted_table(5000)


@pytest.fixture(scope="session", params=MODELS)
def new_model(request):
    return MODELS[request.param]


@pytest.fixture(scope="session")
def scores(new_model, table):
    """What the model fitted in memory says of some rows, to be matched digit for digit."""
    return new_model().fit(table).score_samples(table[::50])
