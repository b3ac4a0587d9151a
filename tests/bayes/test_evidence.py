import itertools

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp

from sumprod import BayesianSPN, SumprodError, compare_shapes
from tests import planted
from tests.frequencies import z_scores

ALPHA = 0.7
# Swapping the columns leaves the same rows, so it does not matter which is the tree's root.
TABLE = np.array([[0, 0], [1, 1], [0, 0], [1, 1], [1, 1]])


def log_urn(draws, concentration):
    """Return the log-probability of a sequence of 0s and 1s under a symmetric Beta prior."""
    each = gammaln(concentration + np.bincount(draws, minlength=2)) - gammaln(concentration)
    return each.sum() + gammaln(2 * concentration) - gammaln(2 * concentration + len(draws))


def log_given(draws, states, concentration):
    return sum(log_urn(draws[states == state], concentration) for state in (0, 1))


def enumerated_evidence(n_hidden):
    """Sum over every row's hidden states, with all parameters integrated out."""
    terms, states = [], np.array(list(itertools.product((0, 1), repeat=len(TABLE))))
    for hidden in itertools.product(states, repeat=n_hidden):
        root, last = hidden[0], hidden[-1]
        leaves = log_given(TABLE[:, 0], root, 0.5) + log_given(TABLE[:, 1], last, 0.5)
        edge = log_given(last, root, ALPHA) if n_hidden == 2 else 0
        terms.append(log_urn(root, ALPHA) + edge + leaves)
    return logsumexp(terms)


def test_the_estimate_agrees_with_enumeration():
    found = []
    for seed in range(10):
        model = BayesianSPN(
            "tree",
            n_states=2,
            n_chains=1,
            n_sweeps=200,
            concentration=ALPHA,
            leaf_prior="thesis",
            column_types="binary",
            random_state=seed,
            n_jobs=1,
        )
        ranking = compare_shapes(TABLE, [{"n_hidden": 1}, {"n_hidden": 2}], model)
        by_shape = {shape["n_hidden"]: value for shape, value in ranking.to_numpy()}
        found.append([by_shape[1], by_shape[2]])
    exact = np.array([enumerated_evidence(1), enumerated_evidence(2)])
    assert abs(z_scores(found - exact)).max() < 4.5
    assert abs(z_scores(found - exact[::-1])).min() > 4.5


def test_the_true_shape_beats_smaller_and_larger_ones():
    table = planted.column_groups(np.random.default_rng(0), 300, np.repeat(range(3), 4))
    sizes = [(1, 1), (1, 2), (3, 2), (1, 16)]
    shapes = [{"n_hidden": n_hidden, "n_states": n_states} for n_hidden, n_states in sizes]
    ranking = compare_shapes(table, shapes, BayesianSPN("tree", random_state=0, n_jobs=1))
    assert ranking["shape"].iloc[[0, -1]].tolist() == [shapes[2], shapes[0]]


@pytest.mark.parametrize(
    "shapes", [[], [{"leaf_prior": "thesis"}], [{"depth": 0}], [{"dept": 1}], [2], {"depth": 1}]
)
def test_bad_shapes_are_refused(shapes):
    with pytest.raises(SumprodError, match=r"shape|dept"):
        compare_shapes(TABLE, shapes)
