"""The sampler and the circuit against every seating of a few rows."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sumprod.engine.streams import new_stream
from sumprod.leaves.domain import Domain, find_domain
from sumprod.nonparametric.gibbs.arrays import NONE
from sumprod.nonparametric.gibbs.step import seat_rows
from sumprod.nonparametric.guide import UNGUIDED
from sumprod.nonparametric.posterior import Posterior
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.state import empty_state
from sumprod.nonparametric.thawing import thaw
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, score
from tests.frequencies import assert_counts_fit
from tests.nonparametric import process

REAL = find_domain(np.sin(np.arange(99.0)), np.ones(99), "real", 0, plain=True)
BINARY, CATEGORY = Domain(np.array([6.0, 3])), Domain(np.array([2.0, 5, 3]))
GAP = np.nan
CASES = {
    "three columns": (
        [BINARY, REAL, CATEGORY],
        [[1, 0.3, 2], [1, 0.7, GAP], [0, -0.2, 2]],
        process.concentrations([2.0, 0.5], [0.7, 1.2], [0.4, 0.2, 0.9]),
    ),
    "four rows": (
        [REAL, REAL],
        [[0.1, 1.0], [0.4, GAP], [-0.5, 0.6], [-0.8, -0.1]],
        process.concentrations([1.0], [0.8], [0.3, 1.1]),
    ),
    "four columns": (
        [BINARY, BINARY, REAL, BINARY],
        [[1, 0, 0.2, 1], [1, 0, 0.5, GAP]],
        process.concentrations([3.0, 1.5], [0.5, 0.9], [0.2] * 4),
    ),
    "one column": ([REAL], [[0.1], [0.5], [-0.6], [1.2]], process.concentrations([1], [1], [0.8])),
}
N_SAMPLES, THINNING = 4000, 6


def case(name, known_variance=False):
    domains, cells, given = CASES[name]
    return TreePrior(domains, False, known_variance), np.array(cells, float), given


def posterior(prior, cells, given):
    scope, rows = frozenset(range(len(prior.domains))), tuple(range(len(cells)))
    seatings = process.all_seatings(scope, rows, given)
    assert sum(seatings.values()) == pytest.approx(1)
    joint = process.joint_probabilities(prior, seatings, cells)
    return {seating: chance / sum(joint.values()) for seating, chance in joint.items()}


def sampled(prior, cells, given, n_samples=N_SAMPLES):
    tree, stream = thaw(empty_state(prior, given), prior), new_stream()
    seats = np.full((len(cells), len(prior.domains)), NONE, np.int32)
    rows = np.tile(np.arange(len(cells)), THINNING)
    for key in range(n_samples):
        done = seat_rows(tree, cells, seats, rows, UNGUIDED, stream, key, np.empty(len(rows)))
        assert done == len(rows)
        parents = tree.leaves.parent.tolist(), tree.products.parent.tolist()
        yield process.seating_of((seats + tree.leaves.start[:-1]).tolist(), *parents)


def shape(seating):
    """What is left of a seating if splits are told apart only as equal or not."""
    holders = defaultdict(list)
    for label, rows in seating:
        holders[label].append(rows)
    return frozenset(
        Counter((isinstance(k, int), frozenset(v)) for k, v in holders.items()).items()
    )


def assert_fit(seatings, expected, views=(frozenset, shape, len)):
    """Most seatings are rare, so coarser views of them test what pooling would hide."""
    for view in views:
        counts, chances = Counter(map(view, seatings)), Counter()
        for seating, chance in expected.items():
            chances[view(seating)] += chance
        assert set(counts) <= set(chances)
        probabilities = np.array([*chances.values()])
        assert_counts_fit([counts[key] for key in chances], probabilities * (1 - 1e-9))


@pytest.mark.parametrize(
    ("name", "known_variance"), [*((name, False) for name in CASES), ("four rows", True)]
)
def test_the_sampler_draws_from_the_enumerated_posterior(name, known_variance):
    problem = case(name, known_variance)
    assert_fit(list(sampled(*problem)), posterior(*problem))


def test_a_flat_tree_draws_from_the_posterior_of_a_dirichlet_process_mixture():
    prior, cells, _ = case("three columns")
    cells, given = np.vstack([cells, [0, 0.1, 1]]), process.concentrations([0], [0], [0] * 3)
    given.products[0] = 0.7
    mixtures = {
        frozenset((j, rows) for rows in blocks for j in range(3)): process.restaurant(blocks, 0.7)
        for blocks in process.partitions((0, 1, 2, 3))
    }
    joint = process.joint_probabilities(prior, mixtures, cells)
    expected = {seating: chance / sum(joint.values()) for seating, chance in joint.items()}
    found = [frozenset(process.leaves_of(seating)) for seating in sampled(prior, cells, given)]
    assert_fit(found, expected, [frozenset])


@pytest.mark.parametrize("fault", ["the whole concentration for each group", "blind to a cell"])
def test_a_broken_sampler_does_not(fault):
    prior, cells, given = case("three columns")
    expected = posterior(prior, cells, given)
    if fault == "blind to a cell":
        cells[2, 0] = GAP
    else:
        given = given._replace(groups=3 * given.groups)
    seatings = list(sampled(prior, cells, given, 2000))
    with pytest.raises(AssertionError):
        assert_fit(seatings, expected)


@pytest.mark.parametrize(
    ("name", "known_variance"),
    [("three columns", False), ("four rows", True), ("one column", False)],
)
def test_the_circuits_of_all_seatings_average_to_the_ratio_of_evidences(name, known_variance):
    prior, cells, given = case(name, known_variance)
    scope, seen, new = frozenset(range(cells.shape[1])), cells[:-1], cells[-1:].copy()
    evidence = [
        sum(process.joint_probabilities(prior, seatings, cells).values())
        for n_rows in (len(seen), len(cells))
        for seatings in [process.all_seatings(scope, tuple(range(n_rows)), given)]
    ]
    numbers = [domain is REAL for domain in prior.domains]
    new[:, numbers] = REAL.axis.warp.inverse(new[:, numbers])
    jacobian, found = REAL.axis.warp.slope(0.0) ** sum(numbers), 0
    for seating, chance in posterior(prior, seen, given).items():
        state, _ = process.as_state(prior, seating, seen, given, np.zeros((len(scope), 3)))
        circuit = Posterior(prior, [state]).predictive()
        found += chance * np.exp(score(circuit, Evidence(new), Runner())[0])
    assert_allclose(found / jacobian, evidence[1] / evidence[0], rtol=1e-9)
