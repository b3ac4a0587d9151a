import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import betaln, logsumexp, softmax

from sumprod.bayes import sweep as sweep_module
from sumprod.bayes import trees
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.sweep import Moves, sample_parameters, sweep
from sumprod.circuit.circuit import Circuit, Terms
from sumprod.circuit.regions import balanced_regions, hidden_tree
from sumprod.fitting.rows import training_rows
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.leaves.domain import Domain
from sumprod.leaves.prior import LeafPrior
from tests import builders, generative, reference
from tests.frequencies import z_scores

KINDS = ("binary", "category", "real", "count", "tips")


def start(structure, kinds, rng):
    prior = LeafPrior([builders.example_domain(kind) for kind in kinds], False)
    graph, rank = hidden_tree((np.arange(len(kinds)) - 1) // 2, np.full(len(kinds), 2))
    scopes = Scopes(np.arange(len(kinds)), np.argsort(rank))
    if structure == "regions":
        graph = balanced_regions(2, 2, 2, 2)
        scopes = generative.draw_scopes(graph, len(kinds), 3.0, rng)
    return generative.empty_state(Scaffold.of(graph), prior, scopes, 2.0), prior


def enumerate_trees(state, weights, leaves, row):
    """Return each induced tree's log-value for a row of variables, and what it adds to a state."""
    layers, factors = state.scaffold.layers, list(generative.leaf_factors(state))
    # Each leaf unit becomes one term of column 0, so the reference lists the units a tree reaches.
    first_unit = np.cumsum(layers.width) - layers.width
    terms = Terms(np.arange(len(first_unit) + 1), 0 * first_unit, first_unit)
    gains = np.zeros((layers.width.sum(), len(leaves.parameters)))
    for layer, unit, variable, at in factors:
        gain = generative.statistics(leaves.form[variable], row[variable])
        gains[first_unit[layer] + unit, at : at + len(gain)] = gain
    found = reference.induced_trees(Circuit(layers, weights, terms, ()))
    counts = np.array([np.bincount(used, minlength=len(weights)) for used, _ in found])
    tallies = np.array([gains[[unit for _, unit in units]].sum(axis=0) for _, units in found])
    log_values = counts @ np.log(weights.astype(float)) + tallies @ leaves.parameters.astype(float)
    return log_values, np.hstack([counts, tallies])


@pytest.mark.parametrize("structure", ["regions", "tree"])
@pytest.mark.parametrize("weights", [(1, 1, 1), (0.3, 2.5, 0), (7, 40, 1), (1e5, 3000.5, 1)])
def test_counts_and_tallies_have_their_enumerated_mean_and_variance(
    structure, weights, monkeypatch
):
    rng, n_draws = np.random.default_rng(0), 400
    state, prior = start(structure, KINDS, rng)
    parameters = sample_parameters(state, prior, rng)
    monkeypatch.setattr(sweep_module, "sample_parameters", lambda *_: parameters)
    cells = np.array([[1, 2, 0.5, 3, 1, 0.25], [0, np.nan, -1, 0, 0, np.nan], [np.nan] * 6])
    rows = generative.as_rows(cells, weights)

    mean, variance, log_likelihoods = 0, 0, []
    for row, weight in zip(cells, weights, strict=True):
        log_values, gains = enumerate_trees(state, *parameters, row)
        posterior, own = softmax(log_values), softmax(log_values) @ gains
        mean += weight * own
        variance += weight**2 / max(np.ceil(weight), 1) * (posterior @ (gains - own) ** 2)
        log_likelihoods.append(logsumexp(log_values))
    draws = [sweep(state, prior, rows, Moves(), rng) for _ in range(n_draws)]
    errors = np.array([np.r_[new.counts, new.tallies.ravel()] for new, _ in draws]) - mean

    assert_allclose(draws[0][1].ravel()[:3], log_likelihoods, atol=1e-4)
    # The margin covers rare counts, which are far from normal, and the grain of a weight.
    assert (
        abs(errors.sum(axis=0)) <= 5 * np.sqrt(n_draws * variance) + 3 + 1e-6 * n_draws * abs(mean)
    ).all()
    common = variance > 0.05
    assert abs(z_scores((errors[:, common] ** 2 / variance[common]).mean(axis=1) - 1)) < 4.5


def log_urn(heads, total, concentration):
    """Return the log-probability of one sequence of coin tosses, under a symmetric Beta prior."""
    return betaln(heads + concentration, total - heads + concentration) - betaln(
        concentration, concentration
    )


def test_scope_frequencies_match_the_enumerated_posterior():
    """One partition, two leaves a side, and the Dirichlet-multinomial prior of equation 5.17."""
    cells = np.array(
        [[1, 1, 0, 1], [1, 1, 1, 0], [0, 0, 1, np.nan], [0, 0, 0, 1], [1, 1, 0, 1], [0, 0, 1, 0]]
    )
    alpha, beta, rng = 0.7, 1.5, np.random.default_rng(1)
    z = np.array(list(itertools.product(range(4), repeat=len(cells))))
    log_z = sum(
        np.log(alpha + (z[:, :i] == z[:, i : i + 1]).sum(axis=1)) for i in range(len(cells))
    )
    ones, seen = cells == 1, ~np.isnan(cells)
    by_side = np.array(
        [
            sum(log_urn(1.0 * (leaf == k) @ ones, 1.0 * (leaf == k) @ seen, 0.5) for k in (0, 1))
            for leaf in divmod(z, 2)
        ]
    )
    sides = np.array(list(itertools.product((0, 1), repeat=4)))
    log_joint = [
        log_urn(y.sum(), 4, beta) + logsumexp(log_z + by_side[y, :, np.arange(4)].sum(axis=0))
        for y in sides
    ]

    prior = LeafPrior([Domain(np.ones(2))] * 4, True)
    scaffold, rows = Scaffold.of(balanced_regions(1, 2, 1, 1)), generative.as_rows(cells)
    state = generative.empty_state(scaffold, prior, Scopes(np.zeros(4, int), np.arange(4)), alpha)
    visits = np.zeros((6000, len(sides)))
    for visit in visits:
        state, _ = sweep(state, prior, rows, Moves(beta), rng)
        visit[state.placement.scopes.region @ (8 >> state.placement.scopes.column)] = 1

    # The two sides are alike, so a split is pooled with its mirror image.
    batches = (visits + visits[:, ::-1])[:, :8].reshape(40, -1, 8).mean(axis=1)
    prior_alone = softmax(log_urn(sides.sum(axis=1), 4, beta))
    assert abs(z_scores(batches - 2 * softmax(log_joint)[:8])).max() < 4.5
    assert abs(z_scores(batches - 2 * prior_alone[:8])).max() > 6


@pytest.mark.parametrize("structure", ["regions", "tree"])
def test_sweeps_do_not_depend_on_the_workers(structure, monkeypatch):
    monkeypatch.setattr(trees, "_STEPS_WORTH_A_THREAD", 0)
    monkeypatch.setattr(sweep_module, "_NUMBERS_A_TASK", 16)
    rng = np.random.default_rng(2)
    first, prior = start(structure, KINDS, rng)
    cells = builders.random_rows(KINDS, 1000, rng, missing=0.2)
    rows, _ = training_rows(prior, cells, rng.exponential(3, 1000), rng)
    moves = Moves(3.0 if structure == "regions" else None, leaf_priors=True)

    def run(workers):
        state, own = first, np.random.default_rng(3)
        for _ in range(4):
            state, log_values = sweep(state, prior, rows, moves, own, workers)
        parts = state.counts, state.tallies, state.log_tuning, *state.placement.scopes, log_values
        return np.concatenate([part.ravel() for part in parts])

    for workers in (2, 3, 7):
        assert_array_equal(run(workers), run(1))


@pytest.mark.parametrize("structure", ["regions", "tree"])
def test_the_predictive_is_the_mean_over_the_samplers_parameters(structure):
    rng, kinds = np.random.default_rng(4), ("binary", "category", "binary")
    state, prior = start(structure, kinds, rng)
    rows = generative.as_rows(builders.random_rows(kinds, 12, rng, missing=0.2))
    state, _ = sweep(state, prior, rows, Moves(3.0 if structure == "regions" else None, True), rng)
    joint = reference.joint_table(Posterior(prior, [state], np.ones(1)).predictive()).ravel()
    every_row = generative.as_rows(np.indices((2, 3, 2), float).reshape(3, -1).T)
    drawn = [sweep(state, prior, every_row, Moves(), rng)[1].ravel()[:12] for _ in range(1000)]
    assert_allclose(joint.sum(), 1)
    assert abs(z_scores(np.exp(drawn) - joint)).max() < 4.5
