"""The figure that models are ranked by: a score, a cost, the log loss or the RMSE."""

from typing import NamedTuple

import numpy as np

from fastmine.evaluation.intervals import t_interval
from fastmine.evaluation.result import Evaluation


class Yardstick(NamedTuple):
    """Turns evaluations into merits, of which greater is better, and merits into what is shown."""

    kind: str  # "score", "cost", "log_loss" or "rmse"
    example: Evaluation  # any of those that are compared

    @property
    def title(self) -> str:
        titles = {"cost": "Cost per row", "log_loss": "Log loss", "rmse": "RMSE"}
        return titles.get(self.kind, self.example.title)

    @property
    def noun(self) -> str:
        """The title within a sentence."""
        return self.title if self.title.isupper() else self.title.lower()

    @property
    def is_loss(self) -> bool:
        return self.kind != "score" or self.example.scoring.startswith("neg_")

    def fold_merits(self, own: Evaluation) -> np.ndarray:
        """NaN for the log loss of a model without probabilities."""
        if self.kind in ("score", "rmse"):
            return own.fold_scores
        losses = own.fold_costs if self.kind == "cost" else own.fold_log_losses
        return np.full(len(own.fold_scores), np.nan) if losses is None else -losses

    def mean(self, merits: np.ndarray) -> float:
        return float(np.average(merits, weights=self.example.fold_weights))

    def interval(self, merits: np.ndarray, parts: np.ndarray | None) -> tuple[float, float]:
        """The 95% interval of the mean of the folds' merits, by their parts if they have any."""
        example, mean = self.example, self.mean(merits)
        if self._is_own:
            return example.interval_of(merits, example.scoring)
        if parts is None or example.forward:
            low, high = example.interval_of(merits, "score")
        else:
            low, high = t_interval(parts.ravel(), example.test_to_train / parts.shape[1], 0.95)
        # The margin is taken as a factor, since a loss is skewed and cannot fall below 0.
        factor = float(np.exp(np.minimum((high - low) / 2 / (abs(mean) or 1), 50)))
        return mean * factor, mean / factor

    def shown(self, merit: float) -> float:
        """A loss as a positive number, in the target's units if it has any."""
        if self.kind == "rmse":
            return abs(merit) ** 0.5
        return -merit if self.is_loss else merit

    def spell(self, merit: float) -> str:
        if np.isnan(merit):
            return ""
        if self._is_own:
            return self.example.spell(merit)
        value = self.shown(merit)
        return f"{value:,.0f}" if 999.95 <= value < 1e15 else f"{value:z#.4g}"

    def spell_interval(self, ends: tuple[float, float]) -> str:
        ordered = ends[::-1] if self.is_loss else ends
        return " to ".join(map(self.spell, ordered)) if ends[0] <= ends[1] else ""

    @property
    def _is_own(self) -> bool:
        return self.kind == "score"
