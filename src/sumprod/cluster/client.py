"""Which cluster is in use, and independent jobs spread over it."""

import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any, TypeVar

from sumprod.engine.blocks import map_blocks
from sumprod.errors import SumprodError

Job = TypeVar("Job")
Result = TypeVar("Result")
_CONNECT_SECONDS = 10
_CLIENT: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def on_cluster(cluster: Any) -> Iterator[None]:
    """Fit on Dask inside this block. Give a client, a cluster or a scheduler's address."""
    if not find_spec("distributed"):
        raise SumprodError("A cluster needs Dask. Install it with: pip install 'sumprod[dask]'")
    from distributed import Client

    with ExitStack() as stack:
        client = cluster
        if not isinstance(cluster, Client):
            if not (
                hasattr(cluster, "scheduler_address") or (isinstance(cluster, str) and cluster)
            ):
                raise SumprodError(
                    f"Expected a Dask client, cluster or address, not {cluster!r:.60}."
                )
            try:
                client = stack.enter_context(
                    Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
                )
            except (OSError, ValueError, TypeError):
                raise SumprodError(
                    f"No Dask scheduler answers at {cluster!r:.80}. Check the address, such as "
                    "tcp://HOST:8786, and that it is running."
                ) from None
        stack.callback(_CLIENT.reset, _CLIENT.set(client))
        yield


def current_client() -> Any:
    return _CLIENT.get()


def is_dask_frame(table: Any) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(table, frames.DataFrame)


@contextmanager
def on_own_cluster(table: Any) -> Iterator[None]:
    """A Dask DataFrame is fitted on Dask's default client, unless another is named."""
    with ExitStack() as stack:
        if is_dask_frame(table) and not current_client() and "distributed" in sys.modules:
            with suppress(ValueError):  # There is no default client.
                stack.enter_context(on_cluster(sys.modules["distributed"].get_client()))
        yield


def worker_threads(client: Any) -> list[str]:
    """Return each worker's address, once for each of its threads."""
    if threads := client.nthreads():
        return [address for address, n in sorted(threads.items()) for _ in range(n)]
    raise SumprodError("The cluster has no workers. Start some, or wait for them to connect.")


def sealed(function: Callable[..., Any]) -> bytes:
    """Pickle a function once for many tasks. Its arrays come out writable, for Numba."""
    from cloudpickle import dumps

    return dumps(function, protocol=4)


def call(function: bytes, *arguments: Any) -> Any:
    return pickle.loads(function)(*arguments)


def gathered(client: Any, futures: Sequence[Any]) -> list[Any]:
    """Wait for results. On an error or Ctrl-C, work that has not begun is dropped."""
    try:
        return client.gather(list(futures))
    except BaseException:
        with suppress(Exception):
            client.cancel(futures)
        raise


def spread(function: Callable[[Job], Result], jobs: Sequence[Job], workers: int) -> list[Result]:
    """As `map_blocks`, but on the cluster if there is one, where a job can change nothing here."""
    if not (client := current_client()):
        return map_blocks(function, jobs, workers)
    payload = sealed(function)
    worker_threads(client)
    with quiet_about_size():
        # One copy goes to the scheduler, which can hand it out again if a worker is lost.
        shared = client.submit(bytes, payload, pure=False)
        futures = [client.submit(call, shared, job, pure=False) for job in jobs]
    return gathered(client, futures)


@contextmanager
def quiet_about_size() -> Iterator[None]:
    """Dask advises scattering a large argument, but scattered data dies with its worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
