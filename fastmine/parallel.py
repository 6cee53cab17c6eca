"""Folds, settings and members side by side: on threads, in processes or on a Dask cluster.

Work is parallel at one level only. Inside a task, kernels and further tasks run serially.
"""

import ctypes
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from numbers import Integral
from typing import Any, Self

import joblib

from fastmine._core.threads import (
    is_single_threaded,
    serial_blas,
    single_threaded,
    thread_pool,
    usable_threads,
)
from fastmine.progress import track

# Of all the tasks left. Starting a process includes importing scikit-learn.
_SECONDS_WORTH_THREADS = 0.05
_SECONDS_WORTH_PROCESSES = 6
# Each thread holds a fold of its own. Kernels share out larger tables well enough by themselves.
_MAX_CELLS_ON_THREADS = 2**23
_MAX_CELLS_OF_FEW_TASKS = 2**17  # which seldom end together


class Workers:
    """Runs `job(task)` for lists of tasks, in order. A cluster's workers get the job only once.

    A backend that the user has put in the place of joblib's own is always used. Otherwise the first
    task runs here, and its time decides. `n_cells` is the size of the job's table, if fastmine's
    kernels do its work; None sends slow tasks to processes.
    """

    def __init__(
        self, job: Callable[[Any], Any], n_jobs: int | None, n_cells: int | None, verbose: bool
    ) -> None:
        if not isinstance(n_jobs, Integral | None) or n_jobs == 0:
            raise ValueError(f"n_jobs must be a number of workers, or -1 for all; got {n_jobs!r}")
        self._job, self._n_cells, self._verbose = job, n_cells, verbose
        self._backend, configured = joblib.parallel.get_active_backend()
        self._n_jobs = 1 if is_single_threaded() else n_jobs or configured or 1
        # Inside a worker, joblib offers threads on all cores, whatever share it gave that worker.
        nested = self._backend.nesting_level and getattr(self._backend, "uses_threads", False)
        if nested and self._n_jobs != 1:
            self._n_jobs = self._within(usable_threads())
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        on_cluster = hasattr(self._backend, "client") and self._n_jobs != 1
        # If a cluster has only one thread, joblib runs the tasks here.
        if on_cluster and self._backend.effective_n_jobs(self._n_jobs) != 1:
            from fastmine.cluster import resident

            self._job = self._stack.enter_context(resident(self._job, self._backend.client))
        return self

    def __exit__(self, *_: Any) -> None:
        self._stack.close()

    def run(self, tasks: Sequence[Any], title: str) -> list[Any]:
        with closing(self._results(tasks)) as results:
            return list(track(results, title, self._verbose, len(tasks)))

    def _results(self, tasks: Sequence[Any]) -> Generator[Any]:
        job = self._job
        if self._n_jobs == 1 or not tasks:
            yield from map(job, tasks)
            return
        if type(self._backend) is not joblib.parallel.LokyBackend:
            yield from self._elsewhere(tasks)
            return
        start = time.perf_counter()
        yield job(tasks[0])
        rest = tasks[1:]
        seconds = (time.perf_counter() - start) * len(rest)
        if self._n_cells is None and seconds > _SECONDS_WORTH_PROCESSES:
            yield from self._elsewhere(rest)
            return
        if seconds > _SECONDS_WORTH_THREADS and (n_threads := self._count_threads(len(rest))) > 1:
            # The odd tasks at the end would leave cores idle: their own threads take those.
            n_shared = len(rest) // n_threads * n_threads
            yield from on_threads(job, rest[:n_shared], n_threads)
            rest = rest[n_shared:]
        yield from map(job, rest)

    def _count_threads(self, n_tasks: int) -> int:
        most = _MAX_CELLS_ON_THREADS if n_tasks > 3 else _MAX_CELLS_OF_FEW_TASKS
        if self._n_cells is None or self._n_cells > most:
            return 1
        return self._within(usable_threads())

    def _within(self, n_cores: int) -> int:
        """The number of workers, where -1 asks for all those cores and -2 for all but one."""
        wanted = self._n_jobs if self._n_jobs > 0 else n_cores + 1 + self._n_jobs
        return max(min(wanted, n_cores), 1)

    def _elsewhere(self, tasks: Sequence[Any]) -> Iterator[Any]:
        remote = not getattr(self._backend, "supports_sharedmem", False)
        calls = (joblib.delayed(_quietly)(self._job, task, remote) for task in tasks)
        streams = "generator" if self._backend.supports_return_generator else "list"
        for result, caught in joblib.Parallel(self._n_jobs, return_as=streams)(calls):
            for warning in caught:
                warnings.warn(warning, stacklevel=1)
            yield result


def on_threads(job: Callable[[Any], Any], tasks: Sequence[Any], n_threads: int) -> Iterator[Any]:
    """The results in order. Ctrl-C or an error ends the running tasks, and waits for their end.

    Signals reach only the main thread, so it raises KeyboardInterrupt in the others.
    """
    if n_threads == 1 or len(tasks) == 1:
        yield from map(job, tasks)
        return
    busy: set[int] = set()
    lock, ended = threading.Lock(), False

    def run(task: Any) -> Any:
        try:
            with lock:
                if ended:
                    return None
                busy.add(threading.get_ident())
            return _alone(job, task)
        finally:
            with lock:
                busy.discard(threading.get_ident())

    with serial_blas(), thread_pool(n_threads) as pool:
        try:
            yield from pool.map(run, tasks)
        finally:
            with lock:
                ended = True
                for thread in busy:
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt)
                    )


def _alone(job: Callable[[Any], Any], task: Any) -> Any:
    with single_threaded():
        return job(task)


def _quietly(job: Callable[[Any], Any], task: Any, remote: bool) -> tuple[Any, list[Any]]:
    """The result, and the warnings that another process would have kept to itself."""
    if not remote:
        return _alone(job, task), []
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        return _alone(job, task), [each.message for each in caught or ()]
