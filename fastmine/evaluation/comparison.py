"""Models on the same folds, and whether their differences are more than chance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from fastmine.data.wording import amount, listed, sized
from fastmine.evaluation.display import aligned, as_frame, duration, frame_text, html_table
from fastmine.evaluation.estimate import summarise
from fastmine.evaluation.intervals import (
    holm,
    paired_p_value,
    period_differences,
    serial_variance,
    sign_p_value,
)
from fastmine.evaluation.result import Evaluation
from fastmine.evaluation.splitting import Splitter
from fastmine.evaluation.study import Study, dataset_for, trials_of
from fastmine.evaluation.unordered_dates import check_unordered_dates
from fastmine.evaluation.yardstick import Yardstick
from fastmine.models import registry
from fastmine.models.common.sklearn_adapter import task_of
from fastmine.models.registry import Role

LEVEL = 0.05
_FIGURES = "cost", "log_loss", "auc", "rmse", "mae", "r2"
# By title, the attribute and the format of the figures that a table shows beside the ranking one.
_BESIDE: dict[str, tuple[str, Callable[[float], str]]] = {
    "Cost per row": ("cost", partial(amount, digits=4)),
    "Accuracy": ("accuracy", lambda share: f"{share:.{1 + (0.99 < share < 1)}%}"),
    "AUC": ("auc", "{:.3f}".format),
    "MAE": ("mae", partial(amount, digits=4)),
    "R squared": ("r2", "{:z.3f}".format),
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Evaluations of several models on the same folds, as `compare` returns them.

    Attributes
    ----------
    evaluations : dict of str to Evaluation
        By the model's name.
    by : {"score", "cost", "log_loss", "rmse"}
        What ranks the models. `compare` goes by the score or the cost.

    References
    ----------
    C. Nadeau and Y. Bengio, "Inference for the generalization error", Machine Learning 52, 2003.

    S. Holm, "A simple sequentially rejective multiple test procedure", Scandinavian Journal of
    Statistics 6, 1979.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastmine as fm
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> comparison = fm.compare({"tree": fm.SSVTreeClassifier()}, X, y, cv=5)
    >>> comparison.beats("tree", "majority"), comparison.beats("tree", "linear")
    (True, False)
    """

    evaluations: dict[str, Evaluation]
    by: str = "score"

    @property
    def by_cost(self) -> bool:
        """Whether the cheapest model is the best."""
        return self.by == "cost"

    @cached_property
    def yardstick(self) -> Yardstick:
        """The figure that ranks the models, and how it prints."""
        own = list(self.evaluations.values())
        return Yardstick(self.by, max(own, key=lambda each: np.nan_to_num(each.score, nan=-np.inf)))

    @property
    def winner(self) -> tuple[float, tuple[float, float]]:
        """The merit to expect of the best model on new rows, and its 95% interval.

        Each fold counts with the model that does best on the others, so no lucky win flatters it.
        """
        ranking, stick = self.ranking, self.yardstick
        merits = np.array([self._merits(name) for name in ranking])
        weights = stick.example.fold_weights
        terms = np.nan_to_num(merits * (1 if weights is None else weights), nan=-1e300)
        picks = (terms.sum(axis=1, keepdims=True) - terms).argmax(axis=0)
        picked, parts = (
            merits[picks, np.arange(len(picks))],
            self._parts(*(ranking[i] for i in picks)),
        )
        own = None if parts is None else parts[np.arange(len(picks)), np.arange(len(picks))]
        return stick.mean(picked), stick.interval(picked, own)

    @property
    def ranking(self) -> list[str]:
        """The names, the best first."""
        return sorted(
            self.evaluations, key=lambda name: -np.nan_to_num(self.merit(name), nan=-np.inf)
        )

    def p_value(self, a: str, b: str, *, adjusted: bool = False) -> float:
        """Test whether two models differ, by Nadeau and Bengio's corrected paired t test.

        If every fold shows the same difference, a sign test on the rows takes its place.

        Parameters
        ----------
        a, b : str
            The names of two models.
        adjusted : bool, default=False
            Whether to apply Holm's adjustment for having tested all pairs.

        Returns
        -------
        float
            The two-sided p-value.
        """
        if unknown := [name for name in (a, b) if name not in self.evaluations]:
            raise ValueError(f"{listed(unknown)} is not among {listed(list(self.evaluations), 20)}")
        if adjusted and a != b:
            return self._adjusted[frozenset((a, b))]
        first, second = self.evaluations[a], self.evaluations[b]
        scores, weights = np.array([self._merits(a), self._merits(b)]), first.fold_weights
        periods = [each.period_scores for each in (first, second) if each.period_scores is not None]
        widening = first.test_to_train
        if (parts := self._parts(a, b)) is not None:
            scores, weights = parts.reshape(2, -1), None
            widening /= 1 if first.forward else parts.shape[2]
        elif len(periods) == 2 and self.by in ("score", "rmse"):
            scores, weights = np.array(periods), None
        differences = period_differences(scores) if first.forward else scores[0] - scores[1]
        widening += serial_variance(differences) if first.forward else 0
        p = paired_p_value(differences, widening, weights)
        if p is None:
            return self._sign_test(*(first, second) if differences[0] > 0 else (second, first))
        return p

    def beats(self, a: str, b: str) -> bool:
        """Tell whether one model is better than another beyond chance.

        Parameters
        ----------
        a, b : str
            The names of two models.

        Returns
        -------
        bool
            Whether `a` is better, with an adjusted p-value below 0.05.
        """
        return self.merit(a) > self.merit(b) and self.p_value(a, b, adjusted=True) < LEVEL

    @property
    def table(self) -> Any:
        """A pandas frame with a row for each model, the best first."""
        rows = {}
        for name in (ranking := self.ranking):
            own = self.evaluations[name]
            rows[name] = (
                dict(zip(("score", "low", "high"), (own.score, *own.interval()), strict=True))
                | {key: getattr(own, key) for key in _FIGURES if getattr(own, key) is not None}
                | {"p_against_best": self.p_value(name, ranking[0], adjusted=True)}
                | {"fit_seconds": own.fit_seconds, "predict_seconds": own.predict_seconds}
                | dict(zip(("size", "size_unit"), own.size or (np.nan, ""), strict=True))
            )
        return as_frame(list(rows.values()), index=list(rows))

    def cells(self) -> list[list[str]]:
        """Format the table as it prints.

        Returns
        -------
        list of list of str
            The header, and a row for each model.
        """
        stick, ranking = self.yardstick, self.ranking
        beside = {
            title: spell
            for title, (name, spell) in _BESIDE.items()
            if title != stick.title and getattr(self.evaluations[ranking[0]], name) is not None
        }
        rows = [["", stick.title, "95% interval", *beside, "p against best", "Fit", "Size"]]
        for name in ranking:
            own, p = self.evaluations[name], self.p_value(name, ranking[0], adjusted=True)
            figures = ((getattr(own, _BESIDE[title][0]), spell) for title, spell in beside.items())
            p_text = "" if np.isnan(p) else f"{p:.3f}" if p >= 0.001 else "<0.001"
            rows.append(
                [
                    str(name),
                    stick.spell(self.merit(name)),
                    stick.spell_interval(self.interval(name)),
                    *("" if figure is None else spell(figure) for figure, spell in figures),
                    p_text * (name != ranking[0]),
                    duration(own.fit_seconds),
                    sized(*own.size) if own.size else "",
                ]
            )
        return rows

    def __str__(self) -> str:
        plan = next(iter(self.evaluations.values())).plan
        return f"{aligned(self.cells())}\n\nTested by {plan}. p has Holm's adjustment."

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return html_table(self.cells())

    def _merits(self, name: str) -> np.ndarray:
        return self.yardstick.fold_merits(self.evaluations[name])

    def _parts(self, *names: str) -> np.ndarray | None:
        """By model, fold and part, if all these models have parts."""
        parts = [self.evaluations[name].part_merits for name in names]
        return None if any(each is None for each in parts) else np.array(parts)

    def _sign_test(self, winner: Evaluation, loser: Evaluation) -> float:
        """On the rows that only one of the two gets right, or comes closer to."""
        if winner.row_errors is not None and loser.row_errors is not None:
            won = float(np.mean(winner.row_errors < loser.row_errors))
            lost = float(np.mean(winner.row_errors > loser.row_errors))
        elif winner.confusion is not None and loser.confusion is not None:
            # The rows are not known, so assume as much disagreement as the accuracies allow.
            a, b = (own.trace() / own.sum() for own in (winner.confusion, loser.confusion))
            won, lost = min(a, 1 - b), min(b, 1 - a)
        else:
            won = lost = 0
        if won <= lost:  # the score does not go by rows won, so only the folds can be counted
            return sign_p_value(len(winner.fold_scores), 0)
        return sign_p_value(won * winner.n_tested, lost * winner.n_tested)

    def merit(self, name: str) -> float:
        """Give the figure that a model is ranked by.

        Parameters
        ----------
        name : str
            The model's name.

        Returns
        -------
        float
            Its score, or minus its cost, log loss or mean squared error.
        """
        return self.yardstick.mean(self._merits(name))

    def interval(self, name: str) -> tuple[float, float]:
        """Compute the 95% interval of the figure that a model is ranked by.

        Parameters
        ----------
        name : str
            The model's name.

        Returns
        -------
        tuple of (float, float)
            The lower and the upper end of its `merit`.
        """
        return self.yardstick.interval(self._merits(name), self.evaluations[name].part_merits)

    @cached_property
    def _adjusted(self) -> dict[frozenset[str], float]:
        pairs = list(combinations(self.evaluations, 2))
        adjusted = holm(np.array([self.p_value(*pair) for pair in pairs]))
        return dict(zip(map(frozenset, pairs), adjusted.tolist(), strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class Tournament:
    """Comparisons of the same models on several data sets."""

    comparisons: dict[str, Comparison]

    @property
    def scores(self) -> Any:
        """A pandas frame, by data set and model."""
        rows = [
            {name: own.score for name, own in each.evaluations.items()}
            for each in self.comparisons.values()
        ]
        return as_frame(rows, index=list(self.comparisons))

    def record(self, a: str, b: str) -> tuple[int, int, int]:
        """On how many data sets `a` beats `b`, neither beats the other, and `b` beats `a`."""
        wins, losses = (
            sum(each.beats(*pair) for each in self.comparisons.values())
            for pair in ((a, b), (b, a))
        )
        return wins, len(self.comparisons) - wins - losses, losses

    @property
    def table(self) -> Any:
        """A pandas frame of "wins/ties/losses" of each row's model against each column's."""
        names = list(next(iter(self.comparisons.values())).evaluations)
        rows = [
            ["" if a == b else "/".join(map(str, self.record(a, b))) for b in names] for a in names
        ]
        return as_frame(rows, index=names, columns=names)

    def __str__(self) -> str:
        return (
            f"{frame_text(self.scores)}\n\nWins/ties/losses of each row\n{frame_text(self.table)}"
        )

    __repr__ = __str__


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any = None,
    *,
    baselines: bool = True,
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
) -> Any:
    """Evaluate several models on the same folds, beside a constant and a linear baseline.

    Parameters
    ----------
    models : dict of str to estimator
        All classifiers or all regressors, by name.
    X : table or dict
        The table, or several data sets as `{name: (X, y)}` or `{name: (X, y, groups)}`. With
        several, `time` and `sample_weight` can only name columns.
    y : array-like of shape (n_rows,), default=None
        The target of a single table.
    baselines : bool, default=True
        Whether to add the models "linear", and "majority" or "mean".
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
    Comparison or Tournament
        For several data sets, a tournament: it has their `comparisons`, the `scores`, and a
        `table` of wins, ties and losses.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastmine as fm
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> comparison = fm.compare({"tree": fm.SSVTreeClassifier()}, X, y, cv=5)
    >>> list(comparison.evaluations), comparison.ranking[-1]
    (['tree', 'majority', 'linear'], 'majority')
    """
    if not isinstance(models, Mapping) or not models:
        raise ValueError("models must be a dict: {name: model}")
    if baselines and hasattr(first := next(iter(models.values())), "get_params"):
        usual = registry.create(Role.BASELINE, task_of(first))
        models = {**models, **{name: usual[name] for name in reversed(usual) if name not in models}}

    def on(X: Any, y: Any, groups: Any = None) -> Comparison:
        data = dataset_for(list(models.values()), X, y, cv, groups, time, sample_weight)
        study = Study.of(list(models.values()), data, costs, scoring)
        splitting, evaluations = Splitter(study, cv, repeats).split(random_state), {}
        with study.workers(n_jobs, verbose) as workers:
            for name, model in models.items():
                trials = trials_of(model, splitting.folds)
                evaluations[name] = summarise(study, splitting, workers.run(trials, str(name)))
        comparison = Comparison(
            evaluations, "cost" if costs is not None and not scoring else "score"
        )
        if data.unordered_dates:
            best = comparison.ranking[0]
            check_unordered_dates(study, models[best], evaluations[best])
        return comparison

    if y is None and isinstance(X, Mapping) and X:
        if groups is not None:
            raise ValueError("with several data sets, each has its own groups: (X, y, groups)")
        return Tournament({name: on(*each) for name, each in X.items()})
    return on(X, y, groups)
