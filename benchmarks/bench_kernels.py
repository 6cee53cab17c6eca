"""Kernels alone, to optimise against with `make bench-save` and `make bench-compare`."""

import numpy as np
import pytest

from benchmarks import cases
from fastmine._core.ssv import Grower
from fastmine._core.table.presort import SortedColumns
from fastmine._core.threads import usable_threads
from fastmine._core.tree.nodes import find_leaves

TALL = cases.synthetic("tall", 200_000)


@pytest.mark.parametrize("case", ["sort", "grow auto", "grow ssv", "grow gini", "descend"])
def bench_tree_kernels(measure, case):
    X, y, _, _ = cases.load(TALL)
    y, n_threads, everything = y.astype(np.int32), usable_threads(), np.ones(len(y), bool)
    columns = SortedColumns.sort(X, y, 2, n_threads)
    step, _, criterion = case.partition(" ")
    symbolic = np.zeros(X.shape[1], bool)
    grower = Grower(columns, symbolic, criterion=criterion or "auto", n_threads=n_threads)
    tree = grower.grow(columns.subset(everything, n_threads))
    calls = {
        "sort": lambda: SortedColumns.sort(X, y, 2, n_threads),
        "grow": lambda: grower.grow(columns.subset(everything, n_threads)),
        "descend": lambda: find_leaves(*tree, X, n_threads),
    }
    measure(calls[step])
