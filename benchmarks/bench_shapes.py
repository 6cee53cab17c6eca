"""Every estimator beside its fastest peer, on awkward tables."""

import time
from functools import cache
from statistics import geometric_mean

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from benchmarks import cases
from benchmarks.figures.results import group
from benchmarks.harness.timing import wait_until_idle
from benchmarks.shape_jobs import JOBS
from benchmarks.shapes import SHAPES
from fastmine._core import dispatch

pytestmark = pytest.mark.filterwarnings("ignore")
CALLS = ("fit", "predict", "one_row")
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


def condense(rows):
    """Each model's mean and worst ratio in each setting, and then its rows for all cores."""
    overview = []
    for model, model_rows in group(rows, "contender").items():
        for setting, own in group(model_rows, "setting").items():
            ratios = [
                (row[call], f"{call.replace('_', ' ')}, {row['case']}")
                for row in own
                for call in CALLS
                if call in row
            ]
            typical, (worst, call) = geometric_mean(ratio for ratio, _ in ratios), min(ratios)
            figures = {"typical": typical, "worst": worst, "worst_call": call}
            overview.append({"contender": model, "setting": setting} | figures)
    return overview + [row for row in rows if row.pop("setting") == "all cores"]


@pytest.mark.condense(by=condense)
@pytest.mark.parametrize("job", JOBS, ids=str)
@pytest.mark.parametrize("case", SHAPES, ids=str)
def bench_shapes(record, monkeypatch, case, job):
    for setting, (n_threads, level) in SETTINGS.items():
        if level and level not in dispatch.LEVELS:
            continue
        monkeypatch.setattr(dispatch, "level", level or dispatch.LEVELS[-1])
        peers = [time_peer(make, case, job.most_rows, n_threads) for make in job.peers]
        times, score = time_calls(job.ours(), case, job.most_rows, n_threads)
        ratios = np.min([each for each, _ in peers], axis=0) / times
        figures = dict(zip(CALLS, ratios, strict=False))
        if score is not None:
            figures |= {"score": score, "peer_score": max(each for _, each in peers)}
        record(contender=job.name, setting=setting, **figures)
