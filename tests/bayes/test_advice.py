import numpy as np
import pytest

from sumprod import BayesianSPN
from sumprod.bayes.advice import advise, climb, gain_of_doubling
from sumprod.bayes.stacking import HeldOut
from tests import planted


def test_a_climb_is_told_from_noise():
    noise = np.random.default_rng(0).normal(size=(8, 40))
    assert climb(noise) < 0.1
    assert climb(0.01 * noise + 0.3 * np.arange(40)) == pytest.approx(3, abs=0.02)


def test_doubling_gains_only_if_chains_differ():
    held_out, even = HeldOut(np.arange(2), np.ones(2)), np.full(2, 0.5)
    assert gain_of_doubling(held_out, np.log([[0.9, 0.1]] * 2), even) == pytest.approx(0)
    gain = gain_of_doubling(held_out, np.log([[0.9, 0.1], [0.1, 0.9]]), even)
    assert gain == pytest.approx(np.log(0.5 / 0.3))


def test_advice_names_the_larger_cause_and_a_cure():
    assert "improving, by 2.00" in advise(2, 1, 10, 0.5)
    assert "chains gained 2.00" in advise(1, 2, 10, 0.5)
    assert advise(1, 2, 10, 0.5).endswith("effort=2.")


def test_advice_appears_when_starved_and_not_when_settled():
    rng = np.random.default_rng(0)
    hard = rng.normal(size=(2000, 30)).cumsum(axis=1)
    starved = BayesianSPN(
        "tree", n_states=30, n_sweeps=10, burn_in=8, random_state=0, n_jobs=1
    ).fit(hard)
    assert "still improving" in starved.advice_
    assert "too short" in starved.set_params(burn_in=2).fit(hard).advice_
    assert BayesianSPN(random_state=0, n_jobs=1).fit(planted.markov_chain(rng, 2000)).advice_ == ""
