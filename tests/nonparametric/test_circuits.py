"""The compiled step, the predictive circuit and the parameter draws all describe one model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sumprod.leaves.domain import Domain, find_domain
from sumprod.nonparametric import layout
from sumprod.nonparametric.chain import Chain
from sumprod.nonparametric.concentrations import prior_means
from sumprod.nonparametric.gibbs.arrays import NONE
from sumprod.nonparametric.posterior import Posterior
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.state import empty_state
from sumprod.nonparametric.thawing import thaw
from sumprod.queries.draws import log_joint
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, score
from tests.frequencies import z_scores


def new_chain(prior, cells, flat, rng):
    means = prior_means(len(prior.domains), flat)
    seats = np.full((len(cells), len(prior.domains)), NONE, np.int32)
    return Chain(prior, means, cells, seats, empty_state(prior, means), rng)


def seat(chain, rows):
    log_gains = np.empty(len(rows))
    assert sum(chain.seat(np.array(rows), log_gains)) == len(rows)
    return log_gains


def log_scores(chain, rows):
    return score(Posterior(chain.prior, [chain.state]).predictive(), Evidence(rows), Runner())


@pytest.mark.parametrize("flat", [False, True])
def test_gains_too_large_for_a_float_equal_the_circuits(flat, rng):
    pattern = 1.0 * (rng.random((2, 700)) < 0.5)
    cells, domain = pattern[[0, 1, 0, 0, 1, 0]], Domain(np.array([1.0, 99]))
    chain = new_chain(TreePrior([domain] * 700, False, False), cells, flat, rng)
    seat(chain, range(5))
    log_empty = np.log((domain.counts + 0.5) / 101)[cells[5].astype(int)].sum()
    expected = log_scores(chain, cells[5:]) - log_empty
    assert expected > 800
    assert_allclose(seat(chain, [5]), expected, rtol=1e-9)


@pytest.mark.parametrize("known_variance", [False, True])
def test_gains_with_point_masses_gaps_and_learned_priors_equal_the_circuits(
    known_variance, rng, monkeypatch
):
    monkeypatch.setattr(layout, "_WIDEST", 3)
    table = rng.normal(size=(90, 3)) + rng.choice([-2, 2], (90, 1))
    table[rng.random(table.shape) < [0.4, 0, 0]] = 0.5
    table[-4:, 0], table[-3, 1] = [0.5, np.nan, 1.2, 0.5], np.nan
    prior = TreePrior(
        [find_domain(x, np.ones(90), "real", 0) for x in table.T], False, known_variance
    )
    assert len(prior.form) == 4
    cells = np.array([v for j in range(3) for v in prior.encode(j, table[:, j], rng)]).T.copy()
    chain = new_chain(prior, cells, False, rng)
    for _ in range(3):
        seat(chain, range(86))
        chain.resample_priors()
    for row in range(86, 90):
        circuit, expected = (
            Posterior(prior, [chain.state]).predictive(),
            log_scores(chain, table[[row]]),
        )
        for leaves, x in zip(circuit.columns, table[row], strict=True):
            expected -= 0 if np.isnan(x) else leaves.log_point(np.array([x]))[-1]
        assert_allclose(seat(chain, [row]), expected, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize(("flat", "known_variance"), [(False, False), (True, True)])
def test_parameter_draws_average_to_the_predictive(flat, known_variance, rng):
    table = np.column_stack([rng.normal(size=12), rng.integers(2, size=(12, 2))])
    domains = [find_domain(table[:, 0], np.ones(12), "real", 0, True), *[Domain(np.ones(2))] * 2]
    cells = np.column_stack([domains[0].axis.warp.forward(table[:, 0]), table[:, 1:]])
    chain = new_chain(TreePrior(domains, False, known_variance), cells, flat, rng)
    seat(chain, range(12))
    rows = np.array([[0.0, 1, 0], [np.nan, 1, 1], [1.5, np.nan, 0]])
    draws = Posterior(chain.prior, [chain.state]).sample_circuit(rng, 1000)
    values = 1000 * np.exp(log_joint(draws, Evidence(rows), Runner())).T
    assert abs(z_scores(values - np.exp(log_scores(chain, rows)))).max() < 4
    assert (values.std(axis=0) > 0.1 * values.mean(axis=0)).all()


def test_sums_with_one_scope_share_layers(rng):
    cells = 1.0 * (rng.random((60, 3)) < 0.5)
    chain = new_chain(TreePrior([Domain(np.ones(2))] * 3, False, False), cells, False, rng)
    chain.state.concentrations.products[0] = 1e6
    seat(chain, range(60))
    assert len(layout.lay_out(chain.state).layers.kind) < chain.state.n_nodes / 5


def n_bytes(part):
    return sum(map(n_bytes, part)) if isinstance(part, tuple) else np.asarray(part).nbytes


def test_memory_follows_the_occupied_nodes(rng):
    """The root has 2⁹⁹ - 1 group nodes."""
    cells = np.repeat(1.0 * (rng.random((2, 100)) < 0.5), 20, axis=0)
    chain = new_chain(TreePrior([Domain(np.ones(2))] * 100, False, False), cells, False, rng)

    def size(concentration):
        given = type(chain.means)(*(np.full_like(mean, concentration) for mean in chain.means))
        chain.state = chain.state._replace(concentrations=given)
        seat(chain, [*range(40)] * 2)
        return chain.state.n_nodes, n_bytes(thaw(chain.state, chain.prior))

    (many, large), (few, small) = size(1e40), size(1e-6)
    assert many == 40 * (4 * 100 - 3) + 1
    assert few < many / 8 and small < large / 3 and large < 150 * many
