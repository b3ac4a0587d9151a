"""The prior of EM and gradient ascent: every sum and every leaf sees a few rows more."""

from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.fitting.network import Network
from sumprod.fitting.scaffold import joined


class Counts(NamedTuple):
    """How many rows took each weight, and each leaf's tallies."""

    weights: FloatArray
    tallies: FloatArray

    def plus(self, other: "Counts", factor: float = 1.0) -> "Counts":
        return Counts(self.weights + factor * other.weights, self.tallies + factor * other.tallies)

    def scaled(self, factor: float) -> "Counts":
        return Counts(self.weights * factor, self.tallies * factor)


def imagined_rows(network: Network, smoothing: float) -> Counts:
    """Return the counts of `smoothing` usual rows at each node. What is ruled out stays so."""
    pairs = zip(network.families.usual, network.placement.members, strict=True)
    usual = joined([tallies[None, members] for tallies, members in pairs])
    weights = network.scaffold.sums.normalised(1.0 * (network.weights > 0))
    return Counts(weights, usual * (network.parameters > -np.inf)).scaled(smoothing)


def log_prior(network: Network, imagined: Counts) -> float:
    """Return the log-likelihood of the imagined rows."""
    at_sums, at_leaves = imagined.weights > 0, imagined.tallies != 0
    of_sums = imagined.weights[at_sums] @ np.log(network.weights[at_sums])
    return float(of_sums + imagined.tallies[at_leaves] @ network.natural()[at_leaves])
