import numpy as np
import pytest

from sumprod import SPN, SumprodError, toolkit
from sumprod.toolkit import (
    Bernoulli,
    Gaussian,
    Indicator,
    Product,
    Slot,
    Sum,
    check,
    determinism,
    satisfies,
)
from tests.reference import assert_scores_equal
from tests.toolkit.examples import all_rows, log_value, random_nodes, sprinkler


def test_the_node_at_fault_is_named_or_else_its_path_is_given():
    short = Sum([Gaussian("x") * Gaussian("y"), Gaussian("x")], name="short")
    twice = Product([Gaussian("x"), Gaussian("y"), Gaussian("x")])
    for node, error, message in (
        (short, toolkit.NotCompleteError, "^Sum 'short' is not complete: its child 1 lacks 'y'"),
        (twice, toolkit.NotDecomposableError, r"root.children\[1\] .* 0 and 2 both have 'x'"),
    ):
        for attempt in (check, SPN.from_nodes, toolkit.normalised):
            with pytest.raises(error, match=message) as caught:
                attempt(Product([Gaussian("z"), node]))
            assert caught.value.node is node
            assert isinstance(caught.value, SumprodError)


def test_consistency_is_weaker_than_decomposability():
    rest = Sum([Indicator("a", 1) * Indicator("b", 0), Indicator("a", 1) * Indicator("b", 1)])
    repeated = Product([Indicator("a", 1), rest])
    assert satisfies(repeated, "complete", "consistent")
    assert not satisfies(repeated, "decomposable")
    for left, right in ((Indicator("a", 0), rest), (Bernoulli("a"), rest), [Gaussian("x")] * 2):
        with pytest.raises(toolkit.NotConsistentError, match="Product 'p'"):
            check(Product([left, right], name="p"), "consistent")


def most_positive(node, rows):
    terms = [np.exp(log_value(child, rows)) for child in node.children] * node.weights[:, None]
    return (terms > 0).sum(axis=0).max()


def test_determinism_agrees_with_enumeration(rng):
    rows, verdicts = all_rows(a=range(3), b=range(3), c=range(3)), []
    for _ in range(120):
        root = random_nodes(list("abc"), rng, {})
        expected = all(
            most_positive(node, rows) < 2 for node in root.below() if isinstance(node, Sum)
        )
        assert satisfies(root, "deterministic") == expected
        verdicts.append(expected)
    assert 20 < sum(verdicts) < 100


def parities(n_columns):
    """Return circuits for rows with an even and an odd number of ones: no column parts them."""
    even, odd = Indicator(0, 0), Indicator(0, 1)
    for j in range(1, n_columns):
        zero, one = Indicator(j, 0), Indicator(j, 1)
        even, odd = Sum([even * zero, odd * one]), Sum([odd * zero, even * one])
    return even, odd


def test_determinism_that_no_one_column_shows(monkeypatch):
    even, odd = parities(5)
    assert satisfies(Sum([even, odd]), "deterministic")
    row = Product([Indicator(j, int(j > 1)) for j in range(5)])
    assert satisfies(Sum([even, row]), "deterministic")
    with pytest.raises(toolkit.NotDeterministicError, match=r"1 and 2 .* 1 is 0, 2 is 1"):
        check(Sum([even, odd, row]), "deterministic")
    monkeypatch.setattr(determinism, "MAX_STEPS", 10_000)
    with pytest.raises(SumprodError, match="too hard"):
        satisfies(Sum(parities(40)), "deterministic")


def test_models_can_be_checked(model):
    assert satisfies(SPN.from_nodes(sprinkler()).circuit_, "deterministic")
    assert satisfies(model) and not satisfies(model, "deterministic")
    with pytest.raises(SumprodError, match="'complete' or"):
        check(model, "smooth")
    with pytest.raises(SumprodError, match="Fit it first"):
        check(SPN())


@pytest.fixture
def graph():
    """The same graph can be a mixture of products, or a plain mixture."""
    a, b, c, d = map(Slot, "abcd")
    return Sum([Product([a, b], name="left"), Product([c, Sum([d, Slot("e")])])], [0.3, 0.7])


def leaf(slot, column):
    return Bernoulli(column, ("abcde".index(slot.name) + 1) / 7)


def test_a_scope_function_picks_a_circuit_out_of_a_graph(graph):
    rows, p = all_rows(x=[0, 1], y=[0, 1]), np.arange(1, 6) / 7
    x, y = (np.where(rows[[name]], p, 1 - p).T for name in "xy")
    split = {"a": "x", "b": "y", "c": "y", "d": "x", "e": "x", "left": ["x", "y"]}
    expected = 0.3 * x[0] * y[1] + 0.7 * y[2] * (x[3] + x[4]) / 2
    found = SPN.from_nodes(toolkit.apply_scopes(graph, split, leaf)).score_samples(rows)
    assert_scores_equal(found, np.log(expected))

    mixture = toolkit.apply_scopes(graph, {"b": ["x", "y"], "c": ["x", "y"]}, leaf)
    expected = 0.3 * x[1] * y[1] + 0.7 * x[2] * y[2]
    assert_scores_equal(SPN.from_nodes(mixture).score_samples(rows), np.log(expected))
    assert (toolkit.count_trees(graph), toolkit.count_trees(mixture)) == (3, 2)


def test_what_is_no_scope_function_is_refused(graph):
    with pytest.raises(toolkit.NotDecomposableError, match="'left'") as caught:
        toolkit.apply_scopes(graph, {"a": "x", "b": "x", "c": "x"}, leaf)
    assert caught.value.node is graph.children[0]
    with pytest.raises(toolkit.NotCompleteError):
        toolkit.apply_scopes(graph, {"a": "x", "d": "x"}, leaf)
    with pytest.raises(toolkit.StructureError, match="union"):
        toolkit.apply_scopes(graph, {"a": "x", "c": "x", graph: ["x", "y"]}, leaf)
    with pytest.raises(SumprodError, match="no node 'z'"):
        toolkit.apply_scopes(graph, {"z": "x"}, leaf)
