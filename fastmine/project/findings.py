"""What a project's results say, whether they have just been made or are read from a folder."""

from typing import Any

import numpy as np

from fastmine.evaluation.comparison import LEVEL, Comparison
from fastmine.evaluation.intervals import holm
from fastmine.project.plan import RULES
from fastmine.project.records import as_evaluation


class Findings:
    results: dict[str, Any]

    @property
    def comparison(self) -> Comparison:
        """Of the models that have been evaluated."""
        records, settings = self.results["models"], self.results["settings"]
        evaluations = {
            name: as_evaluation(own["evaluation"])
            for name, own in records.items()
            if "evaluation" in own
        }
        return Comparison(
            evaluations, settings["costs"] is not None and settings["scoring"] is None
        )

    @property
    def failures(self) -> dict[str, str]:
        return {
            name: own["error"] for name, own in self.results["models"].items() if "error" in own
        }

    @property
    def best(self) -> str:
        """The name of the best model. Of equals, the constant or else the earlier one."""
        comparison, constant = self.comparison, self._constant
        first, known = comparison.ranking[0], constant in comparison.evaluations
        return (
            constant if known and comparison.merit(constant) >= comparison.merit(first) else first
        )

    @property
    def best_rules(self) -> str | None:
        """The name of the better model of crisp rules."""
        return next((name for name in self.comparison.ranking if name in RULES), None)

    @property
    def beats_constant(self) -> bool:
        """Whether any model does, allowing for how many were tried."""
        comparison, constant = self.comparison, self._constant
        if constant not in comparison.evaluations:
            return False
        others = [name for name in comparison.evaluations if name != constant]
        adjusted = holm(np.array([comparison.p_value(name, constant) for name in others]))
        better = [comparison.merit(name) > comparison.merit(constant) for name in others]
        return bool(np.any((adjusted < LEVEL) & np.array(better, dtype=bool)))

    @property
    def verdict(self) -> str:
        comparison, best = self.comparison, self.best
        guess = "the mean" if self._constant == "mean" else "the commonest class"
        guess = "the cheapest class" if comparison.by_cost else guess
        if not self.beats_constant:
            return f"Nothing beats the baseline: no model is clearly better than naming {guess}."
        rivals = [
            name for name in comparison.ranking if name != best and not comparison.beats(best, name)
        ]
        rivals = [name for name in rivals if name != self._constant]
        close = f" Its lead over {', '.join(rivals)} could be chance." if rivals else ""
        return f"The {'cheapest' if comparison.by_cost else 'best'} model is {best}.{close}"

    @property
    def _constant(self) -> str:
        return "mean" if self.results["task"] == "regression" else "majority"
