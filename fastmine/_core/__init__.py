"""Compiled kernels and the thread policy."""

import os
from importlib import import_module

from fastmine._core.common.affinity import unpin


def _load_openmp() -> None:
    """Start libgomp with a wait of a tenth of a millisecond before an idle thread sleeps.

    By default it spins for milliseconds, perhaps on the core of the very thread that it waits for.
    Beside one busy process, that made a tree's fit 160 times slower. It reads the setting once.
    """
    ours = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys()
    if ours:
        os.environ["GOMP_SPINCOUNT"] = "4000"
    unpin()  # another library's runtime may have left this thread one core, and ours would keep it
    import_module("fastmine._core.common.cpu")
    if ours:
        del os.environ["GOMP_SPINCOUNT"]


_load_openmp()
