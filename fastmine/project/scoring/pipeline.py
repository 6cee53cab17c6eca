"""Threads that work on a stream's batches while the caller reads and writes others."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from itertools import islice
from typing import Any, TypeVar

from fastmine._core.threads import serial_blas, single_threaded, thread_pool, usable_threads

T = TypeVar("T")

_MAX_THREADS = 16  # each holds a batch, and one reader can feed no more


def in_order(job: Callable[[Any], T], items: Iterable[Any]) -> Generator[T, None, None]:
    """`map`, with a bounded number of items under way."""
    items, n_threads = iter(items), min(usable_threads(), _MAX_THREADS)
    # The first may be the only one, so its kernels get all cores.
    yield from map(job, items if n_threads == 1 else islice(items, 1))

    def alone(item: Any) -> T:
        with single_threaded():
            return job(item)

    pending: deque[Future[T]] = deque()
    with serial_blas(), thread_pool(n_threads) as pool:
        for item in items:
            pending.append(pool.submit(alone, item))
            if len(pending) > n_threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
