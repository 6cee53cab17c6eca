"""A linear model by the table's own columns and units, in place of those of its matrix."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.preprocessing.coder import Coder
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.restoring import NEW_LEVEL
from fastmine.data.schema import Kind, Schema
from fastmine.data.wording import count, signed
from fastmine.models.additive.terms import MISSING, Axis
from fastmine.rules.tokens import format_value

_MAX_LINES = 12
_MAX_LEVELS = 4  # of one column, in a summary


class Slope(NamedTuple):
    """A number adds `coefficients * (x - centre)`. Beyond `low` or `high` it counts as missing."""

    column: int
    coefficients: np.ndarray  # by output
    centre: float
    deviation: float
    low: float
    high: float
    missing: np.ndarray  # by output: what a missing value adds
    missing_share: float


class Steps(NamedTuple):
    """What a missing value, a new level and each level add. The training rows' mean is 0."""

    column: int
    coefficients: np.ndarray  # by those and by output
    shares: np.ndarray


class Coefficients(NamedTuple):
    """An output is its intercept plus what each column adds."""

    schema: Schema
    intercepts: np.ndarray
    slopes: list[Slope]
    steps: list[Steps]

    @classmethod
    def of(
        cls, encoding: TargetEncoding, coder: Coder, weights: np.ndarray, intercepts: np.ndarray
    ) -> "Coefficients":
        """`weights` are by column of the matrix and by output."""
        n_numbers, zeros = len(coder.numbers), np.zeros(len(intercepts))
        by_slot = np.zeros((len(coder.shares), len(intercepts)))
        by_slot[coder.shares > 0] = weights[n_numbers:][: np.count_nonzero(coder.shares)]
        coded = {}
        for i, j in enumerate(coder.categoricals.tolist()):
            slots = coder.slots[coder.starts[i] : coder.starts[i + 1]]
            coded[j] = by_slot[slots], coder.shares[slots]

        slopes, intercepts = [], intercepts.copy()
        limits = {j: (low, high) for j, low, high in zip(*coder.limits, strict=True)}
        scaled = {j: i for i, j in enumerate(coder.numbers.tolist())}
        per_unit = weights[:n_numbers] * coder.factor[:, None]
        for own in encoding.means:
            effects = np.zeros((len(own.counts), len(intercepts)))
            scores = encoding.scores[own.column].T
            for j, score in zip(encoding.places[own.column].tolist(), scores, strict=True):
                if (k := scaled.pop(j, None)) is not None:
                    effects += np.outer(score - coder.centre[k], per_unit[k])
                    coded[own.column] = effects, own.counts / own.counts.sum()
        for j in sorted({*scaled, *coded} - {*encoding.source.levels}):
            # The indicator of a number has the codes of a missing value, of nothing and of a value.
            (missing, _, present), shares = coded.pop(j, ([zeros] * 3, [0.0]))
            line = zeros, 0.0, 0.0
            if (k := scaled.get(j)) is not None:
                line = per_unit[k], coder.centre.item(k), coder.deviation[k] / coder.factor[k]
            low, high = map(float, limits.get(j, (-np.inf, np.inf)))
            slopes.append(Slope(j, *line, low, high, missing - present, shares[0]))
            intercepts += present
        steps = []
        for j, (effects, shares) in sorted(coded.items()):
            mean = np.average(effects, axis=0, weights=shares)
            steps.append(Steps(j, effects - mean, shares))
            intercepts += mean
        return cls(encoding.source, intercepts, slopes, steps)

    def frame(self, classes: np.ndarray | None) -> Any:
        """The strongest first. Several outputs have a row for each of the `classes`."""
        import pandas as pd

        rows = [
            (self.schema.names[j], level, label, coefficient, centre, abs(coefficient) * spread)
            for j, level, coefficients, centre, spread in self._rows()
            for label, coefficient in zip(self._labels(classes), coefficients, strict=True)
        ]
        keys, values = ["column", "level", "class"], ["coefficient", "centre", "strength"]
        frame = pd.DataFrame(rows, columns=keys + values, dtype=object)
        frame = frame.astype(dict.fromkeys(values, float))
        frame = frame.sort_values("strength", ascending=False, kind="stable")
        return frame.set_index(keys[: 2 + (len(self.intercepts) > 1)])[values]

    def text(self, classes: np.ndarray | None, shows_all: bool) -> str:
        """A line for each of the strongest coefficients."""
        frame, by_class = self.frame(classes).reset_index(), len(self.intercepts) > 1
        shown = frame = frame[frame.strength > 0]
        if not shows_all:
            shown = frame.groupby("column", sort=False).head(_MAX_LEVELS)
            shown = frame.loc[shown.index.append(frame.index).unique()[:_MAX_LINES].sort_values()]
        on = "the prediction"
        if classes is not None:
            last = format_value(classes.tolist()[-1])
            on = "a class's logit" if by_class else f"the log-odds of {last}"
        cells = [] if by_class else [("an average row", signed(self.intercepts.item()), "")]
        for row in shown.to_dict("records"):
            name, level, note = format_value(row["column"]), row["level"], ""
            if level == "":
                note = f" per {self._unit(row['column'])}"
            else:
                name += " is missing" if level == MISSING else f" = {format_value(level)}"
            note += f" for {format_value(row['class'])}" if by_class else ""
            cells.append((name, signed(row["coefficient"]), note))
        names, numbers = (max((len(each[i]) for each in cells), default=0) for i in (0, 1))
        lines = [f"# What is added to {on}, the strongest first."]
        lines += [f"{name:{names}}  {number:>{numbers}}{note}" for name, number, note in cells]
        if n_hidden := len(frame) - len(shown):
            lines.append(f"and {count(n_hidden, 'weaker coefficient')}")
        return "\n".join(lines)

    def _labels(self, classes: np.ndarray | None) -> list[Any]:
        return classes.tolist() if classes is not None and len(self.intercepts) > 1 else [None]

    def _rows(self) -> Iterator[tuple[int, Any, np.ndarray, float, float]]:
        """The column, level, coefficients and centre, and the spread of what they multiply."""
        for own in self.slopes:
            if own.deviation:
                spread = own.deviation * (1 - own.missing_share) ** 0.5
                yield own.column, "", own.coefficients, own.centre, spread
            if own.missing_share:
                yield own.column, MISSING, own.missing, np.nan, own.missing_share**0.5
        for j, coefficients, shares in self.steps:
            levels = Axis(j, None).labels(self.schema)
            for level, row, share in zip(levels, coefficients, shares, strict=True):
                yield j, level, row, np.nan, share**0.5 * (level != NEW_LEVEL)

    def _unit(self, name: str) -> str:
        j = self.schema.names.index(name)
        if self.schema.kinds[j] is Kind.DATE:
            return "day"
        return "step" if self.schema.notation(j).order else "unit"


def matrix_sources(encoding: TargetEncoding, coder: Coder) -> np.ndarray:
    """By column of the matrix: the column of the table's schema that it comes from."""
    by_slot = np.zeros(len(coder.shares), np.intp)
    by_slot[coder.slots] = coder.categoricals.repeat(np.diff(coder.starts))
    columns = np.r_[coder.numbers, by_slot[coder.shares > 0]]
    # Without anything to learn from, the matrix is one column of zeros.
    return encoding.sources[columns if len(columns) else [0]]
