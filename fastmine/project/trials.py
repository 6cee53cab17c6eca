"""A project's work on one model: its estimate on the plan's folds, and its final fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from fastmine.evaluation.estimate import summarise
from fastmine.evaluation.result import Evaluation
from fastmine.evaluation.splitting import Splitting
from fastmine.evaluation.study import Study, Trial
from fastmine.models.committees import Committee
from fastmine.models.foreign import needs_own_table, takes_encoded
from fastmine.project.plan import MEMBERS, Plan, Settings
from fastmine.project.problem import Problem
from fastmine.project.votes import Votes, joint_outcomes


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
        study, folds = self._study(model), self._splitting.folds
        trials = [Trial(model, fold, weighs=not i) for i, fold in enumerate(folds)]
        with study.workers(-1, self.verbose) as workers:
            if self.plan.sampled.all():  # the final fit is as long as a fold, and runs beside them
                *outcomes, final = workers.run([*trials, model], name)
            else:
                outcomes = workers.run(trials, name)
                final = study.fit(model, self.plan.final_rows(name))[0]
        votes = Votes.of(outcomes) if name in MEMBERS and study.labels else None
        return Tried(summarise(study, self._splitting, outcomes), final, votes)

    def join(self, members: dict[str, Any], votes: list[Votes]) -> Tried:
        """The committee, from its members' final models and their answers on the folds."""
        costs, problem = self.settings.cost_mapping, self.problem
        voting = "majority" if costs is None else "soft"
        committee = Committee.of_fitted(
            members, problem.table, problem.y, voting=voting, costs=costs
        )
        study = self._study(committee)
        outcomes = joint_outcomes(study, self._splitting, votes, voting)
        return Tried(summarise(study, self._splitting, outcomes), committee)

    @cached_property
    def _splitting(self) -> Splitting:
        return self.plan.splitting

    def _study(self, model: Any) -> Study:
        problem, settings = self.problem, self.settings
        X = problem.table if takes_encoded(model) and not needs_own_table(model) else problem.frame
        return _Study.of([model], X, problem.y, settings.cost_mapping, settings.scoring)
