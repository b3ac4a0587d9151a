import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sumprod.circuit.regions import balanced_regions, compile_regions, hidden_tree
from sumprod.engine.layout import LEAF, SUM
from sumprod.leaves.level_leaves import LevelLeaves
from tests import builders, reference


@pytest.mark.parametrize(
    ("depth", "n_atomic", "n_weights"), [(1, 4, 2 * 5**2), (2, 16, 2 * 3**2 + 4 * 3 * 2 * 5**2)]
)
def test_sizes_of_a_balanced_graph(depth, n_atomic, n_weights):
    graph = balanced_regions(n_sums=3, n_leaves=5, n_partitions=2, depth=depth)
    layers = compile_regions(graph)
    assert len(graph.atomic) == n_atomic
    assert layers.width[layers.kind == LEAF].tolist() == [5] * n_atomic
    assert layers.weight_start[-1] == n_weights
    assert layers.width[-1] == 1


def test_a_hidden_tree_is_a_bayesian_network_over_its_states():
    rng, parent, n_states = (
        np.random.default_rng(0),
        np.array([2, 2, -1, 0]),
        np.array([2, 3, 4, 5]),
    )
    graph, rank = hidden_tree(parent, n_states)
    layers = compile_regions(graph)
    weights = builders.random_weights(layers, rng)
    scopes = np.argsort(rank)[:, None]
    circuit = builders.assemble(layers, scopes, weights, lambda _, n: LevelLeaves(np.eye(n), 0))

    # Each variable has a different number of states, which tells whose table a sum layer holds.
    tables = {}
    for layer in np.flatnonzero(layers.kind == SUM):
        table = weights[slice(*layers.weight_start[layer : layer + 2])]
        tables[len(table) // layers.width[layer]] = table.reshape(layers.width[layer], -1)
    expected = [
        np.prod(
            [tables[n][(*z, 0)[above], k] for n, above, k in zip(n_states, parent, z, strict=True)]
        )
        for z in itertools.product(*map(range, n_states))
    ]
    assert_allclose(reference.joint_table(circuit).ravel(), expected)


def test_a_long_chain_needs_no_recursion():
    graph, rank = hidden_tree(np.arange(5000) - 1, np.full(5000, 2))
    assert (compile_regions(graph).kind == LEAF).sum() == 5000
    assert sorted(rank) == list(range(5000))
