"""The outcome of a cross-validation, and how it prints."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmine.data.target import Amounts, Labels
from fastmine.data.wording import amount
from fastmine.evaluation.display import aligned, class_name, html_table, rounded_count
from fastmine.evaluation.intervals import serial_variance, t_interval, wilson_interval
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
    """How a model did on rows that it had not seen. Scores are greater for better models."""

    scoring: str
    fold_scores: np.ndarray
    fold_train_scores: np.ndarray
    fold_costs: np.ndarray | None  # by test row, if costs were given
    fold_sizes: np.ndarray  # test rows
    predictions: np.ndarray  # each row's first as a test row; masked if it never was one
    probabilities: np.ndarray | None  # likewise, or NaN, if the model has any
    baseline: float | None  # the default score of the commonest class, or of the mean
    classes: np.ndarray | None  # None for a numeric target, as are the next two
    cost_matrix: np.ndarray | None
    plan: str  # the folds, in words
    n_tested: int  # rows, with copies of one counted once, and uneven weights as Kish's number
    test_to_train: float
    fit_seconds: float  # means over the folds, as is the size
    predict_seconds: float
    size: tuple[float, str] | None  # such as leaves, units or bytes
    partitions: list[Any]  # the folds' models, if they are crisp rules
    # Of all test rows together, and None where they do not apply:
    confusion: np.ndarray | None = None  # [true, predicted]: rows or weights
    log_loss: float | None = None
    auc: float | None = None  # of over two classes, the mean of each against the rest
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    fold_totals: np.ndarray | None = None  # the weight of the test rows, if they have weights
    forward: bool = False  # whether the folds are successive periods
    period_scores: np.ndarray | None = None
    # By tested row, for the sign test: whether the class was wrong, or by how much the number was.
    row_errors: np.ndarray | None = None

    @property
    def score(self) -> float:
        return float(np.average(self.fold_scores, weights=self.fold_weights))

    @property
    def fold_weights(self) -> np.ndarray | None:
        """Folds count by their rows where groups have made them uneven, or by their weight."""
        return fold_weights(self.fold_sizes, self.fold_totals)

    @property
    def train_score(self) -> float:
        return float(self.fold_train_scores.mean())

    @property
    def cost(self) -> float | None:
        """By row, of the model's own decisions."""
        if self.cost_matrix is None:
            return None
        return float((self._counts * self.cost_matrix).sum() / self._counts.sum())

    @property
    def constant_cost(self) -> float | None:
        """By row, of the cheapest class to name always."""
        if self.cost_matrix is None:
            return None
        return float((self._counts.sum(axis=1) @ self.cost_matrix).min() / self._counts.sum())

    @property
    def recall(self) -> np.ndarray:
        """By class; NaN for one that no test row has."""
        with np.errstate(invalid="ignore"):
            return self._counts.diagonal() / self._counts.sum(axis=1)

    @property
    def precision(self) -> np.ndarray:
        """By class; NaN for one that is never predicted."""
        with np.errstate(invalid="ignore"):
            return self._counts.diagonal() / self._counts.sum(axis=0)

    @property
    def balanced_accuracy(self) -> float:
        return float(np.nanmean(self.recall))

    @property
    def stable_rules(self) -> list[StableRule]:
        """The folds' crisp rules, each with the share of the folds that have a version of it."""
        return stable_rules(self._rule_sets)

    def stability(self, rules: Iterable[Rule]) -> list[float]:
        """That share for each of some rules, such as the final model's."""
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
        """The t interval of the score, widened because folds share training rows.

        Of forward folds it is the interval for one more period, since periods differ. An
        accuracy's is never narrower than Wilson's. `corrected=False` gives the textbook's.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}")
        widening = 1 + serial_variance(self.fold_scores) if self.forward else self.test_to_train
        low, high = t_interval(self.fold_scores, widening * corrected, level, self.fold_weights)
        if self.scoring != "accuracy":
            best = 0.0 if self.scoring.startswith("neg_") else 1.0
            return low, high if self.scoring == "score" else min(high, best)
        if corrected:
            floor, ceiling = wilson_interval(self.score, self.n_tested, level)
            low, high = float(np.fmin(low, floor)), float(np.fmax(high, ceiling))
        return max(low, 0.0), min(high, 1.0)

    @property
    def title(self) -> str:
        return self.scoring.removeprefix("neg_").replace("_", " ").capitalize()

    def as_error(self, score: float) -> float:
        """A loss as a positive number, and any other score as its shortfall from 1."""
        unnamed_loss = self.scoring == "score" and (self.fold_train_scores <= 0).all()
        return -score if self.scoring.startswith("neg_") or unnamed_loss else 1 - score

    def spell(self, score: float) -> str:
        if self.scoring != "accuracy":
            return f"{-score if self.scoring.startswith('neg_') else score:z.4g}"
        # With the digits that tell this model's from 100%.
        return f"{score:.{max(1, int(-np.log10(1 - self.score))) if self.score < 1 else 1}%}"

    def spell_interval(self, ends: tuple[float, float]) -> str:
        ordered = ends[::-1] if self.scoring.startswith("neg_") else ends
        return " to ".join(map(self.spell, ordered)) if ends[0] <= ends[1] else ""

    def summary(self) -> list[tuple[str, str]]:
        """The figures, each with its title, as they print."""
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
        """Up to ten: the true class, the predicted one and the rows."""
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
