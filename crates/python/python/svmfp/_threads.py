"""How many threads a call may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ._errors import Error

_LIMIT: ContextVar[int | None] = ContextVar("svmfp_thread_limit", default=None)


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Limits each solve and prediction in a `with` block to so many threads."""
    if threads < 1:
        raise Error(f"the thread limit must be at least 1, not {threads}")
    token = _LIMIT.set(threads)
    try:
        yield
    finally:
        _LIMIT.reset(token)


def current_limit() -> int | None:
    """The limit of the enclosing block, or else the one that joblib and Dask give their workers."""
    if (limit := _LIMIT.get()) is not None:
        return limit
    # OpenMP's variable lists one count for each level of nesting.
    count = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(count) if count.isdecimal() and int(count) > 0 else None
