"""Cross-validation of any scikit-learn estimator."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.metrics import get_scorer

from fastmine._core.threads import single_threaded
from fastmine.data.columns import as_symbols, match
from fastmine.data.folds import Fold, encode_groups, find_copies, make_folds
from fastmine.data.labels import Labels, cost_matrix, encode_labels, encode_targets
from fastmine.data.schema import Encoded, learn_schema, listed
from fastmine.data.tables import take_rows
from fastmine.errors import DataError, DataWarning
from fastmine.evaluation.result import Evaluation
from fastmine.models.base import Estimator
from fastmine.models.parameters import check_count, check_cv, is_count
from fastmine.progress import track

# Worker processes take about this long to start and to import scikit-learn.
_SECONDS_WORTH_WORKERS = 3


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    repeats: int = 1,
    groups: Any = None,
    costs: Any = None,
    scoring: Any = None,
    n_jobs: int | None = -1,
    random_state: Any = 0,
    verbose: bool = False,
) -> Evaluation:
    """Estimate how well `model` does on new rows, by fitting a fresh copy for each fold.

    `cv` is a number of shuffled, stratified folds, a scikit-learn splitter, or a list of (train,
    test) indices. Rows of one of `groups` share a fold; by default, so do copies of a row.
    `scoring` is one of scikit-learn's: by default accuracy, or the negative mean squared error.
    `costs` is `{(true, predicted): cost}`, and goes to a model that takes it. fastmine's models
    run on their own threads; slow folds of others run in `n_jobs` processes.
    """
    check_cv(cv)
    check_count("repeats", repeats)
    if repeats > 1 and not is_count(cv):
        raise ValueError("repeats needs a number of folds: a splitter does its own repeating")
    if costs is not None and "costs" in model.get_params(deep=False):
        model = clone(model).set_params(costs=costs)

    ours = isinstance(model, Estimator)
    table = learn_schema(X, model.categorical_features) if ours else _try_encoding(X)
    n_rows = len(table) if table else X.shape[0] if hasattr(X, "shape") else len(X)
    target = encode_targets(y, n_rows) if is_regressor(model) else encode_labels(y, n_rows)
    labels = target if isinstance(target, Labels) else None
    if costs is not None and not labels:
        raise ValueError("costs are for classes, but the model predicts numbers")
    matrix = cost_matrix(costs, labels.classes) if labels else None
    folds, plan, copies = _plan(cv, repeats, groups, table, X, labels, n_rows, random_state)

    default = "accuracy" if labels else "neg_mean_squared_error"
    scorer = None if scoring in (None, default) else get_scorer(scoring)
    trial = _Trial(model, table if ours else X, target, scorer)
    running = _run(trial, folds, 1 if ours else n_jobs)
    outcomes = list(track(running, "Cross-validating", verbose, len(folds)))

    tested = np.concatenate([fold.test for fold in folds])
    predicted = np.concatenate([outcome.predicted for outcome in outcomes])
    first = np.full(n_rows, -1)
    first[tested[::-1]] = np.arange(len(tested))[::-1]
    predictions = labels.classes[predicted[first]] if labels else predicted[first]
    confusion = cost = None
    if labels is None:
        baseline = -float(np.var(np.take(target, tested)))
    else:
        k = len(labels.classes)
        pairs = labels.codes[tested].astype(np.intp) * k + predicted
        confusion = np.bincount(pairs, minlength=k * k).reshape(k, k)
        baseline = float(confusion.sum(axis=1).max() / len(tested))
        cost = None if matrix is None else float((confusion * matrix).sum() / len(tested))
    return Evaluation(
        scoring=(scoring or default) if isinstance(scoring, str | None) else "score",
        fold_scores=np.array([outcome.score for outcome in outcomes]),
        fold_train_scores=np.array([outcome.train_score for outcome in outcomes]),
        fold_sizes=np.array([len(fold.test) for fold in folds]),
        predictions=predictions if first.min() >= 0 else np.ma.array(predictions, mask=first < 0),
        classes=labels.classes if labels else None,
        confusion=confusion,
        baseline=None if scorer else baseline,
        cost=cost,
        plan=plan,
        n_tested=int(np.count_nonzero(first >= 0) if copies is None else copies.max() + 1),
        test_to_train=len(tested) / sum(len(fold.train) for fold in folds),
    )


class _Outcome(NamedTuple):
    predicted: np.ndarray  # of the test rows: numbers, or indices of classes
    score: float
    train_score: float


@dataclass(frozen=True)
class _Trial:
    """Fits and scores one fold."""

    model: Any
    X: Any
    target: Labels | np.ndarray
    scorer: Callable[..., float] | None

    def __call__(self, fold: Fold) -> _Outcome:
        X = self._rows(fold.train)
        # Our models get every class, so that their probabilities line up across folds.
        y = self.target.take(fold.train) if isinstance(X, Encoded) else self._truth(fold.train)
        model = clone(self.model).fit(X, y)
        predicted, score = self._score(model, self._rows(fold.test), fold.test)
        rows = fold.train
        if isinstance(X, Encoded):
            X, chosen = model.for_training_score(X)
            rows = rows[chosen]
        return _Outcome(predicted, score, self._score(model, X, rows)[1])

    def in_worker(self, fold: Fold) -> _Outcome:
        with single_threaded():
            return self(fold)

    def _rows(self, rows: np.ndarray) -> Any:
        return self.X.take(rows) if isinstance(self.X, Encoded) else take_rows(self.X, rows)

    def _truth(self, rows: np.ndarray) -> np.ndarray:
        target = self.target
        return target.classes[target.codes[rows]] if isinstance(target, Labels) else target[rows]

    def _score(self, model: Any, X: Any, rows: np.ndarray) -> tuple[np.ndarray, float]:
        predicted = np.asarray(model.predict(X)).reshape(len(rows))
        if isinstance(self.target, Labels):
            symbols = as_symbols(predicted)
            found = match(symbols.levels, as_symbols(self.target.classes).levels)
            if None in found or symbols.codes.min() < 0:
                raise DataError("the model predicts values that are not classes of the target")
            predicted = symbols.translate(found, 0, np.intp)
            score = np.mean(predicted == self.target.codes[rows])
        else:
            score = -np.mean((predicted - self.target[rows]) ** 2)
        return predicted, float(self.scorer(model, X, self._truth(rows)) if self.scorer else score)


def _run(trial: _Trial, folds: list[Fold], n_jobs: int | None) -> Iterator[_Outcome]:
    start = time.perf_counter()
    yield trial(folds[0])
    if n_jobs == 1 or (time.perf_counter() - start) * len(folds) < 2 * _SECONDS_WORTH_WORKERS:
        yield from map(trial, folds[1:])
    else:
        parallel = joblib.Parallel(n_jobs, return_as="generator")
        yield from parallel(joblib.delayed(trial.in_worker)(fold) for fold in folds[1:])


def _try_encoding(X: Any) -> Encoded | None:
    """Another library's input as a table, if it is one, to look for copies of rows in."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        with suppress(DataError, TypeError):
            return learn_schema(X)
        return None


def _plan(
    cv: Any,
    repeats: int,
    groups: Any,
    table: Encoded | None,
    X: Any,
    labels: Labels | None,
    n_rows: int,
    random_state: Any,
) -> tuple[list[Fold], str, np.ndarray | None]:
    """The folds, their description, and the sets of identical rows if they were kept together."""
    together, copies = "", None
    if groups is not None:
        groups, together = encode_groups(groups, n_rows), ", each group in one fold"
    elif table and is_count(cv) and (copies := find_copies(table.values)) is not None:
        groups, together = copies, ", identical rows in one fold"
    strata = labels.codes if labels else np.zeros(n_rows, dtype=np.int32)
    values = table.values if table else X
    folds = make_folds(
        cv, values, strata, groups=groups, repeats=repeats, random_state=random_state
    )
    if not folds:
        raise DataError(f"cross-validation needs two {'rows' if groups is None else 'groups'}")
    if not all(len(fold.train) and len(fold.test) for fold in folds):
        raise DataError("a fold has no training rows or no test rows")
    if not is_count(cv):
        for fold in folds:
            if np.isin(fold.test, fold.train, kind="table").any():
                raise DataError("a fold tests on some of its own training rows")
            if together and np.isin(groups[fold.test], groups[fold.train], kind="table").any():
                raise DataError("the splitter parts a group: give a number of folds, or GroupKFold")
        return folds, f"{len(folds)} given folds{together}", None

    n_folds = len(folds) // repeats
    rare = labels.classes[np.bincount(strata) < n_folds].tolist() if labels else []
    if rare and n_folds < n_rows:
        warnings.warn(
            f"class {listed(rare)} has fewer rows than there are folds ({n_folds}), so little can "
            "be learnt or said about it",
            DataWarning,
            stacklevel=3,
        )
    times = f"{repeats} x " if repeats > 1 else ""
    return folds, f"{times}{n_folds}-fold cross-validation{together}", copies
