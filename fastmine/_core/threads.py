"""The thread policy: how many threads a kernel may start."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from fastmine._core.common import affinity, cgroups, cpu

# In table cells or steps of about a nanosecond. Waking a sleeping thread costs about as much.
_WORK_PER_THREAD = 20_000

_serial = ContextVar("serial", default=False)
_forked = False
_blas_lock = threading.Lock()
_blas_holders = 0
_blas_limit: Any = None


def usable_threads(n_threads: int | None = None, work: float = float("inf")) -> int:
    """The number of threads for `work` steps, given an estimator's `n_threads`.

    None means all usable cores, within `OMP_NUM_THREADS`, threadpoolctl's limit and the
    quota of a container or job. A number is taken at its word.
    """
    if work < 2 * _WORK_PER_THREAD or _forked or _serial.get() or not cpu.OPENMP:
        return 1
    if n_threads is None:
        n_threads = min(cpu.max_threads(), _usable_cores())
    return int(min(n_threads, work / _WORK_PER_THREAD))


def thread_pool(n_threads: int) -> ThreadPoolExecutor:
    """Python threads that are free to use all cores, even if the calling one is pinned."""
    return ThreadPoolExecutor(n_threads, initializer=affinity.unpin)


def allow_interrupt() -> None:
    """For a long kernel to call now and then. Entering any Python function raises what is pending.

    `PyErr_CheckSignals` would not do: it misses the exception that ends a task on another thread.
    """


def is_single_threaded() -> bool:
    return _serial.get()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep the calling thread's kernels serial, for code that is parallel at a higher level."""
    token = _serial.set(True)
    try:
        yield
    finally:
        _serial.reset(token)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: idle ones would spin on the cores that the kernels need next.

    The limit is the whole process's, so the last Python thread to leave lifts it.
    """
    global _blas_holders, _blas_limit
    with _blas_lock:
        if not _blas_holders:
            _blas_limit = _libraries().limit(limits=1, user_api="blas")
        _blas_holders += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders -= 1
            if not _blas_holders:
                _blas_limit.restore_original_limits()


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _usable_cores() -> int:
    import joblib

    with affinity.unpinned():
        return int(min(joblib.cpu_count(), cgroups.core_limit()))


def _note_fork() -> None:
    # libgomp's pool does not survive a fork: a child that starts a team waits for it for ever.
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
