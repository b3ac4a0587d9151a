"""The doubt in the centre of a learned prior over codes.

That prior is centred on its column's shares. Where the column depends on no other it grows very
strong, and parameter draws would take those shares as known. So each draw has shares of its own.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import IntArray
from sumprod.engine.layout import BINARY, QUADRATIC
from sumprod.leaves.bernoulli import Bernoulli
from sumprod.leaves.categorical import Categorical, draw_dirichlet
from sumprod.leaves.predictive import LeafTallies
from sumprod.leaves.prior import Group, Option
from sumprod.nonparametric.prior import TreePrior


class _LeafByLeaf(NamedTuple):
    """Stands in for an option, but has a prior ready for each leaf."""

    option: Option

    def select(self, *_: Any) -> Option:
        return self.option


def recentred(
    prior: TreePrior, leaves: Sequence[LeafTallies], n_leaves: IntArray, rng: Generator
) -> TreePrior:
    """Return a prior for just these leaves, of which each draw has (n_draws, n_columns)."""
    if prior.thesis:
        return prior
    return prior.with_groups(
        group if prior.form_of(group) == QUADRATIC else _recentred(prior, group, own, n_leaves, rng)
        for group, own in zip(prior.groups, leaves, strict=True)
    )


def _recentred(
    prior: TreePrior, group: Group, leaves: LeafTallies, n_leaves: IntArray, rng: Generator
) -> Group:
    columns = prior.column[group.variables]
    run_lengths = n_leaves[:, columns].T.ravel()  # a run of leaves for each variable and draw
    family: Any = group.options[0].select(leaves.member, leaves.log_tuning[:, 0]).family
    amounts = np.column_stack(family)
    strengths = amounts.sum(axis=1, keepdims=True)
    shares = (amounts / strengths)[run_lengths.cumsum() - 1]
    n_rows = np.repeat([prior.domains[j].counts.sum() + 1 for j in columns], len(n_leaves))
    drawn = draw_dirichlet(shares * n_rows[:, None], rng)
    amounts = np.repeat(drawn, run_lengths, axis=0) * strengths
    family = Bernoulli(*amounts.T) if prior.form_of(group) == BINARY else Categorical(amounts)
    options: Any = (_LeafByLeaf(Option(family)), *group.options[1:])
    return group._replace(options=options)
