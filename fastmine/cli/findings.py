"""The sections that commands print."""

import warnings
from collections import Counter
from itertools import groupby
from typing import Any, cast

import numpy as np

from fastmine.data.labels import Labels
from fastmine.data.schema import Encoded, Kind, listed
from fastmine.errors import DataWarning
from fastmine.evaluation.estimate import evaluate
from fastmine.evaluation.result import Evaluation
from fastmine.models.fsm import FSMClassifier
from fastmine.models.incnet import IncNetClassifier, IncNetRegressor
from fastmine.models.mds import MDS
from fastmine.models.neighbors import WeightedKNNClassifier, WeightedKNNRegressor
from fastmine.models.tree import SSVTreeClassifier
from fastmine.project.problem import Problem, find_giveaways
from fastmine.rules.fuzzy import FuzzyRuleSet
from fastmine.rules.ruleset import RuleSet
from fastmine.rules.text import LEGEND, format_value

_MAX_RULES_SHOWN = 25
_MAX_FUZZY_RULES_SHOWN = 6
_MAX_CLASSES_SHOWN = 30
_MAX_NEIGHBOUR_ROWS = 60_000
_SUSPICIOUS_ACCURACY = 0.95


def show_problem(problem: Problem, layout: dict[str, Any]) -> None:
    show_target(problem.target, problem.task)
    if isinstance(problem.y, Labels):
        sizes = zip(problem.y.classes.tolist(), np.bincount(problem.y.codes).tolist(), strict=True)
        classes = [f"{format_value(label)} ({_count(n, 'row')})" for label, n in sizes]
        print(f"Classes  {listed(classes, _MAX_CLASSES_SHOWN, str)}")
    show_table(problem.table, layout)


def show_target(name: str | None, role: str) -> None:
    print("Target   none" if name is None else f"Target   {format_value(name)} ({role})")


def show_table(table: Encoded, layout: dict[str, Any]) -> None:
    kinds = Counter(kind for kind in table.schema.kinds if kind is not Kind.IGNORED)
    columns = ", ".join(_count(n, f"{kind} column") for kind, n in kinds.items())
    holes = int(np.isnan(table.values).sum()) if table.holes.any() else 0
    header = f"header on line {layout['header_line']}" if layout["header_line"] else "no header"
    print(f"Data     {_count(len(table), 'row')}, {columns}, {_count(holes, 'missing value')}")
    print(
        f"File     {layout['encoding']}, separator {layout['separator']!r}, "
        f"decimal mark {layout['decimal']!r}, {header}",
        flush=True,
    )


def show_rules(problem: Problem, folds: int, max_rules: int | None, all_rules: bool) -> None:
    assert isinstance(problem.y, Labels)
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


def show_neighbours(problem: Problem, folds: int) -> None:
    sampled = problem.sample(_MAX_NEIGHBOUR_ROWS)
    kind = WeightedKNNClassifier if isinstance(problem.y, Labels) else WeightedKNNRegressor
    model = kind(verbose=True).fit(sampled.table, sampled.y)
    _heading(f"Nearest neighbours: k = {model.n_neighbors_}, p = {model.p_:g}")
    if sampled is not problem:
        print(f"On a sample of {_count(len(sampled.table), 'row')}, to keep the time short.")
    weights = model.feature_weights_
    heaviest = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    items = [f"{format_value(model.schema_.names[j])} {weights[j]:.2f}" for j in heaviest]
    summary = (
        "equal" if np.ptp(weights[heaviest]) == 0 and len(items) > 1 else listed(items, 5, str)
    )
    dropped = len(weights) - len(heaviest)
    print(f"Weights: {summary}{f'; {dropped} dropped' if dropped else ''}\n")
    print(_estimate(model.set_params(verbose=False), sampled, folds), flush=True)


def show_fsm(problem: Problem, folds: int, all_rules: bool) -> None:
    crisp = FSMClassifier(membership="rectangular", verbose=True).fit(problem.table, problem.y)
    rules = cast(RuleSet, crisp.rules_)
    text = str(rules) if all_rules or len(rules) <= _MAX_RULES_SHOWN else _abridged(rules)
    _show_model(f"FSM: {_count(len(rules), 'crisp rule')}", text, crisp, problem, folds)
    fuzzy = FSMClassifier(verbose=True).fit(problem.table, problem.y)
    nodes = cast(FuzzyRuleSet, fuzzy.rules_)
    _show_model(f"FSM: {_count(len(nodes), 'fuzzy rule')}", _leading(nodes), fuzzy, problem, folds)


def show_network(problem: Problem, folds: int) -> None:
    kind = IncNetClassifier if isinstance(problem.y, Labels) else IncNetRegressor
    model = kind(verbose=True).fit(problem.table, problem.y)
    title = f"IncNet: {_count(int(np.sum(model.n_units_)), 'unit')}"
    _show_model(title, _leading(model.rules_), model, problem, folds)


def show_map(model: MDS) -> None:
    estimate = ", estimated" * model.stress_is_estimate_
    print(f"Stress   {model.stress_:.4g} ({model.stress}{estimate})")
    outliers = model.outliers_.tolist()
    print(f"Outliers {f'row index {listed(outliers, 10)}' if outliers else 'none'}", flush=True)


def _show_model(title: str, text: str, model: Any, problem: Problem, folds: int) -> None:
    _heading(title)
    print(f"{text}\n")
    print(_estimate(model.set_params(verbose=False), problem, folds), flush=True)


def _estimate(model: Any, problem: Problem, folds: int) -> Evaluation:
    return evaluate(model, problem.table, problem.y, cv=folds, groups=problem.groups, verbose=True)


def _abridged(rules: RuleSet) -> str:
    shown, hidden = rules[:_MAX_RULES_SHOWN], rules[_MAX_RULES_SHOWN:]
    rest = (
        f"... and {_count(len(hidden), 'more rule')} for "
        f"{_count(sum(rule.covered for rule in hidden), 'row')}. "
        "--all-rules prints them."
    )
    return "\n".join([LEGEND, *map(str, shown), rest])


def _leading(rules: FuzzyRuleSet) -> str:
    """The first fuzzy rules of the first classes."""
    by_label = [list(group) for _, group in groupby(rules, lambda rule: rule.label)]
    each = max(_MAX_FUZZY_RULES_SHOWN // len(by_label), 1)
    shown = [rule for group in by_label for rule in group[:each]][:_MAX_FUZZY_RULES_SHOWN]
    rest = [f"... and {_count(len(rules) - len(shown), 'more rule')}."] * (len(shown) < len(rules))
    return "\n".join([rules.text(3, shown), *rest])


def _heading(title: str) -> None:
    print(f"\n{title}\n{'-' * len(title)}")


def _count(n: int, noun: str) -> str:
    return f"{n or 'no':{',' if n else ''}} {noun}{'s' * (n != 1)}"
