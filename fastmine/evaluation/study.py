"""A labelled table, and what comes of fitting a model to some of its rows and testing on others."""

import pickle
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline

from fastmine.data.folds import Fold
from fastmine.data.labels import Labels, cost_matrix, encode_labels, encode_targets
from fastmine.data.schema import Encoded, learn_schema
from fastmine.data.tables import take_rows
from fastmine.errors import DataError, DataWarning
from fastmine.models.base import Estimator
from fastmine.models.foreign import (
    Prepared,
    answers,
    fit_model,
    is_frozen,
    probabilities_of,
    takes_encoded,
    would_refuse,
)
from fastmine.parallel import Workers


class Trial(NamedTuple):
    model: Any
    fold: Fold
    brief: bool = False  # only the score and the cost are wanted
    weighs: bool = False  # another library's model is to be pickled, for its size


class Outcome(NamedTuple):
    predicted: np.ndarray  # of the test rows: numbers, or indices of classes
    score: float
    cost: float  # by test row; NaN without costs
    probabilities: np.ndarray | None = None
    train_score: float = np.nan
    seconds: tuple[float, float] = (0, 0)  # to fit, and to predict
    size: tuple[int, str] | None = None
    partition: Any = None  # of a model of crisp rules


@dataclass
class Study:
    """Calling it with a `Trial` gives the `Outcome`.

    With a separate test set, a fold's test rows are rows of that, and `target` goes on with them.
    """

    X: Any
    table: Encoded | None  # None for another library's input that is no table
    target: Labels | np.ndarray
    n_rows: int
    costs: Any
    scoring: str
    scorer: Callable[..., float] | None  # None for the default scoring
    X_test: Any
    cost_matrix: np.ndarray | None
    tables: dict[str, Encoded]  # for our models, by their `categorical_features`

    @classmethod
    def of(
        cls, models: list[Any], X: Any, y: Any, costs: Any, scoring: Any, test: Any = None
    ) -> "Study":
        _check_models(models)
        ours = list(filter(takes_encoded, models))
        declared = {repr(each.categorical_features): each.categorical_features for each in ours}
        tables = {key: learn_schema(X, features) for key, features in declared.items()}
        table = next(iter(tables.values())) if tables else _try_encoding(X, learn_schema)
        n_rows = _count_rows(X if table is None else table)
        encode: Any = encode_targets if is_regressor(models[0]) else encode_labels
        target = encode(y, n_rows)
        if test is not None:
            target = _joined(target, encode(test[1], _count_rows(test[0])))
            if table and not ours and (tested := _try_encoding(test[0], table.schema.encode)):
                table = replace(table, holes=table.holes | tested.holes)
        labels = target if isinstance(target, Labels) else None
        if costs is not None and not labels:
            raise ValueError("costs are for classes, but the model predicts numbers")
        default = "accuracy" if labels else "neg_mean_squared_error"
        scorer = None if scoring in (None, default) else get_scorer(scoring)
        name = (scoring or default) if isinstance(scoring, str | None) else "score"
        matrix = cost_matrix(costs, labels.classes) if labels else None
        only_ours = len(ours) == len(models) and not callable(scoring)
        X, X_test = None if only_ours else X, None if test is None else test[0]
        return cls(X, table, target, n_rows, costs, name, scorer, X_test, matrix, tables)

    @property
    def labels(self) -> Labels | None:
        return self.target if isinstance(self.target, Labels) else None

    def workers(self, n_jobs: int | None, verbose: bool) -> Workers:
        n_cells = self.table.values.size if self.X is None and self.table else None
        return Workers(self, n_jobs, n_cells, verbose)

    def fit(self, model: Any, rows: np.ndarray | None = None) -> tuple[Any, Any]:
        """A copy of the model, given the costs if it takes them, and the rows it was fitted to."""
        model, X = clone(model), self._input(model)
        if self.costs is not None:
            decider = model[-1] if isinstance(model, Pipeline) else model
            if "costs" in decider.get_params(deep=False):
                decider.set_params(costs=self.costs)
        X, rows = (X, np.arange(self.n_rows)) if rows is None else (_take(X, rows), rows)
        if isinstance(X, Encoded) and not isinstance(model, Estimator):
            model = Prepared(model)
        y = self.target.take(rows)
        return fit_model(model, X, y), X

    def __call__(self, trial: Trial) -> Outcome:
        (train, test), start = trial.fold, time.perf_counter()
        model, X = self.fit(trial.model, train)
        fitted = time.perf_counter()
        if self.X_test is None:
            X_test = _take(self._input(trial.model), test)
        else:
            X_test = X.schema.encode(self.X_test) if isinstance(X, Encoded) else self.X_test
        predicted, probabilities = self._predict(model, X_test, not trial.brief)
        seconds = fitted - start, time.perf_counter() - fitted
        judged = self.judge(model, X_test, test, predicted)
        if trial.brief:
            return judged
        size = None
        if isinstance(model, Estimator):
            size = model.size()
            if isinstance(X, Encoded):
                X, chosen = model.for_training_score(X)
                train = train[chosen]
        elif trial.weighs:
            size = len(pickle.dumps(model)), "bytes"
        train_score = self._score(model, X, train)
        partition = getattr(model, "partition_", None)
        return Outcome(
            predicted,
            judged.score,
            judged.cost,
            probabilities,
            train_score,
            seconds,
            size,
            partition,
        )

    def judge(self, model: Any, X: Any, rows: np.ndarray, predicted: np.ndarray) -> Outcome:
        cost = np.nan
        if self.labels and self.cost_matrix is not None:
            cost = float(self.cost_matrix[self.labels.codes[rows], predicted].mean())
        return Outcome(predicted, self._score(model, X, rows, predicted), cost)

    def _input(self, model: Any) -> Any:
        if takes_encoded(model):
            return self.tables[repr(model.categorical_features)]
        if self.table and (isinstance(self.X, Encoded) or would_refuse(model, self.table, self.X)):
            return self.table
        return self.X

    def _predict(
        self, model: Any, X: Any, with_probabilities: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        if isinstance(self.target, Labels):
            return answers(model, X, self.target.classes, with_probabilities)
        return np.ravel(model.predict(X)), None

    def _score(
        self, model: Any, X: Any, rows: np.ndarray, predicted: np.ndarray | None = None
    ) -> float:
        truth = self.target.take(rows)
        if isinstance(truth, Labels) and self.scoring == "neg_log_loss":
            probabilities = probabilities_of(model, X, truth.classes)
            if probabilities is not None:  # scikit-learn's scorer needs every class in the rows
                return -log_loss(probabilities, truth.codes)
        if self.scorer:
            if self.scoring == "score" and isinstance(X, Encoded) and X.own_rows is None:
                # The user's own function may look at the rows.
                X = _take(self.X, rows) if rows[0] < self.n_rows else self.X_test
            return float(self.scorer(model, X, truth.given if isinstance(truth, Labels) else truth))
        predicted = self._predict(model, X, False)[0] if predicted is None else predicted
        if isinstance(truth, Labels):
            return int(np.count_nonzero(predicted == truth.codes)) / len(rows)
        return -float(np.mean((predicted - truth) ** 2))


def log_loss(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """With scikit-learn's floor on a probability."""
    true = probabilities[np.arange(len(labels)), labels]
    return float(-np.log(np.maximum(true, np.finfo(float).eps)).mean())


def _check_models(models: list[Any]) -> None:
    for model in models:
        if not hasattr(model, "get_params"):
            raise ValueError(f"expected a scikit-learn estimator; got {model!r}")
        if is_frozen(model):
            raise ValueError(
                "a FrozenEstimator may have seen the test rows, so no estimate with it is "
                "honest: pass the model that it wraps, which is then fitted for each fold"
            )
    if len(models) > 1 and len(set(map(is_regressor, models))) > 1:
        raise ValueError("the models must all be classifiers, or all regressors")


def _take(X: Any, rows: np.ndarray) -> Any:
    return X.take(rows) if isinstance(X, Encoded) else take_rows(X, rows)


def _count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def _joined(first: Any, second: Any) -> Any:
    """The training rows' target and then the test rows', whose labels may be others."""
    if not isinstance(first, Labels):
        return np.concatenate([first, second])
    classes = [each.classes.tolist() for each in (first, second)]
    both = encode_labels(classes[0] + classes[1], sum(map(len, classes)))
    return Labels(both.classes, both.codes[np.r_[first.codes, len(classes[0]) + second.codes]])


def _try_encoding(X: Any, encode: Callable[[Any], Encoded]) -> Encoded | None:
    """Another library's input as a table, if it is one, to look for copies and holes in."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        with suppress(DataError, TypeError):
            return encode(X)
        return None
