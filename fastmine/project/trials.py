"""A project's work on one model: its estimate on the plan's folds, and its final fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.folds import Fold, as_generator
from fastmine.data.weights import weigh_rows
from fastmine.evaluation.dataset import Dataset
from fastmine.evaluation.estimate import summarise
from fastmine.evaluation.result import Evaluation
from fastmine.evaluation.study import Study, Trial, trials_of
from fastmine.evaluation.unordered_dates import check_unordered_dates
from fastmine.models import registry
from fastmine.models.committees.named import NamedCommittee
from fastmine.models.common.sklearn_adapter import takes_encoded
from fastmine.models.registry import Role
from fastmine.project.plan import Plan, Settings
from fastmine.project.problem import Problem
from fastmine.project.votes import JointStudy, Votes


class Tried(NamedTuple):
    evaluation: Evaluation
    model: Any  # the final one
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
    verbose: bool = False

    def run(self, name: str, model: Any) -> Tried:
        splitting, whole = self.plan.splitting, self._study(model, self.problem.data)
        study, folds = whole, splitting.folds
        if self._reweighted and takes_encoded(model):
            study = self._study(model, self._reweighted)
        elif self._reweighted:
            folds = [Fold(train[self._even_sample[train]], test) for train, test in folds]
        trials = trials_of(model, folds)
        with study.workers(-1, self.verbose) as workers:
            if self.plan.sampled.all():  # the final fit is as long as a fold, and runs beside them
                *outcomes, final = workers.run([*trials, model], name)
            else:
                outcomes, rows = workers.run(trials, name), self.plan.final_rows(name)
                final = (whole if rows is None else study).fit(model, rows)[0]
        votes = Votes.of(outcomes, study.target) if name in registry.names(Role.MEMBER) else None
        return Tried(summarise(study, splitting, outcomes), final, votes)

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
        return Tried(summarise(study, splitting, joint.outcomes()), final)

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

    def _study(self, model: Any, data: Dataset) -> Study:
        return _Study.of([model], data, self.settings.cost_mapping, self.settings.scoring)
