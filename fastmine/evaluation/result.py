"""The outcome of a cross-validation, and how it prints."""

from dataclasses import dataclass
from html import escape

import numpy as np

from fastmine.evaluation.intervals import t_interval, wilson_interval
from fastmine.rules.text import format_value

_LINE_WIDTH = 100


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How a model did on rows that it had not seen. Scores are greater for better models."""

    scoring: str
    fold_scores: np.ndarray
    fold_train_scores: np.ndarray
    fold_sizes: np.ndarray  # test rows
    predictions: np.ndarray  # each row's first as a test row; masked if it never was one
    baseline: float | None  # the default score of the commonest class, or of the mean
    classes: np.ndarray | None  # None for a numeric target, as are the next two
    confusion: np.ndarray | None  # [true, predicted], summed over folds and repeats
    cost: float | None  # by row, if costs were given
    plan: str  # the folds, in words
    n_tested: int  # rows, with copies of one counted once
    test_to_train: float

    @property
    def score(self) -> float:
        return float(np.average(self.fold_scores, weights=self._weights))

    @property
    def _weights(self) -> np.ndarray | None:
        """Folds count by their rows where groups have made them uneven."""
        sizes = self.fold_sizes
        return sizes.astype(float) if sizes.max() > 1.25 * sizes.min() + 1 else None

    @property
    def train_score(self) -> float:
        return float(self.fold_train_scores.mean())

    def interval(self, level: float = 0.95, *, corrected: bool = True) -> tuple[float, float]:
        """The t interval of the score, widened because folds share training rows.

        An accuracy's is never narrower than Wilson's. `corrected=False` gives the textbook's.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}")
        low, high = t_interval(
            self.fold_scores, self.test_to_train * corrected, level, self._weights
        )
        if self.scoring != "accuracy":
            return low, min(high, 0.0) if self.scoring.startswith("neg_") else high
        if corrected:
            floor, ceiling = wilson_interval(self.score, self.n_tested, level)
            low, high = float(np.fmin(low, floor)), float(np.fmax(high, ceiling))
        return max(low, 0.0), min(high, 1.0)

    def summary(self) -> list[tuple[str, str]]:
        """The figures, each with its title, as they print."""
        sign = -1 if self.scoring.startswith("neg_") else 1
        title = self.scoring.removeprefix("neg_").replace("_", " ").capitalize()
        form = "{:z.4g}".format
        if self.scoring == "accuracy":  # with the digits that tell it from 100%
            digits = max(1, int(-np.log10(1 - self.score))) if self.score < 1 else 1
            form = f"{{:.{digits}%}}".format
        low, high = sorted(sign * end for end in self.interval())
        interval = f"  (95% interval {form(low)} to {form(high)})" if low <= high else ""
        lines = [
            (title, form(sign * self.score) + interval),
            ("On training rows", form(sign * self.train_score)),
        ]
        if self.baseline is not None:
            guess = "Always the mean" if self.classes is None else "Commonest class"
            lines.append((guess, form(sign * self.baseline)))
        if self.cost is not None:
            lines.append(("Cost per row", f"{self.cost:.4g}"))
        return [*lines, ("Tested by", self.plan)]

    def __str__(self) -> str:
        lines = self.summary()
        width = max(len(title) for title, _ in lines)
        text = "\n".join(f"{title:{width}}  {value}" for title, value in lines)
        return text if self.confusion is None else f"{text}\n\n{self._confusion_text()}"

    __repr__ = __str__

    def _repr_html_(self) -> str:
        html = _html_table([[title, value] for title, value in self.summary()])
        return html if self.confusion is None else html + _html_table(self._confusion_cells())

    def _confusion_cells(self) -> list[list[str]]:
        assert self.classes is not None
        assert self.confusion is not None
        names = [format_value(label).strip('"') for label in self.classes.tolist()]
        rows = zip(names, self.confusion.tolist(), strict=True)
        return [
            ["true \\ predicted", *names],
            *([name, *(str(count or ".") for count in counts)] for name, counts in rows),
        ]

    def _confusion_text(self) -> str:
        cells = self._confusion_cells()
        if len(" ".join(cells[0])) > _LINE_WIDTH:  # letters stand for the long names
            for i, row in enumerate(cells[1:], 1):
                cells[0][i] = chr(ord("a") + i - 1) if len(cells) <= 27 else str(i)
                row[0] = f"{cells[0][i]} = {row[0]}"
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        gap = "  " if sum(widths) + 2 * len(widths) <= _LINE_WIDTH else " "
        return "\n".join(
            gap.join([title.ljust(widths[0]), *map(str.rjust, counts, widths[1:])])
            for title, *counts in cells
        )


def _html_table(rows: list[list[str]]) -> str:
    def line(title: str, *values: str) -> str:
        cells = "".join(f"<td>{escape(value)}</td>" for value in values)
        return f'<tr><th style="text-align: left">{escape(title)}</th>{cells}</tr>'

    # The class keeps a notebook from typesetting a label between dollar signs.
    return f'<table class="tex2jax_ignore">{"".join(line(*row) for row in rows)}</table>'
