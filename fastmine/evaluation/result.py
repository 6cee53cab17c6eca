"""The outcome of a cross-validation, and how it prints."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmine.data.metrics import wilson_interval
from fastmine.data.target import Amounts, Labels
from fastmine.data.wording import amount
from fastmine.evaluation.display import aligned, class_name, html_table, rounded_count
from fastmine.evaluation.intervals import serial_variance, t_interval
from fastmine.evaluation.stability import StableRule, shares_of, stable_rules
from fastmine.rules.rule import Rule

MAX_CLASSES_SHOWN = 30  # in a confusion matrix that can still be read
_LINE_WIDTH = 100


def fold_weights(sizes: np.ndarray, totals: np.ndarray | None) -> np.ndarray | None:
    """What each fold counts for in a mean, from its test rows and their weight. None if equal."""
    if totals is not None:
        return totals / totals.max()
    return sizes.astype(float) if sizes.max() > 1.25 * sizes.min() + 1 else None


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How a model did on rows that it had not seen, as `evaluate` returns it.

    Scores are greater for better models. A figure that does not apply is None.

    Attributes
    ----------
    scoring : str
        scikit-learn's name for the score, or "score" for a function.
    fold_scores, fold_train_scores : ndarray of shape (n_folds,)
        The score on each fold's test rows, and on its training rows.
    fold_costs : ndarray of shape (n_folds,) or None
        The mean cost of a test row, if costs were given.
    fold_log_losses : ndarray of shape (n_folds,) or None
        The log loss on each fold's test rows, if the model has probabilities.
    fold_sizes, fold_totals : ndarray of shape (n_folds,)
        The number of test rows, and their total weight if they have weights.
    period_scores : ndarray of shape (10,) or None
        Of fewer than ten forward folds: the score in each tenth of the test rows by time.
    part_merits : ndarray of shape (n_folds, n_parts) or None
        In a project: the figure that ranks its models, on parts of each fold's test
        rows. The folds alone would tell too little about its variance.
    predictions : ndarray of shape (n_rows,)
        Each row's prediction when it was first a test row, masked if it never was.
    probabilities : ndarray of shape (n_rows, n_classes) or None
        Likewise, with NaN for a row that was never tested.
    row_errors : ndarray or None
        For each tested row, whether its class was wrong, or by how much its number was.
    baseline : float or None
        The default score of always predicting the commonest class or the mean: that of the test
        rows, or with forward folds that of each fold's training rows.
    classes : ndarray or None
        The sorted labels.
    confusion : ndarray of shape (n_classes, n_classes) or None
        Rows or weights by true and predicted class, summed over folds and repeats.
    cost_matrix : ndarray of shape (n_classes, n_classes) or None
        The costs in the same arrangement.
    log_loss, auc : float or None
        Of all test rows together. Of over two classes, `auc` is the mean of each against the rest.
    rmse, mae, r2 : float or None
        Of all test rows together, for a numeric target.
    plan : str
        The folds, in words.
    forward : bool
        Whether the folds are successive periods.
    n_tested : int
        The effective number of test rows: copies count once, and uneven weights by Kish's formula.
    test_to_train : float
        The ratio of test rows to training rows.
    fit_seconds, predict_seconds : float
        Means over the folds.
    size : tuple of (float, str) or None
        The mean size of the folds' models and its unit, such as leaves or bytes.
    partitions : list
        The folds' models, if they are crisp rules.

    References
    ----------
    C. Nadeau and Y. Bengio, "Inference for the generalization error", Machine Learning 52, 2003.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastmine as fm
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> result = fm.evaluate(fm.SSVTreeClassifier(), X, y, cv=5)
    >>> result.confusion[0].tolist(), round(result.baseline, 2)
    ([50, 0, 0], 0.33)
    >>> low, high = result.interval()
    >>> low < result.score < high
    True
    """

    scoring: str
    fold_scores: np.ndarray
    fold_train_scores: np.ndarray
    fold_costs: np.ndarray | None
    fold_sizes: np.ndarray
    predictions: np.ndarray
    probabilities: np.ndarray | None
    baseline: float | None
    classes: np.ndarray | None
    cost_matrix: np.ndarray | None
    plan: str
    n_tested: int
    test_to_train: float
    fit_seconds: float
    predict_seconds: float
    size: tuple[float, str] | None
    partitions: list[Any]
    confusion: np.ndarray | None = None
    log_loss: float | None = None
    auc: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    fold_totals: np.ndarray | None = None
    forward: bool = False
    period_scores: np.ndarray | None = None
    row_errors: np.ndarray | None = None
    fold_log_losses: np.ndarray | None = None
    part_merits: np.ndarray | None = None

    @property
    def score(self) -> float:
        """The mean of the folds' scores, weighted by `fold_weights`."""
        return float(np.average(self.fold_scores, weights=self.fold_weights))

    @property
    def fold_weights(self) -> np.ndarray | None:
        """What each fold counts for: its weight, its rows if folds are uneven, or else None."""
        return fold_weights(self.fold_sizes, self.fold_totals)

    @property
    def train_score(self) -> float:
        """The mean score on the folds' training rows. A wide gap to `score` shows overfitting."""
        return float(self.fold_train_scores.mean())

    @property
    def cost(self) -> float | None:
        """The mean cost of a row under the model's decisions, or None without costs."""
        if self.cost_matrix is None:
            return None
        return float((self._counts * self.cost_matrix).sum() / self._counts.sum())

    @property
    def constant_cost(self) -> float | None:
        """The mean cost of a row if the cheapest class is always predicted, or None."""
        if self.cost_matrix is None:
            return None
        return float((self._counts.sum(axis=1) @ self.cost_matrix).min() / self._counts.sum())

    @property
    def accuracy(self) -> float | None:
        """The share of all test rows whose class was right, or None for a numeric target."""
        return None if self.confusion is None else float(self._counts.trace() / self._counts.sum())

    @property
    def recall(self) -> np.ndarray:
        """The share of each class's rows that were found; NaN for a class without test rows."""
        with np.errstate(invalid="ignore"):
            return self._counts.diagonal() / self._counts.sum(axis=1)

    @property
    def precision(self) -> np.ndarray:
        """The share of each class's predictions that were right; NaN if it had none."""
        with np.errstate(invalid="ignore"):
            return self._counts.diagonal() / self._counts.sum(axis=0)

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes."""
        return float(np.nanmean(self.recall))

    @property
    def stable_rules(self) -> list[StableRule]:
        """The folds' crisp rules, each with the share of the folds that have a version of it."""
        return stable_rules(self._rule_sets)

    def stability(self, rules: Iterable[Rule]) -> list[float]:
        """Find how often some crisp rules came back in the folds, thresholds aside.

        Parameters
        ----------
        rules : iterable of Rule
            Such as the final model's.

        Returns
        -------
        list of float
            For each rule, the share of the folds that have a version of it.
        """
        return shares_of(rules, self._rule_sets)

    @property
    def _rule_sets(self) -> list[Any]:
        if not self.partitions:
            raise ValueError("only a model of crisp rules has rules to compare across folds")
        return [each.rules for each in self.partitions]

    @property
    def _counts(self) -> np.ndarray:
        if self.confusion is None:
            raise AttributeError("a numeric target has no classes")
        return self.confusion

    def interval(self, level: float = 0.95, *, corrected: bool = True) -> tuple[float, float]:
        """Compute a confidence interval for the score.

        It is a t interval, widened as by Nadeau and Bengio because folds share training rows. Of
        forward folds it is the interval for one more period, since periods differ. An accuracy's
        is never narrower than Wilson's.

        Parameters
        ----------
        level : float, default=0.95
            The confidence, between 0 and 1.
        corrected : bool, default=True
            False gives the plain t interval of the folds' scores.

        Returns
        -------
        tuple of (float, float)
            The lower and the upper end.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}")
        return self.interval_of(self.fold_scores, self.scoring, level, corrected)

    def interval_of(
        self, scores: np.ndarray, scoring: str, level: float = 0.95, corrected: bool = True
    ) -> tuple[float, float]:
        """Compute the same interval for any figure of the folds.

        Parameters
        ----------
        scores : ndarray of shape (n_folds,)
            The figure on each fold's test rows.
        scoring : str
            Its name. One that starts with ``neg_`` is at most 0.
        level : float, default=0.95
            The confidence.
        corrected : bool, default=True
            False gives the plain t interval.

        Returns
        -------
        tuple of (float, float)
            The lower and the upper end.
        """
        widening = 1 + serial_variance(scores) if self.forward else self.test_to_train
        low, high = t_interval(scores, widening * corrected, level, self.fold_weights)
        if scoring != "accuracy":
            best = 0.0 if scoring.startswith("neg_") else 1.0
            return low, high if scoring == "score" else min(high, best)
        if corrected:
            accuracy = np.average(scores, weights=self.fold_weights)
            floor, ceiling = wilson_interval(accuracy, self.n_tested, level)
            low, high = float(np.fmin(low, floor)), float(np.fmax(high, ceiling))
        return max(low, 0.0), min(high, 1.0)

    @property
    def title(self) -> str:
        """The name of the score, as it prints."""
        words = self.scoring.removeprefix("neg_").replace("_", " ")
        return words.upper() if words.startswith("roc auc") else words.capitalize()

    def as_error(self, score: float) -> float:
        """Turn a score into an error.

        Parameters
        ----------
        score : float
            A score of this evaluation's kind.

        Returns
        -------
        float
            A loss as a positive number, and any other score as its shortfall from 1.
        """
        unnamed_loss = self.scoring == "score" and (self.fold_train_scores <= 0).all()
        return -score if self.scoring.startswith("neg_") or unnamed_loss else 1 - score

    def spell(self, score: float) -> str:
        """Format a score as it prints.

        Parameters
        ----------
        score : float
            A score of this evaluation's kind.

        Returns
        -------
        str
            An accuracy in per cent, and a loss without its minus sign.
        """
        if self.scoring != "accuracy":
            return amount(-score if self.scoring.startswith("neg_") else score, 4)
        # With the digits that tell this model's from 100%.
        return f"{score:.{max(1, int(-np.log10(1 - self.score))) if self.score < 1 else 1}%}"

    def spell_interval(self, ends: tuple[float, float]) -> str:
        """Format an interval as it prints.

        Parameters
        ----------
        ends : tuple of (float, float)
            What `interval` returns.

        Returns
        -------
        str
            Empty if the ends are NaN.
        """
        ordered = ends[::-1] if self.scoring.startswith("neg_") else ends
        return " to ".join(map(self.spell, ordered)) if ends[0] <= ends[1] else ""

    def summary(self) -> list[tuple[str, str]]:
        """List the main figures as they print.

        Returns
        -------
        list of tuple of (str, str)
            The title and the text of each.
        """
        interval = self.spell_interval(self.interval())
        lines = [
            (self.title, self.spell(self.score) + (interval and f"  (95% interval {interval})")),
        ]
        if not np.isnan(self.train_score):
            lines.append(("On training rows", self.spell(self.train_score)))
        if self.baseline is not None:
            kind = Amounts if self.classes is None else Labels
            lines.append((kind.constant_title, self.spell(self.baseline)))
        if self.confusion is not None and self.scoring != "balanced_accuracy":
            lines.append(("Balanced accuracy", f"{self.balanced_accuracy:.1%}"))
        if self.log_loss is not None and self.scoring != "neg_log_loss":
            lines.append(("Log loss", f"{self.log_loss:z.3g}"))
        if self.auc is not None and self.scoring != "roc_auc":
            lines.append(("AUC", f"{self.auc:.3f}"))
        others = {"RMSE": self.rmse, "MAE": self.mae, "R squared": self.r2}
        lines += [(title, amount(own, 4)) for title, own in others.items() if own is not None]
        if self.cost is not None:
            constant = f"(the cheapest constant decision: {self.constant_cost:.4g})"
            lines.append(("Cost per row", f"{self.cost:.4g}  {constant}"))
        return [*lines, ("Tested by", self.plan)]

    def __str__(self) -> str:
        lines = self.summary()
        width = max(len(title) for title, _ in lines)
        text = "\n".join(f"{title:{width}}  {value}" for title, value in lines)
        if self.confusion is None:
            return text
        many = len(self.confusion) > MAX_CLASSES_SHOWN
        return f"{text}\n\n{aligned(self._mistake_cells()) if many else self._confusion_text()}"

    __repr__ = __str__

    def _repr_html_(self) -> str:
        html = html_table([[title, value] for title, value in self.summary()])
        if self.confusion is None:
            return html
        many = len(self.confusion) > MAX_CLASSES_SHOWN
        return html + html_table(self._mistake_cells() if many else self.confusion_cells())

    def commonest_mistakes(self) -> list[tuple[str, str, float]]:
        """List up to ten of the commonest confusions.

        Returns
        -------
        list of tuple of (str, str, float)
            The true class, the predicted one, and the number of rows.
        """
        if self.confusion is None or self.classes is None:
            return []
        counts, labels = self.confusion.copy(), self.classes.tolist()
        np.fill_diagonal(counts, 0)
        first = np.argsort(-counts, axis=None, kind="stable")[:10]
        return [
            (
                class_name(labels[true]),
                class_name(labels[guess]),
                rounded_count(counts[true, guess]),
            )
            for true, guess in zip(*np.unravel_index(first, counts.shape), strict=True)
            if counts[true, guess]
        ]

    def _mistake_cells(self) -> list[list[str]]:
        rows = [[true, guess, f"{n:,}"] for true, guess, n in self.commonest_mistakes()]
        return [["Commonest mistakes", "taken for", "rows"], *(rows or [["none", "", ""]])]

    def confusion_cells(self) -> list[list[str]]:
        """Format the confusion matrix, with each class's recall and precision.

        Returns
        -------
        list of list of str
            The header, and a row for each true class.
        """
        assert self.classes is not None
        names = list(map(class_name, self.classes.tolist()))
        shares = [
            ["" if np.isnan(each) else f"{each:.1%}" for each in own]
            for own in (self.recall, self.precision)
        ]
        rows = zip(names, self._counts.tolist(), *shares, strict=True)
        return [
            ["true \\ predicted", *names, "recall", "precision"],
            *(
                [name, *(str(rounded_count(count) or ".") for count in counts), *rest]
                for name, counts, *rest in rows
            ),
        ]

    def _confusion_text(self) -> str:
        cells = self.confusion_cells()
        if len(" ".join(cells[0][:-2])) > _LINE_WIDTH:  # letters stand for the long names
            for i, row in enumerate(cells[1:], 1):
                cells[0][i] = chr(ord("a") + i - 1) if len(cells) <= 27 else str(i)
                row[0] = f"{cells[0][i]} = {row[0]}"
        text = aligned(cells)
        return text if text.index("\n") <= _LINE_WIDTH else aligned(cells, " ")
