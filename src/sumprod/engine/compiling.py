"""How functions are compiled: lazily, without the GIL, and cached on disk."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Nothing compiled allocates, so reference counting is off: it would dominate narrow layers.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@cache
def _fingerprint(folder: Path) -> str:
    """Digest the engine's sources and those of the folder that a function comes from."""
    paths = sorted({*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def entry(function: Function) -> Function:
    """Compile a function that Python calls."""
    # Numba's cache would miss an edit to a helper in another file; a new name cannot be stale.
    function.__qualname__ += f"_{_fingerprint(Path(function.__code__.co_filename).parent)}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable: compile in every process.
        compiled.enable_caching()
    return compiled


def step(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Compile a small function into its callers, so that lanes stay in registers."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


@cache
def _announce() -> None:
    logging.getLogger("sumprod").warning(
        "sumprod is compiling for this machine. This takes up to half a minute, and happens once "
        "for each kind of work."
    )


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("sumprod."):
            _announce()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
