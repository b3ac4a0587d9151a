import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import entr

from sumprod import SumprodError
from sumprod.circuit.layers import LayerBuilder
from tests import builders, reference
from tests.queries.oracle import FixedModel, Oracle, information, random_event, written

DISCRETE = ("category", "ordinal", "binary")


@pytest.fixture(params=["hidden tree", "shared children", "regions"])
def discrete(request, rng):
    return Oracle(builders.random_circuit(request.param, DISCRETE, rng), DISCRETE)


def test_mutual_information_agrees_with_quadrature(oracle, rng):
    for other in (1, 2):
        given = oracle.random_conditions(rng, free=[0, other])
        found = oracle.model.mutual_information("a", "abc"[other], written(given), n_samples=3000)
        expected = information(oracle.joint(0, other, given))
        assert found == pytest.approx(expected, abs=4.5 * found.standard_error + 1e-3)


def test_it_is_exact_for_discrete_columns(discrete, rng):
    for _ in range(4):
        given = discrete.random_conditions(rng, free=[0, 1])
        found = discrete.model.mutual_information("b", "a", written(given))
        assert found == pytest.approx(information(discrete.joint(0, 1, given)), abs=1e-9)
        assert found.standard_error == 0


def test_a_list_of_columns_is_averaged_over(discrete):
    joint = reference.joint_table(discrete.circuit, [range(3), range(5), range(2)])
    expected = sum(part.sum() * information(part / part.sum()) for part in joint.T)
    assert discrete.model.mutual_information("a", "b", ["c"]) == pytest.approx(expected, abs=1e-9)


def test_the_standard_error_is_the_spread_over_seeds(rng):
    kinds = ("real", "category", "gridded")
    oracle = Oracle(builders.random_circuit("shallow regions", kinds, rng), kinds)
    found = [
        oracle.model.mutual_information("a", "b", ["c"], n_samples=1500, random_state=seed)
        for seed in range(40)
    ]
    error = np.mean([estimate.standard_error for estimate in found])
    assert np.std(found, ddof=1) == pytest.approx(error, rel=3.5 / np.sqrt(2 * len(found)))
    # The chain rule: I(a; b | c) = I(b; a, c) - I(b; c).
    a, b, c = oracle.masses
    weights = oracle.leaf_weights([0, 1, 2], {})
    joint = np.einsum("ijk,ai,bj,ck->bac", weights, a, b, c, optimize=True)
    expected = information(joint.reshape(3, -1)) - information(joint.sum(axis=1))
    assert np.mean(found) == pytest.approx(expected, abs=4 * error / np.sqrt(len(found)))


def test_a_column_needs_another_to_share_information_with(discrete):
    with pytest.raises(SumprodError, match="different columns"):
        discrete.model.mutual_information("a", "b", ["a"])


def strength(joint):
    entropy = min(entr(joint.sum(axis=axis)).sum() for axis in (0, 1))
    return np.sqrt(max(-np.expm1(-2 * information(joint)), 0) / -np.expm1(-2 * entropy))


def test_dependence_is_exact_for_discrete_columns(discrete):
    found = discrete.model.dependence()
    for a, b in ((0, 1), (0, 2), (1, 2)):
        expected = strength(discrete.joint(a, b, {}))
        assert_allclose([found.iloc[a, b], found.iloc[b, a]], expected, atol=1e-6)
    assert discrete.model.dependence({"c": True}).columns.tolist() == ["a", "b"]
    assert_allclose(discrete.model.dependence(columns=["c", "a"]), found.iloc[[2, 0], [2, 0]])


def test_binning_a_number_loses_little_dependence(oracle, rng):
    given = {2: random_event(oracle.kinds[2], rng)}
    found = oracle.model.dependence(written(given)).loc["a", "b"]
    expected = strength(oracle.joint(0, 1, given))
    assert 0.85 * expected - 0.02 <= found <= expected + 1e-3


def test_dependence_runs_from_independence_to_a_copy(rng):
    builder, kinds = LayerBuilder(), ("indicator", "indicator", "skewed")
    builder.sum(1, [(builder.leaf(3), builder.leaf(1))])
    circuit = builders.assemble(
        builder.build(),
        [[0, 1], [2]],
        [0.6, 0.3, 0.1],
        lambda j, n: builders.random_leaves(kinds[j], n, rng),
    )
    expected = [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
    assert_allclose(FixedModel().fit(circuit, kinds).dependence(), expected, atol=1e-5)
