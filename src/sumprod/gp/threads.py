"""Experts use the cores, so BLAS must not."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 - The controller sees only libraries that are already loaded.
from threadpoolctl import ThreadpoolController

from sumprod.engine.blocks import Block, Result, map_blocks


@cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


def serial_blas() -> AbstractContextManager[Any]:
    return _controller().limit(limits=1)


def map_serial(
    function: Callable[[Block], Result], blocks: Sequence[Block], workers: int
) -> list[Result]:
    """Map as `map_blocks` does, inside `serial_blas`: some libraries have a limit a thread."""

    def limited(block: Block) -> Result:
        with serial_blas():
            return function(block)

    return map_blocks(limited if min(workers, len(blocks)) > 1 else function, blocks, workers)
