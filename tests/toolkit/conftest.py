import numpy as np
import pytest

from sumprod import SPN
from tests.toolkit.examples import every_family


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "toolkit":
            item.add_marker(pytest.mark.filterwarnings("error::sumprod.SumprodWarning"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def root():
    return every_family()


@pytest.fixture(scope="session")
def model(root):
    return SPN.from_nodes(root, n_jobs=1)


@pytest.fixture
def table(model):
    return model.sample(2000, random_state=0)


@pytest.fixture
def gappy(table, rng):
    return table.head(200).mask(rng.random((200, 6)) < 0.3)
