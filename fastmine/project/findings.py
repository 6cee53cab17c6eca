"""What a project's results say, whether they have just been made or are read from a folder."""

import shlex
from functools import cached_property
from typing import Any

import numpy as np

from fastmine.data.target import KINDS
from fastmine.data.wording import amount
from fastmine.evaluation.comparison import LEVEL, Comparison
from fastmine.evaluation.display import class_name
from fastmine.evaluation.intervals import holm
from fastmine.models import registry
from fastmine.models.registry import Role
from fastmine.project.records import as_evaluation

_IMBALANCED = 0.9  # the share of the rows in one class from which accuracy misleads


class Findings:
    """The conclusions that follow from a project's `results`."""

    results: dict[str, Any]

    @cached_property
    def comparison(self) -> Comparison:
        """The `Comparison` of the models that have been evaluated."""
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
        """The error message of each model that failed, by its name."""
        return {
            name: own["error"] for name, own in self.results["models"].items() if "error" in own
        }

    @property
    def best(self) -> str:
        """The name of the best model. A tie goes to the constant, or else to the earlier model."""
        comparison, constant = self.comparison, self.constant
        first, known = comparison.ranking[0], constant in comparison.evaluations
        return (
            constant if known and comparison.merit(constant) >= comparison.merit(first) else first
        )

    @property
    def best_rules(self) -> str | None:
        """The name of the better model of crisp rules."""
        return next(
            (name for name in self.comparison.ranking if name in registry.names(Role.RULES)), None
        )

    @property
    def beats_constant(self) -> bool:
        """Whether any model beats the constant beyond chance, allowing for how many were tried."""
        comparison, constant = self.comparison, self.constant
        if constant not in comparison.evaluations:
            return False
        others = [name for name in comparison.evaluations if name != constant]
        adjusted = holm(np.array([comparison.p_value(name, constant) for name in others]))
        better = [comparison.merit(name) > comparison.merit(constant) for name in others]
        return bool(np.any((adjusted < LEVEL) & np.array(better, dtype=bool)))

    @property
    def verdict(self) -> str:
        """The conclusion of the study, in a sentence or two."""
        comparison, best = self.comparison, self.best
        guess = KINDS[self.results["task"]].constant_name
        guess = "the cheapest class" if comparison.by_cost else guess
        if not self.beats_constant:
            return f"Nothing beats the baseline: no model is clearly better than naming {guess}."
        others = [name for name in comparison.ranking if name not in (best, self.constant)]
        rivals = [name for name in others if not comparison.beats(best, name)]
        over = "the other models" if rivals == others and others[1:] else ", ".join(rivals)
        close = f" Its lead over {over} could be chance." if rivals else ""
        kind = "cheapest" if comparison.by_cost else "best"
        return f"The {kind} model is {best}, with {self._merit_in_words}.{close}"

    @property
    def advice(self) -> str | None:
        """A hint to give costs where one class is so common that accuracy misleads, or None."""
        best, settings = self.comparison.evaluations[self.best], self.results["settings"]
        if best.confusion is None or best.classes is None or settings["costs"]:
            return None
        sizes, labels = best.confusion.sum(axis=1), best.classes.tolist()
        common, worst = sizes.argmax(), np.nanargmin(best.recall)
        if sizes[common] < _IMBALANCED * sizes.sum() or best.recall[worst] >= _IMBALANCED:
            return None
        rare, usual = class_name(labels[worst]), class_name(labels[common])
        return (
            f"Class {usual} has {sizes[common] / sizes.sum():.1%} of the rows, and {self.best} "
            f"finds {best.recall[worst]:.0%} of class {rare}. If missing that is worse than "
            f"a false alarm, say by how much: --costs {shlex.quote(f'{rare}:{usual}=10')}"
        )

    def __str__(self) -> str:
        return "\n".join(filter(None, [str(self.comparison), self.verdict, self.advice]))

    __repr__ = __str__

    @property
    def _merit_in_words(self) -> str:
        best = self.comparison.evaluations[self.best]
        if self.comparison.by_cost:
            return f"a cost of {best.cost:.4g} for each new row"
        if best.scoring == "neg_mean_squared_error" and best.baseline is not None:
            own, constant = (amount((-each) ** 0.5, 4) for each in (best.score, best.baseline))
            return f"a root mean squared error of {own} on new rows (the mean's is {constant})"
        return f"{best.title.lower()} {best.spell(best.score)} on new rows"

    @property
    def constant(self) -> str:
        """The name of the model that always says the same."""
        return KINDS[self.results["task"]].constant_model
