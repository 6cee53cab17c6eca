"""How long Ctrl-C can go unanswered, in the first seconds of large jobs of many shapes."""

import signal
import threading
import time
from contextlib import suppress
from functools import partial

import numpy as np
from sklearn.base import clone

import fastmine as fm
from benchmarks.harness.contender import Contender, grid

SECONDS = 1.5  # of CPU time, after which a job is interrupted
TABLES = {  # rows, columns, classes
    "tall": (500_000, 10, 2),
    "wide": (2000, 5000, 2),
    "many classes": (30_000, 20, 500),
    "medium": (15_000, 100, 5),
}
TREE, KNN = fm.SSVTreeClassifier, fm.WeightedKNNClassifier
PLAIN = {"n_neighbors": 5, "feature_weights": None}


def fit(model, X, y):
    return partial(model.fit, X, y)


def ask(method, n_fitted):
    """The job of answering for all rows, after a fit to some."""
    return lambda model, X, y: partial(getattr(model.fit(X[:n_fitted], y[:n_fitted]), method), X)


def evaluate(model, X, y):
    return partial(fm.evaluate, model, X, y)


def tune(model, X, y):
    return partial(fm.tune, model, {"random_state": [0, 1]}, X, y)


def compare(model, X, y):
    return partial(fm.compare, {"model": model}, X, y)


JOBS = {
    "tree": (fit, TREE(), "tall", "wide", "many classes"),
    "beam": (fit, TREE(search="beam"), "tall", "wide"),
    "oblique tree": (fit, TREE(splits="oblique"), "tall", "wide"),
    "simplified tree": (fit, TREE(simplify=True, pruning=None), "medium"),
    "forest": (fit, fm.BootstrapCommittee(), "tall", "wide", "many classes"),
    "forest, predict_proba": (ask("predict_proba", 5000), fm.BootstrapCommittee(), "tall"),
    "neighbours": (fit, KNN(), "tall", "wide"),
    "kneighbors, p=3": (ask("kneighbors", 15_000), KNN(p=3, **PLAIN), "medium", "wide"),
    "kneighbors, canberra": (ask("kneighbors", 200_000), KNN(metric="canberra", **PLAIN), "tall"),
    "IncNet": (fit, fm.IncNetClassifier(), "tall", "wide", "many classes"),
    "IncNet, full filter": (fit, fm.IncNetClassifier(kalman="full"), "tall", "medium"),
    "IncNet, predict": (ask("predict", 1000), fm.IncNetClassifier(), "tall"),
    "FSM": (fit, fm.FSMClassifier(), "tall", "wide", "many classes"),
    "FSM, predict": (ask("predict", 1000), fm.FSMClassifier(), "tall"),
    "rectangles": (fit, fm.FSMClassifier(membership="rectangular"), "tall", "wide", "many classes"),
    "exact map": (fit, fm.MDS(method="exact"), "medium"),
    "map, p=3": (fit, fm.MDS(p=3), "tall", "wide"),
    "map, transform": (ask("transform", 1000), fm.MDS(), "tall"),
    "committee": (fit, fm.Committee(), "medium"),
    "evaluate a tree": (evaluate, TREE(), "medium"),
    "tune neighbours": (tune, KNN(), "medium"),
    "compare": (compare, fm.Baseline(), "many classes"),
}


def make_table(n_rows, n_columns, n_classes):
    """Classes that overlap, so that models keep growing."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, n_columns))
    signal = np.sin(9 * X[:, :4]).sum(axis=1) + rng.normal(size=n_rows) / n_classes
    return X, signal.argsort().argsort() * n_classes // n_rows


def longest_gap(call, seconds=SECONDS):
    """The most CPU time between two runs of a signal handler, or from the interrupt to the end."""
    times = [time.process_time()]

    def handle(*_):
        times.append(time.process_time())
        if times[-1] - times[0] > seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        with suppress(KeyboardInterrupt):
            call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    return np.diff([*times, time.process_time()]).max()


@grid(
    [f"{job}: {table}" for job, (_, _, *tables) in JOBS.items() for table in tables],
    [Contender("fastmine")],
)
def bench_interrupt(record, case, contender):
    job, table = case.split(": ")
    prepare, model, *_ = JOBS[job]
    n_threads = threading.active_count()
    gap = longest_gap(prepare(clone(model), *make_table(*TABLES[table])))
    assert threading.active_count() == n_threads
    record(case=job, contender=table, seconds=gap)
