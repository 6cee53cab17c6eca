import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_limits

from fastmine._core.common import cpu
from fastmine._core.threads import single_threaded, usable_threads

pytestmark = pytest.mark.skipif(not cpu.OPENMP, reason="a serial build")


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


def test_the_short_spin_leaves_the_environment_as_it_was():
    program = "import os, fastmine._core; print(os.environ.get('GOMP_SPINCOUNT'))"
    assert (run(program), run(program, GOMP_SPINCOUNT="7")) == ("None\n", "7\n")
