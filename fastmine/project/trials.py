"""A project's work on one model: its estimate on the plan's folds, and its final fit."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.folds import Fold, as_generator, rows_together
from fastmine.data.weights import weigh_rows
from fastmine.evaluation.dataset import Dataset
from fastmine.evaluation.estimate import summarise
from fastmine.evaluation.importance import Importances, measure
from fastmine.evaluation.result import Evaluation
from fastmine.evaluation.study import Outcome, Study, Trial, trials_of
from fastmine.evaluation.unordered_dates import check_unordered_dates
from fastmine.models import registry
from fastmine.models.committees.named import NamedCommittee
from fastmine.models.common.sklearn_adapter import takes_encoded
from fastmine.models.registry import Role
from fastmine.project.insights.held_out import HeldOut
from fastmine.project.plan import Plan, Settings
from fastmine.project.problem import Problem
from fastmine.project.votes import JointStudy, Votes

_N_PARTS, _N_PERIODS = 30, 10  # of all folds together
_MIN_PART = 6  # rows or groups
_IMPORTANCE_SHARE = 0.4  # of the folds


class Tried(NamedTuple):
    evaluation: Evaluation
    model: Any  # the final one
    held_out: HeldOut
    votes: Votes | None = None  # of a member of the committee


class _Study(Study):
    """Also takes a bare model for a task, and fits it to all rows."""

    def __call__(self, task: Any) -> Any:
        return super().__call__(task) if isinstance(task, Trial) else self.fit(task)[0]


@dataclass
class Trials:
    problem: Problem
    plan: Plan
    settings: Settings
    ranked_by: str
    verbose: bool = False

    def run(self, name: str, model: Any) -> Tried:
        whole = self._study(model, self.problem.data)
        study, folds = self._on_folds(model, whole)
        trials = trials_of(model, folds)
        with study.workers(-1, self.verbose) as workers:
            if self.plan.sampled.all():  # the final fit is as long as a fold, and runs beside them
                *outcomes, final = workers.run([*trials, model], name)
            else:
                outcomes, rows = workers.run(trials, name), self.plan.final_rows(name)
                final = (whole if rows is None else study).fit(model, rows)[0]
        votes = Votes.of(outcomes, study.target) if name in registry.names(Role.MEMBER) else None
        return self._tried(study, outcomes, final)._replace(votes=votes)

    def join(self, committee: NamedCommittee, members: dict[str, Any], votes: list[Votes]) -> Tried:
        """A committee of this kind, from its members' final models and their answers."""
        problem, splitting = self.problem, self.plan.splitting
        study = self._study(committee, self._reweighted or problem.data)
        joint = JointStudy(study, splitting.folds, votes)
        own = {"costs": study.costs} if study.costs else {}
        pool = joint.pool(np.flatnonzero(self.plan.sampled))
        answers, weights = joint.answers(pool), study.data.fit_weights
        final = committee.of_fitted(
            members, problem.table, problem.y, pool, answers, weights, **own
        )
        return self._tried(study, joint.outcomes(), final)

    def importances(self, model: Any, together: list[list[int]]) -> Importances:
        """Those of a model that is fitted without the test rows of the last few folds."""
        study, folds = self._on_folds(model, self._study(model, self.problem.data))
        last = folds[-max(round(_IMPORTANCE_SHARE * len(folds)), 1) :]
        train = reduce(np.intersect1d, (fold.train for fold in last))
        test = reduce(np.union1d, (fold.test for fold in last))
        if 2 * len(train) < len(folds[-1].train):
            train, test = folds[-1]
        rows = self.problem.table.take(test), study.target.take(test), study.weights_of(test)
        return measure(study.fit(model, train)[0], *rows, self.settings.seed, together=together)

    def check_unordered_dates(self, model: Any, evaluation: Evaluation) -> str | None:
        return check_unordered_dates(self._study(model, self.problem.data), model, evaluation)

    @cached_property
    def _reweighted(self) -> Dataset | None:
        """The rows with weights that restore the classes' shares, if the sample changed them."""
        data, factors = self.problem.data, self.plan.sample_weights(self.problem.y)
        if factors is None:
            return None
        factors = factors if data.fit_weights is None else factors * data.fit_weights
        # With a mean of 1 in the sample, they are relative weights and no counts.
        rows, fit_weights = np.flatnonzero(self.plan.sampled), np.ones(len(data))
        relative = factors[rows] / factors[rows].mean()
        _, settled = weigh_rows(self.problem.table.take(rows), data.target.take(rows), relative)
        fit_weights[rows] = 1 if settled is None else settled
        return replace(data, fit_weights=fit_weights)

    @cached_property
    def _even_sample(self) -> np.ndarray:
        """A mask that thins the sample to the classes' shares, for models that get no weights."""
        factors = self.plan.sample_weights(self.problem.y)
        assert factors is not None
        # Not by the sample's own draws, which would keep the same rows again.
        draws = as_generator([self.settings.seed, 1]).random(len(factors))
        return draws < factors / factors.max()

    def _tried(self, study: Study, outcomes: list[Outcome], final: Any) -> Tried:
        splitting, merits = self.plan.splitting, None
        held_out = HeldOut.of(study, splitting.folds, outcomes)
        is_ranked = self.ranked_by != "log_loss" or held_out.probabilities is not None
        if self.ranked_by != "score" and is_ranked and self._parts is not None:
            _, losses = held_out.losses(self.ranked_by)
            weights = np.ones(len(losses)) if held_out.weights is None else held_out.weights
            means = np.bincount(self._parts, weights * losses) / np.bincount(self._parts, weights)
            merits = -means.reshape(len(splitting.folds), -1)
        evaluation = replace(summarise(study, splitting, outcomes), part_merits=merits)
        return Tried(evaluation, final, held_out)

    @cached_property
    def _parts(self) -> np.ndarray | None:
        """By test row, fold after fold: its part. None if the folds are enough, or too small.

        Parts are not stratified, since the classes' shares among new rows are uncertain too.
        """
        folds, *_, forward = self.plan.splitting
        if isinstance(self.settings.folds, str):  # the user's own may share their test rows
            return None
        together, time = rows_together(self.problem.table), self.problem.data.time
        units = [test if together is None or forward else together[test] for _, test in folds]
        codes = [np.unique(each, return_inverse=True)[1] for each in units]
        wanted = -(-(_N_PERIODS if forward else _N_PARTS) // len(folds))
        if (n_parts := min(wanted, *((each.max() + 1) // _MIN_PART for each in codes))) < 2:
            return None
        generator, parts = as_generator(self.settings.seed), []
        for i, (own, (_, test)) in enumerate(zip(codes, folds, strict=True)):
            ranks = generator.permutation(own.max() + 1)
            if forward and time:  # a part is a period
                ranks = np.argsort(np.lexsort((ranks, time.values[test])))
            parts.append(i * n_parts + ranks[own] * n_parts // len(ranks))
        return np.concatenate(parts)

    def _on_folds(self, model: Any, whole: Study) -> tuple[Study, list[Fold]]:
        """The study and the folds by which a model learns the classes in their true shares."""
        folds = self.plan.splitting.folds
        if self._reweighted and takes_encoded(model):
            return self._study(model, self._reweighted), folds
        if self._reweighted:
            folds = [Fold(train[self._even_sample[train]], test) for train, test in folds]
        return whole, folds

    def _study(self, model: Any, data: Dataset) -> Study:
        return _Study.of([model], data, self.settings.cost_mapping, self.settings.scoring)
