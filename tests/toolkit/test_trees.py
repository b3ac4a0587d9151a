import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from sumprod import SumprodError
from sumprod.toolkit import Gaussian, Product, count_trees, heaviest_tree, induced_trees
from tests.reference import assert_scores_equal
from tests.toolkit.examples import log_value, sprinkler


def test_the_trees_are_the_components_of_the_mixture(root, gappy):
    trees = list(induced_trees(root))
    assert len({tuple(tree.choices.items()) for tree in trees}) == count_trees(root) == 2 + 3 * 2
    terms = [tree.log_weight + log_value(tree.component(), gappy) for tree in trees]
    assert_scores_equal(logsumexp(terms, axis=0), log_value(root, gappy))


def test_a_row_weighs_the_trees_by_bayes_rule(root, model, gappy):
    trees = list(induced_trees(root))
    terms = np.array([tree.log_weight + log_value(tree.component(), gappy) for tree in trees])
    posteriors = np.exp(terms - logsumexp(terms, axis=0))
    for (_, row), expected in zip(gappy.head(12).iterrows(), posteriors.T, strict=False):
        assert_allclose([tree.weight for tree in induced_trees(root, row)], expected, 1e-9)
        assert heaviest_tree(root, row).choices == trees[expected.argmax()].choices
        assert heaviest_tree(model, row).weight == pytest.approx(expected.max())


def test_a_row_of_a_deterministic_circuit_has_one_tree():
    tree = heaviest_tree(sprinkler(), {"weather": "rain", "wet": 0, "wind": 1})
    assert {node.name: i for node, i in tree.choices.items()} == {"weather": 1, "wet | rain": 0}
    assert tree.weight == pytest.approx(1)


def test_trees_come_lazily_however_many_there_are():
    root = Product([Gaussian(j, 0) + Gaussian(j, 1) + Gaussian(j, 2) for j in range(200)])
    assert count_trees(root) == 3**200
    last = list(itertools.islice(induced_trees(root), 6))[-1]
    assert list(last.choices.values())[-3:] == [0, 1, 2]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"t": -1.0}, "probability 0"),
        ({"c": "rde"}, "Did you mean 'red'"),
        ({"xx": 1}, "no column 'xx'"),
        (pd.DataFrame({"x": [1, 2]}), "one value"),
        ([1, 2], "one row"),
    ],
)
def test_a_bad_row_says_why(root, row, message):
    with pytest.raises(SumprodError, match=message):
        heaviest_tree(root, row)
