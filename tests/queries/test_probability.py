import numpy as np
import pytest

from sumprod import Between, Not, SumprodError
from tests.queries.oracle import (
    assert_frequency,
    decoded,
    landmarks,
    random_event,
    random_point,
    values_of,
    written,
)

N_SAMPLES = 4000


def test_probability_agrees_with_enumeration(oracle, rng):
    for _ in range(20):
        given, events = oracle.random_conditions(rng), oracle.random_conditions(rng)
        found = oracle.model.probability(written(events), written(given))
        assert found == pytest.approx(oracle.probability(events, given), abs=1e-8)


def test_an_event_and_its_complement_add_up_to_one(oracle, rng):
    for make in (random_point, random_event):
        event = make(oracle.kinds[0], rng).written
        both = [oracle.model.probability({"a": e}, {"b": "red"}) for e in (event, Not(event))]
        assert sum(both) == pytest.approx(1, abs=1e-10)


def test_overlapping_ranges_count_once(oracle):
    kind = oracle.kinds[2]
    low, middle, *_, high = (decoded(kind, x) for x in landmarks(kind))
    pieces = oracle.model.probability({"c": [Between(middle, high), Between(low, middle), low]})
    assert pieces == pytest.approx(oracle.model.probability({"c": Between(low, high)}))


def test_samples_meet_their_condition_at_the_right_frequencies(oracle, rng):
    for seed in range(4):
        given = oracle.random_conditions(rng, free=[0]) if seed else {}
        cells = oracle.cells(oracle.model.sample(N_SAMPLES, written(given), seed))
        assert all(condition.holds(cells[:, j]).all() for j, condition in given.items())
        masses = oracle.distribution(0, given)
        for cut in landmarks(oracle.kinds[0]):
            assert_frequency(cells[:, 0] <= cut, masses[values_of(oracle.kinds[0]) <= cut].sum())
        for columns in ([0], [0, 1], [0, 2], [1, 2]):
            events = {j: random_event(oracle.kinds[j], rng) for j in columns}
            hits = np.all([event.holds(cells[:, j]) for j, event in events.items()], axis=0)
            assert_frequency(hits, oracle.probability(events, given))


@pytest.mark.parametrize("oracle", ["count"], indirect=True)
def test_an_impossible_condition_is_an_error_in_every_query(oracle):
    model, never = oracle.model, {"a": Between(None, -1)}
    assert model.probability(never) == model.probability({"a": 2.5}) == 0
    assert model.probability(never, interval=0.9) == (0, 0, 0)
    for query in (
        lambda: model.probability({"b": "red"}, never),
        lambda: model.sample(2, never),
        lambda: model.sample(2, {"b": set()}),
        lambda: model.distribution("c", never),
        lambda: model.distribution("a", never),
        lambda: model.mean(never),
        lambda: model.covariance(never),
        lambda: model.dependence(never),
        lambda: model.mutual_information("b", "c", never),
    ):
        with pytest.raises(SumprodError, match="impossible"):
            query()


@pytest.mark.parametrize("oracle", ["real"], indirect=True)
def test_a_range_far_in_the_tail_can_be_given(oracle):
    far = {"a": Between(1e6, 2e6)}
    assert oracle.model.sample(200, far, 0)["a"].between(1e6, 2e6).all()
    mass = oracle.model.distribution("a", far)
    assert 1e6 < mass.mean() < 1.5e6
    assert mass.cdf(mass.median()) == pytest.approx(0.5)
