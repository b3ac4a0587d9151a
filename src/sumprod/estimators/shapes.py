"""Choosing a shape with no validation set (Trapp 2020, section 5.6)."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from sklearn.base import clone

from sumprod.bayes.evidence import prequential_evidence
from sumprod.checks import generator
from sumprod.errors import SumprodError
from sumprod.estimators.bayesian import BayesianSPN

THESIS_GRID = tuple(
    {"n_sums": n_sums, "n_leaves": n_leaves, "n_partitions": n_partitions, "depth": depth}
    for depth in (1, 2)
    for n_sums, n_leaves in ((5, 5), (5, 10), (10, 10))
    for n_partitions in (2, 4, 8)
    if depth > 1 or n_sums == 5  # At depth 1 there are no inner sums.
)


def compare_shapes(
    table: Any, shapes: Sequence[Mapping[str, Any]] = THESIS_GRID, model: BayesianSPN | None = None
) -> pd.DataFrame:
    """Rank shapes, best first, by a prequential estimate of their log evidence.

    A shape is a dict of `BayesianSPN` parameters; `model` supplies the others. The estimate is a
    lower bound on average. For numeric columns it is up to a constant that all shapes share.
    """
    model = BayesianSPN() if model is None else model
    if not all(isinstance(shape, Mapping) for shape in shapes):
        raise SumprodError("shapes must be a list of dicts, such as [{'depth': 1}, {'depth': 2}].")
    if not len(shapes) or any(
        {"leaf_prior", "column_types", "model_missing"} & set(s) for s in shapes
    ):
        raise SumprodError(
            "Give at least one shape, and set leaf_prior, column_types and model_missing in "
            "`model`: evidence can be compared only if every shape reads the table alike."
        )
    if unknown := [name for shape in shapes for name in shape if name not in model.get_params()]:
        raise SumprodError(f"A shape holds parameters of BayesianSPN, and {unknown[0]!r} is none.")
    settings = [clone(model).set_params(**shape)._settings() for shape in shapes]
    with model._running("Comparing shapes") as runner:
        training, prior = model._read(table, None, runner.workers)
        key, part = generator(model.random_state).integers(2**62), runner.share(1 / len(shapes))
        # One seed gives every shape the rows in the same order.
        found = [
            prequential_evidence(prior, training.cells, s, generator(key), part) for s in settings
        ]
    ranking = pd.DataFrame({"shape": [dict(s) for s in shapes], "prequential_log_evidence": found})
    return ranking.sort_values("prequential_log_evidence", ascending=False, ignore_index=True)
