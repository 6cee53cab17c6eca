"""Grid search with a nested estimate of the chosen model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from fastmine.data.folds import Fold, as_generator
from fastmine.evaluation.display import as_frame, frame_text
from fastmine.evaluation.estimate import summarise
from fastmine.evaluation.result import Evaluation
from fastmine.evaluation.splitting import Splitter
from fastmine.evaluation.study import Study, Trial, dataset_for
from fastmine.evaluation.unordered_dates import check_unordered_dates
from fastmine.parallel import Workers


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """The result of `tune`.

    Attributes
    ----------
    best_params : dict
        The chosen setting.
    table : pandas.DataFrame
        A row for each setting. Its best score is optimistic, since it was picked for being so.
    evaluation : Evaluation
        Of the whole procedure, the choice included.
    model : estimator
        With the best setting, fitted to all rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastmine as fm
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> tuned = fm.tune(fm.SSVTreeClassifier(), {"max_depth": [1, 3]}, X, y, cv=3)
    >>> tuned.table["chosen in folds"].tolist(), tuned.model.max_depth
    ([0, 3], 3)
    """

    best_params: dict[str, Any]
    table: Any
    evaluation: Evaluation
    model: Any

    def __str__(self) -> str:
        best = ", ".join(f"{name}={value!r}" for name, value in self.best_params.items())
        return f"{frame_text(self.table, index=False)}\n\nBest: {best}\n\n{self.evaluation}"

    __repr__ = __str__


def tune(
    model: Any,
    grid: Any,
    X: Any,
    y: Any,
    *,
    nested: bool = True,
    cv: Any = 10,
    repeats: int = 1,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    costs: Any = None,
    scoring: Any = None,
    n_jobs: int | None = -1,
    random_state: Any = 0,
    verbose: bool = False,
) -> Tuning:
    """Choose a model's parameters, estimate the result of that choice, and fit the final model.

    Parameters
    ----------
    model : estimator
        Any classifier or regressor that follows scikit-learn's conventions.
    grid : dict of str to list, or list of such dicts
        The settings to try, as for scikit-learn's `GridSearchCV`.
    X : table
        A data frame, an array, or whatever else the model takes.
    y : array-like of shape (n_rows,)
        A label or a number for each row.
    nested : bool, default=True
        Whether each fold of the estimate makes the choice again on its own training rows. Reusing
        the best setting is `cv` times faster, but flatters it.
    cv : int, "loo", splitter or list of (train, test) indices, default=10
        The folds, as in `evaluate`.
    repeats : int, default=1
        How often the folds are shuffled.
    groups : array-like of shape (n_rows,), default=None
        Rows of one group share a fold.
    time : str, array-like of shape (n_rows,) or False, default=None
        The rows' order in time, for folds that test only on later rows, as in `evaluate`.
    sample_weight : str or array-like of shape (n_rows,), default=None
        Weights for fits and scores, or the counts of a frequency table.
    costs : dict, default=None
        The cost of each mistake, as `{(true, predicted): cost}`. Without `scoring`, the cheapest
        is the best.
    scoring : str or callable, default=None
        One of scikit-learn's: by default accuracy, or the negative mean squared error.
    n_jobs : int or None, default=-1
        The most folds that run at once. -1 means one for each core.
    random_state : int, Generator, RandomState or None, default=0
        The seed of the shuffle.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    Tuning
        The best setting, the estimate and the final model.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastmine as fm
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> tuned = fm.tune(fm.SSVTreeClassifier(), {"max_depth": [1, 3]}, X, y, cv=3)
    >>> tuned.best_params
    {'max_depth': 3}
    """
    settings = list(ParameterGrid(grid))
    if not settings:
        raise ValueError("the grid has no settings")
    models = [clone(model).set_params(**clone(each, safe=False)) for each in settings]
    data = dataset_for(models, X, y, cv, groups, time, sample_weight)
    study, generator = Study.of(models, data, costs, scoring), as_generator(random_state)
    splitter = Splitter(study, cv, repeats)
    # The estimate has the folds that `evaluate` would have.
    splitting, runs = splitter.split(generator), [splitter.split(generator).folds]
    if nested and len(models) > 1:
        runs += [splitter.split_within(fold.train, generator) for fold in splitting.folds]
    by_cost = costs is not None and scoring is None
    with study.workers(n_jobs, verbose) as workers:
        scores, fold_costs = _try_all(study, workers, models, runs)
        if np.isnan(scores[0]).all() and not by_cost:
            raise ValueError(f"{study.scoring} is undefined in some fold: use fewer folds")
        merits = np.nan_to_num(-fold_costs if by_cost else scores, nan=-np.inf)
        best, *chosen = merits.argmax(axis=1).tolist()
        chosen = chosen or [best] * len(splitting.folds)
        trials = [Trial(models[i], fold) for i, fold in zip(chosen, splitting.folds, strict=True)]
        outcomes = workers.run(trials, "Estimating")
    again = ", choosing again in each" if nested else ", with a setting chosen on the same rows"
    splitting = splitting._replace(description=splitting.description + again)
    columns = {study.scoring: scores[0]} | ({} if costs is None else {"cost": fold_costs[0]})
    if len(runs) > 1:
        columns["chosen in folds"] = np.bincount(chosen, minlength=len(models))
    table = as_frame(settings, dtype=object).assign(**columns)
    evaluation = summarise(study, splitting, outcomes)
    check_unordered_dates(study, models[best], evaluation)
    return Tuning(settings[best], table, evaluation, study.fit(models[best])[0])


def _try_all(
    study: Study, workers: Workers, models: list[Any], runs: list[list[Fold]]
) -> np.ndarray:
    """The mean score and the mean cost, each by run of folds and by model."""
    trials = [Trial(model, fold, brief=True) for run in runs for fold in run for model in models]
    results = np.array([(each.score, each.cost) for each in workers.run(trials, "Tuning")])
    ends = np.cumsum([len(run) for run in runs])
    means = [
        np.average(own, axis=0, weights=[study.weight_of(fold.test) for fold in run])
        for run, own in zip(
            runs, np.split(results.reshape(-1, len(models), 2), ends[:-1]), strict=True
        )
    ]
    return np.moveaxis(np.array(means), -1, 0)
