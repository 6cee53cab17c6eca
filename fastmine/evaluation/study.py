"""A labelled table, and what comes of fitting a model to some of its rows and testing on others."""

import pickle
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fastmine.data.columns import match
from fastmine.data.folds import Fold
from fastmine.data.labels import concatenate_targets, cost_matrix
from fastmine.data.metrics import log_loss, mean
from fastmine.data.schema import Encoded, learn_schema
from fastmine.data.tables import as_array, as_table
from fastmine.data.target import Target
from fastmine.errors import DataError, DataWarning
from fastmine.evaluation.dataset import Dataset, count_rows, take
from fastmine.models.base import Estimator
from fastmine.models.common.parameters import is_auto, is_count
from fastmine.models.common.sklearn_adapter import (
    Prepared,
    answers,
    fit_model,
    is_frozen,
    parts_of,
    probabilities_of,
    takes_encoded,
    task_of,
    would_refuse,
)
from fastmine.parallel import Workers


class Trial(NamedTuple):
    """One model to fit and test on one fold."""

    model: Any
    fold: Fold
    brief: bool = False  # only the score and the cost are wanted
    measures_size: bool = False  # whether to pickle another library's model for its size


def trials_of(model: Any, folds: list[Fold]) -> list[Trial]:
    """A trial for each fold. Pickling is slow, so only the first measures a size that way."""
    return [Trial(model, fold, measures_size=i == 0) for i, fold in enumerate(folds)]


class Outcome(NamedTuple):
    """What a trial measured."""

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
    """The rows and the scoring of an evaluation. Calling it with a `Trial` gives the `Outcome`.

    The rows of a separate test set are numbered after the training rows, and `target` holds both.
    """

    data: Dataset  # whose `X` is None if no model needs it
    test: Dataset | None
    target: Target
    costs: Any
    scoring: str
    scorer: Callable[..., float] | None  # None for the default scoring
    cost_matrix: np.ndarray | None
    tables: dict[str, Encoded]  # for our models, by their `categorical_features`

    @classmethod
    def of(
        cls, models: list[Any], data: Dataset, costs: Any, scoring: Any, test: Dataset | None = None
    ) -> "Study":
        """Check the models, the costs and the scoring, and encode the table as the models need."""
        _check_models(models)
        ours, tables = list(filter(takes_encoded, models)), {}
        for features in (each.categorical_features for each in ours):
            if data.table and repr(features) == repr(data.categorical_features):
                tables[repr(features)] = data.table
            elif repr(features) not in tables:
                tables[repr(features)] = data.annotated(_learn(data.X, features, data.missing))
        target = data.target if test is None else concatenate_targets(data.target, test.target)
        table = data.table
        if test and table and not ours and (tested := _try_encoding(test.X, table.schema.encode)):
            data = replace(
                data, table=replace(table, has_missing=table.has_missing | tested.has_missing)
            )
        matrix, default = cost_matrix(costs, target.classes), target.default_scoring
        scorer = None if scoring in (None, default) else get_scorer(scoring)
        name = (scoring or default) if isinstance(scoring, str | None) else "score"
        # Workers get a copy of the study, so it holds no more than they need.
        only_ours = len(ours) == len(models) and not callable(scoring)
        data = replace(data, X=None if only_ours else data.X, raw_table=None)
        return cls(data, test, target, costs, name, scorer, matrix, tables)

    @property
    def n_rows(self) -> int:
        return len(self.data)

    def weights_of(self, tested: np.ndarray) -> np.ndarray | None:
        """The weights of some test rows, or None if there are none."""
        weights = (self.test or self.data).weights
        return None if weights is None else weights[tested - self.n_rows * bool(self.test)]

    def weight_of(self, tested: np.ndarray) -> float:
        weights = self.weights_of(tested)
        return len(tested) if weights is None else float(weights.sum())

    def workers(self, n_jobs: int | None, verbose: bool) -> Workers:
        table = self.data.table
        n_cells = table.values.size if self.data.X is None and table else None
        return Workers(self, n_jobs, n_cells, verbose)

    def fit(self, model: Any, rows: np.ndarray | None = None) -> tuple[Any, Any]:
        """A copy of the model, given the costs if it takes them, and the rows it was fitted to."""
        X = self._input(model, rows, rows)
        is_fold, rows = rows is not None, np.arange(self.n_rows) if rows is None else rows
        y, weights = self.target.take(rows), self._fit_weights(model, rows)
        is_foreign = not isinstance(model, Estimator)
        if is_fold and is_foreign and y.classes is not None and not np.ptp(y.values):
            # The earliest rows may be of one class, which many of other libraries' models refuse.
            sizes = np.bincount(y.values, minlength=len(y.classes))
            return DummyClassifier().fit(sizes[:, None], y.classes, sizes), X
        model = clone(model)
        if self.costs is not None:
            decider = model[-1] if isinstance(model, Pipeline) else model
            if "costs" in decider.get_params(deep=False):
                decider.set_params(costs=self.costs)
        if not isinstance(X, Encoded):
            return fit_model(model, X, y, weights, self.data.grouping(rows)), X
        return fit_model(Prepared(model) if is_foreign else model, X, y, weights), X

    def __call__(self, trial: Trial) -> Outcome:
        (train, test), start = trial.fold, time.perf_counter()
        model, X = self.fit(trial.model, train)
        fitted = time.perf_counter()
        if self.test is None:
            X_test = self._input(trial.model, test, train)
        elif isinstance(X, Encoded):
            X_test = X.schema.encode(self.test.X)
        else:
            X_test = self._columns_for(trial.model, self.test.X, train)
        predicted, probabilities = answers(model, X_test, self.target.classes, not trial.brief)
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
        elif trial.measures_size:
            with suppress(pickle.PicklingError, AttributeError, TypeError):  # as for a lambda
                size = len(pickle.dumps(model)), "bytes"
        weights = self.data.fit_weights
        train_score = self._score(model, X, train, None if weights is None else weights[train])
        return judged._replace(
            probabilities=probabilities,
            train_score=train_score,
            seconds=seconds,
            size=size,
            partition=getattr(model, "partition_", None),
        )

    def judge(self, model: Any, X: Any, rows: np.ndarray, predicted: np.ndarray) -> Outcome:
        """The score and the cost of the predictions for some test rows."""
        cost, weights = np.nan, self.weights_of(rows)
        if self.cost_matrix is not None:
            cost = mean(self.cost_matrix[self.target.values[rows], predicted], weights)
        return Outcome(predicted, self._score(model, X, rows, weights, predicted), cost)

    def _input(self, model: Any, rows: np.ndarray | None, train: np.ndarray | None) -> Any:
        """Some rows, or all, as the model reads them once it has learnt from `train`."""
        X, table = self.data.X, self.data.table
        if takes_encoded(model):
            X = self.tables[repr(model.categorical_features)]
        elif table and (isinstance(X, Encoded) or would_refuse(model, table, X)):
            X = X if _is_pairwise(model) else table
        X = X if rows is None else take(X, rows)
        return X if isinstance(X, Encoded) else self._columns_for(model, X, train)

    def _columns_for(self, model: Any, X: Any, train: np.ndarray | None) -> Any:
        """Of a precomputed kernel or distance matrix, keep the columns of the training rows."""
        if not _is_pairwise(model):
            return X
        X, source = X.tocsr() if hasattr(X, "nnz") else as_array(X), self.data.source
        if X.ndim != 2 or X.shape[1] != self.data.n_given:
            raise DataError(
                f"{type(model).__name__} takes a precomputed matrix with a column for each of the "
                f"{self.data.n_given:,} training rows, but X has the shape {X.shape}"
            )
        columns = np.arange(self.n_rows) if train is None else train
        return X[:, columns if source is None else source[columns]]

    def _fit_weights(self, model: Any, rows: np.ndarray) -> np.ndarray | None:
        """Another library's model gets the user's own weights, as it would from the user."""
        given, weights = self.data.weights, self.data.fit_weights
        if given is not None and weights is not None:
            weights = weights if any(isinstance(p, Estimator) for p in parts_of(model)) else given
        return None if weights is None else weights[rows]

    def _score(
        self,
        model: Any,
        X: Any,
        rows: np.ndarray,
        weights: np.ndarray | None,
        predicted: np.ndarray | None = None,
    ) -> float:
        truth = self.target.take(rows)
        if self.scoring == "neg_log_loss":
            probabilities = probabilities_of(model, X, truth.classes)
            if probabilities is not None:  # scikit-learn's scorer needs every class in the rows
                return -log_loss(probabilities, truth.values, weights)
        if self.scorer:
            if self.scoring == "score" and isinstance(X, Encoded) and X.own_rows is None:
                # The user's own function may look at the rows.
                X = self.test.X if self.test and rows[0] >= self.n_rows else take(self.data.X, rows)
            weighted = {} if weights is None else {"sample_weight": weights}
            try:
                return float(self.scorer(model, X, truth.given, **weighted))
            except TypeError as error:
                if weights is None or "sample_weight" not in str(error):
                    raise
                raise ValueError(
                    f"with weights, scoring must take sample_weight: {error}"
                ) from None
        if predicted is None:
            predicted, _ = answers(model, X, truth.classes, with_probabilities=False)
        return truth.score(predicted, weights)


def dataset_for(
    models: list[Any], X: Any, y: Any, cv: Any, groups: Any, time: Any, sample_weight: Any
) -> Dataset:
    """The arguments of `evaluate` as a dataset. With given folds, no time is looked for."""
    _check_models(models)
    encode: Callable[[Any], Encoded | None] = partial(_try_encoding, encode=_learn)
    declared = [each.categorical_features for each in models if takes_encoded(each)]
    features = "auto" if not declared or any(map(is_auto, declared)) else declared[0]
    if declared:
        encode = partial(_learn, categorical_features=features)
    task = task_of(models[0])
    time = False if time is None and not is_count(cv) else time
    data = Dataset.of(X, y, task, encode, groups=groups, time=time, sample_weight=sample_weight)
    return replace(data, categorical_features=features)


def separate_set(data: Dataset, X: Any, y: Any, weight: Any, missing: Any = ()) -> Dataset:
    """Rows to test on. They are weighted if they have the column that `weight` names."""
    if not count_rows(X):
        raise DataError("the test set has no rows")
    if not isinstance(weight, str) or match([weight], as_table(X).names or ()) == [None]:
        weight = None
    task = data.target.task
    encode = partial(_try_encoding, encode=_learn) if weight else lambda _: None
    test = Dataset.of(X, y, task, encode, time=False, sample_weight=weight, missing=missing)
    _warn_unless_later(data, test)
    return test


def _warn_unless_later(data: Dataset, test: Dataset) -> None:
    """Where the user has named the column of the time, and has also chosen the test rows."""
    time, schema = data.time, data.raw_table and data.raw_table.schema
    if not time or time.is_guess or not schema or time.name not in schema.input_names:
        return
    with suppress(DataError):  # the test set need not have the column
        times = schema.only([time.name]).encode(test.X).values[:, schema.names.index(time.name)]
        if n_early := np.count_nonzero(times <= np.nanmax(time.values)):
            warnings.warn(
                f"{n_early:,} of the {len(times):,} test rows are not later by {time.title} than "
                "all training rows, so the score may be better than on later rows",
                DataWarning,
                stacklevel=4,
            )


def _learn(X: Any, categorical_features: Any = "auto", missing: Any = ()) -> Encoded:
    return learn_schema(X, categorical_features, as_typed=True, missing=missing)


def _is_pairwise(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise


def _check_models(models: list[Any]) -> None:
    for model in models:
        if not hasattr(model, "get_params"):
            raise ValueError(f"expected a scikit-learn estimator; got {model!r}")
        if is_frozen(model):
            raise ValueError(
                "a FrozenEstimator may have seen the test rows, so no estimate with it is "
                "honest: pass the model that it wraps, which is then fitted for each fold"
            )
    if len(models) > 1 and len(set(map(task_of, models))) > 1:
        raise ValueError("the models must all be classifiers, or all regressors")


def _try_encoding(X: Any, encode: Callable[[Any], Encoded]) -> Encoded | None:
    """Encode another library's input if it is a table, to find its copies and missing values."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        with suppress(DataError, TypeError):
            return encode(X)
        return None
