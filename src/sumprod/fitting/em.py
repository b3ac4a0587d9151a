"""Expectation maximisation, full-batch and stochastic (Trapp 2020, 3.20 to 3.23)."""

from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.fitting.network import Network
from sumprod.fitting.smoothing import Counts
from sumprod.fitting.statistics import Statistics
from sumprod.leaves.categorical import LEAST_PROBABILITY
from sumprod.leaves.plugin import CategoricalPlugin, Plugin

_UNVISITED = 1e-9  # rows; a node with fewer keeps its parameters


def expected_counts(network: Network, statistics: Statistics) -> Counts:
    return Counts(network.weights * statistics.derivatives, statistics.tallies)


def _estimate(family: Plugin, old: FloatArray, tallies: FloatArray) -> FloatArray:
    is_coded = isinstance(family, CategoricalPlugin)
    n_rows = tallies.sum(axis=-1, keepdims=True) if is_coded else tallies[..., :1]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((n_rows > _UNVISITED) & (old > -np.inf), family.estimate(tallies), old)


def maximise(network: Network, counts: Counts) -> Network:
    """The M-step. A weight or a level of probability 0 keeps it."""
    sums = network.scaffold.sums
    totals = sums.totals(counts.weights)
    amounts = np.maximum(counts.weights, LEAST_PROBABILITY * totals) * (network.weights > 0)
    return network._replace(
        weights=sums.normalised(np.where(totals > _UNVISITED, amounts, network.weights)),
        parameters=network.by_group(_estimate, network.parameters, counts.tallies),
    )


class EM(NamedTuple):
    """Counts are a running average over batches, each scaled up to the whole table."""

    network: Network
    imagined: Counts
    average: Counts | None = None

    def step(self, batch: Statistics, total_weight: float, rate: float) -> "EM":
        """With all the rows and a rate of 1, this is the full-batch step."""
        counts = expected_counts(self.network, batch).scaled(total_weight / batch.weight)
        if self.average is not None and rate < 1:
            counts = counts.scaled(rate).plus(self.average, 1 - rate)
        return EM(maximise(self.network, counts.plus(self.imagined)), self.imagined, counts)

    def memory(self) -> list[FloatArray]:
        """Return what a checkpoint must keep besides the network."""
        return list(self.average or ())

    def recalling(self, network: Network, memory: list[FloatArray]) -> "EM":
        average = Counts(memory[0], memory[1].reshape(network.parameters.shape)) if memory else None
        return EM(network, self.imagined, average)

    def normalised(self) -> Network:
        return self.network

    def log_partition(self) -> float:
        return 0.0
