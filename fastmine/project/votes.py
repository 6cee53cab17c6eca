"""A committee's weights and estimate from its members' answers on the same folds, with no fit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from fastmine.data.folds import Fold
from fastmine.data.target import Target
from fastmine.evaluation.study import Outcome, Study
from fastmine.models.base import decide
from fastmine.models.committees.pooling import Pool, can_be_predicted
from fastmine.models.common.holdout import Answers
from fastmine.models.common.resampling import weights_of


class Votes(NamedTuple):
    """One member's answers for the test rows, fold after fold."""

    outputs: np.ndarray  # the probabilities of classes, or numbers
    seconds: np.ndarray  # by fold: to fit and to predict

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], target: Target) -> "Votes":
        def output(own: Outcome) -> np.ndarray:
            if own.probabilities is not None:
                return own.probabilities
            if target.classes is None:
                return own.predicted
            return np.eye(len(target.classes))[own.predicted]  # it is certain of its decision

        outputs = np.concatenate([output(each) for each in outcomes])
        return cls(outputs, np.array([each.seconds for each in outcomes]))

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray]) -> "Votes":
        name = "outputs" if "outputs" in arrays else "probabilities"  # as the first format has it
        return cls(arrays[name], arrays["seconds"])


class JointStudy:
    """The members' answers, from which a committee is weighed for each fold and for all rows."""

    def __init__(self, study: Study, folds: list[Fold], members: list[Votes]) -> None:
        self._study, self._folds, self._members = study, folds, members
        self._tested = np.concatenate([fold.test for fold in folds])
        self._counts = np.concatenate([can_be_predicted(fold, study.target) for fold in folds])

    def pool(self, rows: np.ndarray) -> Pool:
        """The weights that the answers for these rows, and for no others, give."""
        places = np.flatnonzero(self._counts & np.isin(self._tested, rows, kind="table"))
        study, rows = self._study, self._tested[places]
        outputs = [member.outputs[places] for member in self._members]
        return Pool.fit(outputs, study.target.take(rows), weights_of(study.data.fit_weights, rows))

    def answers(self, pool: Pool) -> Answers:
        """What a committee with these weights gives for the test rows."""
        kept = (self._members[j].outputs for j in np.flatnonzero(pool.weights))
        return Answers(self._tested, pool.combine(kept))

    def outcomes(self) -> list[Outcome]:
        """Each fold's weights come from its training rows, which forward folds have earlier."""
        outcomes, start = [], 0
        for i, (train, test) in enumerate(self._folds):
            pool, places = self.pool(train), slice(start, start := start + len(test))
            kept = [self._members[j] for j in np.flatnonzero(pool.weights)]
            outcome = self._judge(pool.combine(each.outputs[places] for each in kept), test)
            seconds = (
                sum(each.seconds[i, 0] for each in self._members),
                sum(each.seconds[i, 1] for each in kept),
            )
            outcomes.append(outcome._replace(seconds=seconds, size=(len(kept), "members")))
        return outcomes

    def _judge(self, output: np.ndarray, test: np.ndarray) -> Outcome:
        study, classes = self._study, self._study.target.classes
        if classes is None:
            return study.judge(_NumberReplay(output), test, test, output)
        decisions = decide(output, study.cost_matrix)
        outcome = study.judge(_ClassReplay(classes, decisions, output), test, test, decisions)
        return outcome._replace(probabilities=output)


class _ClassReplay(ClassifierMixin, BaseEstimator):
    """Answers a scorer as the committee would."""

    def __init__(self, classes: np.ndarray, decisions: np.ndarray, shares: np.ndarray) -> None:
        self.classes_, self.decisions, self.shares = classes, decisions, shares

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.decisions]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.shares


class _NumberReplay(RegressorMixin, BaseEstimator):
    """The same for a numeric target."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.numbers = numbers

    def predict(self, X: Any) -> np.ndarray:
        return self.numbers
