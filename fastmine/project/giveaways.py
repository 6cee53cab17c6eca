"""Columns that predict the classes almost perfectly alone, as a copy of the target would."""

import warnings
from collections.abc import Collection

import numpy as np

from fastmine.data.folds import as_generator
from fastmine.data.labels import Labels
from fastmine.data.schema import Encoded, Kind, listed
from fastmine.errors import DataWarning
from fastmine.evaluation.result import Evaluation
from fastmine.models.tree import SSVTreeClassifier
from fastmine.project.problem import Problem

_SUSPICIOUS_ACCURACY = 0.95
_ROWS = 2000
_ERROR = 0.03  # as a share of the error of always naming the commonest class


def point_out_giveaways(problem: Problem, evaluations: Collection[Evaluation] = ()) -> str | None:
    """Warn of them, unless no evaluation is suspiciously good. Returns the warning."""
    if not isinstance(problem.y, Labels) or len(problem.table.schema) < 2:
        return None
    confusions = [each.confusion for each in evaluations if each.confusion is not None]
    if max((each.trace() / each.sum() for each in confusions), default=1) < _SUSPICIOUS_ACCURACY:
        return None
    if not (names := _find(problem.table, problem.y)):
        return None
    subject = "column {} alone predicts" if len(names) == 1 else "columns {} each predict"
    message = (
        f"{subject.format(listed(names))} the target almost perfectly: leave out with --ignore "
        "what will not be known for new rows"
    )
    warnings.warn(message, DataWarning, stacklevel=2)
    return f"The {message}."


def _find(table: Encoded, labels: Labels) -> list[str]:
    rows = as_generator(0).permutation(len(table))[:_ROWS]
    sample, y, found = table.values[rows], labels.take(rows), []
    by_chance = _count_changes(y.codes)
    for j, name in enumerate(table.schema.names):
        # Sorting by a giveaway brings each class together. This spares most columns a tree.
        changes = _count_changes(y.codes[np.argsort(sample[:, j], kind="stable")])
        if changes > by_chance / 2 + len(table.schema.levels.get(j, ())):
            continue
        symbolic = [0] if table.schema.kinds[j] is Kind.SYMBOL else "auto"
        tree = SSVTreeClassifier(categorical_features=symbolic).fit(sample[:, [j]], y)
        errors = tree.pruning_curve_.cv_error if tree.pruning_curve_ else [0]
        # Even a perfect column loses the rows next to its cuts.
        if min(errors) < min(_ERROR * errors[0] + 1 / len(rows), errors[0] / 10):
            found.append(name)
    return found


def _count_changes(codes: np.ndarray) -> int:
    return int(np.count_nonzero(codes[1:] != codes[:-1]))
