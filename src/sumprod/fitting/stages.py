"""Epochs of EM or gradient ascent over one set of rows: stopping, progress and checkpoints."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.journal import Entry, Interrupted, Journal
from sumprod.fitting.network import Network
from sumprod.fitting.rows import Rows
from sumprod.fitting.schedule import Optimizer, Schedule
from sumprod.fitting.smoothing import log_prior
from sumprod.fitting.statistics import batch_statistics, log_values

# Scores per row, on the latent axes. The objective is the log-likelihood plus the log prior.
TRACE_COLUMNS = ("log_likelihood", "objective", "held_out")
_OBJECTIVE, _HELD_OUT = 1, 2
NO_TRACE = np.empty((0, len(TRACE_COLUMNS)))


class Trained(NamedTuple):
    network: Network
    trace: FloatArray = NO_TRACE  # a row for each epoch


def mean_score(state: Optimizer, rows: Rows, workers: int) -> float:
    """Return the mean log-likelihood of the rows that the circuit does not rule out."""
    found = log_values(state.network, rows.cells, workers)
    weights = rows.weights() * (found > -np.inf)
    total = np.vdot(weights, np.where(weights > 0, found, 0)) / max(weights.sum(), 1e-300)
    return float(total) - state.log_partition()


class Position(NamedTuple):
    """How far a stage has come. The fields after `trace` are of the epoch that is under way."""

    state: Optimizer
    best: Optimizer  # on the held-out rows; with none, the state after the last whole epoch
    trace: Sequence[Sequence[float]] = ()
    n_batches: int = 0
    log_likelihood: float = 0.0  # summed over those batches, each before its own step
    weight: float = 0.0
    log_prior: float = 0.0  # at the start of the epoch

    def trained(self, state: Optimizer) -> Trained:
        return Trained(state.normalised(), np.reshape(self.trace, (-1, len(TRACE_COLUMNS))))

    def entry(self) -> Entry:
        """Return what a checkpoint keeps."""
        arrays = {
            f"{name} {index}": array
            for name, own in (("state", self.state), ("best", self.best))
            for index, array in enumerate(
                [own.network.weights, own.network.parameters, *own.memory()]
            )
        }
        return Entry(dict(zip(self._fields[2:], self[2:], strict=True)), arrays=arrays)


def _recalled(start: Optimizer, entry: Entry, name: str) -> Optimizer:
    """Return one of the two states in `Position.entry`."""
    weights, parameters, *memory = (a for key, a in entry.arrays.items() if key.startswith(name))
    network = start.network._replace(
        weights=weights.reshape(start.network.weights.shape),
        parameters=parameters.reshape(start.network.parameters.shape),
    )
    return start.recalling(network, memory)


class Stage(NamedTuple):
    """It ends when `patience` epochs have not raised the held-out score, or else the objective."""

    name: str  # in a checkpoint
    schedule: Schedule
    batches: Callable[[int], Iterable[Rows | Blocks]]  # of an epoch, given its number
    total_weight: float
    stochastic: bool = False
    patience: int = 1
    held_out: Rows | None = None
    least_weight: float = 0.0  # A lighter batch takes a shorter step.

    def run(
        self,
        start: Optimizer,
        workers: int,
        advance: Callable[[float], None],
        journal: Journal | None = None,
    ) -> Position:
        """Ctrl-C raises `Interrupted` with a `Trained`."""
        now = Position(start, start)
        if journal and (entry := journal.entries.get(self.name)):
            state, best = (_recalled(start, entry, name) for name in ("state", "best"))
            now = Position(state, best, **entry.facts)
        try:
            while not self.is_over(now.trace):
                epoch = len(now.trace)
                if not now.n_batches:
                    prior = log_prior(now.state.normalised(), now.state.imagined)
                    now = now._replace(log_prior=prior)
                for batch in islice(self.batches(epoch), now.n_batches, None):
                    now = self.step(now, batch, workers)
                    if journal:
                        journal.note({self.name: now.entry()})
                now = self._end_epoch(now, workers)
                advance(1 / self.schedule.max_iter)
        except KeyboardInterrupt:
            kept = now.best if self.held_out and now.trace else now.state
            raise Interrupted(now.trained(kept)) from None
        return now

    def step(self, now: Position, batch: Rows | Blocks, workers: int) -> Position:
        found = batch_statistics(now.state.network, batch, workers)
        rate = self.schedule.rate(len(now.trace), self.stochastic)
        if found.weight < self.least_weight:
            rate *= found.weight / self.least_weight
        log_likelihood = found.log_likelihood - found.weight * now.state.log_partition()
        return now._replace(
            state=now.state.step(found, self.total_weight, rate) if found.weight > 0 else now.state,
            n_batches=now.n_batches + 1,
            log_likelihood=now.log_likelihood + log_likelihood,
            weight=now.weight + found.weight,
        )

    def _end_epoch(self, now: Position, workers: int) -> Position:
        if not now.weight:
            raise SumprodError("The circuit gives every row probability 0, so it cannot learn.")
        score = now.log_likelihood / now.weight
        held_out = mean_score(now.state, self.held_out, workers) if self.held_out else np.nan
        has_fallen = any(row[_HELD_OUT] > held_out for row in now.trace)
        trace = [*now.trace, (score, score + now.log_prior / self.total_weight, held_out)]
        return Position(now.state, now.best if has_fallen else now.state, trace)

    def is_over(self, trace: Sequence[Sequence[float]]) -> bool:
        if len(trace) >= self.schedule.max_iter:
            return True
        if self.schedule.tol == 0 or len(trace) <= self.patience:
            return False
        scores = [row[_HELD_OUT if self.held_out else _OBJECTIVE] for row in trace]
        gain = max(scores[-self.patience :]) - max(scores[: -self.patience])
        return gain < self.schedule.least_gain(max(scores)) * self.patience
