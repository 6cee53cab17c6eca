# Choosing between one thread and all, for a long run of short and similar steps.
#
# Threads that meet thousands of times a second are far slower than one if another process holds a
# core. So the first step is timed on one thread, and whenever threads have lost more time than that
# step took, the run goes on alone for long enough to make the loss small.

from cpython.time cimport perf_counter

cdef enum:
    REST = 10       # the time on one thread, over that which was lost

cdef struct Pacer:          # starts as all 0
    double start, serial_seconds
    double lost             # by threads, lately
    double rest             # the time still to spend on one thread
    bint shares


cdef inline int start_step(Pacer* pacer, int n_threads) noexcept nogil:
    """Return the number of threads for this step."""
    pacer.start = perf_counter() if n_threads > 1 else 0
    return n_threads if pacer.shares else 1


cdef inline void end_step(Pacer* pacer) noexcept nogil:
    if not pacer.start:
        return
    cdef double seconds = perf_counter() - pacer.start
    if pacer.shares:
        pacer.lost = max(pacer.lost + seconds - pacer.serial_seconds, 0)
    else:
        pacer.serial_seconds, pacer.rest = seconds, pacer.rest - seconds
    if pacer.lost > pacer.serial_seconds:
        pacer.rest, pacer.lost = REST * pacer.lost, 0
    pacer.shares = pacer.rest <= 0
