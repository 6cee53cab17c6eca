"""Cross-validation of any scikit-learn estimator."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from fastmine.data.folds import Fold
from fastmine.data.metrics import log_loss
from fastmine.evaluation.intervals import effective_count
from fastmine.evaluation.result import Evaluation, fold_weights
from fastmine.evaluation.splitting import Splitter, Splitting
from fastmine.evaluation.study import Outcome, Study, Trial, dataset_for, separate_set
from fastmine.evaluation.unordered_dates import check_unordered_dates

_N_PERIODS = 10  # as many as the default folds have


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    repeats: int = 1,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    test: tuple[Any, Any] | None = None,
    costs: Any = None,
    scoring: Any = None,
    n_jobs: int | None = -1,
    random_state: Any = 0,
    verbose: bool = False,
) -> Evaluation:
    """Estimate how well `model` does on new rows, by fitting a fresh copy for each fold.

    Spellings of one label or level are joined, and rows without a label are set aside.

    Parameters
    ----------
    model : estimator
        Any classifier or regressor that follows scikit-learn's conventions.
    X : table
        A data frame, an array, or whatever else the model takes.
    y : array-like of shape (n_rows,)
        A label or a number for each row.
    cv : int, "loo", splitter or list of (train, test) indices, default=10
        A number gives shuffled, stratified folds, or forward ones if the rows are in time.
    repeats : int, default=1
        How often the folds are shuffled. Forward folds are not repeated.
    groups : array-like of shape (n_rows,), default=None
        Rows of one group share a fold, also in the model's own hold-outs. By default, so do copies
        of a row.
    time : str, array-like of shape (n_rows,) or False, default=None
        A column's name, or a date or number for each row. The folds then test only on later rows
        than they learn from, and the model learns the raw time only if that helps there.
        None does so if `cv` is a number and a date orders the rows. False never does.
    sample_weight : str or array-like of shape (n_rows,), default=None
        Weights for fits and scores, or the counts of a frequency table. A named column is not
        learnt from. A weight of 0 removes a row.
    test : tuple of (X_test, y_test), default=None
        Rows to score in the place of folds.
    costs : dict, default=None
        The cost of each mistake, as `{(true, predicted): cost}`. They also go to a model that
        takes them.
    scoring : str or callable, default=None
        One of scikit-learn's: by default accuracy, or the negative mean squared error.
    n_jobs : int or None, default=-1
        The most folds that run at once, through joblib. -1 means one for each core.
    random_state : int, Generator, RandomState or None, default=0
        The seed of the shuffle.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    Evaluation
        The scores, their interval and the predictions.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastmine as fm
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> result = fm.evaluate(fm.SSVTreeClassifier(), X, y, cv=5)
    >>> round(result.score, 1), result.plan
    (0.9, '5-fold cross-validation')
    """
    if test is not None and (not isinstance(test, tuple | list) or len(test) != 2):
        raise ValueError("test must be a pair: (X_test, y_test)")
    data = dataset_for([model], X, y, cv, groups, time, sample_weight)
    separate = None if test is None else separate_set(data, *test, sample_weight)
    study = Study.of([model], data, costs, scoring, separate)
    return estimate(study, model, cv, repeats, random_state, n_jobs, verbose)


def estimate(
    study: Study,
    model: Any,
    cv: Any,
    repeats: int,
    random_state: Any,
    n_jobs: int | None,
    verbose: bool,
) -> Evaluation:
    """The work of `evaluate`, once the rows have been read."""
    if study.test is None:
        splitting = Splitter(study, cv, repeats).split(random_state)
    elif repeats != 1:
        raise ValueError("test takes the place of folds, so repeats has no meaning")
    else:
        fold = Fold(np.arange(study.n_rows), study.n_rows + np.arange(len(study.test)))
        splitting = Splitting([fold], f"a separate set of {len(fold.test):,} rows")
    with study.workers(n_jobs, verbose) as workers:
        outcomes = workers.run([Trial(model, fold) for fold in splitting.folds], "Cross-validating")
    evaluation = summarise(study, splitting, outcomes)
    check_unordered_dates(study, model, evaluation)
    return evaluation


def summarise(study: Study, splitting: Splitting, outcomes: Sequence[Outcome]) -> Evaluation:
    """Combine the outcomes of the folds into one evaluation."""
    folds = splitting.folds
    tested = np.concatenate([fold.test for fold in folds])
    predicted = np.concatenate([outcome.predicted for outcome in outcomes])
    truth, weights = study.target.take(tested), study.weights_of(tested)
    # Where in `tested` each of the study's rows first comes, and each of the user's.
    data, rows = study.test or study.data, tested - study.n_rows * bool(study.test)
    first = _first_places(rows, len(data))
    once = first[first >= 0]
    first = first if data.source is None else _first_places(data.source[rows], data.n_given)
    predictions = truth.decode(predicted[first])

    parts = [each.probabilities for each in outcomes if each.probabilities is not None]
    probabilities = np.concatenate(parts) if len(parts) == len(outcomes) else None
    figures = truth.metrics(predicted, probabilities, weights)
    if probabilities is not None:
        figures["fold_log_losses"] = np.array(
            [
                log_loss(own, study.target.values[test], study.weights_of(test))
                for own, (_, test) in zip(parts, folds, strict=True)
            ]
        )
        probabilities = probabilities[first].astype(np.float64, copy=False)
        probabilities[first < 0] = np.nan
    n_tested = len(once) if weights is None else round(effective_count(weights[once]))
    fold_sizes = np.array([len(fold.test) for fold in folds])
    totals = None if weights is None else np.array([study.weight_of(fold.test) for fold in folds])
    baseline = truth.score(truth.constant(weights), weights)
    if splitting.forward:  # the best constant for the later rows is not known in advance
        scores = [_constant_score(study, fold) for fold in folds]
        baseline = float(np.average(scores, weights=fold_weights(fold_sizes, totals)))
        if len(folds) < _N_PERIODS and not study.scorer and weights is None:
            figures["period_scores"] = _period_scores(study, tested, predicted)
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
        fold_sizes=fold_sizes,
        fold_totals=totals,
        predictions=predictions if first.min() >= 0 else np.ma.array(predictions, mask=first < 0),
        probabilities=probabilities,
        classes=truth.classes,
        cost_matrix=study.cost_matrix,
        baseline=None if study.scorer else baseline,
        plan=splitting.description,
        n_tested=min(splitting.n_distinct or n_tested, n_tested),
        test_to_train=len(tested) / sum(len(fold.train) for fold in folds),
        fit_seconds=fit_seconds,
        predict_seconds=predict_seconds,
        size=(fmean([n for n, _ in sizes]), sizes[0][1]) if sizes else None,
        partitions=[outcome.partition for outcome in outcomes if outcome.partition is not None],
        forward=splitting.forward,
        row_errors=truth.errors(predicted)[once],
        **figures,
    )


def _constant_score(study: Study, fold: Fold) -> float:
    """The default score, on a fold's test rows, of the constant that its training rows give."""
    weights = study.data.fit_weights
    learnt = study.target.take(fold.train).constant(
        None if weights is None else weights[fold.train]
    )
    return study.target.take(fold.test).score(learnt, study.weights_of(fold.test))


def _period_scores(study: Study, tested: np.ndarray, predicted: np.ndarray) -> np.ndarray | None:
    """The default score in each tenth of the tested rows by time, if their times allow that.

    A t test on three or four folds has so few degrees of freedom that it misses a perfect model.
    """
    assert study.data.time
    times = study.data.time.values[tested]
    periods = np.quantile(times, np.arange(1, _N_PERIODS) / _N_PERIODS).searchsorted(times)
    masks = [periods == period for period in range(_N_PERIODS)]
    if not all(mask.any() for mask in masks):
        return None
    return np.array([study.target.take(tested[own]).score(predicted[own], None) for own in masks])


def _first_places(rows: np.ndarray, n_rows: int) -> np.ndarray:
    """For each of so many rows, its first place in `rows`, or -1."""
    first = np.full(n_rows, -1)
    first[rows[::-1]] = np.arange(len(rows))[::-1]
    return first
