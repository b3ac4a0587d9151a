"""The settings of EM and gradient ascent."""

from typing import Any, NamedTuple

import numpy as np

from sumprod.checks import require_choice, require_number, require_whole
from sumprod.fitting.em import EM
from sumprod.fitting.gradients import PARAMETERISATIONS, Ascent
from sumprod.fitting.network import Network
from sumprod.fitting.smoothing import imagined_rows

Optimizer = EM | Ascent
_USUAL_RATES = {"em": 0.5, "adam": 0.1, "gradient": 0.1}
_EPOCHS_TO_HALVE_RATE = 8
# The usual rate suits a logarithm, and is about this many times too much for a weight itself.
_CAUTION_ON_SIMPLEX = {"adam": 30.0, "gradient": 5.0}
_USUAL_TOL, _USUAL_RELATIVE_TOL = 1e-3, 1e-4
_USUAL_BATCHES = 16  # an epoch
_SMALLEST_BATCH, _LARGEST_BATCH = 128, 4096
_LARGEST_FULL_BATCH = 1024  # A table of no more rows is one batch.
_BATCHES_OF_BLOCKS = 32  # Each is a round trip to a cluster.


class Schedule(NamedTuple):
    """The estimators' parameters of the same names."""

    optimizer: str = "em"
    max_iter: int = 100
    batch_size: Any = None
    learning_rate: float | None = None
    parameterisation: str = "softmax"
    smoothing: float = 0.1
    tol: float | None = None
    validation_fraction: float = 0.0

    def checked(self) -> "Schedule":
        require_choice("optimizer", self.optimizer, _USUAL_RATES)
        require_choice("parameterisation", self.parameterisation, PARAMETERISATIONS)
        require_whole("max_iter", self.max_iter, 0, 10**7)
        if not (self.batch_size is None or self.batch_size == "all"):
            require_whole("batch_size, unless None or 'all',", self.batch_size, 1, 10**9)
        if self.learning_rate is not None:
            most = 1 if self.optimizer == "em" else 1e3
            require_number("learning_rate", self.learning_rate, 1e-12, most)
        require_number("smoothing", self.smoothing, 0, 1e9)
        if self.tol is not None:
            require_number("tol", self.tol, 0, 1e9)
        require_number("validation_fraction", self.validation_fraction, 0, 0.5)
        return self

    def rows_a_batch(self, n_rows: int) -> int:
        if self.batch_size is not None:
            return n_rows if self.batch_size == "all" else int(self.batch_size)
        size = int(np.clip(n_rows // _USUAL_BATCHES, _SMALLEST_BATCH, _LARGEST_BATCH))
        return size if n_rows > _LARGEST_FULL_BATCH else n_rows

    def batches_of_blocks(self, n_rows: int) -> int:
        """Return how many batches an epoch over a large table's blocks has."""
        usual = self.batch_size is None
        return _BATCHES_OF_BLOCKS if usual else -(-n_rows // self.rows_a_batch(n_rows))

    def rate(self, epoch: int, stochastic: bool) -> float:
        """A given rate is constant. The usual one falls, to average out the batches' noise."""
        if self.learning_rate is not None:
            return self.learning_rate
        usual = _USUAL_RATES[self.optimizer]
        if self.optimizer == "em" and not stochastic:
            return 1.0
        return usual / (1 + epoch / _EPOCHS_TO_HALVE_RATE) if stochastic else usual

    def least_gain(self, score: float) -> float:
        """Return what an epoch must gain a row. The rows of a wide table score hundreds of nats."""
        return max(_USUAL_TOL, _USUAL_RELATIVE_TOL * abs(score)) if self.tol is None else self.tol

    def start(self, network: Network) -> Optimizer:
        imagined = imagined_rows(network, self.smoothing)
        if self.optimizer == "em":
            return EM(network, imagined)
        needs_caution = self.parameterisation == "simplex" and self.learning_rate is None
        caution = _CAUTION_ON_SIMPLEX[self.optimizer] if needs_caution else 1.0
        return Ascent(network, imagined, self.parameterisation, self.optimizer == "adam", caution)
