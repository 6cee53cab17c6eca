import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_limits

from fastmine._core import machine
from fastmine._core.threads import single_threaded, usable_threads

pytestmark = pytest.mark.skipif(not machine.OPENMP, reason="a serial build")


def run(program, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=120)


def test_limits_are_obeyed():
    assert usable_threads(8) == 8
    assert usable_threads(8, work=100) == 1
    with threadpool_limits(1, "openmp"):
        assert usable_threads() == 1
    with single_threaded():
        assert usable_threads(8) == 1
    program = "from fastmine._core.threads import usable_threads; print(usable_threads())"
    assert run(program, OMP_NUM_THREADS="1") == "1\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_child_finishes_with_the_same_answer():
    program = """
import multiprocessing, numpy as np, fastmine as fm
X = np.random.default_rng(0).normal(size=(5000, 8))
def rules():
    return str(fm.SSVTreeClassifier(n_threads=2).fit(X, X[:, 0] > X[:, 1]).rules_)
first = rules()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(rules) == first)
"""
    assert run(program) == "True\n"
