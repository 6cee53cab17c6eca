"""Fitting boosted trees: a given number of them, or as many as held-out rows bear out."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastmine._core import dispatch
from fastmine._core.threads import usable_threads
from fastmine.data.folds import forward_folds, ordering_times, parting_groups
from fastmine.data.preprocessing.cross_fitting import N_FOLDS, CrossFitting
from fastmine.data.schema import Encoded
from fastmine.models.boosting import settings
from fastmine.models.boosting.ensemble import Trees
from fastmine.models.boosting.features import BinnedRows, has_many_levels
from fastmine.models.boosting.objective import Objective
from fastmine.models.boosting.settings import TreeSettings
from fastmine.parallel import on_threads

_MAX_SCORED_ROWS = 20_000
_MIN_SCORED_ROWS = 5
_TREES_UNCHECKED, _RATE_UNCHECKED = 50, 0.1  # where no rows can be held out
_ROWS_FOR_OWN_THREADS = 100_000  # below this, models are fitted side by side instead


class Split(NamedTuple):
    learnt: np.ndarray  # a mask
    scored: np.ndarray  # indices
    late: "Split | None" = None  # where the latest rows are held out: one that learns half of those

    @classmethod
    def of(cls, learnt: np.ndarray, scored: np.ndarray, late: "Split | None" = None) -> "Split":
        return cls(learnt, scored[:: 1 + len(scored) // _MAX_SCORED_ROWS], late)


class Fitted(NamedTuple):
    trees: Trees
    gains: np.ndarray  # by feature


class _Step(NamedTuple):
    """The trees between two looks at the held-out rows."""

    trees: Trees
    gains: np.ndarray
    rate: float

    def refitted(self, booster: Any) -> Trees:
        """Add the trees to a booster, which gives them new values."""
        nodes, _, sizes = self.trees
        return Trees(nodes, booster.refit(nodes, sizes, self.rate), sizes)


@dataclass(frozen=True, eq=False)
class Trainer:
    rows: BinnedRows
    objective: Objective
    weights: np.ndarray | None
    signs: np.ndarray  # by feature: its monotonic constraint
    n_threads: int | None

    def fit_plain(self, own: TreeSettings, n_trees: int, rate: float, seed: int) -> Fitted:
        gains = np.zeros(len(self.signs))
        booster, _ = self._booster(own, None, seed)
        return Fitted(Trees(*booster.grow(n_trees, rate, gains)), gains)

    def fit_stopped(
        self, members: list[TreeSettings], splits: list[Split], rate: float | None, seed: int
    ) -> Fitted:
        """The mean of several models, each of which holds out the rows of its split."""
        n_threads = usable_threads(self.n_threads, 100 * self.rows.by_row.size)
        side_by_side = n_threads if len(self.rows.by_row) < _ROWS_FOR_OWN_THREADS else 1

        def fit(i: int) -> Fitted:
            own = replace(self, rows=self.rows.of_member(i))
            return own._fit_member(members[i], splits[i], rate, seed + 3 * i)

        fits = list(on_threads(fit, range(len(members)), side_by_side))
        trees = Trees.joined(each.trees for each in fits)
        gains = np.sum([each.gains for each in fits], axis=0)
        return Fitted(trees._replace(values=trees.values / len(fits)), gains)

    def _fit_member(self, own: TreeSettings, split: Split, rate: float | None, seed: int) -> Fitted:
        """Find the trees, fit their leaves again to all rows, and grow some more from those."""
        if len(split.scored) < _MIN_SCORED_ROWS:
            return self.fit_plain(own, _TREES_UNCHECKED, rate or _RATE_UNCHECKED, seed)
        steps = self._grow_until_no_gain(own, split, rate, seed, [], settings.MAX_TREES)
        if split.late and len(split.late.scored) >= _MIN_SCORED_ROWS:
            # No split so far can tell of a change among the latest rows.
            last_rate = steps[-1].rate
            n_most = int(settings.LATE_RATE / last_rate) + settings.STEP
            steps += self._grow_until_no_gain(own, split.late, last_rate, seed + 2, steps, n_most)
        booster, _ = self._booster(own, None, seed + 1)
        parts = [step.refitted(booster) for step in steps]
        gains = np.sum([step.gains for step in steps], axis=0)
        n_more = int(settings.MORE_TREES * settings.STEP * len(steps))
        parts.append(Trees(*booster.grow(n_more, steps[-1].rate, gains)))
        return Fitted(Trees.joined(parts), gains)

    def _grow_until_no_gain(
        self,
        own: TreeSettings,
        split: Split,
        rate: float | None,
        seed: int,
        earlier: list[_Step],
        max_trees: int,
    ) -> list[_Step]:
        """The steps that follow the `earlier` ones, up to the least held-out loss."""
        y = self.objective.y[split.scored]
        weights = np.ones(len(y)) if self.weights is None else self.weights[split.scored]
        booster, scores = self._booster(own, split.learnt, seed)
        for step in earlier:
            step.refitted(booster)
        steps, best, least_loss = [], 0, np.inf
        for n in range(settings.STEP, max_trees + 1, settings.STEP):
            its_rate = rate or settings.learning_rate(len(split.learnt), n)
            gains = np.zeros(len(self.signs))
            steps.append(
                _Step(Trees(*booster.grow(settings.STEP, its_rate, gains)), gains, its_rate)
            )
            loss = (self.objective.losses(scores.take(split.scored, axis=1), y) * weights).sum()
            if not best or loss < least_loss * (1 - settings.MIN_GAIN * (n - best)):
                best, least_loss = n, loss
            if n - best >= settings.patience(best):
                break
        return steps[: best // settings.STEP]

    def _booster(
        self, own: TreeSettings, learnt: np.ndarray | None, seed: int
    ) -> tuple[Any, np.ndarray]:
        """A booster that learns from the masked rows or from all, and the scores that it keeps."""
        rows, objective = self.rows, self.objective
        n_rows, n_padded = len(rows.by_row), rows.by_column.shape[1]

        def padded(values: np.ndarray) -> np.ndarray:
            whole = np.zeros(n_padded, np.float32)
            whole[:n_rows] = values
            return whole

        if (
            objective.loss == "absolute"
        ):  # a far leaf has tiny hessians, which a penalty would drown
            own = own._replace(
                l2=1e-9, parent_l2=0, min_rows=max(own.min_rows, min(10, n_rows / 50))
            )
        weights = learnt
        if self.weights is not None:  # the kernel's sums need weights of about 1
            mean = self.weights.mean()
            weights = self.weights / mean * (1 if learnt is None else learnt)
            own = own._replace(l2=own.l2 / mean, parent_l2=own.parent_l2 / mean)
        scores = objective.origins[:, None].astype(np.float32).repeat(n_padded, axis=1)
        booster = dispatch.booster.Booster(
            rows,
            self.signs,
            padded(objective.y),
            None if weights is None else padded(weights),
            scores,
            objective,
            own,
            seed,
            usable_threads(self.n_threads, rows.by_row.size / 2),
        )
        return booster, scores


def hold_out(
    table: Encoded, weights: np.ndarray | None, n_splits: int, generator: np.random.Generator
) -> tuple[list[Split], list[CrossFitting]]:
    """A fifth of the rows for each model, or the latest fifth if the rows have times.

    Each model also gets a cross-fitting of its own, in which its held-out targets enter no score.
    Trees would otherwise read those targets back from other rows' scores, and never stop. With no
    split to stop them, the cross-fitting is ordered.
    """
    if not n_splits and not has_many_levels(table):
        return [], []
    fitting = CrossFitting.of(table, np.ones(len(table)) if weights is None else weights, None)
    if not n_splits:
        return [], [fitting.ordered()]
    masks = [(fitting.folds - 2 * i) % N_FOLDS < 2 for i in range(n_splits)]
    splits = [Split.of(~mask, np.flatnonzero(mask & ~mask.all())) for mask in masks]
    if (times := ordering_times(table)) is not None:
        for train, test in forward_folds(times, np.array([0.8]), parting_groups(table), generator):
            learnt = np.bincount(train, minlength=len(table)) > 0
            halves = (~learnt & (fitting.folds % 2 == i % 2) for i in range(n_splits))
            lates = [Split.of(~half, np.flatnonzero(half)) for half in halves]
            splits = [Split.of(learnt, test, late) for late in lates]
    return splits, [fitting._replace(validation=~split.learnt) for split in splits]
