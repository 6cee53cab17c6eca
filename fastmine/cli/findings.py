"""The sections that `fastmine mine` prints."""

import warnings
from collections import Counter
from typing import Any

import numpy as np

from fastmine.data.labels import Labels
from fastmine.data.schema import Kind, listed
from fastmine.errors import DataError, DataWarning
from fastmine.evaluation.estimate import evaluate
from fastmine.evaluation.result import Evaluation
from fastmine.models.tree import SSVTreeClassifier
from fastmine.project.problem import Problem, find_giveaways
from fastmine.rules.ruleset import RuleSet
from fastmine.rules.text import LEGEND, format_value

_MAX_RULES_SHOWN = 25
_MAX_CLASSES_SHOWN = 30
_SUSPICIOUS_ACCURACY = 0.95


def show_problem(problem: Problem, layout: dict[str, Any]) -> None:
    table = problem.table
    kinds = Counter(kind for kind in table.schema.kinds if kind is not Kind.IGNORED)
    columns = ", ".join(_count(n, f"{kind} column") for kind, n in kinds.items())
    holes = int(np.isnan(table.values).sum()) if table.holes.any() else 0
    header = f"header on line {layout['header_line']}" if layout["header_line"] else "no header"
    print(f"Target   {format_value(problem.target)} ({problem.task})")
    if isinstance(problem.y, Labels):
        sizes = zip(problem.y.classes.tolist(), np.bincount(problem.y.codes).tolist(), strict=True)
        classes = [f"{format_value(label)} ({_count(n, 'row')})" for label, n in sizes]
        hidden = len(classes) - _MAX_CLASSES_SHOWN
        more = f" and {hidden} more" if hidden > 0 else ""
        print(f"Classes  {', '.join(classes[:_MAX_CLASSES_SHOWN])}{more}")
    print(f"Data     {_count(len(table), 'row')}, {columns}, {_count(holes, 'missing value')}")
    print(
        f"File     {layout['encoding']}, separator {layout['separator']!r}, "
        f"decimal mark {layout['decimal']!r}, {header}",
        flush=True,
    )


def show_rules(problem: Problem, folds: int, max_rules: int | None, all_rules: bool) -> None:
    if not isinstance(problem.y, Labels):
        raise DataError(
            f"rules need classes, but the target {problem.target!r} holds measurements: "
            "choose another with --target or, if they are whole, give --task classification"
        )
    tree = SSVTreeClassifier(max_rules=max_rules, verbose=True).fit(problem.table, problem.y)
    rules = tree.rules_
    _heading(f"SSV {'list' if max_rules else 'tree'}: {_count(len(rules), 'rule')}")
    print(rules if all_rules or len(rules) <= _MAX_RULES_SHOWN else _abridged(rules), flush=True)

    evaluation = _estimate(tree.set_params(verbose=False), problem, folds)
    _heading("The rules on new rows")
    print(evaluation, flush=True)
    suspicious = evaluation.score > _SUSPICIOUS_ACCURACY and len(problem.table.schema) > 1
    if suspicious and (names := find_giveaways(problem.table, problem.y)):
        warnings.warn(
            f"column {listed(names)} alone predicts the target almost perfectly: if it will not "
            "be known for new rows, leave it out with --ignore",
            DataWarning,
            stacklevel=1,
        )


def _estimate(model: Any, problem: Problem, folds: int) -> Evaluation:
    return evaluate(model, problem.table, problem.y, cv=folds, groups=problem.groups, verbose=True)


def _abridged(rules: RuleSet) -> str:
    shown, hidden = rules[:_MAX_RULES_SHOWN], rules[_MAX_RULES_SHOWN:]
    rest = (
        f"... and {_count(len(hidden), 'more rule')} for "
        f"{_count(sum(rule.covered for rule in hidden), 'row')}. "
        "--all-rules prints them, and --max-rules finds a shorter list."
    )
    return "\n".join([LEGEND, *map(str, shown), rest])


def _heading(title: str) -> None:
    print(f"\n{title}\n{'-' * len(title)}")


def _count(n: int, noun: str) -> str:
    return f"{n or 'no':{',' if n else ''}} {noun}{'s' * (n != 1)}"
