"""The cores of the whole process, where OpenMP has bound its threads.

Under `OMP_PROC_BIND` or `OMP_PLACES`, an OpenMP runtime pins the thread that loads it to one place.
Whatever that thread then counts, loads or starts would take this place for the whole machine.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_BINDING = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"}


def unpin() -> None:
    """Let the calling thread run on every core that the process was given."""
    if cores := _cores():
        os.sched_setaffinity(0, cores)


@contextmanager
def unpinned() -> Iterator[None]:
    """Unpin the calling thread for the duration of the block."""
    if not _cores():
        yield
        return
    before = os.sched_getaffinity(0)
    unpin()
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@cache
def _cores() -> set[int]:
    """The process's cores, from the OpenMP runtime's places. Empty unless threads are bound."""
    if not _BINDING & os.environ.keys() or not hasattr(os, "sched_getaffinity"):
        return set()
    from threadpoolctl import ThreadpoolController

    cores = os.sched_getaffinity(0)
    for library in ThreadpoolController().select(user_api="openmp").lib_controllers:
        runtime = library.dynlib
        for place in range(runtime.omp_get_num_places()):
            own = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
            runtime.omp_get_place_proc_ids(place, own)
            cores.update(own)
    return cores
