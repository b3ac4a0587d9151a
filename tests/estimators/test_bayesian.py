"""What a Bayesian fit promises beyond the contract of every density model."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from sumprod import BayesianSPN, SumprodError
from sumprod.bayes import chain, ensemble, planning, revising, start
from sumprod.fitting import rows
from tests import planted
from tests.frequencies import z_scores

every_structure = pytest.mark.parametrize("structure", ["auto", "tree", "regions"])
ALL_ROWS = np.array(list(itertools.product((0, 1), repeat=6)))


def quick(structure="auto", **settings):
    return BayesianSPN(structure, **{"effort": 0.1, "random_state": 0, "n_jobs": 1} | settings)


def divergence(model, noise=0.15):
    """Return the exact Kullback-Leibler divergence from the planted chain."""
    truth = planted.log_markov_chain(ALL_ROWS, noise)
    return np.exp(truth) @ (truth - model.score_samples(ALL_ROWS))


def assert_statistics_hold(model, table, weights=None):
    """Every draw has counted each binary cell once, whichever leaves it went to."""
    weights = np.ones(len(table)) if weights is None else weights
    for draw in model._fit.posterior.draws:
        (block,), (members,) = draw.placement.blocks(draw.tallies), draw.placement.members
        seen, ones = (np.bincount(members, totals) for totals in block.sum(axis=0).T)
        assert_allclose(seen, weights.sum(), rtol=1e-4)
        assert_allclose(ones, weights @ table, rtol=1e-4)
        assert_allclose(draw.counts[draw.scaffold.sums.start[-2] :].sum(), weights.sum(), rtol=1e-4)


def test_the_default_is_as_near_the_truth_as_counting_every_cell_of_the_joint(rng):
    model = BayesianSPN(random_state=0, n_jobs=1).fit(planted.markov_chain(rng, 2000))
    assert divergence(model) < 2 * 63 / (2 * 2000)


@every_structure
def test_a_fit_beats_independent_columns_on_new_rows(structure, rng):
    train, test = planted.clusters(rng, 400), planted.clusters(rng, 400)
    independent = quick("tree", n_states=1).fit(train).score_samples(test)
    # Knowing the cluster is worth log 3 in each of two columns, and more in the rest.
    gains = quick(structure).fit(train).score_samples(test) - independent
    assert z_scores(gains - 2 * np.log(3)) > 4


@every_structure
def test_threads_do_not_change_a_fit(structure, rng):
    table, found = planted.clusters(rng, 1500), []
    for n_chains, n_jobs in itertools.product((1, 5), (1, 2, 3)):
        model = quick(structure, n_sweeps=8, n_chains=n_chains, n_jobs=n_jobs).fit(table)
        found.append(model.update(table[:300]).score_samples(table[:50]))
    assert_array_equal(found, np.repeat(found[::3], 3, axis=0))
    other = model.set_params(random_state=1).fit(table).update(table[:300])
    assert (other.score_samples(table[:50]) != found[-1]).all()


@every_structure
def test_whole_weights_act_like_repeated_rows(structure, rng):
    table, copies = planted.markov_chain(rng, 200), rng.integers(1, 5, 200)
    weighted = quick(structure).fit(table, sample_weight=copies)
    repeated = quick(structure).fit(table.repeat(copies, axis=0))
    assert_allclose(weighted.score_samples(ALL_ROWS), repeated.score_samples(ALL_ROWS))


@every_structure
def test_fractional_weights_are_counted(structure, rng):
    table, weights = planted.markov_chain(rng, 200), rng.exponential(size=200)
    assert_statistics_hold(quick(structure).fit(table, sample_weight=weights), table, weights)


def test_rows_of_no_weight_act_like_absent_rows(rng):
    table, kept = planted.clusters(rng, 300), np.arange(300) < 200
    table.loc[~kept, "x"] += 1000
    weighted, fewer = quick().fit(table, sample_weight=kept), quick().fit(table[kept])
    assert_allclose(weighted.score_samples(table[kept]), fewer.score_samples(table[kept]))


def test_weights_too_small_to_count_are_not_held_out(rng):
    table = planted.clusters(rng, 100)
    model = quick().fit(table, sample_weight=np.r_[1, np.full(99, 1e-12)])
    assert np.isfinite(model.score(table))


@pytest.mark.parametrize("weights", [[1, 1], [0] * 9, [-1] + [1] * 8, [np.nan] * 9, ["a"] * 9])
def test_bad_weights_are_refused(weights, rng):
    with pytest.raises(SumprodError, match="weight"):
        quick().fit(planted.markov_chain(rng, 9), sample_weight=weights)


@every_structure
def test_an_update_adds_its_rows_and_comes_close_to_a_full_fit(structure, rng):
    table = planted.markov_chain(rng, 3000)
    model = quick(structure).fit(table[:150])
    before = divergence(model)
    model.update(table[150:1000]).update(table[1000:])
    assert_statistics_hold(model, table)
    full = divergence(quick(structure).fit(table))
    assert divergence(model) - full < (before - full) / 3


def test_a_foreign_level_is_refused_and_changes_nothing(rng):
    table = planted.clusters(rng, 200)
    model = quick(warm_start=True).fit(table)
    before = model.score_samples(table)
    for learn in (model.update, model.fit):
        with pytest.raises(SumprodError, match="'kind'"):
            learn(table.assign(kind="dog"))
    with pytest.raises(SumprodError, match="no rows"):
        model.update(table[:0])
    assert_array_equal(model.score_samples(table), before)


def test_an_update_needs_a_fit():
    with pytest.raises(NotFittedError):
        quick().update(ALL_ROWS)


@every_structure
def test_a_warm_start_continues_the_chains_on_the_new_rows_alone(structure, rng):
    model = quick(structure, warm_start=True).fit(planted.markov_chain(rng, 300))
    before, far = model.traces_.loc[:, model.chains_.draws > 0], divergence(model, 0.3)
    table = planted.markov_chain(rng, 1000, noise=0.3)
    model.set_params(n_sweeps=20).fit(table)
    assert_statistics_hold(model, table)
    assert_array_equal(model.chains_.sweeps, before.count() + 20)
    assert_array_equal(model.traces_[:8], before[:8])
    assert divergence(model, 0.3) < far / 4


def test_a_warm_start_may_be_shorter_than_its_draws(rng):
    table = planted.markov_chain(rng, 100)
    model = quick("regions", warm_start=True).fit(table)
    assert_statistics_hold(model.set_params(n_sweeps=1).fit(table), table)


@every_structure
def test_a_large_table_starts_on_a_subsample_and_ends_on_every_row(structure, rng, monkeypatch):
    for module in (chain, ensemble, planning, revising, rows, start):
        monkeypatch.setattr(module, "SUBSAMPLE_ROWS", 256)
    sizes, sweep = set(), chain.sweep

    def watched(state, prior, own, *rest):
        sizes.add(own.copies.size)
        return sweep(state, prior, own, *rest)

    monkeypatch.setattr(chain, "sweep", watched)
    table = planted.markov_chain(rng, 3000, 16, noise=0.3)
    table[:500] = 0
    model = quick(structure, warm_start=True).fit(table)
    assert sorted(sizes)[:-1] == [256, 1024]
    assert_statistics_hold(model, table)
    assert_statistics_hold(model.fit(table).update(table), np.r_[table, table])


def test_chains_and_traces_describe_the_fit(rng):
    model = quick(n_chains=6).fit(planted.markov_chain(rng, 2000))
    chains, traces = model.chains_, model.traces_
    assert list(chains) == ["shape", "sweeps", "draws", "share", "held_out"]
    assert chains.share.sum() == pytest.approx(1)
    assert_array_equal(chains.share > 0, chains.draws > 0)
    assert_array_equal(traces.count(), chains.sweeps)
    truth = planted.log_markov_chain(ALL_ROWS)
    entropy, error = -np.exp(truth) @ truth, 1.4 / (0.12 * 2000) ** 0.5
    assert_allclose(chains.held_out, -entropy, atol=4 * error)
    assert_allclose(traces.ffill().iloc[-1], -entropy, atol=2 * error)


def test_common_counts_keep_their_frequencies_beside_a_long_tail(rng):
    shares = np.array([5, 28, 17, 12, 8, 20, 2, 5]) / 97
    nights = np.r_[rng.choice(8, 2900, p=shares), rng.integers(8, 50, 100)]
    model = BayesianSPN(effort=0.05, random_state=0).fit(pd.DataFrame({"nights": nights}))
    found = model.distribution("nights").pdf(np.arange(8))
    assert_allclose(found, np.bincount(nights)[:8] / len(nights), atol=0.005)


def test_a_percentage_is_never_sampled_above_100(rng):
    marks = (100 * rng.beta(5, 1.2, 400)).round(1)
    model = BayesianSPN(effort=0.05, random_state=0).fit(pd.DataFrame({"pct": marks, "x": marks}))
    greatest = model.sample(5000, random_state=0).max()
    assert greatest["pct"] <= 100 < greatest["x"]


def test_a_warning_points_at_the_callers_line(rng):
    model = BayesianSPN(effort=0.01, random_state=0).fit(pd.DataFrame({"x": rng.random(50)}))
    with pytest.warns(UserWarning, match="extrapolate") as caught:
        model.sample(given={"x": 5.0})
    assert caught[0].filename == __file__
