"""Geweke's test of the whole sweep.

A state and a table drawn together from the model are a draw from the posterior given that table,
and must still be one after any number of sweeps. Each replicate starts from a fresh draw, so they
are independent and the z-scores owe nothing to how well the chain mixes.
"""

from functools import cache

import numpy as np
import pytest

from sumprod.bayes import scopes as scopes_module
from sumprod.bayes import sweep as sweep_module
from sumprod.bayes.sweep import Moves, sweep
from sumprod.circuit.regions import balanced_regions, hidden_tree
from sumprod.fitting import tuning
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.leaves.domain import find_domain
from sumprod.leaves.prior import LeafPrior, log_marginal
from tests import builders, generative
from tests.frequencies import z_scores

N_REPLICATES, N_SWEEPS = 500, 3
N_ROWS, ALPHA, BETA = 6, 0.6, 0.5


@cache
def mixed_prior():
    """Every family, alone and mixed, and a gate in front of a number."""
    domains = [builders.example_domain(name) for name in ("binary", "category", "real", "capped")]
    counts = np.repeat([0.0, 1, 2, 3, 4, 5], [9, 8, 5, 3, 2, 1])
    prior = LeafPrior([*domains, find_domain(counts, np.ones(28), "integer", 0)], False)
    assert len({type(option.family) for group in prior.groups for option in group.options}) == 5
    return prior


@cache
def replicates(structure):
    rng, prior, found = np.random.default_rng(0), mixed_prior(), []
    tree, rank = hidden_tree(np.array([-1, 0, 0, 1, 1]), np.full(5, 2))
    scaffold = Scaffold.of(tree if structure == "tree" else balanced_regions(2, 2, 2, 2))
    while len(found) < N_REPLICATES:
        scopes = Scopes(np.arange(5), np.argsort(rank))
        if structure == "regions":
            scopes = generative.draw_scopes(scaffold.graph, 5, BETA, rng)
        gaps = rng.random((N_ROWS, len(prior.form))) < 0.2
        if drawn := generative.draw_joint(scaffold, prior, scopes, ALPHA, gaps, rng):
            found.append(drawn)
    return found


def features(state, structure):
    """Numbers that depend on every part of a state, and on how the parts fit the table."""
    prior, placement = mixed_prior(), state.placement
    found = [
        state.counts @ state.counts,
        state.counts[-2:] @ [1, 2],
        np.count_nonzero(state.counts),
    ]
    groups = zip(prior.groups, placement.members, placement.blocks(state.tallies), strict=True)
    fits = []
    for group, members, block in groups:
        fits.append(
            np.arcsinh(log_marginal(group.select(members, state.log_tuning), block).sum() / 10)
        )
        own = state.log_tuning[group.variables, : len(group.options)].ravel()
        found += [np.arcsinh(block**2).sum(), *own, *own**2]
    found += [*fits, sum(fits), (state.log_tuning**2).sum()]
    if structure == "regions":
        inside = np.zeros((len(state.scaffold.leaf_layers), 5))
        inside[placement.scopes] = 1
        together = (inside.T @ inside)[np.triu_indices(5, 1)]
        found += [together.sum(), *together, inside[0].sum()]
    return np.array(found)


def geweke_z(structure, n_replicates=N_REPLICATES):
    rng, changes = np.random.default_rng(1), []
    moves = Moves(BETA if structure == "regions" else None, leaf_priors=True)
    for first, cells in replicates(structure)[:n_replicates]:
        state, rows = first, generative.as_rows(cells)
        for _ in range(N_SWEEPS):
            state, _ = sweep(state, mixed_prior(), rows, moves, rng)
        changes.append(features(state, structure) - features(first, structure))
    return abs(z_scores(changes)).max()


@pytest.mark.parametrize("structure", ["regions", "tree"])
def test_a_sweep_keeps_the_joint_distribution(structure):
    assert geweke_z(structure) < 4


def without_scope_prior(patch):
    patch.setattr(scopes_module, "draw_gammas", lambda shape, rng: np.ones_like(shape))


def without_hyperprior(patch):
    patch.setattr(tuning, "PRIOR_SPREAD", np.inf)


def without_tallies(patch):
    def blinded(state, *arguments, draw=sweep_module.sample_parameters):
        return draw(state._replace(tallies=0 * state.tallies), *arguments)

    patch.setattr(sweep_module, "sample_parameters", blinded)


@pytest.mark.parametrize(
    ("structure", "fault", "n_replicates"),
    [
        pytest.param("regions", without_scope_prior, 100, id="no scope prior"),
        pytest.param("tree", without_tallies, 150, id="leaves from prior"),
        pytest.param("tree", without_hyperprior, 400, id="no hyperprior"),
    ],
)
def test_a_broken_sweep_does_not(structure, fault, n_replicates, monkeypatch):
    fault(monkeypatch)
    assert geweke_z(structure, n_replicates) > 5
