import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from sumprod.fitting.epochs import train
from sumprod.fitting.rows import training_rows
from sumprod.fitting.schedule import Schedule
from sumprod.fitting.stages import Stage
from sumprod.fitting.statistics import expected_statistics
from sumprod.queries import passes
from sumprod.queries.evidence import Evidence
from tests import reference

one_shape = pytest.mark.parametrize("network", ["shared children"], indirect=True)


def trained(network, cells, weights=None, workers=1, **settings):
    weights = np.ones(len(cells)) if weights is None else weights
    schedule = Schedule(**{"tol": 0} | settings)
    return train(network, cells, weights, schedule, np.random.default_rng(0), workers)


def score(network, cells):
    return passes.log_values(network.circuit(), Evidence(cells)).mean()


@pytest.mark.parametrize("network", ["shared children", "three-way products"], indirect=True)
def test_counts_are_those_of_the_enumerated_trees(network, cells, rng):
    circuit, cells = network.circuit(), cells[:20]
    _, log_values = reference.tree_log_values(circuit, reference.leaf_tables(circuit, cells))
    expected, shares = np.zeros(len(network.weights)), softmax(log_values, axis=1).sum(axis=0)
    for (used, _), share in zip(reference.induced_trees(circuit), shares, strict=True):
        expected[used] += share
    rows, _ = training_rows(network.families, cells, np.ones(20), rng, dtype=float)
    found = expected_statistics(network, rows.cells, rows.weights())
    assert_allclose(network.weights * found.derivatives, expected, atol=1e-9)


def test_full_batch_em_never_lowers_the_likelihood(network, cells):
    found = trained(network, cells, smoothing=0, max_iter=150)
    scores = found.trace[:, 0]
    assert np.isfinite(scores).all() and np.diff(scores).min() > -1e-9
    last = trained(network, cells, smoothing=0, max_iter=149).network
    assert_allclose(score(last, cells) - score(network, cells), scores[-1] - scores[0], atol=1e-6)
    assert scores[-1] > scores[0] + 0.1


def test_smoothed_em_never_lowers_its_objective(network, cells):
    assert np.diff(trained(network, cells, smoothing=2, max_iter=40).trace[:, 1]).min() > -1e-9


@one_shape
def test_a_weight_counts_as_copies(network, cells, rng):
    copies = rng.integers(1, 4, len(cells))
    weighted = trained(network, cells, 1.0 * copies, max_iter=5).network
    repeated = trained(network, np.repeat(cells, copies, axis=0), max_iter=5).network
    assert_allclose(weighted.weights, repeated.weights, atol=1e-9)
    assert_allclose(weighted.parameters, repeated.parameters, atol=1e-7)


@one_shape
def test_stochastic_em_gains_more_in_an_epoch_and_ends_as_high(network, cells):
    many = np.tile(cells, (30, 1))
    scores = {
        (size, n): score(trained(network, many, batch_size=size, max_iter=n).network, cells)
        for size in (256, "all")
        for n in (1, 30)
    }
    assert scores[256, 1] > scores["all", 1] + 0.02
    assert scores[256, 30] > scores["all", 30] - 0.03


@pytest.mark.parametrize(("score", "n_epochs"), [(-5.0, 10), (-500.0, 5)])
def test_the_usual_tolerance_grows_with_the_score(score, n_epochs):
    """Epoch n gains 2⁻ⁿ. That is under 0.001 at the tenth, and under 0.01% of 500 at the fifth."""
    trace = [(0, score - 0.5**n, np.nan) for n in range(20)]
    stage = Stage("rows", Schedule(), lambda _: [], 1.0)
    assert [stage.is_over(trace[: n + 1]) for n in range(20)].index(True) == n_epochs


@one_shape
def test_zero_weights_stay_zero(network, cells):
    weights = network.weights * (np.arange(len(network.weights)) % 4 > 0)
    network = network._replace(weights=network.scaffold.sums.normalised(weights))
    for optimizer in ("em", "adam"):
        found = trained(network, cells, optimizer=optimizer, max_iter=5).network
        assert_array_equal(found.weights > 0, weights > 0)


@one_shape
def test_threads_change_no_digit(network, cells, monkeypatch):
    monkeypatch.setattr("sumprod.fitting.statistics._LEAST_STEPS", 1)
    one, three = (trained(network, cells, workers=n, max_iter=3).network for n in (1, 3))
    assert_array_equal(one.weights, three.weights)
    assert_array_equal(one.parameters, three.parameters)
