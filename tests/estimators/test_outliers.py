import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sumprod import BayesianSPN, SPNOutlierDetector, SumprodError
from tests import planted


def quick():
    return BayesianSPN(effort=0.1, random_state=0, n_jobs=1)


@pytest.fixture
def spoilt(rng):
    """The first three rows are odd as combinations, and the next three in one cell."""
    table = planted.clusters(rng, 600)
    table.loc[:2, ["kind", "x", "y"]] = [["ant", 12, -6], ["bee", 0, -12], ["cow", 6, 0]]
    table.loc[3:5, "x"] = [-15, 30, 45]
    return table


def test_planted_outliers_score_highest(spoilt):
    scores = quick().fit(spoilt).outlier_scores(spoilt)
    assert set(range(6)) <= set(np.argsort(-scores)[:9])


def test_training_rows_are_not_flattered(rng):
    train, new = (rng.normal(size=(200, 1)) + rng.normal(size=(200, 12)) for _ in range(2))
    model = quick().fit(train)
    unseen = model.outlier_scores(new)
    assert stats.ttest_ind(model.outlier_scores(train, fitted=False), unseen).statistic < -3
    assert stats.ttest_ind(model.outlier_scores(train), unseen).statistic > -3


def test_the_training_table_is_recognised_in_any_order_and_after_an_update(rng):
    table = planted.clusters(rng, 300)
    model = quick().fit(table[:250]).update(table[250:])
    for rows, fitted in ((table[::-1], True), (table[:250], False)):
        assert_array_equal(model.outlier_scores(rows), model.outlier_scores(rows, fitted=fitted))
        assert (model.outlier_scores(rows) != model.outlier_scores(rows, fitted=not fitted)).any()


def test_scores_do_not_depend_on_units(rng):
    table = planted.clusters(rng, 400)
    table["x"] = table.x.clip(lower=0)  # A point mass and a density scale differently.
    other = table.assign(x=table.x * 1024, y=table.y / 4096)
    assert_allclose(*(quick().fit(t).outlier_scores(t) for t in (table, other)), atol=1e-3)


def test_scores_have_one_scale_however_many_cells_are_missing(rng):
    train, new = (rng.normal(size=(800, 1)) + rng.normal(size=(800, 10)) for _ in range(2))
    model = quick().fit(train)
    for n_missing in (0, 1, 4, 8):
        gaps = rng.random(new.shape).argsort(axis=1) < n_missing
        scores = model.outlier_scores(np.where(gaps, np.nan, new))
        assert abs(scores.mean()) < 0.4
        assert 0.7 < scores.std() < 1.3
    assert_allclose(model.outlier_scores(np.full((1, 10), np.nan)), 0, atol=1e-9)


def test_the_detector_flags_planted_outliers_and_few_others(spoilt):
    labels = SPNOutlierDetector(quick()).fit_predict(spoilt)
    assert_array_equal(labels[:6], -1)
    assert (labels[6:] == -1).mean() < 0.03


def test_contamination_is_the_share_flagged(spoilt):
    labels = SPNOutlierDetector(quick(), contamination=0.1).fit_predict(spoilt)
    assert (labels == -1).sum() == 60


def test_a_row_scores_the_same_in_any_company(spoilt, rng):
    detector, new = SPNOutlierDetector(quick()).fit(spoilt), planted.clusters(rng, 20)
    found = -detector.score_samples(pd.concat([spoilt[:20], new]))
    assert_allclose(found[:20], detector.estimator_.outlier_scores(spoilt)[:20])
    assert_allclose(found[20:], detector.estimator_.outlier_scores(new))


@pytest.mark.parametrize("share", [0, 0.6, -1, np.nan, "some", None])
def test_bad_contamination_is_refused(share, spoilt):
    with pytest.raises(SumprodError, match="contamination"):
        SPNOutlierDetector(contamination=share).fit(spoilt)
