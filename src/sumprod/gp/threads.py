"""Maps over experts. They use all the cores, so BLAS is held to one thread."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 - The controller sees only libraries that are already loaded.
from threadpoolctl import ThreadpoolController

from sumprod.cluster.client import current_client, spread, worker_threads
from sumprod.engine.blocks import Block, Result, map_blocks
from sumprod.queries.rows import Runner

_BUNDLES_A_THREAD = 4  # Each unpacks the training rows anew.


@cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


def serial_blas() -> AbstractContextManager[Any]:
    return _controller().limit(limits=1)


def map_serial(
    function: Callable[[Block], Result], blocks: Sequence[Block], workers: int
) -> list[Result]:
    """Map as `map_blocks` does, inside `serial_blas`. Some builds keep that by thread."""

    def limited(block: Block) -> Result:
        with serial_blas():
            return function(block)

    return map_blocks(limited if min(workers, len(blocks)) > 1 else function, blocks, workers)


def spread_serial(
    function: Callable[[Block], Result], blocks: Sequence[Block], runner: Runner
) -> list[Result]:
    """As `map_serial` with progress, but on the cluster if there is one."""

    def reported(block: Block) -> Result:
        found = function(block)
        runner.advance(1 / len(blocks))
        return found

    def bundle(own: Sequence[Block]) -> list[Result]:
        with serial_blas():
            return [function(block) for block in own]

    if not (client := current_client()):
        return map_serial(reported, blocks, runner.workers)
    n = min(_BUNDLES_A_THREAD * len(worker_threads(client)), len(blocks))
    found = spread(bundle, [blocks[first::n] for first in range(n)], 1)
    runner.advance(1.0)
    return [found[index % n][index // n] for index in range(len(blocks))]
