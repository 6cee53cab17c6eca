"""A committee's estimate from its members' answers on the same folds, with no further fit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from fastmine.evaluation.splitting import Splitting
from fastmine.evaluation.study import Outcome, Study
from fastmine.models.base import decide
from fastmine.models.committees.voting import VoteCounts


class Votes(NamedTuple):
    """For the test rows, fold after fold."""

    decisions: np.ndarray
    probabilities: np.ndarray
    seconds: np.ndarray  # by fold: to fit and to predict

    @classmethod
    def of(cls, outcomes: Sequence[Any]) -> "Votes | None":
        """None for a model without probabilities, which has no part in a soft vote."""
        if any(each.probabilities is None for each in outcomes):
            return None
        return cls(
            np.concatenate([each.predicted for each in outcomes]),
            np.concatenate([each.probabilities for each in outcomes]),
            np.array([each.seconds for each in outcomes]),
        )


class _Replay(ClassifierMixin, BaseEstimator):
    """Answers a scorer as the committee would."""

    def __init__(self, classes: np.ndarray, decisions: np.ndarray, shares: np.ndarray) -> None:
        self.classes_, self.decisions, self.shares = classes, decisions, shares

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.decisions]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.shares


def joint_outcomes(study: Study, splitting: Splitting, members: list[Votes]) -> list[Outcome]:
    """Of a soft vote."""
    classes = study.target.classes
    assert classes is not None
    shares = VoteCounts.of(each[:2] for each in members).probabilities("soft")
    seconds = np.sum([each.seconds for each in members], axis=0)
    ends = np.cumsum([len(fold.test) for fold in splitting.folds])
    outcomes = []
    for fold, own, times in zip(splitting.folds, np.split(shares, ends[:-1]), seconds, strict=True):
        decisions = decide(own, study.cost_matrix)
        outcome = study.judge(_Replay(classes, decisions, own), fold.test, fold.test, decisions)
        outcomes.append(
            outcome._replace(
                probabilities=own, seconds=tuple(times), size=(len(members), "members")
            )
        )
    return outcomes
