"""Training rows, merged where their inputs are equal.

A Gaussian process needs only each site's count, mean and scatter, so merging is exact. Any two
sites can be told apart by a split, so a cap on an expert's sites holds however many rows tie.
"""

from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray, IntArray
from sumprod.hashing import distinct_rows

_ROUNDING = 1e-10  # of a standardised target
_COMMON = 0.02  # A target's value is common if more than this share of the sites have it.


class Sites(NamedTuple):
    inputs: FloatArray  # (n_sites, n_inputs)
    counts: FloatArray  # rows at each
    means: FloatArray  # of their targets
    scatter: FloatArray  # Σ (y - mean)²

    def take(self, chosen: IntArray) -> "Sites":
        return Sites(*(field.take(chosen, axis=0) for field in self))


def merge(inputs: FloatArray, targets: FloatArray) -> tuple[Sites, IntArray]:
    """Return the sites, and each row's site."""
    first, site = distinct_rows(inputs)
    counts = np.bincount(site).astype(float)
    means = np.bincount(site, targets) / counts
    scatter = np.bincount(site, (targets - means[site]) ** 2).astype(float)
    distinct = inputs if len(first) == len(inputs) else inputs[first]  # A copy may be large.
    return Sites(np.ascontiguousarray(distinct), counts, means, scatter), site


def without_copies(sites: Sites) -> Sites:
    """Count a row once if it has only been copied: copies would prove that there is no noise.

    Equal targets are no sign of copying if their value is common at other sites too.
    """
    is_copied = (sites.counts > 1) & (sites.scatter < _ROUNDING**2 * sites.counts)
    if not is_copied.any():
        return sites
    values = np.rint(sites.means / _ROUNDING)
    _, value, n_sites = np.unique(values, return_inverse=True, return_counts=True)
    is_copied &= n_sites[value] <= max(1, _COMMON * len(values))
    return sites._replace(counts=np.where(is_copied, 1.0, sites.counts))
