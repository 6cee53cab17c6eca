"""What each fit gains from more cores, and what ten times the rows cost it."""

import time
from functools import partial
from typing import NamedTuple

import pytest

import fastmine as fm
from benchmarks import cases
from benchmarks.harness import memory
from benchmarks.harness.timing import wait_until_idle

TABLE = cases.synthetic("three classes", 1_000_000, n_classes=3)


class Fit(NamedTuple):
    name: str
    make: partial | type
    n_rows: int

    def __str__(self):
        return self.name


FITS = [
    Fit("tree", fm.SSVTreeClassifier, 500_000),
    Fit("simplified tree", partial(fm.SSVTreeClassifier, simplify=True), 100_000),
    Fit("oblique tree", partial(fm.SSVTreeClassifier, splits="oblique"), 200_000),
    Fit("beam tree", partial(fm.SSVTreeClassifier, search="beam"), 50_000),
    Fit("neighbours", fm.WeightedKNNClassifier, 1_000_000),
    Fit("forest", fm.BootstrapCommittee, 200_000),
    Fit("boosted trees", fm.BoostedTreesClassifier, 1_000_000),
    Fit("100 boosted trees", partial(fm.BoostedTreesClassifier, 100), 1_000_000),
    Fit("IncNet", fm.IncNetClassifier, 1_000_000),
    Fit("FSM", fm.FSMClassifier, 500_000),
    Fit("crisp FSM", partial(fm.FSMClassifier, membership="rectangular"), 200_000),
    Fit("Committee", fm.Committee, 100_000),
    Fit("sampled map", fm.MDS, 300_000),
    Fit("exact map", partial(fm.MDS, method="exact"), 10_000),
]


def run(fit, n_rows, n_threads):
    """The seconds and the extra bytes of the faster of two fits."""
    X, y, _, _ = cases.load(TABLE)
    runs = []
    for _ in range(2):
        wait_until_idle()
        baseline, start = memory.reset_peak(), time.perf_counter()
        fit.make(n_threads=n_threads).fit(X[:n_rows], y[:n_rows])
        runs.append((time.perf_counter() - start, baseline and memory.peak() - baseline))
    return min(runs)


@pytest.mark.parametrize("case", FITS, ids=str)
def bench_cores_and_growth(record, case):
    serial_seconds, _ = run(case, case.n_rows, 1)
    seconds, extra_bytes = run(case, case.n_rows, None)
    tenth_seconds, tenth_bytes = run(case, case.n_rows // 10, None)
    record(
        n_rows=case.n_rows,
        seconds=seconds,
        extra_bytes=extra_bytes,
        thread_gain=serial_seconds / seconds,
        time_growth=seconds / tenth_seconds,
        memory_growth=extra_bytes / tenth_bytes if tenth_bytes else None,
    )
