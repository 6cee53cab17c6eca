"""Growing the trees of the pruning folds and of all rows, a few at a time."""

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
from fastmine.models.tree.beam import Beam
from fastmine.models.tree.pruning import Ladder
from fastmine.models.tree.training import Training
from fastmine.parallel import on_threads
from fastmine.progress import track
from fastmine.rules.routing import Router

_MIN_CELLS = 20_000
_MAX_CELLS = 2**24  # each team has a copy of the sorted columns

Trial = tuple[np.ndarray, np.ndarray]  # a fold's strengths of splits, and its held-out costs


class Teams:
    """Threads that share one tree wait for each other at every large node, so they split up.

    The number of teams divides both the threads and the trees, which leaves no thread idle.
    `beam` is the width and the most leaves of a beam search, if any.
    """

    def __init__(
        self,
        columns: SortedColumns,
        training: Training,
        folds: list[Fold],
        make_grower: Callable[[Training], Grower],
        method: str | None,
        beam: tuple[int, int] | None,
    ) -> None:
        self._columns, self._folds, self._method, self._beam = columns, folds, method, beam
        fitting = _MIN_CELLS <= columns.words.size <= _MAX_CELLS
        self._n_teams = gcd(training.n_threads, len(folds) + 1) if fitting else 1
        self._training = training._replace(n_threads=training.n_threads // self._n_teams)
        self._idle: SimpleQueue[tuple[Grower, np.ndarray]] = SimpleQueue()
        for _ in range(self._n_teams):
            self._idle.put((make_grower(self._training), np.empty(columns.words.size, np.uint64)))

    def grow(self, verbose: bool) -> tuple[list[Trial], Ladder]:
        """The folds' trials, and the ladder of all rows. It may use the columns up."""
        tasks: list[Any] = [*(partial(self._try, fold) for fold in self._folds), self._climb]
        results = on_threads(call, tasks, self._n_teams)
        *trials, ladder = track(results, "Pruning", verbose, len(tasks))
        return trials, ladder

    def _try(self, fold: Fold) -> Trial:
        ladder = self._climb(fold.train)
        return ladder.strengths, ladder.held_out_costs(self._training, fold.test)

    def _climb(self, rows: np.ndarray | None = None) -> Ladder:
        training, columns = self._training, self._columns
        is_last = rows is None and self._n_teams == 1
        rows = np.arange(len(training.labels)) if rows is None else rows
        grower, buffer = tools = self._idle.get()
        try:
            if self._beam:
                return Beam(grower, columns, training, rows, *self._beam).ladder(self._method)
            if not is_last:
                columns = columns.subset(training.mask(rows), training.n_threads, buffer)
            return Ladder(Router(*grower.grow(columns)), self._method)
        finally:
            self._idle.put(tools)
