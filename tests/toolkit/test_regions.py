"""Region graphs, against algorithm A.1 written out in nodes."""

import itertools
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.utils.estimator_checks import check_estimator

from sumprod import SPN, RandomSPN, SumprodError, toolkit
from sumprod.toolkit import Partition, Region, poon_domingos, random_regions
from tests import reference
from tests.toolkit.examples import own_graph

GRAPHS = {
    "own": own_graph,
    "random": lambda: random_regions(5, 2, 2, random_state=0),
    "three parts": lambda: random_regions(5, 2, 1, n_parts=3, random_state=0),
    "image": lambda: poon_domingos((2, 3), 1),
    "atomic": lambda: Region(range(4)),
}


def expected_sizes(root, n_sums, n_leaves):
    """Return the sums, leaves, weights and induced trees of algorithm A.1."""

    def width(region):
        is_top = region is root and region.partitions
        return 1 if is_top else region.width or (n_sums if region.partitions else n_leaves)

    def inputs(partition):
        widths = [width(region) for region in partition.regions]
        return np.prod(widths) if partition.product == "outer" else widths[0]

    @cache
    def trees(region):
        return sum(inputs(p) * np.prod([*map(trees, p.regions)]) for p in region.partitions) or 1

    regions = [region for region in root.below() if isinstance(region, Region)]
    top = 0 if root.partitions else width(root)
    return (
        sum(width(region) for region in regions if region.partitions) + bool(top),
        sum(width(region) * len(region.columns) for region in regions),
        sum(width(region) * sum(map(inputs, region.partitions)) for region in regions) + top,
        top or trees(root),
    )


@pytest.mark.parametrize("name", GRAPHS)
def test_a_graph_becomes_a_distribution_of_the_right_size(name, rng):
    graph = GRAPHS[name]()
    rows = np.array(list(itertools.product([0, 1], repeat=len(graph.scope))))
    X = rows[rng.choice(len(rows), 300, p=rng.dirichlet(np.full(len(rows), 0.5)))]
    model = SPN(graph, n_sums=2, n_leaves=3, max_iter=5, random_state=0).fit(X)
    scores, sizes = model.score_samples(rows), toolkit.census(model)
    reference.assert_scores_equal(scores, reference.log_values(model.circuit_, rows))
    assert np.exp(scores).sum() == pytest.approx(1)
    found = sizes.n_sums, sizes.n_leaves, sizes.n_weights, sizes.n_trees
    assert found == expected_sizes(graph, 2, 3)
    assert model.score(X) > stats.bernoulli(X.mean(axis=0)).logpmf(X).sum(axis=1).mean()


def regions_of(root):
    return [region for region in root.below() if isinstance(region, Region)]


def test_an_image_has_a_region_for_every_rectangle_and_a_partition_for_every_cut():
    root, pixels = poon_domingos((5, 8), 2), np.arange(40).reshape(5, 8)
    rows, columns = (itertools.combinations(cuts, 2) for cuts in ([0, 2, 4, 5], [0, 2, 4, 6, 8]))
    expected = {
        frozenset(pixels[top:bottom, left:right].flat): (bottom - top - 1) // 2
        + (right - left - 1) // 2
        for (top, bottom), (left, right) in itertools.product(rows, columns)
    }
    assert len(regions_of(root)) == len(expected)
    assert {region.scope: len(region.partitions) for region in regions_of(root)} == expected
    assert poon_domingos((1, 2), 1, ["l", "r"]).scope == {"l", "r"}


def test_random_splits_are_even_and_differ_between_repetitions():
    root = random_regions(list("abcdefghijk"), 2, 6, random_state=0)
    assert {len(region.columns) for region in regions_of(root) if region.columns} == {2, 3}
    assert len({partition.regions[0].scope for partition in root.partitions}) == 6
    assert toolkit.satisfies(root) and toolkit.satisfies(random_regions(1, 3))


def test_a_chain_of_regions_may_be_very_long():
    region = Region(0)
    for column in range(1, 3000):
        region = Region(partitions=[Partition([region, Region(column)], "elementwise")])
    assert toolkit.satisfies(pickle.loads(pickle.dumps(region)))
    assert "2,996 more" in repr(region)


def test_binomial_leaves_share_one_scale(rng):
    chances = np.array([[0.1, 0.1, 0.8, 0.0], [0.9, 0.5, 0.2, 0.0]])[rng.integers(2, size=1500)]
    X = rng.binomial(16, chances)
    model = SPN(poon_domingos((2, 2), 1), n_sums=2, n_leaves=2, leaves="binomial", random_state=0)
    truth = stats.binom(16, chances).logpmf(X).sum(axis=1).mean() + np.log(0.5)
    assert model.fit(X).score(X) == pytest.approx(truth, abs=0.03)
    assert model.probability({3: 16}) > 0 == model.probability({3: 17})
    assert np.isfinite(model.score([[17, 0, 0, 16]]))


def test_a_family_for_one_column_leaves_the_others_as_they_are(rng):
    table = pd.DataFrame({"k": rng.poisson(30, 500), "c": rng.choice(list("abc"), 500)})
    model = SPN(Region(["k", "c"], width=1), leaves={"k": "poisson"}, smoothing=0).fit(table)
    (leaf,) = (node for node in toolkit.to_nodes(model).below() if node.columns == ("k",))
    assert (type(leaf), model.schema_["k"].note) == (toolkit.Poisson, "poisson")
    assert_allclose(leaf.rate, table["k"].mean())


def test_the_hidden_chow_liu_tree_finds_a_chain(rng):
    """Each column is the last one with noise, and the table has them in another order."""
    X = np.bitwise_xor.accumulate(rng.random((3000, 30)) < np.r_[0.5, [0.15] * 29], axis=1)
    X = X[:, rng.permutation(30)]
    truth = -np.log(2) - 29 * stats.bernoulli(0.15).entropy()
    score = SPN(n_states=4, random_state=0).fit(X[:2000]).score(X[2000:])
    blind = RandomSPN(n_leaves=4, random_state=0).fit(X[:2000]).score(X[2000:])
    assert score > max(truth - 0.4, blind + 1)


def test_scikit_learn_accepts_it():
    check_estimator(SPN(n_states=2, max_iter=2, n_jobs=1), on_skip=None)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Region(partitions=[[Region(0), Region([0, 1])]]), "Partition at .* both have 0"),
        (
            lambda: Region(partitions=[[Region(0)], [Region([0, 1])]], name="r"),
            "'r' is not complete",
        ),
        (lambda: Region(partitions=[Region(0), Region(1)]), "list of one or more Regions"),
        (lambda: Region([Region(0)]), "names of columns"),
        (lambda: Region(0, partitions=[[Region(0)]]), "not both"),
        (
            lambda: Region(partitions=[Partition([Region(0, width=2), Region(1)], "elementwise")]),
            "widths 2, 10",
        ),
        (lambda: Region(partitions=[[Region(j, width=10_000) for j in range(2)]]), "smaller one"),
        (lambda: Region("zero"), "table lacks"),
        (lambda: Region(), "no columns"),
        (lambda: random_regions(0), "no columns"),
        (lambda: poon_domingos((200, 200), 1), "Raise step"),
        (lambda: poon_domingos((2, 2), 1, "abc"), "4 pixels"),
        (lambda: poon_domingos(28), "height, width"),
    ],
)
def test_a_bad_graph_says_why(build, message):
    with pytest.raises(SumprodError, match=message):
        SPN(build()).fit([[0, 1], [1, 0]])


def test_a_family_for_all_columns_passes_over_text_and_dates(rng):
    table = pd.DataFrame({"x": rng.normal(size=200), "c": rng.choice(["1", "many"], 200)})
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=200), "D")
    table["boxed"] = rng.integers(3, size=200).astype(object)
    model = RandomSPN(leaves="gaussian", max_iter=2, random_state=0).fit(table)
    assert [column.kind for column in model.schema_.columns] == [
        "real",
        "binary",
        "datetime",
        "real",
    ]
    assert model.schema_["x"].note == model.schema_["boxed"].note == "gaussian"
