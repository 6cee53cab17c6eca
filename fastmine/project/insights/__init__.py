"""What a study finds out beyond its scores, as figures for results.json that hold no single row."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmine.evaluation.importance import Importances
from fastmine.project.insights import columns, held_out, targeting
from fastmine.project.insights.held_out import HeldOut
from fastmine.project.jsonable import as_jsonable
from fastmine.project.problem import Problem

_MAPPED_COLUMNS = 3  # at least, or the map would be a line


def checks(problem: Problem, own: HeldOut, interest: int | None, ranked_by: str) -> dict[str, Any]:
    """How one model does on the rows that it had not seen."""
    return as_jsonable(
        {
            "targeting": None if interest is None else targeting.targeting(own, interest),
            "residuals": held_out.residuals(own) if own.truth.classes is None else None,
            "worst": held_out.worst_groups(problem, own, ranked_by),
            "time": held_out.over_time(problem, own, ranked_by),
        }
    )


def drivers(
    problem: Problem, measure: Callable[..., Importances], additive: Any, interest: int | None
) -> dict[str, Any]:
    """What the target depends on. Each importance and its error is a share of the model's loss.

    Near copies are shuffled together, or each would hide the other.
    """
    strengths = additive.feature_importances_ if additive else np.ones(len(problem.table.schema))
    copies = columns.near_copies(problem, strengths)
    found = measure(copies)
    rises, errors = found.shares()
    order = np.argsort(-rises, kind="stable")
    important = [found.names[j] for j in order if found.matters[j]]
    return as_jsonable(
        {
            "title": found.title,
            "importance": {found.names[j]: (rises[j], errors[j]) for j in order},
            "important": important,
            "copies": [[found.names[j] for j in each] for each in copies],
            "curves": columns.curves(additive, important, interest) if additive else [],
        }
    )


def map_weights(found: dict[str, Any]) -> dict[str, float]:
    """The importances of the columns that matter, and of the next ones if those are too few."""
    rises = {name: rise for name, (rise, _) in found["importance"].items() if rise > 0}
    names = dict.fromkeys([*found["important"], *rises])
    return {
        name: rises[name] for name in list(names)[: max(len(found["important"]), _MAPPED_COLUMNS)]
    }
