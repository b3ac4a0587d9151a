"""Geweke's test of the sweep together with the draws of concentrations and leaf priors.

Each replicate starts from a fresh draw of everything from the model, which a right sampler keeps a
draw from the model. So replicates are independent, however well the chain mixes.
"""

from functools import cache

import numpy as np
import pytest
from scipy.special import poch

from sumprod.fitting import tuning
from sumprod.nonparametric import chain as chain_module
from sumprod.nonparametric import concentrations
from sumprod.nonparametric.chain import Chain
from sumprod.nonparametric.gibbs.arrays import Concentrations
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.state import occupied_groups
from tests import builders
from tests.frequencies import assert_draws_fit, z_scores
from tests.nonparametric import process

N_ROWS, N_REPLICATES = 8, 250
MODELS = {"tree": (False, False), "flat, Normal-Normal": (True, True)}


@cache
def replicates(model):
    flat, known_variance = MODELS[model]
    domains = [builders.example_domain(name) for name in ("binary", "category", "real", "capped")]
    prior, rng, found = TreePrior(domains, False, known_variance), np.random.default_rng(0), []
    # Larger means than the library's make every kind of node branch.
    means = Concentrations(*(1.5 * (mean > 0) for mean in concentrations.prior_means(4, flat)))
    for _ in range(N_REPLICATES):
        given = Concentrations(*map(rng.exponential, means))
        log_tuning = np.zeros((len(prior.form), 3))
        log_tuning[:, 0] = rng.normal(0, tuning.PRIOR_SPREAD, len(prior.form)).clip(-8.9, 8.9)
        seating = process.draw_seating(frozenset(range(4)), range(N_ROWS), given, rng)
        cells = process.draw_cells(prior, seating, log_tuning, N_ROWS, rng)
        cells[rng.random(cells.shape) < 0.15] = np.nan
        found.append((cells, *process.as_state(prior, seating, cells, given, log_tuning)))
    return prior, means, found


def features(state, prior):
    """Numbers that depend on every part of a state, and on how the parts fit the table."""
    given, log_tuning = state.concentrations, state.log_tuning[:, 0]
    logs = np.log(np.r_[given.groups[:2], given.products[:3], given.leaves] + 1e-9)
    sizes = [len(occupied_groups(state).rows), state.n_branches, *state.leaves_per_column]
    found = [*logs, logs[:2].sum(), logs.sum(), *sizes, state.n_nodes, *(logs[[0, 2]] * sizes[:2])]
    found += [*log_tuning, *log_tuning**2, log_tuning @ log_tuning, state.sum_level.sum()]
    for group, members, block in zip(
        prior.groups, state.members(prior), state.tallies, strict=True
    ):
        fit = group.select(members, state.log_tuning)[0].log_marginal(block).sum()
        found += [np.arcsinh(fit / 10), np.arcsinh(block**2).sum()]
    return np.array(found)


def geweke_z(model, n_replicates=N_REPLICATES):
    (prior, means, drawn), rng, changes = replicates(model), np.random.default_rng(1), []
    rows = np.tile(np.arange(N_ROWS), 3)
    for cells, first, seats in drawn[:n_replicates]:
        chain = Chain(prior, means, cells, seats.copy(), first, rng)
        for _ in range(2):
            assert sum(chain.seat(rows, np.empty(len(rows)))) == len(rows)
            chain.resample_priors()
        changes.append(features(chain.state, prior) - features(first, prior))
    changes = np.array(changes)
    return abs(z_scores(changes[:, changes.any(axis=0)])).max()


@pytest.mark.parametrize("model", MODELS)
def test_a_sweep_keeps_the_joint_distribution(model):
    assert geweke_z(model) < 4


def with_eager_rows(patch):
    def thaw(state, prior, right=chain_module.thaw):
        eager = Concentrations(*(2 * values for values in state.concentrations))
        return right(state._replace(concentrations=eager), prior)

    def freeze(tree, *arguments, right=chain_module.freeze):
        given = Concentrations(*(values / 2 for values in tree.concentrations))
        return right(tree, *arguments)._replace(concentrations=given)

    patch.setattr(chain_module, "thaw", thaw)
    patch.setattr(chain_module, "freeze", freeze)


def with_another_gamma_prior(patch):
    patch.setattr(concentrations, "PRIOR_SHAPE", 3.0)


@pytest.mark.parametrize("fault", [with_eager_rows, with_another_gamma_prior])
def test_a_broken_sweep_does_not(fault, monkeypatch):
    fault(monkeypatch)
    assert geweke_z("tree", 100) > 5


def test_the_total_for_group_nodes_follows_its_posterior():
    """So few rows as above say little of it. Here 40 rows fill all three groups of the root."""
    prior, rng = (
        TreePrior([builders.example_domain("binary")] * 3, False, False),
        np.random.default_rng(0),
    )
    means = process.concentrations([4.0], [0], [0] * 3)
    seating = process.draw_seating(
        frozenset(range(3)), range(40), means._replace(groups=50 * means.groups), rng
    )
    state, _ = process.as_state(prior, seating, np.zeros((40, 3)), means, np.zeros((3, 3)))
    draws = []
    for _ in range(3000):
        state = state._replace(
            concentrations=concentrations.sample_concentrations(state, means, rng)
        )
        draws.append(state.concentrations.groups[0])
    alpha, rows = np.linspace(1e-3, 80, 8000), state.sum_rows[1::2][state.product_parent == 0]
    density = np.exp(-alpha / 4) * poch(alpha[:, None] / 3, rows).prod(axis=1) / poch(alpha, 40)
    assert_draws_fit(draws[::5], lambda x: np.interp(x, alpha, density.cumsum() / density.sum()))
