"""The driver of EM and gradient ascent: batches, stopping and progress."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.checks import require_choice, require_number, require_whole
from sumprod.errors import SumprodError
from sumprod.fitting.em import EM
from sumprod.fitting.gradients import PARAMETERISATIONS, Ascent
from sumprod.fitting.network import Network
from sumprod.fitting.rows import Rows, training_rows
from sumprod.fitting.smoothing import imagined_rows, log_prior
from sumprod.fitting.statistics import expected_statistics, log_values

Optimizer = EM | Ascent
_USUAL_RATES = {"em": 0.5, "adam": 0.1, "gradient": 0.1}
_BATCHES, _SMALLEST_BATCH, _LARGEST_BATCH = 16, 512, 4096
_MOST_HELD_OUT = 10_000
_FEWEST_TO_HOLD_OUT = 20  # rows in the table
_PATIENCE = 4  # epochs


class Schedule(NamedTuple):
    """The estimators' parameters of the same names."""

    optimizer: str = "em"
    max_iter: int = 100
    batch_size: Any = None
    learning_rate: float | None = None
    parameterisation: str = "softmax"
    smoothing: float = 0.1
    tol: float = 1e-3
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
        require_number("tol", self.tol, 0, 1e9)
        require_number("validation_fraction", self.validation_fraction, 0, 0.5)
        return self

    def rows_a_batch(self, n_rows: int) -> int:
        if self.batch_size is not None:
            return n_rows if self.batch_size == "all" else int(self.batch_size)
        size = int(np.clip(n_rows // _BATCHES, _SMALLEST_BATCH, _LARGEST_BATCH))
        return size if n_rows > 2 * size else n_rows

    def rate(self, epoch: int, stochastic: bool) -> float:
        """A given rate is constant. The usual one falls, to average out the batches' noise."""
        if self.learning_rate is not None:
            return self.learning_rate
        usual = _USUAL_RATES[self.optimizer]
        if self.optimizer == "em" and not stochastic:
            return 1.0
        if self.optimizer != "em" and self.parameterisation == "simplex":
            usual /= 30 if self.optimizer == "adam" else 5  # It moves weights, not their logs.
        return usual / (1 + epoch / 8) if stochastic else usual

    def start(self, network: Network) -> Optimizer:
        imagined = imagined_rows(network, self.smoothing)
        if self.optimizer == "em":
            return EM(network, imagined)
        return Ascent(network, imagined, self.parameterisation, self.optimizer == "adam")


class Trained(NamedTuple):
    """The trace has a row an epoch. Its scores are per row, on the latent axes."""

    network: Network
    trace: FloatArray  # (n_epochs, 3) log-likelihood; the same plus log prior; held-out score


def epoch(
    state: Optimizer, rows: Rows, batch_size: int, rate: float, rng: Generator, workers: int
) -> tuple[Optimizer, float]:
    """Pass over the rows once. Return the next state, and their mean score as they were met."""
    total_weight, n_tiles = rows.weights().sum(), len(rows.cells)
    n_batches = max(round(n_tiles / -(-batch_size // rows.cells.shape[2])), 1)
    batches = (
        np.array_split(rng.permutation(n_tiles), n_batches) if n_batches > 1 else [slice(None)]
    )
    log_likelihood = seen = 0.0
    for tiles in batches:
        batch = rows.tiles(tiles)
        statistics = expected_statistics(state.network, batch.cells, batch.weights(), workers)
        if statistics.weight > 0:
            log_likelihood += statistics.log_likelihood - statistics.weight * state.log_partition()
            seen += statistics.weight
            state = state.step(statistics, total_weight, rate)
    if not seen:
        raise SumprodError(
            "The circuit gives every row probability 0, so it cannot learn from any."
        )
    return state, log_likelihood / seen


def mean_score(state: Optimizer, rows: Rows, workers: int) -> float:
    found, weights = log_values(state.network, rows.cells, workers), rows.weights()
    weights = weights * (found > -np.inf)
    total = np.vdot(weights, np.where(weights > 0, found, 0)) / max(weights.sum(), 1e-300)
    return float(total) - state.log_partition()


def train(
    network: Network,
    cells: FloatArray,
    weights: FloatArray,
    schedule: Schedule,
    rng: Generator,
    workers: int = 1,
    advance: Callable[[float], None] = lambda share: None,
) -> Trained:
    """Run epochs until the objective, or the score of held-out rows, gains less than `tol`.

    With held-out rows, the best epoch's state takes one more epoch over all the rows.
    """
    batch_size = schedule.rows_a_batch(len(cells))
    stochastic = batch_size < len(cells)
    # A full batch has no noise to hide rounding, so it gets double precision.
    dtype = np.float32 if stochastic else np.float64

    def tiles(index: Any) -> Rows:
        return training_rows(network.families, cells[index], weights[index], rng, dtype=dtype)[0]

    n_held = min(round(len(cells) * schedule.validation_fraction), _MOST_HELD_OUT)
    held = rng.permutation(len(cells)) < n_held * (len(cells) >= _FEWEST_TO_HOLD_OUT)
    held_out, rows = (tiles(held), tiles(~held)) if held.any() else (None, tiles(slice(None)))
    batch_size = batch_size if stochastic else rows.copies.size
    state = best = schedule.start(network)
    trace, scores, total_weight = [], [-np.inf], rows.weights().sum()
    patience = _PATIENCE if held_out or stochastic or schedule.optimizer != "em" else 1
    for number in range(schedule.max_iter):
        penalty = log_prior(state.normalised(), state.imagined) / total_weight
        rate = schedule.rate(number, stochastic)
        state, score = epoch(state, rows, batch_size, rate, rng, workers)
        unseen = mean_score(state, held_out, workers) if held_out else np.nan
        trace.append((score, score + penalty, unseen))
        scores.append(unseen if held_out else score + penalty)
        if not held_out or scores[-1] >= max(scores):
            best = state
        advance(1 / schedule.max_iter)
        gain = max(scores[-patience:]) - max(scores[:-patience], default=-np.inf)
        if schedule.tol and gain < schedule.tol * patience:
            break
    if held_out and trace:
        rows = Rows(*map(np.concatenate, zip(rows, held_out, strict=True)))
        size = batch_size if stochastic else rows.copies.size
        best, _ = epoch(best, rows, size, schedule.rate(len(trace), stochastic), rng, workers)
    return Trained(best.normalised(), np.array(trace).reshape(-1, 3))
