"""Cholesky factors shared between nested experts (section 6.3.4)."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sumprod.arrays import IntArray
from sumprod.gp import lapack
from sumprod.gp.covariance import Covariance
from sumprod.gp.expert import Expert
from sumprod.gp.sites import Sites

# Dropping k sites from the front of m costs 2 k m² operations, and starting afresh m³ / 3.
_MOST_DROPPED = 1 / 7


class Sharing(NamedTuple):
    """Expert e's sites are a run of those of `donor[e]`, from `start[e]`. Donors are their own."""

    donor: IntArray
    start: IntArray


def unshared(n_experts: int) -> Sharing:
    return Sharing(np.arange(n_experts), np.zeros(n_experts, int))


def plan(members: Sequence[IntArray], choice: IntArray) -> Sharing:
    """Give each expert the donor that saves most, among those with its choice of covariance."""
    sharing, sizes = unshared(len(members)), np.array([len(rows) for rows in members])
    # A donor offers each of its early sites that some expert starts from, with its place.
    is_first = np.zeros(max(rows.max() for rows in members) + 1, bool)
    is_first[[rows[0] for rows in members]] = True
    offers: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for expert in np.argsort(-sizes, kind="stable").tolist():
        rows = members[expert]
        for start, donor in sorted(offers.get((int(choice[expert]), int(rows[0])), [])):
            run = members[donor][start : start + len(rows)]
            if start <= _MOST_DROPPED * len(rows) and np.array_equal(run, rows):
                sharing.donor[expert], sharing.start[expert] = donor, start
                break
        else:
            early = rows[: 1 + int(_MOST_DROPPED * len(rows))]
            for start in np.flatnonzero(is_first[early]).tolist():
                key = int(choice[expert]), int(rows[start])
                offers.setdefault(key, []).append((start, expert))
    return sharing


def family(
    covariance: Covariance, sites: Sites, runs: Collection[tuple[int, int]]
) -> Iterator[Expert]:
    """Yield an expert for each (start, size) run of a donor's sites, from one factorisation."""
    donor = Expert(covariance, sites)
    for start, size in runs:
        if size == len(sites.means):
            yield donor
            continue
        # The factor of the first sites is a corner of the donor's (6.19); others need updates.
        corner = donor.factor[: start + size]
        own = Sites(*(field[start : start + size] for field in sites))
        yield Expert(covariance, own, lapack.without_first(corner, start) if start else corner)
