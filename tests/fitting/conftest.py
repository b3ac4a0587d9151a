import numpy as np
import pytest

from sumprod.fitting.random_start import seeded_network
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.leaves.domain import Domain
from sumprod.leaves.parametric import Choice, Parametric, plain_domain
from tests.builders import SHAPES

N = 150
# A column of each family: its domain, and how its cells are drawn in two groups of rows.
COLUMNS = {
    "bernoulli": (Domain(np.array([5.0, 3.0])), lambda rng, g: rng.random(N) < 0.2 + 0.6 * g),
    "categorical": (Domain(np.ones(3)), lambda rng, g: rng.binomial(2, 0.3 + 0.4 * g)),
    "gaussian": (plain_domain("gaussian", 0, 20, 10, 4), lambda rng, g: rng.normal(7 + 6 * g, 2)),
    "binomial": (plain_domain("binomial", 0, 9, 4, 2), lambda rng, g: rng.binomial(9, 0.2 + g / 2)),
    "poisson": (plain_domain("poisson", 0, 20, 4, 2), lambda rng, g: rng.poisson(1 + 6 * g)),
    "exponential": (
        plain_domain("exponential", 0, 30, 3, 3),
        lambda rng, g: rng.exponential(1 + 4 * g),
    ),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cells(rng):
    group = rng.integers(2, size=N)
    cells = np.column_stack([draw(rng, group) for _, draw in COLUMNS.values()]).astype(float)
    return np.where(rng.random(cells.shape) < 0.15, np.nan, cells)


@pytest.fixture(params=SHAPES)
def network(request, cells, rng):
    layers, scopes = SHAPES[request.param](len(COLUMNS), rng)
    region = np.repeat(np.arange(len(scopes)), [len(scope) for scope in scopes])
    families = Parametric([d for d, _ in COLUMNS.values()], [*map(Choice, COLUMNS)], exact=True)
    terms = Scopes(region, np.concatenate(scopes).astype(np.int64))
    return seeded_network(Scaffold(layers), terms, families, cells, rng)
