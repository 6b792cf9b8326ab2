"""A joblib backend for Dask that survives the loss of a worker. It needs the package `distributed`.

joblib's own Dask backend scatters each array to one worker, so the search fails if that worker is lost while it has
the only copy. Here an array is the result of a task, which the scheduler can run again.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import dask
from dask.sizeof import sizeof
from distributed import Client, Future
from joblib import parallel_config
from joblib.parallel import ParallelBackendBase

__all__ = ["cluster"]

_SHARED_BYTES = 1 << 12
"""An argument of at least this size is sent once, rather than with each call."""


@dataclass
class _Constant:
    """A task whose result is a value. Dask does not look inside it."""

    value: Any

    def __call__(self) -> Any:
        return self.value


@dataclass
class _Slot:
    """The place of a shared argument, by its position among a task's arguments."""

    at: int


def _replaced(value: Any, replace: Callable[[Any], Any]) -> Any:
    """The same tuples and dicts around other contents. Fit parameters such as `xs` are in a dict."""
    if type(value) is dict:
        return {name: _replaced(own, replace) for name, own in value.items()}
    return tuple(_replaced(own, replace) for own in value) if type(value) is tuple else replace(value)


@dataclass
class _Batch:
    """A task of some calls, each a function with its arguments and keywords."""

    calls: tuple[Any, ...]

    def __call__(self, *shared: Any) -> list[Any]:
        calls = _replaced(self.calls, lambda value: shared[value.at] if isinstance(value, _Slot) else value)
        return [function(*arguments, **keywords) for function, arguments, keywords in calls]


class _Backend(ParallelBackendBase):
    """Submits each of joblib's calls to a client."""

    supports_retrieve_callback = True
    default_n_jobs = -1

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client
        # Each shared argument by its identity, which keeping it alive reserves.
        self._shared: dict[int, tuple[Any, Future[Any]]] = {}
        self._running: set[Future[Any]] = set()

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        """The cluster's threads, and at least two, since joblib runs a single job in this process."""
        return max(2, sum(self._client.nthreads().values())) if n_jobs is None or n_jobs < 0 else n_jobs

    def submit(self, func: Any, callback: Callable[[Future[Any]], None]) -> Future[Any]:
        """Submits a batch, with its large arguments as tasks of their own."""
        inputs: list[Future[Any]] = []

        def share(value: Any) -> Any:
            if sizeof(value) < _SHARED_BYTES:
                return value
            if id(value) not in self._shared:
                self._shared[id(value)] = (value, self._client.submit(_Constant(value), key=_key("data")))
            inputs.append(self._shared[id(value)][1])
            return _Slot(len(inputs) - 1)

        future: Future[Any] = self._client.submit(_Batch(_replaced(tuple(func.items), share)), *inputs, key=_key("fit"))
        self._running.add(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        """The batch's results, or its exception."""
        self._running.discard(future)
        return future.result()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        """Cancels what has not finished."""
        self._client.cancel(list(self._running))
        self._running.clear()

    def stop_call(self) -> None:
        """Lets the cluster free the shared arguments."""
        self._shared.clear()


def _key(kind: str) -> str:
    return f"{kind}-{uuid4().hex}"


@contextmanager
def cluster(client: Client) -> Iterator[None]:
    """Runs what joblib runs in a `with` block, such as the fits of `GridSearchCV`, on a client's cluster."""
    # The data passes through the scheduler on purpose, so Dask need not warn of its size.
    quiet = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PiB"})
    with quiet, parallel_config(backend=_Backend(client)):
        yield
