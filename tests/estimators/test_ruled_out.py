import numpy as np
import pandas as pd
import pytest

from sumprod import BayesianSPN, SumprodWarning
from sumprod.toolkit import Indicator, Sum


@pytest.mark.parametrize("more", ["fit", "update"])
def test_later_rows_that_a_structure_rules_out_are_not_counted(more):
    root = Sum([Indicator("a", k) * Indicator("b", k) for k in (0, 1)], [0.5, 0.5])
    rows = pd.DataFrame(np.repeat([[0, 0], [1, 1], [0, 1]], [200, 800, 1000], 0), columns=[*"ab"])
    model = BayesianSPN(root, n_sweeps=8, concentration=1, warm_start=True, random_state=0)
    model.fit(rows[:1000])
    with pytest.warns(SumprodWarning, match="left out"):
        getattr(model, more)(rows)
    assert model.probability({"a": 0}) == pytest.approx(0.2, abs=2e-3)
