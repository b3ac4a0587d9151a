"""A hierarchy of the columns, for the splits of the first tree.

A split outlives its rows, so random ones would stay, and related columns would seldom share a sum.
"""

import numpy as np
from numpy.random import Generator

from sumprod.arrays import IntArray
from sumprod.fitting.affinity import Affinity, group_columns, halve_columns

UNGUIDED = np.empty(0, np.int64)
_HIGHEST_BIT = 40
_LOWEST_CLUSTERED_BIT = 28  # Halving from here on bounds the depth.
_MOST_CLUSTERED = 512


def column_paths(affinity: Affinity, rng: Generator) -> IntArray:
    """Return each column's path down a random hierarchy that parts weakly tied columns first."""
    similarity = affinity.perturbed(rng)
    paths = np.zeros(len(similarity), np.int64)
    waiting = [(np.arange(len(paths)), _HIGHEST_BIT)]
    while waiting:
        scope, bit = waiting.pop()
        if len(scope) < 3:  # The sampler parts equal paths at random.
            continue
        ties = similarity[np.ix_(scope, scope)]
        side: IntArray = np.zeros(len(scope), np.int64)
        if bit >= _LOWEST_CLUSTERED_BIT and len(scope) <= _MOST_CLUSTERED:
            side = group_columns(ties, 2, rng)
        if not side.any():
            side = halve_columns(ties, rng)
        paths[scope] |= side << bit
        waiting += [(scope[side == which], bit - 1) for which in (0, 1)]
    return paths
