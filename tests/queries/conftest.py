import numpy as np
import pytest

from tests import builders
from tests.queries.oracle import Oracle

KINDS = tuple(builders.EXAMPLES)
PARTNERS = ("gridded", "count", "real", "hurdle")


@pytest.fixture(scope="session", params=KINDS)
def oracle(request):
    """Column a is of each kind in turn, b is a category and c a number; the shape varies too."""
    index, shapes = KINDS.index(request.param), tuple(builders.SHAPES)
    kinds = (request.param, "category", PARTNERS[index % len(PARTNERS)])
    rng, shape = np.random.default_rng(index), shapes[index % len(shapes)]
    return Oracle(builders.random_circuit(shape, kinds, rng, zero_weights=index % 4 == 3), kinds)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
