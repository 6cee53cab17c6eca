"""The map of the rows in a project's report."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastmine.models.mds import MDS
from fastmine.project.jsonable import as_jsonable
from fastmine.project.problem import Problem

_MAPPED_ROWS = 5000


def draw_map(
    problem: Problem, seed: int, verbose: bool, importances: dict[str, float]
) -> tuple[bytes, dict[str, Any]]:
    """The picture, and its facts."""
    from fastmine.plot.png import map_png

    rows = np.flatnonzero(problem.sample(_MAPPED_ROWS, seed))
    model = MDS(random_state=seed, verbose=verbose).fit(problem.columns.take(rows))
    given = rows if problem.data.source is None else problem.data.source[rows]
    facts = {"rows": len(rows), "stress": model.stress_, "outliers": given[model.outliers_][:10]}
    facts["weighted"] = False
    target = replace(problem.y.take(rows), name=problem.target)
    return map_png(model, target, given, with_axes=False), as_jsonable(facts)
