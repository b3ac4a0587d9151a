"""From the tallies of many leaves to the columns' leaves of a circuit.

A saved model's leaves are rebuilt here, so its answers hang on these rules and numbers.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.leaves.axis import Axis
from sumprod.leaves.categorical import Levels
from sumprod.leaves.column import ColumnLeaves
from sumprod.leaves.counts import PoissonLaw
from sumprod.leaves.domain import Domain
from sumprod.leaves.family import Law, take
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.leaves.parts import Bell, Part
from sumprod.leaves.poisson import NegativeBinomial
from sumprod.leaves.prior import Group, LeafPrior, draw_families
from sumprod.leaves.variables import Variables

LEAST_SHARE = 1e-5  # A less likely family is dropped, except the bell, which keeps scores finite.
_LEAST_SCALE = 0.4  # resolutions: a Gaussian this narrow has a peak of one per resolution
_UNSEEN_ROWS = 0.1  # A level that was never seen scores as if it had so many.

Mixture = list[tuple[FloatArray, Law]]


class LeafTallies(NamedTuple):
    """Every leaf of one group's variables."""

    member: IntArray  # (n_leaves,) which of the group's variables, in ascending order
    tallies: FloatArray  # (n_leaves, size)
    log_tuning: FloatArray  # (n_leaves, MOST_FAMILIES)


def column_leaves(
    prior: LeafPrior, groups: Sequence[LeafTallies], rng: Generator | None = None
) -> tuple[ColumnLeaves, ...]:
    """Return the posterior predictive of every leaf, or with `rng` one draw of its parameters."""
    mixtures = [_mixture(*pair, rng) for pair in zip(prior.groups, groups, strict=True)]
    ends = by_column(prior, [leaves.member for leaves in groups], mixtures)
    return tuple(joined_column(d, *own) for d, own in zip(prior.domains, ends, strict=True))


def by_column(
    variables: Variables, members: Sequence[IntArray], mixtures: Sequence[Mixture]
) -> list[tuple[Mixture, Mixture]]:
    """Cut each group's leaves by variable, and return those of each column's first and last."""
    found: dict[int, Mixture] = {}
    for own, member, mixture in zip(variables.grouped, members, mixtures, strict=True):
        starts = np.searchsorted(member, np.arange(len(own) + 1)).tolist()
        for variable, ends in zip(own.tolist(), pairwise(starts), strict=True):
            leaves = slice(*ends)
            found[variable] = [(share[leaves], take(law, leaves)) for share, law in mixture]
    return [(found[a], found[b - 1]) for a, b in pairwise(variables.first_variable.tolist())]


def _mixture(group: Group, leaves: LeafTallies, rng: Generator | None) -> Mixture:
    options = [
        option.select(leaves.member, leaves.log_tuning[:, index])
        for index, option in enumerate(group.options)
    ]
    posteriors = [option.posterior(leaves.tallies) for option in options]
    laws = [family.at(family.draw(rng)) if rng else family.predictive() for family in posteriors]
    if len(options) == 1:
        return [(np.ones(len(leaves.member)), laws[0])]
    if rng:
        shares = 1.0 * (draw_families(options, leaves.tallies, rng) == np.c_[: len(options)])
    else:
        scores = np.array([option.log_marginal(leaves.tallies) for option in options])
        shares = np.exp(scores - np.logaddexp.reduce(scores))
    for share, law in zip(shares, laws, strict=True):
        share[share < LEAST_SHARE] = LEAST_SHARE if isinstance(law, Bell) else 0
    return list(zip(shares / shares.sum(axis=0), laws, strict=True))


def joined_column(domain: Domain, first: Mixture, last: Mixture) -> ColumnLeaves:
    """Join the mixtures of a column's first and last variable, which may be the same."""
    axis, codes = domain.axis, first[0][1]
    if axis is None:
        assert isinstance(codes, Levels)
        log_unseen = np.log(_UNSEEN_ROWS / max(domain.counts.sum(), 1))
        return LevelLeaves(codes.probabilities[:, : len(domain.counts)], log_unseen)
    if first is not last:
        assert isinstance(codes, Levels)
        body = codes.probabilities[:, len(axis.atoms)]
        at_atoms = codes.probabilities[:, : len(axis.atoms)].sum(axis=1)
        last = [(at_atoms, codes), *((body * share, law) for share, law in last)]
    return NumberLeaves(axis, tuple(_part(axis, share, law) for share, law in last if share.any()))


def _part(axis: Axis, share: FloatArray, law: Law) -> Part:
    """Cut a law to the column's bounds, and weight it so that it has `share` of each leaf."""
    greatest = axis.grid.highest
    if isinstance(law, Levels):
        law = Levels(law.probabilities[:, : len(axis.atoms)])
    elif isinstance(law, NegativeBinomial | PoissonLaw) and axis.is_listed:
        greatest = min(greatest, 3 * axis.atoms[-1] + 10)  # The bell carries on from here.
    elif isinstance(law, Bell) and axis.resolution > axis.counted:
        cell = axis.resolution * axis.warp.slope(axis.warp.inverse(law.centre))
        law = law._replace(scale=np.maximum(law.scale, _LEAST_SCALE * cell))
    whole = Part(axis, law, np.zeros(len(share)), axis.grid.lowest, greatest)
    with np.errstate(divide="ignore"):
        log_inside = np.maximum(whole.log_between(-np.inf, np.inf), -1e300)
        return whole._replace(log_weight=np.log(share) - log_inside)
