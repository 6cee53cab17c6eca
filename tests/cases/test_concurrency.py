"""Batches, threads and forks change no answer."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from fastmine import parallel
from fastmine._core import threads


@pytest.fixture
def table(monkeypatch):
    """Small, but shared among threads as a large one would be."""
    monkeypatch.setattr(threads, "_WORK_PER_THREAD", 1)
    monkeypatch.setattr(parallel, "_SECONDS_WORTH_THREADS", 0)
    X = np.random.default_rng(0).normal(size=(150, 4))
    y = np.digitize(X[:, 0] + X[:, 1], [-1, 1])
    X[::7, 2], X[:, 3] = np.nan, X[:, 3] > 0
    return X, y


def test_threads_and_batches_change_nothing(model, table, answers):
    X, y = table
    model.set_params(categorical_features=[3])
    one, *more = (clone(model).set_params(n_threads=n).fit(X, y) for n in (1, 2, 8))
    expected = np.asarray(answers(one, X))
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda fitted: answers(fitted, X), [more[1], *[more[0]] * 4]):
            assert_array_equal(found, expected)
    for row in (0, 1, 149):
        assert_array_equal(answers(more[0], X[[row]]), expected[[row]])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_finishes_with_the_same_answer(model, table, answers):
    X, y = table
    expected = answers(model.set_params(n_threads=2).fit(X, y), X)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(answers(model.fit(X, y), X), expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0
