"""Fitting boosted trees: a given number of them, or as many as held-out rows bear out."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmine._core import dispatch
from fastmine._core.threads import usable_threads
from fastmine.data.folds import forward_folds, ordering_times, parting_groups
from fastmine.data.preprocessing.cross_fitting import N_FOLDS, CrossFitting
from fastmine.data.schema import Encoded
from fastmine.models.boosting import settings
from fastmine.models.boosting.ensemble import Trees
from fastmine.models.boosting.features import BinnedRows, bin_rows, has_many_levels
from fastmine.models.boosting.objective import Objective
from fastmine.models.boosting.settings import TreeSettings
from fastmine.models.common.holdout import Answers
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
    gains: np.ndarray  # by node

    @classmethod
    def grown(cls, booster: Any, n_trees: int, rate: float) -> "Fitted":
        *trees, gains = booster.grow(n_trees, rate)
        return cls(Trees(*trees), gains)

    @classmethod
    def joined(cls, parts: "list[Fitted]") -> "Fitted":
        trees, gains = zip(*parts, strict=True)
        return cls(Trees.joined(trees), np.concatenate(gains))


class Member(NamedTuple):
    fitted: Fitted
    held_out: Answers  # its first output's scores, before it learnt from those rows


class Step(NamedTuple):
    """Some trees that have the same learning rate."""

    fitted: Fitted
    rate: float

    def refitted(self, booster: Any) -> Fitted:
        """Add the trees to a booster, which gives them new values."""
        (nodes, _, sizes), gains = self.fitted
        return Fitted(Trees(nodes, booster.refit(nodes, sizes, self.rate), sizes), gains)


@dataclass(frozen=True, eq=False)
class Trainer:
    rows: BinnedRows
    objective: Objective
    weights: np.ndarray | None
    signs: np.ndarray  # by feature: its monotonic constraint
    splits: list[Split]  # by member
    n_threads: int | None

    @classmethod
    def of(
        cls,
        table: Encoded,
        objective: Objective,
        weights: np.ndarray | None,
        signs: np.ndarray,
        n_members: int,
        generator: np.random.Generator,
        n_threads: int | None,
    ) -> "Trainer":
        """For so many members that hold rows out, or none. The `signs` are by column."""
        splits, fittings = hold_out(table, weights, n_members, generator)
        max_bins = settings.max_bins(len(table))
        rows = bin_rows(table, objective, weights, fittings, max_bins, n_threads)
        sources = rows.features.sources
        # The month or the weekday of a constrained date would undo its constraint.
        rows.n_bins[(signs[table.schema.sources] != signs)[sources]] = 0
        return cls(rows, objective, weights, signs[sources], splits, n_threads)

    def fit_plain(self, own: TreeSettings, n_trees: int, rate: float, seed: int) -> Fitted:
        booster, _ = self.booster(0, own, None, seed)
        return Fitted.grown(booster, n_trees, rate)

    def fit_members(
        self, members: list[TreeSettings], rate: float | None, seed: int
    ) -> list[Member]:
        """A model for each split."""
        n_threads = usable_threads(self.n_threads, 100 * self.rows.by_row.size)
        side_by_side = n_threads if len(self.rows.by_row) < _ROWS_FOR_OWN_THREADS else 1

        def fit(i: int) -> Member:
            return self._fit_member(i, members[i], rate, seed + 1_000_003 * i)

        return list(on_threads(fit, range(len(members)), side_by_side))

    def answers(self, members: list[Member]) -> Answers:
        """What the members of a regressor predicted for their held-out rows."""
        scores = Answers.joined([member.held_out for member in members])
        return Answers(scores.rows, self.objective.numbers(scores.predictions))

    def _fit_member(self, i: int, own: TreeSettings, rate: float | None, seed: int) -> Member:
        """Find the trees, fit their leaves again to all rows, and grow some more from those."""
        split = self.splits[i]
        if len(split.scored) < _MIN_SCORED_ROWS:
            fitted = self.fit_plain(own, _TREES_UNCHECKED, rate or _RATE_UNCHECKED, seed)
            return Member(fitted, Answers.none())
        steps, scores = self._grow_until_no_gain(i, own, split, rate, seed, [], settings.MAX_TREES)
        if split.late and len(split.late.scored) >= _MIN_SCORED_ROWS:
            # No split so far can tell of a change among the latest rows.
            rate = steps[-1].rate
            n_most = int(settings.LATE_RATE / rate) + settings.STEP
            steps += self._grow_until_no_gain(i, own, split.late, rate, seed, steps, n_most)[0]
        booster, _ = self.booster(i, own, None, seed + len(steps))
        parts = [step.refitted(booster) for step in steps]
        n_more = int(settings.MORE_TREES * settings.STEP * len(steps))
        fitted = Fitted.joined([*parts, Fitted.grown(booster, n_more, steps[-1].rate)])
        return Member(fitted, Answers(split.scored, scores))

    def _grow_until_no_gain(
        self,
        member: int,
        own: TreeSettings,
        split: Split,
        rate: float | None,
        seed: int,
        earlier: list[Step],
        max_trees: int,
    ) -> tuple[list[Step], np.ndarray]:
        """The steps after the `earlier` ones up to the least held-out loss, and its scores."""
        y = self.objective.y[split.scored]
        weights = np.ones(len(y)) if self.weights is None else self.weights[split.scored]
        booster, scores = self.booster(member, own, split.learnt, seed + len(earlier))
        for step in earlier:
            step.refitted(booster)
        steps, best, least_loss = [], 0, np.inf
        nats = settings.MIN_NATS * weights.mean() if self.objective.n_classes else 0
        for n in range(settings.STEP, max_trees + 1, settings.STEP):
            its_rate = rate or settings.learning_rate(len(split.learnt), n)
            steps.append(Step(Fitted.grown(booster, settings.STEP, its_rate), its_rate))
            held_out = scores.take(split.scored, axis=1)
            loss = (self.objective.losses(held_out, y) * weights).sum()
            if not best or least_loss - loss > max(settings.MIN_GAIN * least_loss, nats) * (
                n - best
            ):
                best, least_loss, best_scores = n, loss, held_out[0]
            if n - best >= settings.patience(best):
                break
        return steps[: best // settings.STEP], best_scores

    def booster(
        self, member: int, own: TreeSettings, learnt: np.ndarray | None, seed: int
    ) -> tuple[Any, np.ndarray]:
        """A booster that learns from the masked rows or from all, and the scores that it keeps."""
        rows, objective = self.rows.of_member(member), self.objective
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
