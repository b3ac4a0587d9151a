"""The strength of dependence between every pair of columns, from one pass a bin."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.circuit.layers import starts
from sumprod.engine.blocks import map_blocks
from sumprod.leaves.column import ColumnLeaves
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.leaves.number_leaves import NumberLeaves
from sumprod.queries.evidence import Evidence, Tilt
from sumprod.queries.passes import Expectations, leaf_weights
from sumprod.queries.quantiles import Inverter
from sumprod.queries.rows import Runner

_MOST_BINS, _FEWEST_BINS = 24, 8
_BINS_IN_ALL = 2400  # Each bin costs a pass, so the columns of a wide table get fewer.


class _Bins(NamedTuple):
    by_leaf: FloatArray  # (n_leaves, n_bins)
    overall: FloatArray  # (n_bins,)


def _bins(leaves: ColumnLeaves, shares: FloatArray, n_bins: int) -> _Bins:
    """Cut a number at its quantiles, or at its few values; pool the rarest of many levels."""
    if isinstance(leaves, NumberLeaves):
        cuts = leaves.axis.atoms
        if not leaves.axis.is_listed:
            cuts = np.unique(Inverter(leaves)(shares[None], np.arange(1, n_bins) / n_bins))
        cdf = np.exp(leaves.log_between(-np.inf, cuts[:, None])).T
        by_leaf = np.maximum(np.diff(cdf, prepend=0, append=1), 0)
    else:
        assert isinstance(leaves, LevelLeaves)
        by_leaf = leaves.probabilities[:, np.argsort(-(shares @ leaves.probabilities))]
        by_leaf = np.add.reduceat(by_leaf, np.arange(min(leaves.n_levels, 4 * n_bins)), axis=1)
    by_leaf = by_leaf[:, shares @ by_leaf > 1e-12]
    return _Bins(by_leaf, shares @ by_leaf)


def dependence(
    circuit: Circuit, given: Evidence, columns: Sequence[int], runner: Runner
) -> FloatArray:
    """Return √((1 - e^(-2I)) / (1 - e^(-2H))) for each pair, H being the smaller entropy.

    I is exact for the binned columns. This is 0 for independent columns, 1 where one fixes the
    other, and about the size of the correlation for a Gaussian pair.
    """
    shares = dict(zip(columns, leaf_weights(circuit, given, columns), strict=True))
    n_bins = min(max(_BINS_IN_ALL // len(columns), _FEWEST_BINS), _MOST_BINS)
    bins = map_blocks(
        lambda j: _bins(given.leaves(circuit, j), shares[j][0], n_bins), columns, runner.workers
    )
    first = starts([len(found.overall) for found in bins])
    overall, rows = np.concatenate([found.overall for found in bins]), np.arange(first[-1])
    expect = Expectations({j: found.by_leaf for j, found in zip(columns, bins, strict=True)})
    remaining = np.empty((len(rows), len(columns)))  # the entropy of each column, given each bin

    def task(block: slice) -> None:
        tilts = []
        for column, found, start in zip(columns, bins, first, strict=False):
            codes = rows[block] - start
            if (own := (codes >= 0) & (codes < len(found.overall))).any():
                log_masses = np.log(np.maximum(found.by_leaf.T, 1e-300))
                tilts.append(Tilt(column, log_masses, np.where(own, codes, np.nan)))
        _, masses = expect(circuit, given.repeated(len(rows[block]))._replace(tilts=tilts))
        remaining[block] = np.add.reduceat(entr(np.hstack(masses)), first[:-1], axis=1)

    runner.map(circuit, len(rows), task, len(rows))
    entropy = np.add.reduceat(entr(overall), first[:-1])
    information = entropy - np.add.reduceat(overall[:, None] * remaining, first[:-1])
    information = np.maximum(information + information.T, 0) / 2
    most = np.maximum(np.minimum.outer(entropy, entropy), 1e-9)
    strength = np.sqrt(np.minimum(np.expm1(-2 * information) / np.expm1(-2 * most), 1))
    np.fill_diagonal(strength, 1)
    return strength + 0.0
