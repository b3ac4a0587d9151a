import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import dirichlet_multinomial

from sumprod.circuit.regions import hidden_tree
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.fitting.tuning import sample_tuning
from sumprod.leaves.prior import LeafPrior
from tests import builders, generative


@pytest.mark.parametrize("total", [0.5, 20.0])
def test_concentrations_move_to_planted_values(total):
    rng, k = np.random.default_rng(0), 200
    sums = Scaffold.of(hidden_tree(np.array([-1, 0]), np.array([k, k]))[0]).sums
    planted = np.repeat([1.6, 0.4], k // 2) * total / k
    counts = np.r_[rng.multinomial(500, rng.dirichlet(planted, k)).ravel(), np.full(k, 500.0)]
    concentration = sums.first_concentration()
    for _ in range(100):
        concentration = sums.learn(concentration, counts)
    found, table = concentration[:k], counts[: k * k].reshape(k, k)
    # The hyperprior, whose mean total is 3, holds them back, but by less than a third of the way.
    assert abs(np.log(found.sum() / total)) < abs(np.log(3 / total)) / 3
    assert 2 < found[: k // 2].sum() / found[k // 2 :].sum() < 5  # planted 4, held towards 1

    def log_posterior(alpha):  # of log α
        log_prior = (2 * np.log(alpha) - alpha * 2 * k / 3).sum()
        return dirichlet_multinomial.logpmf(table, alpha, 500).sum() + log_prior

    for step in (0.01, -0.01, *rng.normal(0, 0.01, (10, k))):
        assert log_posterior(found * np.exp(step)) < log_posterior(found)


@pytest.mark.parametrize("kind", ["binary", "category", "heavy"])
@pytest.mark.parametrize("planted", [-1.5, 1.5])
def test_leaf_scales_move_to_planted_values(kind, planted):
    rng, k = np.random.default_rng(0), 300
    prior = LeafPrior([builders.example_domain(kind)], False)
    scaffold = Scaffold.of(hidden_tree(np.array([-1]), np.array([k]))[0])
    state = generative.empty_state(scaffold, prior, Scopes(np.arange(1), np.arange(1)))
    for tallies in state.tallies:
        for x in generative.draw_leaf(prior, 0, state.log_tuning + planted, 30, rng):
            gain = generative.statistics(prior.form[0], x) if x < np.inf else []
            tallies[: len(gain)] += gain
    path = [state.log_tuning]
    for _ in range(80):
        path.append(
            sample_tuning(
                prior, state.placement.members, state.placement.blocks(state.tallies), path[-1], rng
            )
        )
    assert_allclose(np.mean(path[50:], axis=0)[0, 0], planted, atol=4 * 2 / k**0.5)
