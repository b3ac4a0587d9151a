import itertools

import numpy as np
import pytest

from sumprod import BayesianSPN, SumprodError
from sumprod.bayes.settings import Settings
from tests import planted

TABLE = planted.markov_chain(np.random.default_rng(0), 60, 3)
QUICK = {"effort": 0.01, "random_state": 0, "n_jobs": 1, "column_types": "binary"}
STRUCTURES = ["auto", "tree", "regions"]


def assert_refused(settings, match):
    with pytest.raises(SumprodError, match=match) as caught:
        BayesianSPN(**QUICK | settings).fit(TABLE)
    assert "\n" not in str(caught.value)


def assert_normalised(model, n_columns=3):
    rows = np.array(list(itertools.product((0, 1), repeat=n_columns)))
    assert np.exp(model.score_samples(rows)).sum() == pytest.approx(1)


@pytest.mark.parametrize("name", Settings._fields)
def test_a_bad_value_is_a_one_line_error_that_names_the_setting(name):
    for value in (-1, "many", np.nan, np.inf, 10**12, [2], np.eye(2)):
        assert_refused({name: value}, name)


@pytest.mark.parametrize(
    ("settings", "match"),
    [
        ({"effort": None}, "effort"),
        ({"effort": 0}, "effort"),
        ({"n_states": 2.5}, "whole number"),
        ({"n_states": True}, "whole number"),
        ({"n_sweeps": 5, "burn_in": 5}, "at least burn_in"),
        ({"n_sweeps": 5, "n_draws": 6}, "at least burn_in"),
        ({"structure": "tree", "depth": 2}, "depth does not apply"),
        ({"n_sums": 2, "n_states": 2}, "n_states does not apply"),
        ({"depth": 12, "n_partitions": 256}, "parameters"),
    ],
    ids=str,
)
def test_settings_that_cannot_work_are_refused(settings, match):
    assert_refused(settings, match)


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize(
    "settings",
    [
        {"n_sweeps": 1},
        {"burn_in": 0},
        {"burn_in": 30, "n_chains": 1},
        {"n_chains": 3},
        {"n_chains": 5, "n_sweeps": 4},
        {"n_draws": 3},
        {"n_draws": 20},
        {"n_chains": np.int8(2), "n_sweeps": np.int8(3)},
        {"n_sweeps": 3, "n_draws": 3},
        {"concentration": 1e-6, "scope_concentration": 1e-6},
        {"concentration": 1e6, "scope_concentration": 1e6},
        {"learn_scopes": False, "first_scopes": "random", "leaf_prior": "thesis"},
    ],
    ids=str,
)
def test_odd_settings_are_obeyed(structure, settings):
    model = BayesianSPN(structure, **QUICK | settings).fit(TABLE)
    assert_normalised(model)
    chains = model.chains_
    for name, found in [
        ("n_chains", {len(chains)}),
        ("n_sweeps", set(chains.sweeps[chains.draws > 0])),
        ("n_draws", set(chains.draws) - {0}),
    ]:
        assert name not in settings or found == {settings[name]}


@pytest.mark.parametrize(
    "settings",
    [
        {"n_states": 1},
        {"structure": "tree", "n_states": 1, "n_hidden": 100},
        {"n_sums": 1, "n_leaves": 1, "n_partitions": 1, "depth": 3},
    ],
    ids=str,
)
def test_one_state_gives_independent_columns(settings):
    model = BayesianSPN(**QUICK | settings).fit(TABLE)
    ones = TABLE.mean(axis=0)
    expected = np.where(TABLE, ones, 1 - ones).prod(axis=1)
    np.testing.assert_allclose(np.exp(model.score_samples(TABLE)), expected, rtol=0.02)


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("table", [TABLE[:, :1], np.eye(2, dtype=int)], ids=["column", "two rows"])
def test_the_smallest_tables_fit(structure, table):
    model = BayesianSPN(structure, **QUICK).fit(table)
    assert_normalised(model, table.shape[1])
    assert np.isfinite(model.outlier_scores(table)).all()


def test_narrow_integers_do_not_overflow():
    assert_normalised(BayesianSPN(n_states=np.uint8(40), **QUICK).fit(TABLE))
