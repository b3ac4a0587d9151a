"""Training by EM or gradient ascent: on the rows in memory, then on a large table's blocks."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator

from sumprod.arrays import BoolArray, FloatArray
from sumprod.engine.streams import new_key
from sumprod.fitting.batches import batches, even_rows
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.journal import Interrupted, Journal
from sumprod.fitting.network import Network
from sumprod.fitting.rows import Rows, training_rows
from sumprod.fitting.schedule import Schedule
from sumprod.fitting.stages import Position, Stage, Trained

_MOST_HELD_OUT = 10_000
_FEWEST_TO_HOLD_OUT = 20  # rows in the table
_PATIENCE = 4  # epochs, where batches or held-out rows make the score noisy
_PATIENCE_OF_ASCENT = 25  # An epoch of one gradient step may well overshoot.
_SAMPLE_EPOCHS_A_BLOCK_EPOCH = 8  # roughly; only the progress bar depends on it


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

    def tiles(index: BoolArray | slice) -> Rows:
        own = network.families, cells[index], weights[index], rng
        # A full batch has no noise to hide rounding, so it gets double precision.
        return (even_rows(*own) if stochastic else training_rows(*own, dtype=np.float64))[0]

    def shuffled(rows: Rows, rng: Generator) -> Iterator[Rows]:
        return batches(rows, batch_size, rng) if stochastic else iter([rows])

    held = _choose_held_out(len(cells), schedule.validation_fraction, rng)
    held_out, rows = (tiles(held), tiles(~held)) if held.any() else (None, tiles(slice(None)))
    key = new_key(rng)
    stage = Stage(
        name="rows",
        schedule=schedule,
        batches=lambda epoch: shuffled(rows, np.random.default_rng([key, epoch])),
        total_weight=rows.weights().sum(),
        stochastic=stochastic,
        patience=_patience(schedule, stochastic, held_out is not None),
        held_out=held_out,
    )
    later_rows = blocks.size / _SAMPLE_EPOCHS_A_BLOCK_EPOCH if blocks else 0
    share = len(cells) / (len(cells) + later_rows)
    end = stage.run(schedule.start(network), workers, lambda part: advance(part * share), journal)
    if blocks:
        start = schedule.start(end.best.normalised())
        stage = _block_stage(schedule, blocks)
        end = stage.run(start, workers, lambda part: advance(part * (1 - share)), journal)
    elif held_out and end.trace:
        every = Rows._make(map(np.concatenate, zip(rows, held_out, strict=True)))
        stage = stage._replace(total_weight=every.weights().sum())
        return _last_epoch(stage, end, shuffled(every, rng), workers)
    return end.trained(end.best)


def _choose_held_out(n_rows: int, fraction: float, rng: Generator) -> BoolArray:
    n_held = min(round(n_rows * fraction), _MOST_HELD_OUT) if n_rows >= _FEWEST_TO_HOLD_OUT else 0
    return rng.permutation(n_rows) < n_held


def _patience(schedule: Schedule, stochastic: bool, holds_out: bool) -> int:
    if schedule.optimizer != "em" and not stochastic:
        return _PATIENCE_OF_ASCENT
    return _PATIENCE if stochastic or holds_out else 1


def _block_stage(schedule: Schedule, blocks: Blocks) -> Stage:
    parts = blocks.parts(schedule.batches_of_blocks(blocks.size))
    stochastic = len(parts) > 1
    # The last batch may have little more than the padding of each block's last tile.
    least = blocks.weight / len(parts) / 2 if stochastic else 0.0
    return Stage("blocks", schedule, lambda _: parts, blocks.weight, stochastic, least_weight=least)


def _last_epoch(stage: Stage, end: Position, every: Iterator[Rows], workers: int) -> Trained:
    """Take the best state through all the rows once. The trace does not record it."""
    now = end._replace(state=end.best)
    try:
        for batch in every:
            now = stage.step(now, batch, workers)
    except KeyboardInterrupt:
        raise Interrupted(end.trained(end.best)) from None
    return end.trained(now.state)
