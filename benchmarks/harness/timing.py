"""The time, memory and quality of one call."""

import time

from benchmarks.harness import memory

_SLOW_SECONDS = 2


def measure(benchmark, call, quality=None):
    """The figures of a call, with those that `quality` returns for its output.

    A first call warms up, and gives the memory and quality. The time is the median of later ones.
    """
    wait_until_idle()
    baseline = memory.reset_peak()
    start = time.perf_counter()
    output = call()
    is_slow = time.perf_counter() - start > _SLOW_SECONDS
    extra_bytes = None if baseline is None else max(memory.peak() - baseline, 0)
    figures = {"extra_bytes": extra_bytes} | (quality(output) if quality else {})
    del output

    benchmark.extra_info.update(figures)
    wait_until_idle()
    if is_slow:
        benchmark.pedantic(call, rounds=1)
    else:
        benchmark(call)
    return {"seconds": benchmark.stats["median"]} | figures


def wait_until_idle(nap=0.05, max_naps=100):
    # OpenMP, TBB and BLAS workers spin after their last task, on cores that the next call needs.
    for _ in range(max_naps):
        start = time.process_time()
        time.sleep(nap)
        if time.process_time() - start < nap / 20:
            return
    raise RuntimeError("A thread pool keeps spinning. Is OMP_WAIT_POLICY set to active?")
