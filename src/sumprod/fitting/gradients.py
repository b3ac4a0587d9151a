"""Gradient ascent, plain and Adam, for weights and leaves (Trapp 2020, 3.17 to 3.19 and 3.36).

Weights are projected back onto the "simplex", or are a "softmax" of free numbers, or are their
exponentials and "unnormalised", the objective then being log S(x) - log S(*).
"""

from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.circuit.normalising import locally_normalised
from sumprod.engine.workspace import missing_tiles
from sumprod.fitting.network import Network
from sumprod.fitting.smoothing import Counts
from sumprod.fitting.statistics import Statistics, expected_statistics
from sumprod.leaves.categorical import LEAST_PROBABILITY

PARAMETERISATIONS = ("softmax", "simplex", "unnormalised")
_FIRST_DECAY, _SECOND_DECAY, _EPSILON = 0.9, 0.999, 1e-8
_LONGEST_STEP = 5.0  # A plain step on a narrow Gaussian's mean could otherwise leave for good.


def partition_statistics(network: Network) -> Statistics:
    """Return the statistics of a row with every cell missing, whose value is S(*)."""
    cells = missing_tiles(1, len(network.families.form), float)
    return expected_statistics(network, cells, np.eye(1, cells.shape[2]))


def gradient(
    network: Network, statistics: Statistics, imagined: Counts, parameterisation: str
) -> FloatArray:
    """Return the gradient of log-likelihood plus log prior: the weights', then the leaves'."""
    weights, totals = network.weights, network.scaffold.sums.totals
    counts = weights * statistics.derivatives + imagined.weights
    if parameterisation == "softmax":
        of_weights = counts - weights * totals(counts)
    elif parameterisation == "simplex":  # A shift of a whole sum is undone by the projection.
        of_weights = (counts / np.maximum(weights, 1e-300) - totals(counts)) * (weights > 0)
    else:
        of_partition = weights * partition_statistics(network).derivatives
        of_prior = network.scaffold.sums.normalised(weights) * totals(imagined.weights)
        of_weights = counts - statistics.weight * of_partition - of_prior
    of_leaves = network.by_group(
        lambda family, free, tallies: family.gradient(free, tallies),
        network.parameters,
        statistics.tallies + imagined.tallies,
    )
    return np.concatenate([of_weights, of_leaves], axis=None)


def moved(network: Network, step: FloatArray, parameterisation: str) -> Network:
    """Return the network after a step that is laid out as `gradient` is."""
    weights: FloatArray = network.weights
    sums = network.scaffold.sums
    of_weights, of_leaves = step[: len(weights)], step[len(weights) :]
    allowed = weights > 0
    if parameterisation == "simplex" and len(weights):
        weights = sums.projected(np.where(allowed, weights + of_weights, -np.inf))
    else:
        weights = weights * np.exp(of_weights)
    if parameterisation != "unnormalised":
        weights = sums.normalised(np.maximum(weights, LEAST_PROBABILITY) * allowed)
    parameters: FloatArray = network.parameters + of_leaves.reshape(network.parameters.shape)
    parameters = network.by_group(lambda family, free: family.clipped(free), parameters)
    return network._replace(weights=weights, parameters=parameters)


class Ascent(NamedTuple):
    """Climbs the objective per row, so that a rate means the same for any size of table."""

    network: Network
    imagined: Counts
    parameterisation: str = "softmax"
    adam: bool = True
    caution: float = 1.0  # divides the rate of weights on the simplex
    n_steps: int = 0
    mean: FloatArray | float = 0.0  # Adam's running mean of the gradient
    square: FloatArray | float = 0.0  # and of its square

    def step(self, batch: Statistics, total_weight: float, rate: float) -> "Ascent":
        imagined = self.imagined.scaled(batch.weight / total_weight)
        found = gradient(self.network, batch, imagined, self.parameterisation)
        return self.climb(found / batch.weight, rate)

    def climb(self, slope: FloatArray, rate: float) -> "Ascent":
        """Take one step along the gradient of any objective."""
        n_steps, mean, square = self.n_steps + 1, self.mean, self.square
        if self.adam:
            mean = _FIRST_DECAY * mean + (1 - _FIRST_DECAY) * slope
            square = _SECOND_DECAY * square + (1 - _SECOND_DECAY) * slope**2
            rate *= (1 - _SECOND_DECAY**n_steps) ** 0.5 / (1 - _FIRST_DECAY**n_steps)
            slope = mean / (np.sqrt(square) + _EPSILON)
        step = np.clip(rate * slope, -_LONGEST_STEP, _LONGEST_STEP)
        if self.parameterisation == "simplex":  # The slope of a weight near 0 has no bound.
            weights = self.network.weights
            step[: len(weights)] = np.minimum(
                step[: len(weights)] / self.caution, weights + rate / self.caution
            )
        network = moved(self.network, step, self.parameterisation)
        return self._replace(network=network, n_steps=n_steps, mean=mean, square=square)

    def memory(self) -> list[FloatArray]:
        """Return what a checkpoint must keep besides the network."""
        return [np.atleast_1d(1.0 * field) for field in (self.n_steps, self.mean, self.square)]

    def recalling(self, network: Network, memory: list[FloatArray]) -> "Ascent":
        n_steps, mean, square = memory
        return self._replace(network=network, n_steps=int(n_steps[0]), mean=mean, square=square)

    def normalised(self) -> Network:
        if self.parameterisation != "unnormalised":
            return self.network
        weights, _ = locally_normalised(self.network.scaffold.layers, self.network.weights)
        return self.network._replace(weights=weights)

    def log_partition(self) -> float:
        unnormalised = self.parameterisation == "unnormalised"
        return partition_statistics(self.network).log_likelihood if unnormalised else 0.0
