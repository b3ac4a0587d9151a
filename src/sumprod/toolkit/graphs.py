"""Well-known region graphs."""

from collections.abc import Hashable, Iterable
from functools import cache
from typing import Any

import numpy as np

from sumprod.arrays import IntArray
from sumprod.checks import generator, require_whole
from sumprod.errors import SumprodError
from sumprod.toolkit.regions import Region

MAX_PARTITIONS = 200_000


def _names(columns: int | Iterable[Hashable]) -> list[Hashable]:
    return list(range(columns) if isinstance(columns, int | np.integer) else columns)


def _require_few(n_partitions: float, cure: str) -> None:
    if n_partitions > MAX_PARTITIONS:
        raise SumprodError(f"The graph would have over {MAX_PARTITIONS:,} partitions. {cure}.")


def random_regions(
    columns: int | Iterable[Hashable],
    depth: int = 2,
    n_repetitions: int = 8,
    n_parts: int = 2,
    random_state: Any = None,
) -> Region:
    """Split the columns at random into `n_parts` even parts, `depth` times over, and repeat.

    This is the graph of a RAT-SPN (Peharz and others 2019). A single column is not split.
    """
    names, rng = _names(columns), generator(random_state)
    depth, n_parts = require_whole("depth", depth, 1, 20), require_whole("n_parts", n_parts, 2, 64)
    n_repetitions = require_whole("n_repetitions", n_repetitions, 1, 10**4)
    _require_few(n_repetitions * min(n_parts**depth, len(names)), "Lower depth or n_repetitions")

    def parts(order: IntArray, levels: int) -> list[Region]:
        return [
            Region(partitions=[parts(part, levels - 1)])
            if levels > 1 and len(part) > 1
            else Region([names[index] for index in part])
            for part in np.array_split(order, min(n_parts, max(len(order), 1)))
        ]

    return Region(
        partitions=[parts(rng.permutation(len(names)), depth) for _ in range(n_repetitions)]
    )


def poon_domingos(
    shape: tuple[int, int], step: int = 4, columns: Iterable[Hashable] | None = None
) -> Region:
    """Cut rectangles in two in every way, on a grid of `step` pixels (Poon and Domingos 2011).

    `columns` name the pixels row by row; by default they are 0, 1, 2, ...
    """
    if np.shape(shape) != (2,):
        raise SumprodError(f"shape must be (height, width), not {shape!r}.")
    height, width = (require_whole("Each side of shape", side, 1, 10**4) for side in shape)
    step = require_whole("step", step, 1, 10**4)
    tall, wide = -(-height // step), -(-width // step)
    _require_few(tall * wide * (tall + 1) * (wide + 1) * (tall + wide - 2) / 12, "Raise step")
    names = _names(height * width if columns is None else columns)
    if len(names) != height * width:
        raise SumprodError(f"The image has {height * width} pixels, but {len(names)} columns.")

    @cache
    def rectangle(top: int, bottom: int, left: int, right: int) -> Region:
        cuts = [
            (rectangle(top, y, left, right), rectangle(y, bottom, left, right))
            for y in range(top + step, bottom, step)
        ]
        cuts += [
            (rectangle(top, bottom, left, x), rectangle(top, bottom, x, right))
            for x in range(left + step, right, step)
        ]
        if cuts:
            return Region(partitions=cuts)
        return Region(names[y * width + x] for y in range(top, bottom) for x in range(left, right))

    return rectangle(0, height, 0, width)
