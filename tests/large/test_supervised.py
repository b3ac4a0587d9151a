import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score

import sumprod
from sumprod import DSMGPRegressor, LearnSPN, SafeSPNClassifier


@pytest.fixture
def inputs(table, tmp_path, monkeypatch):
    """Some rows of two columns, and a file of them that takes several batches."""
    monkeypatch.setattr("sumprod.table.batching.CHUNK_CELLS", 100)
    monkeypatch.setattr(DSMGPRegressor, "_cells_a_batch", 100)
    rows = table[::40][["items", "weight"]]
    sumprod.write_table(rows, tmp_path / "rows.csv")
    return rows, tmp_path / "rows.csv"


def test_a_regressor_takes_a_path_and_scores_with_gaps(table, inputs):
    (rows, path), y = inputs, table["price"][::40]
    model = DSMGPRegressor(effort=0.1, random_state=0).fit(path, y)
    assert_allclose(model.predict(path, return_std=True), model.predict(rows, return_std=True))
    assert_allclose(*(model.log_predictive_density(own, y) for own in (path, rows)))
    assert_allclose(*(model.sample_functions(own, 2, random_state=0) for own in (path, rows)))
    known = y.notna()
    assert not known.all()
    assert model.score(rows, y) == pytest.approx(r2_score(y[known], model.predict(rows[known])))


def test_a_classifier_takes_a_path(table, inputs):
    (rows, path), y = inputs, table["shop"][::40]
    model = SafeSPNClassifier(random_state=0).fit(path, y)
    assert_allclose(model.predict_proba(path), model.predict_proba(rows))
    assert np.mean(model.predict(path) == y) > 0.95


def test_a_learner_that_works_in_memory_reads_a_path_whole(inputs):
    rows, path = inputs
    assert len({LearnSPN(random_state=0).fit(own).score(rows) for own in (path, rows)}) == 1
