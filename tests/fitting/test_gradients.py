import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from sumprod.circuit.normalising import locally_normalised
from sumprod.fitting.epochs import train
from sumprod.fitting.gradients import PARAMETERISATIONS, gradient, moved
from sumprod.fitting.rows import training_rows
from sumprod.fitting.schedule import Schedule
from sumprod.fitting.smoothing import imagined_rows, log_prior
from sumprod.fitting.statistics import expected_statistics
from sumprod.fitting.weights import project
from sumprod.queries import passes
from sumprod.queries.evidence import Evidence
from tests import reference


def statistics_of(network, cells, weights, dtype=float, workers=1):
    rows, source = training_rows(
        network.families, cells, weights**0, np.random.default_rng(0), dtype=dtype
    )
    tiled = np.zeros(rows.copies.shape)
    tiled.flat[: len(source)] = weights[source]
    return expected_statistics(network, rows.cells, tiled, workers)


def test_queries_on_plugin_leaves_equal_the_reference(network, cells):
    circuit = network.circuit()
    found = passes.log_values(circuit, Evidence(cells))
    reference.assert_scores_equal(found, reference.log_values(circuit, cells))


@pytest.mark.parametrize("parameterisation", PARAMETERISATIONS)
def test_gradients_match_finite_differences(network, cells, rng, parameterisation):
    weights, imagined = rng.normal(1, 1, len(cells)), imagined_rows(network, 0.7)
    if parameterisation == "unnormalised":
        network = network._replace(
            weights=network.weights * rng.uniform(0.1, 3, len(network.weights))
        )
    sums, nothing = network.scaffold.sums, np.full(cells.shape[1], np.nan)

    def objective(step):
        tried = moved(network, step, parameterisation)
        *scores, log_partition = reference.log_values(tried.circuit(), np.vstack([cells, nothing]))
        prior = log_prior(tried._replace(weights=sums.normalised(tried.weights)), imagined)
        return weights @ (scores - log_partition) + prior

    found = gradient(network, statistics_of(network, cells, weights), imagined, parameterisation)
    of_weights = np.arange(len(found)) < len(network.weights)
    for part in (of_weights, ~of_weights):
        step = 1e-6 * rng.standard_normal(len(found)) * part
        if parameterisation == "simplex":  # Stay on it.
            own = step[of_weights] * network.weights
            step[of_weights] = own - network.weights * sums.totals(own)
        assert_allclose(2 * found @ step, objective(step) - objective(-step), rtol=1e-5, atol=1e-11)


def test_single_precision_gives_nearly_the_same_statistics(network, cells):
    ones = np.ones(len(cells))
    single, double = (statistics_of(network, cells, ones, kind) for kind in (np.float32, float))
    assert_allclose(
        network.weights * single.derivatives, network.weights * double.derivatives, atol=2e-3
    )
    assert_allclose(single.tallies, double.tallies, rtol=1e-4, atol=2e-3)


def test_local_normalisation_keeps_the_distribution(network, cells, rng):
    raw = network._replace(weights=rng.uniform(0, 5, len(network.weights)))
    weights, log_partition = locally_normalised(raw.scaffold.layers, raw.weights)
    assert_allclose(network.scaffold.sums.totals(weights), 1)
    assert_allclose(
        reference.log_values(raw._replace(weights=weights).circuit(), cells[:9]) + log_partition,
        reference.log_values(raw.circuit(), cells[:9]),
    )


def test_projection_finds_the_nearest_point_of_each_simplex(rng):
    points, start = rng.normal(0, 0.7, 12), np.array([0, 1, 5, 12])
    for own, found in zip(
        *(np.split(x, start[1:-1]) for x in (points, project(points, start))), strict=True
    ):
        nearest = minimize(
            lambda x, own=own: ((x - own) ** 2).sum(),
            np.ones(len(own)) / len(own),
            bounds=[(0, 1)] * len(own),
            constraints={"type": "eq", "fun": lambda x: x.sum() - 1},
            tol=1e-12,
        )
        assert_allclose(found, nearest.x, atol=1e-6)


@pytest.mark.parametrize("network", ["shared children"], indirect=True)
@pytest.mark.parametrize("optimizer", ["gradient", "adam"])
@pytest.mark.parametrize("parameterisation", PARAMETERISATIONS)
def test_ascent_ends_about_where_em_does(network, cells, rng, optimizer, parameterisation):
    def final_score(**settings):
        found = train(network, cells, np.ones(len(cells)), Schedule(tol=0, **settings), rng).network
        return passes.log_values(found.circuit(), Evidence(cells)).mean()

    start, best = final_score(max_iter=0), final_score()
    reached = final_score(optimizer=optimizer, parameterisation=parameterisation, max_iter=300)
    assert best - reached < 0.15 * (best - start)
