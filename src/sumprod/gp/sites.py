"""Training rows, merged where their inputs are equal.

A Gaussian process needs only each site's count, mean and scatter, so merging is exact. Any two
sites can be told apart by a split, so a cap on an expert's sites holds however many rows tie.
"""

from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray, IntArray

_ROUNDING = 1e-10  # of a standardised target
_COMMON = 0.02  # of the sites


class Sites(NamedTuple):
    inputs: FloatArray  # (n_sites, n_inputs)
    counts: FloatArray  # rows at each
    means: FloatArray  # of their targets
    scatter: FloatArray  # Σ (y - mean)²

    def take(self, chosen: IntArray) -> "Sites":
        return Sites(*(field[chosen] for field in self))


def merge(inputs: FloatArray, targets: FloatArray) -> tuple[Sites, IntArray]:
    """Return the sites, and each row's site."""
    inputs = np.ascontiguousarray(inputs)
    inputs += 0.0  # -0 and 0 are one value, but differ as bytes.
    keys = inputs.view(f"V{inputs.strides[0]}").ravel() if inputs.size else np.zeros(len(targets))
    order = np.argsort(keys, kind="stable")
    is_new = np.ones(len(keys), bool)
    for start in range(1, len(keys), 2**14):  # in blocks, so as not to copy the table
        block = inputs[order[start - 1 : start + 2**14]]
        is_new[start : start + 2**14] = (block[1:] != block[:-1]).any(axis=1)
    if is_new.all():
        return Sites(inputs, np.ones(len(keys)), targets, np.zeros(len(keys))), np.arange(len(keys))
    site = np.empty(len(keys), int)
    site[order] = np.cumsum(is_new) - 1
    counts = np.bincount(site).astype(float)
    means = np.bincount(site, targets) / counts
    scatter = np.bincount(site, (targets - means[site]) ** 2).astype(float)
    return Sites(inputs[order[is_new]], counts, means, scatter), site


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
