"""The driver of EM and gradient ascent: batches, stopping, progress and checkpoints."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.engine.streams import new_key
from sumprod.errors import SumprodError
from sumprod.fitting.batches import batches, even_rows
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.journal import Entry, Interrupted, Journal
from sumprod.fitting.network import Network
from sumprod.fitting.rows import Rows, training_rows
from sumprod.fitting.schedule import Optimizer
from sumprod.fitting.schedule import Schedule as Schedule
from sumprod.fitting.smoothing import log_prior
from sumprod.fitting.statistics import batch_statistics, log_values

_MOST_HELD_OUT = 10_000
_FEWEST_TO_HOLD_OUT = 20  # rows in the table
_PATIENCE, _PATIENCE_OF_ASCENT = 4, 25  # epochs; an epoch of one gradient step may well overshoot


class Trained(NamedTuple):
    """The trace has a row an epoch. Its scores are per row, on the latent axes."""

    network: Network
    trace: FloatArray  # (n_epochs, 3) log-likelihood; the same plus log prior; held-out score


class _Progress(NamedTuple):
    state: Optimizer
    best: Optimizer
    trace: Sequence[Sequence[float]] = ()
    n_batches: int = 0  # done in this epoch,
    log_likelihood: float = 0.0  # with the sums over their rows, as they were met,
    weight: float = 0.0
    log_prior: float = 0.0  # and the log prior at its start

    def after(
        self, batch: Rows | Blocks, total: float, rate: float, workers: int, least: float = 0.0
    ) -> "_Progress":
        """A batch that weighs less than `least` takes a shorter step."""
        state, found = self.state, batch_statistics(self.state.network, batch, workers)
        if found.weight < least:
            rate *= found.weight / least
        return self._replace(
            state=state.step(found, total, rate) if found.weight > 0 else state,
            n_batches=self.n_batches + 1,
            log_likelihood=self.log_likelihood
            + found.log_likelihood
            - found.weight * state.log_partition(),
            weight=self.weight + found.weight,
        )

    def mean_score(self) -> float:
        if not self.weight:
            raise SumprodError("The circuit gives every row probability 0, so it cannot learn.")
        return self.log_likelihood / self.weight

    def trained(self, state: Optimizer) -> Trained:
        return Trained(state.normalised(), np.reshape(self.trace, (-1, 3)))

    def entry(self) -> Entry:
        arrays = {
            f"{name} {index}": array
            for name, state in (("state", self.state), ("best", self.best))
            for index, array in enumerate([*state.network[-2:], *state.memory()])
        }
        return Entry(dict(zip(self._fields[2:], self[2:], strict=True)), arrays=arrays)

    def recalling(self, entry: Entry) -> "_Progress":
        def recalled(name: str) -> Optimizer:
            weights, free, *memory = (a for key, a in entry.arrays.items() if key.startswith(name))
            network = self.state.network
            shaped = weights.reshape(network.weights.shape), free.reshape(network.parameters.shape)
            return self.state.recalling(Network(*network[:-2], *shaped), memory)

        return _Progress(recalled("state"), recalled("best"), **entry.facts)


def epoch(
    state: Optimizer, rows: Rows, batch_size: int, rate: float, rng: Generator, workers: int
) -> tuple[Optimizer, float]:
    """Pass over the rows once. Return the next state, and their mean score as they were met."""
    progress, total = _Progress(state, state), rows.weights().sum()
    for batch in batches(rows, batch_size, rng):
        progress = progress.after(batch, total, rate, workers)
    return progress.state, progress.mean_score()


def mean_score(state: Optimizer, rows: Rows, workers: int) -> float:
    found, weights = log_values(state.network, rows.cells, workers), rows.weights()
    weights = weights * (found > -np.inf)
    total = np.vdot(weights, np.where(weights > 0, found, 0)) / max(weights.sum(), 1e-300)
    return float(total) - state.log_partition()


class _Stage(NamedTuple):
    """Epochs over one set of rows, until the objective or the held-out score stops rising."""

    name: str
    batches: Callable[[int], Any]  # of an epoch, given its number
    total: float  # the rows' weight
    stochastic: bool
    patience: int
    held_out: Rows | None = None
    least: float = 0.0  # the weight that a batch needs for a whole step

    def has_settled(self, trace: Sequence[Sequence[float]], tol: float) -> bool:
        scores, n = [row[2 if self.held_out else 1] for row in trace], self.patience
        return bool(tol) and len(scores) > n and max(scores[-n:]) - max(scores[:-n]) < tol * n

    def run(
        self,
        network: Network,
        schedule: Schedule,
        workers: int,
        advance: Callable[[float], None],
        journal: Journal | None,
    ) -> _Progress:
        now = _Progress(*[schedule.start(network)] * 2)  # type: ignore[arg-type]
        if journal and self.name in journal.entries:
            now = now.recalling(journal.entries[self.name])
        try:
            while len(now.trace) < schedule.max_iter and not self.has_settled(
                now.trace, schedule.tol
            ):
                if not now.n_batches:
                    now = now._replace(
                        log_prior=log_prior(now.state.normalised(), now.state.imagined)
                    )
                rate = schedule.rate(len(now.trace), self.stochastic)
                for batch in islice(self.batches(len(now.trace)), now.n_batches, None):
                    now = now.after(batch, self.total, rate, workers, self.least)
                    if journal:
                        journal.note({self.name: now.entry()})
                score = now.mean_score()
                unseen = mean_score(now.state, self.held_out, workers) if self.held_out else np.nan
                is_best = not any(row[2] > unseen for row in now.trace)
                trace = [*now.trace, (score, score + now.log_prior / self.total, unseen)]
                now = _Progress(now.state, now.state if is_best else now.best, trace)
                advance(1 / schedule.max_iter)
        except KeyboardInterrupt:
            kept = now.best if self.held_out and now.trace else now.state
            raise Interrupted(now.trained(kept)) from None
        return now


def train(
    network: Network,
    cells: FloatArray,
    weights: FloatArray,
    schedule: Schedule,
    rng: Generator,
    workers: int = 1,
    advance: Callable[[float], None] = lambda share: None,
    blocks: Blocks | None = None,
    journal: Journal | None = None,
) -> Trained:
    """Learn from the cells, and then from `blocks` if the cells are a sample of those.

    With held-out rows, the best epoch's state takes one more epoch over all the cells. Ctrl-C
    raises `Interrupted` with a `Trained`.
    """
    batch_size = schedule.rows_a_batch(len(cells))
    stochastic = batch_size < len(cells)
    batch_size = batch_size if stochastic else 2**62

    def tiles(index: Any) -> Rows:
        own = network.families, cells[index], weights[index], rng
        # A full batch has no noise to hide rounding, so it gets double precision.
        return (even_rows(*own) if stochastic else training_rows(*own, dtype=np.float64))[0]

    n_held = min(round(len(cells) * schedule.validation_fraction), _MOST_HELD_OUT)
    held = rng.permutation(len(cells)) < n_held * (len(cells) >= _FEWEST_TO_HOLD_OUT)
    held_out, rows = (tiles(held), tiles(~held)) if held.any() else (None, tiles(slice(None)))
    key, share = new_key(rng), len(cells) / (len(cells) + blocks.size / 8) if blocks else 1
    patience = _PATIENCE if held_out or stochastic else 1
    if schedule.optimizer != "em" and not stochastic:
        patience = _PATIENCE_OF_ASCENT
    found = _Stage(
        "rows",
        lambda number: batches(rows, batch_size, np.random.default_rng([key, number])),
        rows.weights().sum(),
        stochastic,
        patience,
        held_out,
    ).run(network, schedule, workers, lambda part: advance(part * share), journal)
    best = found.best
    if blocks:
        parts = blocks.parts(schedule.batches_of_blocks(blocks.size))
        # The last batch may have little more than the padding of each block's last tile.
        least = blocks.weight / len(parts) / 2 if len(parts) > 1 else 0.0
        stage = _Stage("blocks", lambda _: parts, blocks.weight, len(parts) > 1, 1, least=least)
        found = stage.run(
            best.normalised(), schedule, workers, lambda part: advance(part * (1 - share)), journal
        )
        best = found.best
    elif held_out and found.trace:
        joined: Any = map(np.concatenate, zip(rows, held_out, strict=True))
        rate = schedule.rate(len(found.trace), stochastic)
        try:
            best, _ = epoch(best, Rows(*joined), batch_size, rate, rng, workers)
        except KeyboardInterrupt:
            raise Interrupted(found.trained(best)) from None
    return found.trained(best)
