"""Every estimator beside its fastest peer, on awkward tables."""

import time
from functools import cache
from statistics import geometric_mean

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from benchmarks import cases
from benchmarks.harness.timing import wait_until_idle
from benchmarks.shape_jobs import JOBS
from benchmarks.shapes import SHAPES
from fastmine._core import dispatch

pytestmark = pytest.mark.filterwarnings("ignore")
CALLS = ("fit", "predict", "one row")
SETTINGS = {"all cores": (None, None), "one thread": (1, None), "AVX2": (None, "avx2")}


def least_time(call, budget):
    """A slow call gets one round."""
    times = []
    while sum(times) < budget or (len(times) < 2 and sum(times) < 0.5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def time_calls(model, case, most_rows, n_threads):
    """The seconds of each of CALLS that the model has, and its score."""
    X, y, X_test, y_test = cases.load(case)
    X, y, row = X[:most_rows], y[:most_rows], X_test[:1]
    wait_until_idle(nap=0.02)
    with threadpool_limits(n_threads):
        times = [least_time(lambda: model.fit(X, y), 0.1)]
        if not hasattr(model, "predict"):
            return np.array(times), None
        times.append(least_time(lambda: model.predict(X_test), 0.05))
        times.append(least_time(lambda: model.predict(row), 0.01))
    return np.array(times), model.score(X_test, y_test)


@cache
def time_peer(make, case, most_rows, n_threads):
    model = make(cases.load(case).X, n_threads or joblib.cpu_count())
    return time_calls(model, case, most_rows, n_threads)


def layout(results):
    """All ratios on all cores, the scores, and for each setting the mean and the worst ratio."""
    ratios, scores, by_job = {}, {}, {}
    for case, _, (job, speeds, ours, theirs) in results:
        cell = " / ".join(f"{each:.1f}" for each in speeds["all cores"])
        ratios.setdefault(case, {"table": str(case)})[job] = cell
        if ours is not None:
            scores.setdefault(case, {"table": str(case)})[job] = f"{ours:.2f} / {theirs:.2f}"
        for setting, each in speeds.items():
            own = by_job.setdefault(job, {}).setdefault(setting, [])
            own += [(ratio, call, str(case)) for ratio, call in zip(each, CALLS, strict=False)]
    summary = [
        {"job": job} | {setting: _summary(each) for setting, each in own.items()}
        for job, own in by_job.items()
    ]
    return [summary, list(ratios.values()), list(scores.values())]


def _summary(speeds):
    mean, (worst, call, case) = geometric_mean(each[0] for each in speeds), min(speeds)
    return f"{mean:.1f}x\nworst {worst:.1f}x: {call}, {case}"


@pytest.mark.table(layout=layout)
@pytest.mark.parametrize("job", JOBS, ids=str)
@pytest.mark.parametrize("case", SHAPES, ids=str)
def bench_shapes(record, monkeypatch, case, job):
    speeds = {}
    for setting, (n_threads, level) in SETTINGS.items():
        if level and level not in dispatch.LEVELS:
            continue
        monkeypatch.setattr(dispatch, "level", level or dispatch.LEVELS[-1])
        peers = [time_peer(make, case, job.most_rows, n_threads) for make in job.peers]
        times, score = time_calls(job.ours(), case, job.most_rows, n_threads)
        speeds[setting] = np.min([each for each, _ in peers], axis=0) / times
    record((job.name, speeds, score, max(each or 0 for _, each in peers)))
