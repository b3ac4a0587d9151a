"""One chain's rows with their labels: the map of `sweep_block` over threads, or over blocks."""

from functools import partial, reduce
from typing import Any

import numpy as np

from sumprod.bayes.slices import CHUNK_TILES, NO_LABEL, Labels, Offer, Statistics, sweep_block
from sumprod.engine.blocks import map_blocks, split
from sumprod.fitting.blocks import Blocks
from sumprod.fitting.rows import Rows


class LabelledRows:
    def __init__(self, rows: Rows, workers: int = 1) -> None:
        self.rows, self.workers = rows, workers
        self.labels: Labels = np.full(rows.copies.shape, NO_LABEL, np.int32)

    def sweep(self, offer: Offer, key: int, n_rows: int | None = None) -> Statistics:
        """Move the first rows, which must be no fewer than last time."""
        n_tiles = len((self.rows if n_rows is None else self.rows.first(n_rows)).cells)

        def move(block: slice) -> Statistics:
            own = self.rows.tiles(block), block.start, self.labels[block]
            self.labels[block], statistics = sweep_block(offer, key, *own)
            return statistics

        blocks = split(n_tiles, CHUNK_TILES * -(-n_tiles // (CHUNK_TILES * self.workers)))
        return reduce(Statistics.plus, map_blocks(move, blocks, self.workers))


class LabelledBlocks:
    """Labels stay where their blocks are."""

    def __init__(self, blocks: Blocks, workers: int = 1) -> None:
        self.blocks, self.workers = blocks, workers
        self._labels: Any = None

    def sweep(self, offer: Offer, key: int, n_rows: int) -> Statistics:
        move, rows = partial(_move, offer, key), self.blocks.first(n_rows)
        statistics, self._labels = rows.fold(move, Statistics.plus, self._labels, self.workers)
        return statistics


def _move(
    offer: Offer, key: int, rows: Rows, first_tile: int, old: Labels | None
) -> tuple[Statistics, Labels]:
    labels = np.full(rows.copies.shape, NO_LABEL, np.int32)
    if old is not None:
        labels[: len(old)] = old
    return sweep_block(offer, key, rows, first_tile, labels)[::-1]
