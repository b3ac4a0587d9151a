import numpy as np
import pytest

from sumprod.circuit.layers import LayerBuilder
from sumprod.leaves.level_leaves import LevelLeaves
from tests import builders


@pytest.fixture
def tug_of_war():
    """Two components, in which a 1 has odds of 1 : 100 and of 100 : 1, over two runs of columns.

    A row of 0s in one run and 1s in the other is about as likely under either component, though
    each leaf layer alone finds one of them 1e400 times likelier.
    """
    builder = LayerBuilder()
    builder.sum(1, [builder.product([builder.leaf(2), builder.leaf(2)])])
    leaves = LevelLeaves(np.array([[100, 1], [1, 100]]) / 101, -np.inf)
    scopes = np.arange(402).reshape(2, -1)
    circuit = builders.assemble(builder.build(), scopes, [0.3, 0.7], lambda *_: leaves)
    return circuit, np.r_[np.nan, np.zeros(200), np.nan, np.ones(200)]
