"""Ctrl-C ends the work, leaves no thread behind, and does the model no harm."""

import _thread
import itertools
import signal
import sys
import threading
from contextlib import contextmanager, suppress
from inspect import CO_GENERATOR

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

import fastmine as fm
from fastmine import parallel
from fastmine.progress import track


@contextmanager
def interrupt_at(n_calls, function=None):
    """Counts calls of fastmine's functions, and raises at one of them."""
    counter = itertools.count()

    def watch(frame, *_):
        ours = frame.f_globals.get("__name__", "").startswith("fastmine.")
        ours = ours and function in (None, frame.f_code.co_name)
        if ours and not frame.f_code.co_flags & CO_GENERATOR and next(counter) == n_calls:
            raise KeyboardInterrupt

    previous = sys.gettrace()
    sys.settrace(watch)
    try:
        yield counter
    finally:
        sys.settrace(previous)


def test_an_interrupted_fit_leaves_a_whole_model_or_none(model, easy, answers):
    X, y = easy
    model.set_params(n_threads=1).fit(X, y)
    with interrupt_at(None) as counter:
        model.fit(X, y)
    expected, n_calls = answers(model, X), next(counter)
    for share in (0.9, 0.5, 0.1):
        with pytest.raises(KeyboardInterrupt), interrupt_at(int(share * n_calls)):
            model.fit(X, y)
        with suppress(NotFittedError):
            assert_array_equal(answers(model, X), expected)
    model.fit(X, y)
    with pytest.raises(KeyboardInterrupt), interrupt_at(8):
        answers(model, X)
    assert_array_equal(answers(model, X), expected)


@pytest.mark.parametrize("cause", [KeyboardInterrupt, ZeroDivisionError])
def test_endless_tasks_on_threads_end_with_their_caller(monkeypatch, cause):
    monkeypatch.setattr(parallel, "_SECONDS_WORTH_THREADS", -1)
    monkeypatch.setattr(parallel, "usable_threads", lambda: 2)
    both, started = threading.Barrier(2), []

    def job(task):
        started.append(task)
        if task in (1, 2):
            both.wait()
        if task == 1 and cause is KeyboardInterrupt:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        elif task == 1:
            raise cause
        while task:
            pass

    before = set(threading.enumerate())
    with pytest.raises(cause), parallel.Workers(job, -1, 1, False) as workers:
        workers.run(range(9), "")
    # A pool does not wait for a thread that it was still starting when the signal came.
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
    assert set(threading.enumerate()) <= before
    assert set(started) <= {0, 1, 2, 3}


def test_ctrl_c_is_heard_between_items_that_compiled_code_makes_and_takes():
    items = map(_thread.interrupt_main, [signal.SIGINT] * 3)
    with pytest.raises(KeyboardInterrupt):
        list(track(items, "", show=False))
    with pytest.raises(KeyboardInterrupt):  # the rest are still to come
        list(track(items, "", show=False))


@pytest.mark.parametrize(
    "model", [fm.SSVTreeClassifier(simplify=True), fm.WeightedKNNClassifier(), fm.MDS()], ids=str
)
def test_kernels_enter_python_and_pass_its_interrupt_on(model):
    X = np.random.default_rng(0).random((100, 3))
    with interrupt_at(None, "allow_interrupt") as counter:
        model.fit(X, X[:, 0] > 0.5)
    for n_calls in (0, next(counter) - 1):
        with pytest.raises(KeyboardInterrupt), interrupt_at(n_calls, "allow_interrupt"):
            model.fit(X, X[:, 0] > 0.5)
