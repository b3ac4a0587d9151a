"""The slice sampler against the enumerated posterior, and by Geweke's method."""

import itertools
from collections import Counter
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import betaln, gammaln

from sumprod.bayes import slices, sticks
from sumprod.bayes.joining import join
from sumprod.bayes.labelled import LabelledRows
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.slices import CHUNK_TILES, slice_fractions, sweep_block
from sumprod.bayes.sticks import Base, Mixture, sweep_mixture
from sumprod.bayes.sweep import Moves
from sumprod.circuit.regions import balanced_regions, hidden_tree
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.fitting.tuning import PRIOR_SPREAD
from sumprod.leaves.prior import MOST_FAMILIES, LeafPrior, log_marginal
from tests import builders, generative, reference
from tests.frequencies import z_scores

ALPHA, WEIGHT_PRIOR, BETA = 0.8, 0.6, 0.5
CELLS = np.array([[1, 1, 1], [1, 1, np.nan], [0, 0, 0], [0, 1, 0]])
GROUPINGS = ([0, 0, 1], [0, 1, 1])  # The two graphs differ in which columns share a variable.


@cache
def binary_base():
    prior, (graph, rank) = (
        LeafPrior([builders.example_domain("binary")] * 3, True),
        hidden_tree(np.array([-1, 0]), np.full(2, 2)),
    )
    graphs = []
    for grouping in GROUPINGS:
        columns = np.argsort(rank[grouping], kind="stable")
        scopes = Scopes(rank[grouping][columns], columns)
        graphs.append(generative.empty_state(Scaffold.of(graph), prior, scopes, WEIGHT_PRIOR))
    return Base(prior, graphs, None, False)


def evidence(cells):
    """Return p(rows) in one component, summed over its graph and every row's two hidden states."""

    def coin(values, prior):
        values = values[~np.isnan(values)]
        return betaln(prior + values.sum(), prior + (1 - values).sum()) - betaln(prior, prior)

    total = 0.0
    for grouping, states in itertools.product(
        GROUPINGS, itertools.product([0.0, 1.0], repeat=2 * len(cells))
    ):
        z = np.reshape(states, (2, -1))
        terms = [coin(z[0], WEIGHT_PRIOR), *(coin(z[1, z[0] == k], WEIGHT_PRIOR) for k in (0, 1))]
        terms += [coin(cells[z[grouping[j]] == k, j], 0.5) for j in range(3) for k in (0, 1)]
        total += np.exp(sum(terms)) / len(GROUPINGS)
    return total


def canonical(labels):
    first = {}
    return tuple(first.setdefault(label, len(first)) for label in labels)


def joint_of_partitions(cells):
    block, found = cache(lambda rows: evidence(cells[list(rows)])), {}
    for labels in sorted({canonical(z) for z in itertools.product(range(4), repeat=len(cells))}):
        blocks = [tuple(np.flatnonzero(np.equal(labels, k))) for k in set(labels)]
        log_prior = sum(np.log(ALPHA) + gammaln(len(rows)) for rows in blocks)
        log_prior += gammaln(ALPHA) - gammaln(ALPHA + len(cells))
        found[labels] = np.exp(log_prior) * np.prod([block(rows) for rows in blocks])
    return found


def run(cells, n_sweeps):
    base, table = binary_base(), LabelledRows(generative.as_rows(cells))
    mixture, rng = Mixture.unlabelled(base.graphs[:1], np.ones(1), ALPHA), np.random.default_rng(0)
    for count in range(-20, n_sweeps):
        mixture, _ = sweep_mixture(mixture, base, table.sweep, Moves(), rng)
        if count >= 0:
            yield mixture, canonical(table.labels[0, : len(cells)])


@cache
def posterior_of_partitions():
    joint = joint_of_partitions(CELLS)
    return {labels: mass / sum(joint.values()) for labels, mass in joint.items()}


def partition_z(n_sweeps):
    """Compare which pairs of rows are together, and the number of components, by batch means."""

    def features(labels):
        pairs = [a == b for a, b in itertools.combinations(labels, 2)]
        return np.array([*pairs, max(labels), max(labels) == 0], float)

    expected = sum(mass * features(labels) for labels, mass in posterior_of_partitions().items())
    seen = [labels for _, labels in run(CELLS, n_sweeps)]
    batches = np.reshape([features(labels) for labels in seen], (25, -1, len(expected)))
    return abs(z_scores(batches.mean(axis=1) - expected)).max(), Counter(seen)


def test_partitions_have_their_enumerated_posterior():
    z, counts = partition_z(2000)
    assert z < 4
    exact = posterior_of_partitions()
    assert set(counts) == set(exact)  # Components open and close: all 15 partitions are met.
    assert sum(abs(counts[labels] / 2000 - mass) for labels, mass in exact.items()) / 2 < 0.08


def as_printed(patch):
    """Equations 5.26-5.27 with one empty component: the remainder is never broken."""

    def draw_shares(mixture, rng):
        return rng.dirichlet(np.append(mixture.sizes, [mixture.concentration / 2] * 2))[:-1]

    patch.setattr(sticks, "draw_shares", draw_shares)


def without_slices(patch):
    patch.setattr(slices, "slice_fractions", lambda key, tile, n: np.full(n, 0.01))


@pytest.mark.parametrize("fault", [as_printed, without_slices])
def test_a_broken_sampler_has_another(fault, monkeypatch):
    fault(monkeypatch)
    assert partition_z(750 if fault is as_printed else 200)[0] > 5


def test_the_predictive_keeps_the_leftover_stick():
    cells, new, prior = CELLS[:2], np.array([[0.0, 0, 0]]), binary_base().prior
    joints = [sum(joint_of_partitions(rows).values()) for rows in (np.r_[cells, new], cells)]
    draws = [join(m.components, m.sizes, m.concentration, prior) for m, _ in run(cells, 150)]
    circuit = Posterior(prior, draws, np.full(150, 1 / 150)).predictive()
    found = np.exp(reference.log_values(circuit, new))[0]
    assert found == pytest.approx(joints[0] / joints[1], rel=0.08)


N_ROWS, KINDS = 6, ("binary", "category", "real")


class SharedTuning:
    """A generator that gives every component the same leaf priors."""

    def __init__(self, rng, log_tuning):
        self.rng, self.log_tuning = rng, log_tuning

    def __getattr__(self, name):
        return getattr(self.rng, name)

    def normal(self, mean, deviation, size=None):
        return (
            self.log_tuning if isinstance(size, tuple) else self.rng.normal(mean, deviation, size)
        )


@cache
def replicates():
    """Draw α, a partition by the Chinese restaurant process, and each component with its rows."""
    rng, found = np.random.default_rng(0), []
    prior = LeafPrior([builders.example_domain(kind) for kind in KINDS], False)
    scaffold = Scaffold.of(balanced_regions(2, 2, 2, 1))
    while len(found) < 200:
        alpha, labels = rng.gamma(1.0), [0]
        while len(labels) < N_ROWS:
            masses = np.append(np.bincount(labels), alpha)
            labels.append(rng.choice(len(masses), p=masses / masses.sum()))
        labels, sizes = np.sort(labels), np.bincount(labels)
        shared = SharedTuning(rng, rng.normal(0, PRIOR_SPREAD, (len(KINDS), MOST_FAMILIES)))
        drawn = [
            generative.draw_joint(
                scaffold,
                prior,
                generative.draw_scopes(scaffold.graph, len(KINDS), BETA, rng),
                WEIGHT_PRIOR,
                rng.random((size, len(KINDS))) < 0.2,
                shared,
            )
            for size in sizes
        ]
        if all(drawn):
            states, cells = zip(*drawn, strict=True)
            fractions = slice_fractions(len(found), 0, N_ROWS)
            least = np.array([fractions[labels == k].min() for k in range(len(sizes))])
            first = Mixture.unlabelled(states, 1.0 * sizes, alpha)
            found.append((first._replace(least_fractions=least, key=len(found)), labels, cells))
    return Base(prior, found[0][0].components[:1], BETA, True), found


def features(mixture, prior):
    fits, together = [], 0
    for state in mixture.components:
        blocks = state.placement.blocks(state.tallies)
        groups = zip(prior.groups, state.placement.members, blocks, strict=True)
        fits.append([log_marginal(g.select(m, state.log_tuning), b).sum() for g, m, b in groups])
        together += (np.bincount(state.placement.scopes.region) ** 2).sum() / len(mixture.sizes)
    sizes, log_alpha = mixture.sizes, np.log(mixture.concentration)
    counts = sum(state.counts @ state.counts for state in mixture.components)
    tuning = mixture.components[0].log_tuning[:, 0]
    shape = [len(sizes), sizes @ sizes, log_alpha, log_alpha * len(sizes), together, counts]
    return np.array([*shape, *np.arcsinh(np.sum(fits, axis=0) / 10), *tuning, *tuning**2])


def geweke_z(n_replicates):
    (base, found), rng, changes = replicates(), np.random.default_rng(1), []
    for first, labels, cells in found[:n_replicates]:
        mixture, table = first, LabelledRows(generative.as_rows(np.concatenate(cells)))
        table.labels[0, :N_ROWS] = labels
        for _ in range(3):
            mixture, _ = sweep_mixture(mixture, base, table.sweep, Moves(BETA, True), rng)
        changes.append(features(mixture, base.prior) - features(first, base.prior))
    return abs(z_scores(changes)).max()


def test_a_sweep_keeps_the_joint_distribution():
    assert geweke_z(200) < 4


def without_new_sticks(patch):
    patch.setattr(sticks, "_THINNEST_SLICE", 1.0)


def with_the_wrong_hyperprior(patch):
    patch.setattr(sticks, "PRIOR_SHAPE", 3.0)


@pytest.mark.parametrize("fault", [without_new_sticks, with_the_wrong_hyperprior])
def test_a_broken_sweep_does_not(fault, monkeypatch):
    fault(monkeypatch)
    assert geweke_z(60) > 5


def test_blocks_give_the_same_labels_and_statistics_however_they_are_cut():
    rng, base, offers = np.random.default_rng(0), replicates()[0], []
    cells = np.c_[rng.integers(2, size=(13_000, 2)), rng.normal(size=13_000)]
    table = LabelledRows(generative.as_rows(cells, rng.random(13_000)), workers=3)

    def sweep_rows(offer, key):
        offers.append((offer, key, table.labels.copy()))
        return table.sweep(offer, key)

    mixture = Mixture.unlabelled([base.graphs[0].scaled(0)] * 3, np.ones(3), ALPHA)
    for _ in range(2):
        mixture, _ = sweep_mixture(mixture, base, sweep_rows, Moves(BETA), rng)
    offer, key, before = offers[-1]
    labels, whole = sweep_block(offer, key, table.rows, 0, before)
    head, tail = (
        sweep_block(offer, key, table.rows.tiles(part), part.start, before[part])[1]
        for part in (slice(0, CHUNK_TILES), slice(CHUNK_TILES, None))
    )
    assert_array_equal(labels, table.labels)
    assert (labels != before).any()
    np.testing.assert_equal(tail.plus(head), whole)
    assert whole.sizes.sum() == table.rows.weights().sum()
    fractions = slice_fractions(key, 0, labels[:CHUNK_TILES].size)
    assert (head.least_fractions()[labels[:CHUNK_TILES].ravel()] <= fractions).all()
