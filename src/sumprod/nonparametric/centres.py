"""The doubt in the centre of a learned prior over codes.

That prior is centred on its column's shares. Where the column depends on no other it grows very
strong, and parameter draws would take those shares as known. So each draw has shares of its own.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import IntArray
from sumprod.engine.gamma import draw_gammas
from sumprod.engine.layout import BINARY, QUADRATIC
from sumprod.leaves.bernoulli import Bernoulli
from sumprod.leaves.categorical import Categorical
from sumprod.leaves.predictive import LeafTallies
from sumprod.leaves.prior import Option
from sumprod.nonparametric.prior import TreePrior


class _Selected(NamedTuple):
    """Stands in for an option, but has a prior ready for each leaf."""

    option: Option

    def select(self, *_: Any) -> Option:
        return self.option


def recentred(
    prior: TreePrior, leaves: Sequence[LeafTallies], n_leaves: IntArray, rng: Generator
) -> TreePrior:
    """Return a prior for just these leaves, of which each draw has (n_draws, n_columns)."""
    groups: list[Any] = list(prior.groups)
    for index, (group, own) in enumerate(zip(prior.groups, leaves, strict=True)):
        if prior.thesis or prior.form_of(group) == QUADRATIC:
            continue
        columns = prior.column[group.variables]
        rows = np.array([prior.domains[column].counts.sum() + 1 for column in columns])
        family: Any = group.options[0].select(own.member, own.log_tuning[:, 0]).family
        amounts, runs = np.column_stack(family), n_leaves[:, columns].T.ravel()
        first = amounts[runs.cumsum() - 1]  # one leaf of each variable in each draw
        shares = first / first.sum(axis=1, keepdims=True)
        drawn = draw_gammas(shares * np.repeat(rows, len(n_leaves))[:, None], rng)
        drawn = np.maximum(drawn / drawn.sum(axis=1, keepdims=True), 1e-30)
        amounts = np.repeat(drawn, runs, axis=0) * amounts.sum(axis=1, keepdims=True)
        family = Bernoulli(*amounts.T) if prior.form_of(group) == BINARY else Categorical(amounts)
        groups[index] = group._replace(options=(_Selected(Option(family)), *group.options[1:]))  # type: ignore[arg-type]
    prior = copy(prior)
    prior.groups = tuple(groups)
    return prior
