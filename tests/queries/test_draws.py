"""Credible intervals, against a posterior whose draws are each evaluated on their own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sumprod.circuit.layers import mixture_layers
from tests import builders
from tests.queries.oracle import Oracle, information, point, random_event, written

KINDS, N_DRAWS, LEVEL = ("ordinal", "category", "real"), 9, 0.7


@pytest.fixture(scope="module")
def posterior():
    rng = np.random.default_rng(1)
    shapes = [builders.SHAPES["hidden tree"](3, rng) for _ in range(N_DRAWS)]
    layers = mixture_layers([layers for layers, _ in shapes])
    weights = builders.random_weights(layers, rng)
    weights[-N_DRAWS:] = 1 / N_DRAWS
    scopes = [scope for _, found in shapes for scope in found]
    circuit = builders.assemble(
        layers, scopes, weights, lambda j, n: builders.random_leaves(KINDS[j], n, rng, drawn=True)
    )
    return Oracle(circuit, KINDS)


def spread(posterior, answer, given, reweight=True):
    shared = posterior.circuit.weights[:-N_DRAWS]
    draws = [posterior.with_weights(np.r_[shared, only]) for only in np.eye(N_DRAWS)]
    answers = np.array([answer(draw) for draw in draws])
    order = answers.argsort()
    shares = np.array([draw.evidence(given) if reweight else 1 for draw in draws])[order]
    ends = np.searchsorted(shares.cumsum() / shares.sum(), [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return answers[order][ends]


def test_probability(posterior, rng):
    reweighting_matters = False
    for _ in range(5):
        events, given = {0: random_event("ordinal", rng)}, posterior.random_conditions(rng)

        def answer(draw, events=events, given=given):
            return draw.probability(events, given)

        estimate, *ends = posterior.model.probability(written(events), written(given), LEVEL)
        assert estimate == pytest.approx(answer(posterior))
        assert_allclose(ends, spread(posterior, answer, given), atol=1e-7)
        reweighting_matters |= not np.allclose(ends, spread(posterior, answer, given, False))
    assert reweighting_matters


def test_probabilities_of_all_levels_at_once(posterior):
    given = {"a": "low"}
    found = posterior.model.distribution("b", given).probabilities(LEVEL)
    for level in found.estimate.index:
        expected = posterior.model.probability({"b": level}, given, LEVEL)
        assert_allclose([part[level] for part in found], expected, atol=1e-9)


def test_means(posterior, rng):
    given = {1: point("category", 2), 2: random_event("real", rng)}
    expected = spread(posterior, lambda draw: draw.moments(2, given)[0], given)
    of_one = posterior.model.distribution("c", written(given)).mean(LEVEL)
    of_all = posterior.model.mean(written(given), LEVEL)
    assert_allclose([of_one.lower, of_one.upper], expected, atol=2e-3)
    assert_allclose([end["c"] for end in of_all], of_one)


def test_means_given_each_row_of_a_table(posterior):
    cells = np.array([[0, 1, 5.0], [4, np.nan, np.nan]])
    found = posterior.model.distribution("c", posterior.table(cells)).mean(LEVEL)
    for row, ends in zip(cells, zip(found.lower, found.upper, strict=True), strict=True):
        given = posterior.row_conditions(row, 2)
        expected = spread(posterior, lambda draw, given=given: draw.moments(2, given)[0], given)
        assert_allclose(ends, expected, atol=2e-3)


@pytest.mark.parametrize(("other", "known", "tolerance"), [(1, 2, 1e-7), (2, 1, 0.01)])
def test_mutual_information(posterior, rng, other, known, tolerance):
    given = {known: random_event(KINDS[known], rng)}
    expected = spread(posterior, lambda draw: information(draw.joint(0, other, given)), given)
    _, *ends = posterior.model.mutual_information(
        "a", "abc"[other], written(given), LEVEL, n_samples=40_000
    )
    assert_allclose(ends, expected, atol=tolerance)
