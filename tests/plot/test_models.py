from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sumprod import SPN, BayesianSPN, DSMGPRegressor, LearnSPN, RandomSPN, SumprodError, plot
from sumprod.estimators.groups import find_groups
from sumprod.plot import maps
from sumprod.toolkit import Gaussian, Product, Sum
from tests.cafe import QUICK


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_the_map_is_the_dependence_in_the_order_of_its_labels(model, ax):
    plot.dependence(model, given={"items": 3}, ax=ax)
    expected = model.dependence({"items": 3}).loc[names(ax), names(ax)]
    assert len(expected) == 6
    assert_allclose(ax.images[0].get_array().filled(1), expected)


def test_200_shuffled_columns_fall_into_their_blocks_and_labels_do_not_overlap(rng, ax):
    block = rng.integers(10, size=200)
    noise = rng.uniform(0, 0.1, (200, 200))
    matrix = 0.6 * (block[:, None] == block) + noise + noise.T
    assert len(list(groupby(block[maps.block_order(matrix)]))) == 10
    maps.draw(pd.DataFrame(matrix), ax)
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    gaps = -np.diff([box.y0 for box in boxes])
    assert gaps.min() >= 0.85 * boxes[0].height and "200 columns" in ax.get_xlabel()


def test_the_structure_of_a_circuit_by_hand(ax):
    def leaves(columns, mean):
        return [Gaussian(column, mean, 1) for column in columns]

    inner = Sum([Product(leaves("bc", 0)), Product(leaves("bc", 3))], [0.4, 0.6])
    root = Sum([Product(leaves("abc", 1)), Product([*leaves("a", 2), inner])], [0.3, 0.7])
    plot.structure(SPN.from_nodes(root), ax=ax)
    assert names(ax) == ["a", "b, c", "b, c", "a, b, c"]
    assert sorted(text.get_text() for text in ax.texts) == ["2", "2", "30%", "40%", "60%", "70%"]


def test_a_product_of_many_sums_keeps_to_the_lines_allowed(ax):
    def twins(k):
        kinds = [Product([Gaussian(f"{side}{k}", mean, 1) for side in "ab"]) for mean in (0, 3)]
        return Sum(kinds, [0.5, 0.5])

    plot.structure(SPN.from_nodes(Product([twins(k) for k in range(20)])), max_lines=5, ax=ax)
    assert len(names(ax)) == 5 and all(name.startswith("…") for name in names(ax))


def test_a_hidden_tree_names_each_column_once_and_a_large_one_is_folded(table, ax):
    model = BayesianSPN("tree", n_hidden=8, n_states=4, model_missing=True, **QUICK)
    model.fit(table.assign(tip=table["tip"].where(table["items"] > 0)))
    lines = names(plot.structure(model, ax=ax))
    assert sorted(", ".join(lines).split(", ")) == sorted([*table.columns[1:], "tip is missing"])
    ax.clear()
    folded = names(plot.structure(model, max_lines=2, ax=ax))
    assert len(folded) < len(lines) and any(name.startswith("…") for name in folded)


def test_traces_of_chains_and_of_epochs(model, table, ax):
    plot.traces(model, ax=ax)
    assert_allclose([line.get_ydata() for line in ax.lines], model.traces_.T)
    ax.clear()
    network = RandomSPN(1, n_repetitions=2, max_iter=4, random_state=0, n_jobs=1).fit(table)
    plot.traces(network, ax=ax)
    expected = network.trace_[["log_likelihood", "held_out"]].T
    assert_allclose([line.get_ydata() for line in ax.lines], expected)
    with pytest.raises(SumprodError, match="kept no trace"):
        plot.traces(LearnSPN(n_jobs=1).fit(table))


def test_groups_are_drawn_where_they_part(model, table, ax):
    groups = find_groups(model, table, 3, 0)
    plot.groups(model, table, y="noise", groups=groups, ax=ax)
    assert ax.get_xlabel() in ("weight", "day")
    dots = ax.collections[0]
    labels = pd.Series(groups.labels, table["noise"])[dots.get_offsets().data[:, 1]]
    colours = np.unique(dots.get_facecolors(), axis=0, return_inverse=True)[1]
    assert len(set(zip(labels, colours, strict=True))) == len(set(colours)) == 3
    with pytest.raises(SumprodError, match="same table"):
        plot.groups(model, table.head(), groups=groups)


def test_bands_are_the_predictions_with_other_inputs_held(table, ax):
    X, y = table[["weight", "shop", "items"]].head(100), table[["noise", "tip"]].head(100)
    model = DSMGPRegressor("se", effort=0.1, random_state=0, n_jobs=1).fit(X, y)
    plot.bands(model, "weight", X, y, given={"items": 7}, target="tip", interval=0.8, ax=ax)
    weights, means = ax.lines[0].get_xydata().T
    rows = pd.DataFrame({"weight": weights, "shop": "kiosk", "items": 7})
    assert_allclose(means, model.predict(rows)[:, 1])
    band, ends = (
        ax.collections[0].get_paths()[0].vertices,
        model.predict_quantiles(rows, [0.1, 0.9]),
    )
    assert_allclose(np.unique(band[:, 1]), np.unique(ends[:, 1]))
    ax.clear()
    plot.bands(model, "shop", X, target="noise", ax=ax)
    assert len(ax.lines[0].get_xdata()) == 3
    with pytest.raises(SumprodError, match="target="):
        plot.bands(model, "weight", X)
