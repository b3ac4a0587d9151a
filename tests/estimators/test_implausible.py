"""Typos, tiny samples and far conditions must not quietly give nonsense."""

import numpy as np
import pandas as pd
import pytest

from sumprod import BayesianSPN, SumprodWarning


def fit(table):
    return BayesianSPN(effort=0.2, random_state=0, n_jobs=1).fit(table)


@pytest.fixture
def birds():
    rng = np.random.default_rng(0)
    size = rng.normal(size=300)
    mass = np.rint(4000 + 500 * size + 100 * rng.normal(size=300))
    return pd.DataFrame({"wing": 200 + 10 * size, "mass": mass})


@pytest.mark.parametrize("typo", [1e9, 400_000, -99_999])
def test_one_typo_spoils_no_mean_and_is_found(birds, typo):
    dirty = birds.copy()
    dirty.loc[0, "mass"] = typo
    with pytest.warns(SumprodWarning, match="mistakes.*mass"):
        model = fit(dirty)
    filled = model.impute(birds.assign(mass=np.nan))
    assert abs(filled.mass - birds.mass).mean() < 150
    assert model.outlier_scores(dirty).argmax() == model.surprise(dirty).mass.argmax() == 0
    assert model.impute(dirty).mass[0] == typo


def test_update_passes_over_a_typo(birds):
    model = fit(birds)
    with pytest.warns(SumprodWarning, match="mistakes"):
        model.update(birds[:5].assign(mass=[1e9, 4000, 4100, 3900, 4200]))
    assert model.distribution("mass").mean() == pytest.approx(birds.mass.mean(), abs=60)


@pytest.mark.filterwarnings("error")
def test_a_heavy_tail_is_not_taken_for_typos():
    values = np.random.default_rng(0).lognormal(0, 2.5, size=(3000, 1))
    assert fit(values).circuit_.columns[0].axis.seen[1] == values.max()


def test_a_few_rows_of_integers_are_not_memorised(birds):
    few = birds[:20]
    drawn = fit(few).sample(2000, random_state=0).mass
    assert drawn.isin(few.mass).mean() < 0.1
    assert (drawn > few.mass.max()).mean() > 0.005


@pytest.mark.parametrize("mass", [9000, -5])
def test_a_condition_far_from_the_data_warns(birds, mass):
    with pytest.warns(SumprodWarning, match="does not extrapolate"):
        fit(birds).distribution("wing", given={"mass": mass})
