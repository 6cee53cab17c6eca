"""Cross-validation of any scikit-learn estimator."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from fastmine.data.folds import Fold
from fastmine.errors import DataError
from fastmine.evaluation.result import Evaluation
from fastmine.evaluation.splitting import Splitter, Splitting
from fastmine.evaluation.study import Outcome, Study, Trial, log_loss


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    repeats: int = 1,
    groups: Any = None,
    test: tuple[Any, Any] | None = None,
    costs: Any = None,
    scoring: Any = None,
    n_jobs: int | None = -1,
    random_state: Any = 0,
    verbose: bool = False,
) -> Evaluation:
    """Estimate how well `model` does on new rows, by fitting a fresh copy for each fold.

    `cv` is a number of shuffled, stratified folds, "loo" for leave-one-out, a scikit-learn
    splitter, or a list of (train, test) indices. Rows of one of `groups` share a fold; by default,
    so do copies of a row. `test=(X_test, y_test)` takes the place of folds.

    `scoring` is one of scikit-learn's: by default accuracy, or the negative mean squared error.
    `costs` is `{(true, predicted): cost}`, and goes to a model that takes it. At most `n_jobs`
    folds run at once, through joblib.
    """
    if test is not None and (not isinstance(test, tuple | list) or len(test) != 2):
        raise ValueError("test must be a pair: (X_test, y_test)")
    if test is not None and (groups is not None or repeats != 1):
        raise ValueError("test takes the place of folds, so groups and repeats have no meaning")
    study = Study.of([model], X, y, costs, scoring, test)
    if test is None:
        splitting = Splitter(study, cv, repeats, groups).split(random_state)
    else:
        rows = np.arange(len(study.labels.codes if study.labels else study.target))
        if len(rows) == study.n_rows:
            raise DataError("the test set has no rows")
        fold = Fold(rows[: study.n_rows], rows[study.n_rows :])
        splitting = Splitting([fold], f"a separate set of {len(fold.test):,} rows")
    with study.workers(n_jobs, verbose) as workers:
        outcomes = workers.run([Trial(model, fold) for fold in splitting.folds], "Cross-validating")
    return summarise(study, splitting, outcomes)


def summarise(study: Study, splitting: Splitting, outcomes: Sequence[Outcome]) -> Evaluation:
    folds, labels = splitting.folds, study.labels
    tested = np.concatenate([fold.test for fold in folds])
    predicted = np.concatenate([outcome.predicted for outcome in outcomes])
    first = np.arange(len(tested))
    if study.X_test is None:
        first = np.full(study.n_rows, -1)
        first[tested[::-1]] = np.arange(len(tested))[::-1]
    predictions = labels.classes[predicted[first]] if labels else predicted[first]

    confusion = probabilities = loss = None
    if labels is None:
        baseline = -float(np.var(np.take(study.target, tested)))
    else:
        k, truth = len(labels.classes), labels.codes[tested].astype(np.intp)
        confusion = np.bincount(truth * k + predicted, minlength=k * k).reshape(k, k)
        baseline = float(confusion.sum(axis=1).max() / len(tested))
        if parts := [each.probabilities for each in outcomes if each.probabilities is not None]:
            whole = np.concatenate(parts)
            probabilities, loss = (
                whole[first].astype(np.float64, copy=False),
                log_loss(whole, truth),
            )
            probabilities[first < 0] = np.nan
    sizes = [outcome.size for outcome in outcomes if outcome.size]
    fit_seconds, predict_seconds = map(
        fmean, zip(*(each.seconds for each in outcomes), strict=True)
    )
    costs = None if study.cost_matrix is None else np.array([each.cost for each in outcomes])
    return Evaluation(
        scoring=study.scoring,
        fold_scores=np.array([outcome.score for outcome in outcomes]),
        fold_train_scores=np.array([outcome.train_score for outcome in outcomes]),
        fold_costs=costs,
        fold_sizes=np.array([len(fold.test) for fold in folds]),
        predictions=predictions if first.min() >= 0 else np.ma.array(predictions, mask=first < 0),
        probabilities=probabilities,
        log_loss=loss,
        classes=labels.classes if labels else None,
        confusion=confusion,
        cost_matrix=study.cost_matrix,
        baseline=None if study.scorer else baseline,
        plan=splitting.description,
        n_tested=splitting.n_distinct or int(np.count_nonzero(first >= 0)),
        test_to_train=len(tested) / sum(len(fold.train) for fold in folds),
        fit_seconds=fit_seconds,
        predict_seconds=predict_seconds,
        size=(fmean([n for n, _ in sizes]), sizes[0][1]) if sizes else None,
        partitions=[outcome.partition for outcome in outcomes if outcome.partition is not None],
    )
