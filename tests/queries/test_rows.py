import itertools
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sumprod.circuit.layers import LayerBuilder
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.queries import passes, rows
from tests import builders, reference
from tests.queries.oracle import (
    UNORDERED,
    FixedModel,
    Oracle,
    assert_frequency,
    bins,
    landmarks,
    values_of,
)


def landmark_rows(oracle, n_rows, rng, missing):
    cells = np.column_stack([rng.choice(landmarks(kind), n_rows) for kind in oracle.kinds])
    return np.where(rng.random(cells.shape) < missing, np.nan, cells)


def test_scores(oracle, rng):
    cells = builders.random_rows(oracle.kinds, 70, rng, missing=0.3)
    found = oracle.model.score_samples(oracle.table(cells))
    reference.assert_scores_equal(found, reference.log_values(oracle.circuit, cells))


def test_a_gap_takes_its_mean_or_its_most_probable_level(oracle, rng):
    cells = landmark_rows(oracle, 8, rng, missing=0.5)
    filled = oracle.cells(oracle.model.impute(oracle.table(cells)))
    assert_array_equal(filled[~np.isnan(cells)], cells[~np.isnan(cells)])
    for row, j in np.argwhere(np.isnan(cells)):
        kind, given = oracle.kinds[j], oracle.row_conditions(cells[row], j)
        if kind in UNORDERED:
            assert filled[row, j] == oracle.distribution(j, given).argmax()
        else:
            (mean, std), step = oracle.moments(j, given), oracle.circuit.columns[j].axis.grid.step
            assert abs(filled[row, j] - mean) <= step / 2 + 2e-3 * std


def test_imputed_draws_follow_the_joint_conditional(oracle):
    kind, n_rows = oracle.kinds[0], 1500
    cells = np.tile([np.nan, np.nan, 0], (2 * n_rows, 1))
    cells[0::2, 2], cells[1::2, 2] = landmarks(oracle.kinds[2])[[0, -1]]
    first, second = oracle.model.impute(oracle.table(cells), draws=2, random_state=0)
    assert not first.equals(second)
    drawn, cut = oracle.cells(second), landmarks(kind)[len(landmarks(kind)) // 2 - 1]
    for half, level in itertools.product(range(2), range(3)):
        joint = oracle.joint(0, 1, oracle.row_conditions(cells[half], None))
        hits = (drawn[half::2, 0] <= cut) & (drawn[half::2, 1] == level)
        assert_frequency(hits, joint[values_of(kind) <= cut, level].sum())


def test_surprise_is_minus_the_log_of_the_tail_given_the_rest(oracle, rng):
    cells = landmark_rows(oracle, 8, rng, missing=0.2)
    found = oracle.model.surprise(oracle.table(cells)).to_numpy()
    assert_array_equal(np.isnan(found), np.isnan(cells))
    for row, j in np.argwhere(~np.isnan(cells)):
        masses = oracle.distribution(j, oracle.row_conditions(cells[row], j))
        own = np.searchsorted(bins(oracle.kinds[j])[0], cells[row, j])
        if oracle.kinds[j] in UNORDERED:
            tail = masses[masses <= masses[own]].sum()
        else:
            tail = min(2 * masses[: own + 1].sum(), 2 * masses[own:].sum(), 1)
        assert found[row, j] == pytest.approx(-np.log(tail), abs=1e-6)


def test_most_probable_scores_no_lower_than_the_heaviest_tree(rng):
    kinds = ("category", "ordinal", "binary")
    oracle = Oracle(builders.random_circuit("regions", kinds, rng), kinds)
    joint = reference.joint_table(oracle.circuit, [range(3), range(5), range(2)])
    every_row = np.indices(joint.shape).reshape(3, -1).T
    _, by_tree = reference.tree_log_values(
        oracle.circuit, reference.leaf_tables(oracle.circuit, every_row)
    )
    for level in range(3):
        table = oracle.table(np.array([[level, np.nan, np.nan]]))
        found = oracle.cells(oracle.model.most_probable(table))[0].astype(int)
        heaviest = every_row[np.where(every_row[:, 0] == level, by_tree.max(1), -np.inf).argmax()]
        assert found[0] == level
        assert joint[tuple(found)] >= joint[tuple(heaviest)]


@pytest.mark.parametrize("seed", range(5))
def test_most_probable_is_exact_in_a_deterministic_circuit(seed):
    """A chain a → b → c, in which each sum's inputs are certain of different levels."""
    rng, builder, kinds = np.random.default_rng(seed), LayerBuilder(), ("indicator",) * 3
    a, b, c = (builder.leaf(3) for _ in range(3))
    given_a = builder.sum(3, [builder.product([b, builder.sum(3, [c])])])
    builder.sum(1, [builder.product([a, given_a])])
    layers, certain = builder.build(), LevelLeaves(np.eye(3), -np.inf)
    weights = builders.random_weights(layers, rng)
    oracle = Oracle(builders.assemble(layers, [[0], [1], [2]], weights, lambda *_: certain), kinds)
    joint = reference.joint_table(oracle.circuit)
    cells = np.array(list(itertools.product([np.nan, 0, 1, 2], repeat=3)))
    found = oracle.cells(oracle.model.most_probable(oracle.table(cells))).astype(int)
    best = [joint[tuple(slice(None) if np.isnan(x) else int(x) for x in r)].max() for r in cells]
    assert_allclose(joint[tuple(found.T)], best)


@pytest.mark.parametrize("kind", builders.NUMBER_KINDS)
def test_most_probable_finds_the_mode_of_a_single_leaf(kind, rng):
    builder, kinds = LayerBuilder(), (kind, "category", "binary")
    builder.sum(1, [builder.leaf(1)])
    circuit = builders.assemble(
        builder.build(), [[0, 1, 2]], [1.0], lambda j, n: builders.random_leaves(kinds[j], n, rng)
    )
    oracle, leaves = Oracle(circuit, kinds), circuit.columns[0]
    mode = oracle.cells(oracle.model.most_probable(oracle.table(np.array([[np.nan, 0, 0]]))))[0, 0]
    rivals = builders.example_values(kind)
    rivals = rivals[np.isin(rivals, leaves.axis.atoms) == (mode in leaves.axis.atoms)]
    scores = reference.leaf_log_values(leaves, [mode, *rivals])[:, 0]
    assert scores[0] >= scores.max() - 0.05


@pytest.mark.parametrize("n_columns", [3, 30])
@pytest.mark.parametrize("query", [rows.impute, rows.surprise])
def test_every_column_is_answered_by_one_pass_up_and_down(query, n_columns, rng, monkeypatch):
    kinds = ("category", "real", "count") * (n_columns // 3)
    circuit = builders.random_circuit("hidden tree", kinds, rng)
    calls = Counter()
    for name in ("score_tiles", "expect_tiles", "choose_tiles"):

        def counted(*arguments, name=name, compiled=getattr(passes, name)):  # noqa: B008
            calls[name] += 1
            compiled(*arguments)

        monkeypatch.setattr(passes, name, counted)
    query(circuit, builders.random_rows(kinds, 50, rng, missing=0.3), rows.Runner())
    assert calls == {"expect_tiles": 1}


def test_no_digit_depends_on_the_number_of_threads(rng, monkeypatch):
    monkeypatch.setattr(passes, "_LEAST_STEPS", 1)
    kinds = ("skewed", "category", "count")
    oracle = Oracle(builders.random_circuit("hidden tree", kinds, rng), kinds)
    table, answers = oracle.table(builders.random_rows(kinds, 1100, rng, missing=0.3)), []
    for n_jobs in (1, 3):
        model = FixedModel().fit(oracle.circuit, kinds)
        model.n_jobs = n_jobs
        answers.append(
            [
                model.score_samples(table),
                model.impute(table),
                model.impute(table, draws=1, random_state=0)[0],
                model.most_probable(table),
                model.surprise(table),
                model.sample(1100, random_state=0),
                model.distribution("a", table).quantile(0.9),
                model.mutual_information("a", "b", n_samples=1100),
            ]
        )
    for one, other in zip(*answers, strict=True):
        assert_array_equal(one, other)
