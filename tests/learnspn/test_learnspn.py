import itertools
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.utils.estimator_checks import parametrize_with_checks

import sumprod
from sumprod import LearnSPN, SumprodError
from sumprod.estimators.families import read_parametric
from sumprod.learnspn.assembly import assemble
from sumprod.learnspn.fit import n_free_parameters
from sumprod.learnspn.growing import Grower
from sumprod.learnspn.settings import Settings
from sumprod.learnspn.slices import Slice, whole_scope
from sumprod.learnspn.sparse import gather, tally
from sumprod.queries.rows import Runner
from tests import reference

PATTERNS = np.array([[0, 0, 0, 0, 0, 0], [1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1]])


def fitted(table, sample_weight=None, **settings):
    return LearnSPN(random_state=0, n_jobs=1, **settings).fit(table, sample_weight=sample_weight)


def noisy_patterns(n, seed=0):
    rng = np.random.default_rng(seed)
    return 1.0 * (PATTERNS[rng.integers(3, size=n)] ^ (rng.random((n, 6)) < 0.1))


def ring(n, seed=0):
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 2 * np.pi, n)
    return np.c_[np.cos(angle), np.sin(angle)] + 0.1 * rng.normal(size=(n, 2))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"independence": "hsic"},
        {"clustering": "k-means"},
        {"max_depth": "aic"},
        {"max_iter": 9},
    ],
)
def test_it_recovers_a_known_distribution_through_gaps(settings):
    table, rng = noisy_patterns(6000), np.random.default_rng(1)
    table[rng.random(table.shape) < 0.05] = np.nan
    every = np.array([*itertools.product([0.0, 1.0], repeat=6)])
    truth = np.where(every[:, None] == PATTERNS, 0.9, 0.1).prod(axis=2).mean(axis=1)
    found = np.exp(fitted(table, **settings).score_samples(every))
    assert found.sum() == pytest.approx(1)
    assert stats.entropy(truth, found) < 0.04  # Independent columns would give 0.9.


@pytest.mark.parametrize("independence", ["g-test", "hsic"])
def test_independent_blocks_stay_exactly_independent(independence):
    table = np.c_[noisy_patterns(800), ring(800, seed=5)]
    model = fitted(table, independence=independence)
    bits, numbers = (np.where((np.arange(8) < 6) == own, table, np.nan) for own in (True, False))
    parts = model.score_samples(bits), model.score_samples(numbers)
    assert_allclose(model.score_samples(table), sum(parts))
    assert parts[1].mean() > fitted(table, max_depth=0).score(numbers) + 0.6


def test_sparse_tallies_equal_dense_ones():
    rng = np.random.default_rng(0)
    x = np.c_[rng.integers(2, size=50), rng.integers(4, size=50), rng.normal(size=50).round()]
    x, weights = np.where(rng.random(x.shape) < 0.2, np.nan, x), rng.random(50)
    kinds = {0: "binary", 1: "category", 2: "real"}
    families = read_parametric(x, None, kinds, {2: "gaussian"}, 1)[1]
    scope, rows, found = whole_scope(families), np.arange(50), np.empty(9)
    tally(
        gather(x.astype("f4"), rows, scope.variables, scope.kind, scope.slot_start), weights, found
    )
    expected = [weights @ families.statistics(families.group_of[j], x[:, j]) for j in range(3)]
    assert_allclose(found, np.concatenate(expected))


def test_a_row_of_weight_w_counts_as_w_rows():
    table = noisy_patterns(300)
    copies = np.random.default_rng(0).integers(4, size=300)
    weighted, repeated = fitted(table, copies), fitted(table.repeat(copies, axis=0))
    assert_allclose(weighted.score_samples(table), repeated.score_samples(table))
    assert fitted(table, np.full(300, 0.02)).depth_ == 0


def test_limits_stop_the_growth():
    table = ring(500)
    assert [fitted(table, max_depth=depth).depth_ for depth in (0, 1, 2)] == [0, 1, 2]
    assert [fitted(table, min_rows=rows).depth_ for rows in (500, 501)] == [1, 0]


def test_aic_picks_the_depth_that_a_direct_count_does():
    table, settings = ring(200), {"significance": 1, "min_rows": 2, "leaves": "gaussian"}
    models = [fitted(table, max_depth=depth, **settings) for depth in range(9)]
    # Refinement keeps the tree's own layout, in which no leaf is copied.
    trees = [fitted(table, max_depth=depth, max_iter=1, **settings) for depth in range(9)]
    counts = [n_free_parameters(tree._network) for tree in trees]
    assert counts[:2] == [4, 9]
    aic = [count - len(table) * m.score(table) for count, m in zip(counts, models, strict=True)]
    assert 0 < fitted(table, max_depth="aic", **settings).depth_ == np.argmin(aic) < 8


def test_flattening_keeps_the_distribution_in_fewer_layers(monkeypatch):
    monkeypatch.setattr("sumprod.learnspn.assembly._IMAGINED_AT_A_WEIGHT", 0.0)
    rng = np.random.default_rng(0)
    one_hot = (rng.integers(4, size=(600, 5, 1)) == np.arange(3)).reshape(600, -1)
    (_, cells, weights, _), families = read_parametric(
        np.c_[one_hot, ring(600)], None, None, "auto", 1
    )
    grower = Grower(families, cells, weights, Settings(), rng)
    list(grower.levels(Runner()))
    tree, flat = (assemble(grower.root, families, flatten=f).network.circuit() for f in (0, 1))
    assert len(flat.layers.kind) < 0.8 * len(tree.layers.kind)
    assert_allclose(reference.log_values(flat, cells[:30]), reference.log_values(tree, cells[:30]))


def test_validation_cuts_back_a_tree_that_overfits():
    table, unseen = 1.0 * (np.random.default_rng(0).random((2, 300, 40)) < 0.5)
    greedy = {"significance": 1, "min_rows": 2}
    chosen = fitted(table, max_depth="validation", **greedy)
    assert chosen.score(unseen) > fitted(table, **greedy).score(unseen) + 0.3
    assert fitted(ring(600), max_depth="validation").depth_ > 1


def test_refinement_never_lowers_its_objective():
    table = ring(600)
    model = fitted(table, max_iter=15, tol=0)
    assert model.n_iter_ == 15
    assert (np.diff(model.trace_["objective"]) > -1e-6).all()
    assert model.score(ring(2000, 1)) > fitted(table).score(ring(2000, 1))


def test_a_lone_column_with_two_modes_gets_a_mixture():
    rng = np.random.default_rng(0)
    model = fitted(rng.normal(8 * rng.integers(2, size=(500, 1)), 1))
    assert model.probability({0: sumprod.Between(3, 5)}) < 0.02


@pytest.mark.parametrize("leaves", ["binomial", "poisson", "exponential"])
def test_other_families_find_clusters(leaves):
    rng = np.random.default_rng(0)
    table = rng.poisson(np.where(rng.random((400, 1)) < 0.5, 2, 30) * np.ones(4))
    flat = fitted(table, leaves=leaves, max_depth=0)
    assert fitted(table, leaves=leaves).score(table) > flat.score(table) + 1


def test_a_tree_deeper_than_the_recursion_limit_is_assembled():
    families = read_parametric(noisy_patterns(50), None, None, "auto", 1)[1]
    scope, depth = whole_scope(families), sys.getrecursionlimit() + 500
    root = own = Slice(scope, 2.0, scope.usual, scope.usual, [])
    for _ in range(depth):
        pair = replace(own, sums=[]), replace(own, sums=[])
        own.sums.append(pair)
        own = pair[0]
    learned = assemble(root, families)
    assert (learned.depth, len(learned.network.weights)) == (depth, depth + 1)


def test_many_levels_keep_the_circuit_affordable():
    rng = np.random.default_rng(0)
    level = rng.zipf(1.2, 20_000) % 3000
    table = pd.DataFrame({"a": level, "b": level, "x": level % 7 + rng.normal(size=len(level))})
    model = fitted(table, column_types={"a": "category", "b": "category"})
    assert model.depth_ > 2
    assert model._network.parameters.size < 1.6e7


def test_a_saved_model_is_the_same(tmp_path):
    table = ring(300)
    model = fitted(table, max_depth="aic", max_iter=2)
    model.save(tmp_path / "ring.spn")
    loaded = sumprod.load(tmp_path / "ring.spn")
    assert_array_equal(loaded.score_samples(table), model.score_samples(table))
    assert (loaded.depth_, loaded.get_params()) == (model.depth_, model.get_params())


@pytest.mark.parametrize(
    "wrong",
    [
        {"independence": "rdc"},
        {"max_depth": "bic"},
        {"max_depth": -1},
        {"min_rows": 0},
        {"significance": 0},
        {"smoothing": 0},
        {"clustering": None},
        {"max_iter": 1.5},
    ],
)
def test_a_bad_setting_is_named(wrong):
    with pytest.raises(SumprodError, match=next(iter(wrong))):
        fitted(ring(20), **wrong)


@parametrize_with_checks([LearnSPN(n_jobs=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
