import numpy as np
import pytest
from matplotlib.figure import Figure

from sumprod import BayesianSPN
from tests.cafe import QUICK, cafe


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def table():
    return cafe()


@pytest.fixture(scope="session")
def model(table):
    return BayesianSPN(**QUICK).fit(table)
