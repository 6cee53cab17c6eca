"""What a project's results say, whether they have just been made or are read from a folder."""

import shlex
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fastmine.data.target import KINDS
from fastmine.data.wording import listed
from fastmine.evaluation.comparison import LEVEL, Comparison
from fastmine.evaluation.display import as_argument, class_name
from fastmine.evaluation.intervals import holm
from fastmine.models import registry
from fastmine.models.registry import Role
from fastmine.project.records import as_evaluation
from fastmine.rules.rule import format_percent
from fastmine.rules.tokens import format_value

FEW_RULES = 12
_FAR_AHEAD = 0.7  # the expected loss, as a share of the constant's
_IMBALANCED = 0.9  # the share of the rows in one class from which accuracy misleads


class Findings:
    """The conclusions that follow from a project's `results`."""

    results: dict[str, Any]

    @cached_property
    def comparison(self) -> Comparison:
        """The `Comparison` of the models that have been evaluated."""
        evaluations = {
            name: as_evaluation(own["evaluation"])
            for name, own in self._records.items()
            if "evaluation" in own
        }
        return Comparison(evaluations, self._ranked_by)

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
        return next(self._ranked(Role.RULES), None)

    @property
    def best_readable(self) -> str | None:
        """The name of the best model that a person can read whole: rules, curves or weights."""
        kinds = registry.names(Role.READABLE)
        own = (name for name in self._ranked() if name in kinds or "rules" in self._records[name])
        return next(own, None)

    @property
    def short_rules(self) -> str | None:
        """The name of the best model that has at most twelve rules."""
        sizes = {name: own.get("rules", {}).get("count") for name, own in self._records.items()}
        return next((name for name in self._ranked() if 0 < (sizes[name] or 0) <= FEW_RULES), None)

    @property
    def checks(self) -> dict[str, Any]:
        """The best model's `targeting` or `residuals`, `worst` groups and loss over `time`."""
        return self._records[self.best].get("checks", {})

    @property
    def drivers(self) -> dict[str, Any] | None:
        """The `importance` of each column, those that are `important`, and their `curves`."""
        return self.results.get("drivers")

    @property
    def threshold(self) -> float | None:
        """The recommended probability from which to act on the class of interest, or None."""
        found = self.checks.get("targeting")
        return found["threshold"]["recommended"] if found else None

    @property
    def positive(self) -> Any:
        """The label of the class of interest, or None for a numeric target."""
        classes, code = self.comparison.yardstick.example.classes, self.results.get("positive")
        return None if classes is None or code is None else classes.tolist()[code]

    @property
    def positive_name(self) -> str | None:
        """That label as it prints."""
        return None if self.positive is None else class_name(self.positive)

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
        comparison, best, stick = self.comparison, self.best, self.comparison.yardstick
        if not self._shows_signal:
            return f"Nothing beats the baseline: no model is clearly better than {self.guess}."
        others = [name for name in comparison.ranking if name not in (best, self.constant)]
        rivals = [name for name in others if not comparison.beats(best, name)]
        over = _joined(rivals) if len(rivals) <= 3 else f"{len(rivals)} other models"
        close = f" Its lead over {over} could be chance." if rivals else ""
        own, constant = map(stick.spell, (comparison.winner[0], comparison.merit(self.constant)))
        if not self.beats_constant:
            close = " But the tested rows are too few or too uneven to rule out chance."
        kind = "cheapest" if comparison.by_cost else "best"
        return (
            f"The {kind} model is {best}. Expect its {stick.noun} on new rows to be {own}, "
            f"where {self.guess} gives {constant}.{close}"
        )

    @property
    def conclusions(self) -> list[str]:
        """The verdict, the price of a readable model, the leading columns and whom to act on."""
        if not self._shows_signal:
            return [self.verdict]
        found = [self.verdict, self._price_of_reading]
        if self.drivers and (
            leading := list(map(self._with_copies, self.drivers["important"][:3]))
        ):
            found.append(f"The prediction rests most on {_joined(leading)}.")
        if targeting := self.checks.get("targeting"):
            own = targeting["threshold"]
            share, recall, rate, usual = (
                f"{format_percent(each)}%"
                for each in (own["share"], own["recall"], own["precision"], targeting["base_rate"])
            )
            found.append(
                f"Acting from a probability of {own['recommended']} takes {share} of the rows and "
                f"finds {recall} of class {self.positive_name}. Of the rows taken, {rate} are of "
                f"that class, against {usual} of all."
            )
        return list(filter(None, found))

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
        costs = f"{as_argument(labels[worst])}:{as_argument(labels[common])}=10"
        return (
            f"Class {usual} has {sizes[common] / sizes.sum():.1%} of the rows, and {self.best} "
            f"finds {best.recall[worst]:.0%} of class {rare}. If missing that is worse than "
            f"a false alarm, say by how much: --costs {shlex.quote(costs)}"
        )

    def __str__(self) -> str:
        return "\n".join(filter(None, [str(self.comparison), *self.conclusions, self.advice]))

    __repr__ = __str__

    @property
    def guess(self) -> str:
        """What the constant model does, in words."""
        if self.comparison.yardstick.title in ("Log loss", "Brier score"):
            return "always stating the classes' shares"
        name = KINDS[self.results["task"]].constant_name
        return f"always naming {'the cheapest class' if self.comparison.by_cost else name}"

    @property
    def _shows_signal(self) -> bool:
        """Whether a model beats the constant, or is too far ahead of it to be dismissed."""
        comparison, stick = self.comparison, self.comparison.yardstick
        if self.beats_constant or self.constant not in comparison.evaluations:
            return self.beats_constant
        own, constant = map(stick.shown, (comparison.winner[0], comparison.merit(self.constant)))
        return stick.is_loss and own < _FAR_AHEAD * constant

    @property
    def _records(self) -> dict[str, Any]:
        return self.results["models"]

    @property
    def _ranked_by(self) -> str:
        """The first format does not say, and went by the score or the cost."""
        settings = self.results["settings"]
        by_cost = settings["costs"] is not None and settings["scoring"] is None
        return self.results.get("ranked_by", "cost" if by_cost else "score")

    def _with_copies(self, name: str) -> str:
        """A column's name, and those of the near copies that were shuffled with it."""
        own = (names[1:] for names in self.results["drivers"]["copies"] if names[0] == name)
        copies = listed(next(own, []), 3, format_value)
        return format_value(name) + f" (with {copies})" * bool(copies)

    def _ranked(self, role: Role | None = None) -> Iterator[str]:
        names = self.comparison.ranking
        return (name for name in names if role is None or name in registry.names(role))

    @property
    def _price_of_reading(self) -> str:
        comparison, stick, name = self.comparison, self.comparison.yardstick, self.best_readable
        if name is None or name == self.best:
            return "It is also the best model that a person can read." * bool(name)
        own, best = comparison.merit(name), comparison.merit(self.best)
        gap = abs(stick.shown(own) / stick.shown(best) - 1) if stick.is_loss and best else None
        than = "against" if gap is None else f"{gap:.{int(gap < 0.1)}%} more than"
        chance = "" if comparison.beats(self.best, name) else " That gap could be chance."
        return (
            f"The best readable model is {name}. On the same folds its {stick.noun} is "
            f"{stick.spell(own)}, {than} the best's {stick.spell(best)}.{chance}"
        )

    @property
    def constant(self) -> str:
        """The name of the model that always says the same."""
        return KINDS[self.results["task"]].constant_model


def _joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
