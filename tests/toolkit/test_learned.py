"""The toolkit on learned models, and models as each other's structures."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import sumprod
from sumprod import SPN, BayesianSPN, RandomSPN, SumprodError, toolkit
from sumprod.table.schema import Column, Schema
from sumprod.toolkit import census, to_nodes
from tests import builders, reference
from tests.toolkit.examples import sprinkler

KINDS = ("binary", "indicator", "tips", "count", "skewed")
SCHEMA = Schema(
    (
        Column(0, "binary", (0, 1)),
        Column(1, "category", (0, 1, 2)),
        *(Column(j, builders.EXAMPLES[KINDS[j]][0]) for j in (2, 3, 4)),
    )
)


@pytest.mark.parametrize("shape", builders.SHAPES)
def test_any_circuit_becomes_nodes_of_the_same_size_and_distribution(shape, rng):
    circuit = replace(builders.random_circuit(shape, KINDS, rng, True), schema=SCHEMA)
    rows, root = builders.random_rows(KINDS, 30, rng, 0.2), to_nodes(circuit)
    assert census(root) == census(circuit)
    expected = reference.log_values(circuit, rows)
    for nodes in (root, toolkit.pruned(root), toolkit.deepened(root)):
        reference.assert_scores_equal(SPN.from_nodes(nodes).score_samples(rows), expected)
    if census(root).n_trees < 3000:
        row = rows[expected.argmax()]
        terms = reference.tree_log_values(circuit, reference.leaf_tables(circuit, row))[1][0]
        trees = toolkit.induced_trees(circuit, dict(enumerate(row)))
        assert_allclose(sorted(tree.weight for tree in trees), np.sort(softmax(terms)), atol=1e-9)


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(0)
    size = rng.integers(3, size=300)
    columns = {
        "shop": np.array(["kiosk", "market", "mall"])[size],
        "grade": pd.Categorical.from_codes(size, ["low", "mid", "high"], ordered=True),
        "member": rng.random(300) < 0.1 + 0.4 * size,
        "price": rng.lognormal(1 + size, 0.2).round(2),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(100 * size + np.arange(300) % 90, "D"),
    }
    return pd.DataFrame(columns).assign(constant=1)


@pytest.fixture(scope="module")
def learned(shop):
    return RandomSPN(1, n_repetitions=2, n_leaves=6, random_state=0).fit(shop)


def test_a_pruned_model_answers_and_can_be_trained_again(learned, shop, tmp_path):
    small = toolkit.pruned(learned, 0.01)
    assert census(small).n_weights < census(learned).n_weights / 2
    model = SPN.from_nodes(small, shop.columns)
    assert model.score(shop) == pytest.approx(learned.score(shop), abs=0.1)
    assert model.sample(5).dtypes.iloc[1:5].equals(shop.dtypes.iloc[1:5])
    assert toolkit.heaviest_tree(learned, shop.iloc[0]).weight > 0.1
    assert "trace_" in dir(model)
    with pytest.raises(SumprodError, match="Fit it on a table first"):
        model.save(tmp_path / "model.spn")
    model.set_params(random_state=0).fit(shop).save(tmp_path / "model.spn")
    assert sumprod.load(tmp_path / "model.spn").score(shop) > learned.score(shop) - 0.1


def test_a_count_that_rounds_up_keeps_one_digit_before_the_point():
    coins = [toolkit.Sum([toolkit.Bernoulli(j)] * (9999 if j == 0 else 10)) for j in range(13)]
    assert "induced trees: 1.00e+16" in toolkit.summary(toolkit.Product(coins))


def test_a_wide_model_is_counted_without_making_nodes(rng):
    model = RandomSPN(3, n_repetitions=1, n_sums=64, n_leaves=64, max_iter=0).fit(
        rng.random((20, 16)) < 0.5
    )
    start = time.process_time()
    text = toolkit.summary(model)
    assert time.process_time() - start < 0.5
    assert "nodes" not in model.circuit_.cache
    assert toolkit.count_trees(model) == 64**14
    assert "induced trees: 1.93e+25" in text


@pytest.mark.parametrize("learner", [SPN, lambda s, **more: BayesianSPN(s, effort=0.05, **more)])
def test_a_model_is_a_structure_and_a_start(learner, learned, shop, tmp_path):
    table = shop.iloc[::-1, ::-1]
    for structure in (learned, learned.circuit_):
        model = learner(structure, random_state=0).fit(table)
        assert model.score(shop) > learned.score(shop) - 0.4
        model.save(tmp_path / "model.spn")
        loaded = sumprod.load(tmp_path / "model.spn")
        assert_array_equal(loaded.score_samples(shop), model.score_samples(shop))


def test_a_structure_that_is_not_fitted_takes_the_seed_and_the_column_types(shop):
    inner = RandomSPN(1, n_repetitions=2, max_iter=1)
    model = SPN(inner, max_iter=0, column_types={"constant": "category"}, random_state=0)
    assert_array_equal(*(model.fit(shop).score_samples(shop) for _ in range(2)))
    assert model.schema_["constant"].kind == "category"


def test_a_circuit_starts_where_it_was_and_keeps_its_indicators():
    source = SPN.from_nodes(sprinkler())
    table = source.sample(3000, random_state=0)
    model = SPN(source, max_iter=0, random_state=0).fit(table)
    assert model.score(table) == pytest.approx(source.score(table), abs=0.005)
    dry = table[table["weather"] == "dry"]
    for rows in (table, dry):
        assert toolkit.satisfies(model.set_params(max_iter=5).fit(rows), "deterministic")


def test_a_named_family_outranks_the_circuit(root, table):
    model = SPN(SPN.from_nodes(root), leaves={"k": "poisson", "b": "gaussian"}, max_iter=3)
    kinds = {
        type(node)
        for node in to_nodes(model.fit(table)).below()
        if node.columns in [("k",), ("b",)]
    }
    assert kinds == {toolkit.Poisson, toolkit.Gaussian}
