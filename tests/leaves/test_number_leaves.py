"""Every kind of axis, against sums and integrals of the reference's leaves."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sumprod.leaves.column import EVERYTHING
from sumprod.leaves.domain import find_domain
from tests import builders, reference
from tests.frequencies import assert_draws_fit
from tests.reference import assert_scores_equal

N_LEAVES = 4
every_kind = pytest.mark.parametrize("kind", builders.NUMBER_KINDS)


@cache
def example(kind, drawn=False):
    return builders.random_leaves(kind, N_LEAVES, np.random.default_rng(5), drawn)


def events(kind):
    """Return all values, a tail, a range beside a point, and a narrow range."""
    values = builders.example_values(kind)
    a, b, c, d = np.quantile(values, [0.05, 0.6, 0.62, 0.95], method="lower")
    found = [[d, np.inf]], [[a, a], [(b + d) / 2, d]], [[b, c]]
    return EVERYTHING, *(np.array(event) for event in found)


def pieces(leaves, event):
    """Cut an event into short pieces; return a typical value of each, and their masses."""
    axis, (first, last) = leaves.axis, leaves.axis.seen
    reach = (last - first) * np.sinh(np.linspace(0, 22, 1500)) / 3000
    cuts = np.r_[first - reach, np.linspace(first, last, 1500), first + reach, last + reach]
    cuts = np.r_[cuts, axis.warp.centre + reach, axis.warp.centre - reach, axis.atoms]
    step, origin, ends = axis.grid.step, axis.grid.origin, []
    for least, greatest in np.clip(event, axis.grid.lowest, axis.grid.highest):
        own = np.r_[cuts, least, greatest]
        if step:
            own = np.round(origin + step * np.rint((own - origin) / step), 9)
        own = np.unique(own[(least <= own) & (own <= greatest) & np.isfinite(own)])
        if step:
            ends += [np.c_[own, own], np.c_[own[:-1] + step, own[1:] - step]]
        else:
            atoms = np.intersect1d(own, axis.atoms)
            ends += [np.c_[atoms, atoms], np.c_[own[:-1] + 1e-13, own[1:] - 1e-13]]
    ends = np.vstack(ends)
    ends = ends[ends[:, 0] <= ends[:, 1] + step / 2]
    return ends.mean(axis=1), np.exp(reference.leaf_log_between(leaves, *ends.T))


@every_kind
@pytest.mark.parametrize("drawn", [False, True])
def test_points_and_events_equal_the_reference(kind, drawn):
    leaves, x = example(kind, drawn), builders.example_values(kind)[:40]
    tolerance = 1e-4 if drawn and leaves.axis.counted else 1e-9  # See `Normal.fine_width`.
    assert_scores_equal(
        leaves.log_point(x[:, None]), reference.leaf_log_values(leaves, x), tolerance
    )
    assert_allclose(reference.leaf_log_probability(leaves, EVERYTHING), 0, atol=1e-9)
    for event in events(kind):
        expected = np.exp(reference.leaf_log_probability(leaves, event))
        assert_allclose(
            np.exp(leaves.log_probability(event)), expected, rtol=100 * tolerance, atol=1e-280
        )


@every_kind
def test_masses_and_densities_add_up_to_one(kind):
    leaves = example(kind)
    axis, (first, last) = leaves.axis, leaves.axis.seen
    least, greatest = max(first - 3, axis.grid.lowest), min(last + 3, axis.grid.highest)
    if axis.counted:
        inside = np.exp(leaves.log_point(np.arange(least, greatest + 1)[:, None])).sum(axis=0)
    else:
        lower, upper = axis.grid.edge_below(least), axis.grid.edge_above(greatest)
        edges = np.linspace(lower, upper, 100_001)[:, None]
        inside = np.exp(leaves.unbounded.log_point(edges[:-1] + np.diff(edges, axis=0) / 2))
        inside = inside.sum(axis=0) * (upper - lower) / len(inside)
        if len(axis.atoms):
            inside += np.exp(leaves.parts[0].log_between(-np.inf, np.inf))
    beyond = np.nextafter([least, greatest], [-np.inf, np.inf])
    outside = np.array([[-np.inf, beyond[0]], [beyond[1], np.inf]])
    assert_allclose(inside + np.exp(leaves.log_probability(outside)), 1, rtol=1e-5)


@every_kind
def test_moments_whole_and_restricted(kind):
    leaves = example(kind)
    for event in events(kind):
        x, masses = pieces(leaves, event)
        masses /= masses.sum(axis=0)
        mean = x @ masses
        deviation = np.sqrt(((x[:, None] - mean) ** 2 * masses).sum(axis=0))
        found_mean, found_variance = leaves.restricted(event).moments
        allowed = 2e-3 * deviation + 1e-4 * builders.example_values(kind).std()
        assert (abs(found_mean - mean) <= allowed).all()
        assert (abs(np.sqrt(found_variance) - deviation) <= allowed).all()


@every_kind
def test_samples_agree_with_probabilities_whole_and_restricted(kind):
    leaves, rng = example(kind), np.random.default_rng(0)
    for event in events(kind):
        given, chosen = leaves.restricted(event), np.arange(4000) % N_LEAVES
        assert_allclose(given.log_probability(event), 0, atol=1e-9)
        draws, whole = given.sample(chosen, rng), reference.leaf_log_probability(leaves, event)
        assert ((event[:, :1] <= draws) & (draws <= event[:, 1:])).any(axis=0).all()
        assert not leaves.is_stray(draws).any()
        for leaf in range(N_LEAVES):

            def cdf(x, leaf=leaf, event=event, whole=whole):
                spans = ((np.full(len(x), a), np.minimum(x, b)) for a, b in event)
                logs = np.array([reference.leaf_log_between(leaves, *span) for span in spans])
                return np.exp(logs - whole).sum(axis=0)[:, leaf]

            assert_draws_fit(draws[chosen == leaf], cdf)


@every_kind
def test_tails_of_a_mixture(kind):
    leaves, x = example(kind), builders.example_values(kind)[:30]
    weights, far = np.random.default_rng(1).dirichlet(np.ones(N_LEAVES), 30), np.full(30, np.inf)
    below = np.vecdot(weights, np.exp(reference.leaf_log_between(leaves, -far, x)))
    above = np.vecdot(weights, np.exp(reference.leaf_log_between(leaves, x, far)))
    assert_allclose(leaves.tails(x, weights), [below, above], rtol=1e-8)
    assert_allclose(leaves.cdf(x, weights), below, rtol=1e-8)
    expected = np.minimum(2 * np.minimum(below, above), 1)
    assert_allclose(leaves.tail_probability(x, weights), expected, rtol=1e-8)


@every_kind
@pytest.mark.parametrize("drawn", [False, True])
def test_tails_of_restricted_leaves(kind, drawn):
    """A drawn leaf is so thin in a far tail that no float can hold its weight there."""
    leaves, values = example(kind, drawn), builders.example_values(kind)
    far = np.rint(values.max() + 20 * np.ptp(values))
    for event in (*events(kind), np.array([[far, np.inf]])):
        if np.isneginf(leaves.log_probability(event)).any():
            continue
        given, x = leaves.restricted(event), np.r_[values[:20], far + 1]
        weights = np.full((len(x), N_LEAVES), 1 / N_LEAVES)
        below = 1 - np.exp(given.log_between(np.nextafter(x, np.inf)[:, None], np.inf)).mean(axis=1)
        above = np.exp(given.log_between(x[:, None], np.inf)).mean(axis=1)
        assert_allclose(given.tails(x, weights), [below, above], atol=1e-5)
        assert_allclose(given.cdf(x, weights), below, atol=1e-5)


@every_kind
def test_values_far_out_are_ever_more_surprising(kind):
    leaves, values = example(kind), builders.example_values(kind)
    for sign in (-1, 1):
        x = np.rint(values.mean() + sign * np.ptp(values) * np.array([3, 30, 1e6]))
        tails = leaves.tail_probability(x, np.full((3, N_LEAVES), 1 / N_LEAVES))
        assert 0.05 > tails[0] > tails[1] > tails[2] >= 0


@every_kind
def test_no_value_scores_much_above_the_mode(kind):
    leaves = example(kind)
    values, log_scores = leaves.modes()

    def scores(x):
        per_cell = leaves.is_density(x) * leaves.log_cell_width
        return reference.leaf_log_values(leaves, x) + per_cell[:, None]

    assert not leaves.is_stray(values).any()
    assert_allclose(log_scores, scores(values).diagonal(), atol=1e-8)
    assert (scores(np.unique(builders.example_values(kind))) < log_scores + 0.02).all()


@every_kind
def test_gaps_are_filled_with_the_nearest_value_to_the_mean(kind):
    leaves = example(kind)
    filled, step = leaves.fill(leaves.summary()), leaves.axis.grid.step
    assert_allclose(filled, leaves.moments[0], atol=step / 2, rtol=1e-12)
    assert not step or (leaves.log_between(filled, filled) > -np.inf).all()


def fitted(values, kind):
    domain = find_domain(values, np.ones(len(values)), kind, 0)
    return builders.fitted_leaves(domain, values, N_LEAVES, np.random.default_rng(5))


@pytest.mark.parametrize("spread", [1e4, 1e8, 1e13])
def test_one_integer_among_very_many_keeps_its_mass(spread):
    values = np.random.default_rng(2).normal(0, spread, 500).round()
    leaves, x = fitted(values, "integer"), values[:20]
    assert_scores_equal(leaves.log_point(x[:, None]), reference.leaf_log_values(leaves, x))


@pytest.mark.parametrize("recorded", [np.float32, lambda x: x * 0.45359237, lambda x: x / 3])
def test_values_a_rounding_error_off_their_grid_keep_their_mass(recorded):
    tidy = np.random.default_rng(3).normal(2, 1, 2000).round(1).clip(0.1, 3.3)
    exact, off = fitted(tidy, "real"), fitted(recorded(tidy).astype(float), "real")
    for x in np.unique(tidy):
        expected = exact.log_probability(np.array([[x, x]]))
        event = np.full((1, 2), float(recorded(x)))
        assert_allclose(off.log_probability(event), expected, atol=1e-3)
        draws = off.restricted(event).sample(np.arange(N_LEAVES), np.random.default_rng(0))
        assert_allclose(draws, event[0, 0], rtol=1e-6)


@every_kind
def test_a_range_may_end_at_the_largest_float(kind):
    assert_allclose(example(kind).log_probability(np.array([[-1e308, 1e308]])), 0, atol=1e-9)


def test_a_run_of_ranges_shares_out_all_the_mass():
    leaves, cuts = example("tips"), [-np.inf, 0, 0.1, 0.7, 2.345, 9, np.inf]
    ranges = [np.array([[np.nextafter(a, b) if a > -np.inf else a, b]]) for a, b in pairwise(cuts)]
    assert_allclose(sum(np.exp(leaves.log_probability(event)) for event in ranges), 1, rtol=1e-10)
