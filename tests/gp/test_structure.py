import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sumprod.gp.evidence import draw_tree, infer
from sumprod.gp.structure import PRODUCT, Shape, build
from tests.gp.dense import induced_trees

INPUTS = {
    "smooth": lambda rng: rng.normal(size=(300, 3)),
    "binary": lambda rng: (rng.random((600, 12)) < 0.15) * 1.0,
    "one common value": lambda rng: rng.normal(size=(400, 2)) * (rng.random((400, 2)) < 0.3),
    "adjacent doubles": lambda rng: 1 + np.arange(50)[:, None] * np.spacing(1.0),
    "underflowing variance": lambda rng: rng.normal(size=(50, 2)) * 1e-200,
}


@pytest.mark.parametrize("shape", [Shape(3, 2, 20, 1), Shape(2, 4, 7, 2), Shape(1, 3, 1, 1)])
@pytest.mark.parametrize("name", INPUTS)
def test_every_tree_partitions_the_sites_into_experts_within_the_cap(name, shape, rng):
    X = np.unique(INPUTS[name](rng), axis=0)
    structure = build(X, [(np.ones(X.shape[1]), shape)], rng)
    members = structure.members(X)
    assert 1 <= min(map(len, members)) <= max(map(len, members)) <= shape.expert_size
    held = draw_tree(structure, np.zeros(len(structure.kind)), rng)
    assert_array_equal(
        np.sort(np.hstack([members[e] for e in np.flatnonzero(held)])), range(len(X))
    )
    seats = np.hstack(
        [rows * 100 + slot for rows, slot in zip(members, structure.slot, strict=True)]
    )
    assert len(np.unique(seats)) == len(seats) <= len(X) * shape.n_sum_children**shape.depth


def test_splits_follow_the_length_scales_and_have_as_many_parts_as_asked(rng):
    X = rng.normal(size=(500, 2))
    structure = build(X, [(np.array([1e4, 1.0]), Shape(2, 3, 20, 1))], rng)
    products = np.flatnonzero(structure.kind == PRODUCT)
    assert (structure.column[products] == 1).all()
    assert max(len(structure.children[node]) for node in products) == 3


def test_trees_are_drawn_by_their_posterior(rng):
    X = rng.normal(size=(30, 1))
    structure = build(X, [(np.ones(1), Shape(2, 2, 10, 2))], rng)
    log_evidence, trees = rng.normal(size=len(structure.experts)), induced_trees(structure)
    holds = np.array([np.isin(structure.experts, [n for n, _ in nodes]) for _, nodes in trees])
    weights = np.array([prior for prior, _ in trees]) * np.exp(holds @ log_evidence)
    posterior = infer(structure, log_evidence)
    assert_allclose(np.exp(posterior.log_flows), weights @ holds / weights.sum())
    drawn = np.array([draw_tree(structure, posterior.log_weights, rng) for _ in range(2000)])
    frequencies = (drawn[:, None] == holds).all(axis=2).mean(axis=0)
    assert_allclose(frequencies, weights / weights.sum(), atol=4 * 0.5 / np.sqrt(2000))
