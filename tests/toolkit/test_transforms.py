import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sumprod import SumprodError, toolkit
from sumprod.toolkit import Gaussian, Indicator, Sum, census, deepened, normalised, pruned
from tests.reference import assert_scores_equal
from tests.toolkit.examples import all_rows, log_density, log_value, random_nodes, sprinkler


def sums(root):
    return [node for node in root.below() if isinstance(node, Sum)]


def test_the_partition_function_is_the_total_over_all_rows(rng):
    rows = all_rows(a=range(3), b=range(3), c=range(3))
    for _ in range(20):
        root = random_nodes(list("abc"), rng, {})
        values, local = np.exp(log_value(root, rows)), normalised(root)
        assert_allclose(np.exp(toolkit.log_partition(root)), values.sum())
        assert_allclose(np.exp(log_value(local, rows)), values / values.sum())
        assert_allclose([node.weights.sum() for node in sums(local)], 1)
        assert census(local) == census(root)


def test_a_partition_function_beyond_the_floats():
    root = Gaussian("x")
    for _ in range(500):
        root = Sum([root, root], [1e10, 3e10])
    assert toolkit.log_partition(root) == pytest.approx(500 * np.log(4e10))
    assert_allclose(normalised(root).weights, [0.25, 0.75])


def test_pruning_drops_light_edges_and_keeps_the_rest_in_proportion(root, gappy):
    assert_scores_equal(log_value(pruned(root), gappy), log_density(root, gappy))
    assert census(pruned(root)).n_leaves == census(root).n_leaves - 1
    mix = Sum([Gaussian("x", mean) for mean in range(3)], [6, 1, 3])
    assert_allclose(pruned(mix, 0.15).weights, [2 / 3, 1 / 3])
    assert pruned(mix, 1) is mix.children[0]
    assert pruned(mix, 1, collapse=False).children == mix.children[:1]


@pytest.mark.parametrize("n_layers", [1, 2, 3, 6])
def test_deepening_keeps_every_value(root, gappy, n_layers):
    deep = deepened(root, n_layers)
    assert_scores_equal(log_value(deep, gappy), log_value(root, gappy))
    assert toolkit.count_trees(deep) == toolkit.count_trees(root)
    assert census(deep).depth == 2 * n_layers + 2


def test_deepening_gives_the_graph_of_figure_3_6():
    leaves = [Gaussian("x", mean) for mean in range(4)]
    deep = deepened(Sum(leaves, [0.1, 0.2, 0.3, 0.4], name="top"))
    assert [child.children for child in deep.children] == [tuple(leaves[:2]), tuple(leaves[2:])]
    assert_allclose(
        [node.weights for node in sums(deep)], [[1 / 3, 2 / 3], [3 / 7, 4 / 7], [0.3, 0.7]]
    )
    assert deep.name == "top"


def test_only_the_chosen_sums_are_deepened(root):
    assert census(deepened(root, 3, [root])).n_sums == census(root).n_sums + 4
    with pytest.raises(SumprodError, match="this very circuit"):
        deepened(root, 2, [sprinkler()])


def test_the_summary_spells_out_a_shared_node_once(root):
    text = toolkit.summary(root)
    assert "columns: 6; depth: 4; induced trees: 8\nsums: 3; products: 4; leaves: 13;" in text
    assert text.count("Poisson('k', rate=9)") == 1
    assert "Sum(2 children, name='counts'), as on line 4" in text
    assert toolkit.summary(root, max_lines=5).count("\n") == 1


def test_the_drawing_has_every_edge_and_marks_a_tree(root):
    text = toolkit.to_dot(toolkit.heaviest_tree(root, {"c": "blue", "x": 4, "k": 0}))
    edges = [line for line in text.splitlines() if "->" in line]
    assert len(edges) == census(root).n_edges
    assert sum("penwidth" in line for line in edges) == 1 + 5 + 1 + 1 + 2
    with pytest.raises(SumprodError, match="too many to draw"):
        toolkit.to_dot(root, max_edges=3)


@pytest.mark.parametrize("text", ['"]; evil [label="', "back\\", "a\nb\x1b[0m", "<b>&amp;\\N"])
def test_text_cannot_leave_its_label(text):
    root = Sum([Indicator(text, text, name=text)], name=text)
    lines = toolkit.to_dot(root).split("\n")
    label = r'"(?:[^"\\&]|\\["\\]|&amp;)*"'
    assert len(lines) == 6
    for line in lines[2:-1]:
        assert re.fullmatch(rf"  n\d( -> n\d)? \[label={label}(, shape=\w+)?\];", line)
    assert all(line.isprintable() for line in lines + toolkit.summary(root).split("\n"))
