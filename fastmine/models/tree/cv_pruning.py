"""Grows the pruning paths of the cross-validation folds and of all rows, in parallel."""

from collections.abc import Callable
from functools import partial
from math import gcd
from operator import call
from queue import SimpleQueue
from typing import Any

import numpy as np

from fastmine._core.ssv import Grower
from fastmine._core.table.presort import SortedColumns
from fastmine.data.folds import Fold
from fastmine.models.tree.beam import Beam, BeamOptions
from fastmine.models.tree.pruning import PruningPath
from fastmine.models.tree.training import Training
from fastmine.parallel import on_threads
from fastmine.progress import track
from fastmine.rules.routing import Router

_MIN_CELLS = 20_000
_MAX_CELLS = 2**24  # each tree that is being grown has a copy of the sorted columns

FoldCosts = tuple[np.ndarray, np.ndarray]  # a fold's strengths of splits, and its held-out costs


class PathGrower:
    """Grows several trees at once, since threads that share a tree wait at every large node.

    The number of trees at a time divides both the threads and the trees, which leaves no thread
    idle. `beam` has the options of a beam search, if any.
    """

    def __init__(
        self,
        columns: SortedColumns,
        training: Training,
        folds: list[Fold],
        make_grower: Callable[[Training], Grower],
        method: str | None,
        beam: BeamOptions | None,
    ) -> None:
        self._columns, self._folds, self._method, self._beam = columns, folds, method, beam
        fitting = _MIN_CELLS <= columns.keys.size <= _MAX_CELLS
        self._n_parallel = gcd(training.n_threads, len(folds) + 1) if fitting else 1
        self._training = training._replace(n_threads=training.n_threads // self._n_parallel)
        self._idle: SimpleQueue[tuple[Grower, np.ndarray]] = SimpleQueue()
        for _ in range(self._n_parallel):
            self._idle.put((make_grower(self._training), np.empty(columns.keys.size, np.uint64)))

    def grow(self, verbose: bool) -> tuple[list[FoldCosts], PruningPath]:
        """Return each fold's costs, and the path of all rows. It may reorder the sorted columns."""
        tasks: list[Any] = [
            *(partial(self._validate, fold) for fold in self._folds),
            self._grow_path,
        ]
        results = on_threads(call, tasks, self._n_parallel)
        *fold_costs, path = track(results, "Pruning", verbose, len(tasks))
        return fold_costs, path

    def _validate(self, fold: Fold) -> FoldCosts:
        path = self._grow_path(fold.train)
        return path.strengths, path.held_out_costs(self._training, fold)

    def _grow_path(self, rows: np.ndarray | None = None) -> PruningPath:
        training, columns = self._training, self._columns
        is_last = rows is None and self._n_parallel == 1
        rows = np.arange(len(training.labels)) if rows is None else rows
        grower, buffer = tools = self._idle.get()
        try:
            if self._beam:
                return Beam(grower, columns, training, rows, self._beam).pruning_path(self._method)
            if not is_last:
                columns = columns.subset(training.mask(rows), training.n_threads, buffer)
            return PruningPath(Router(*grower.grow(columns)), self._method, training.objective)
        finally:
            self._idle.put(tools)
