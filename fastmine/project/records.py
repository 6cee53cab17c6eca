"""Evaluations as JSON, and back."""

from dataclasses import fields
from typing import Any

import numpy as np

from fastmine.data.columns import as_label_array
from fastmine.evaluation.result import Evaluation
from fastmine.project.plain import plain

_BY_ROW: dict[str, Any] = {"predictions": np.empty(0), "probabilities": None, "partitions": []}
_ARRAYS = {
    "fold_scores": float,
    "fold_train_scores": float,
    "fold_costs": float,
    "fold_sizes": int,
    "confusion": int,
    "cost_matrix": float,
}


def as_record(evaluation: Evaluation) -> dict[str, Any]:
    """Without what it says about single rows."""
    derived = ["score", "train_score", "cost", "constant_cost"]
    derived += ["balanced_accuracy", "recall", "precision"] * (evaluation.confusion is not None)
    names = derived + [each.name for each in fields(evaluation) if each.name not in _BY_ROW]
    return plain(
        {name: getattr(evaluation, name) for name in names} | {"interval": evaluation.interval()}
    )


def as_evaluation(record: dict[str, Any]) -> Evaluation:
    own = {each.name: record[each.name] for each in fields(Evaluation) if each.name not in _BY_ROW}
    own |= {
        name: np.array(own[name], kind) for name, kind in _ARRAYS.items() if own[name] is not None
    }
    if own["classes"] is not None:
        own["classes"] = as_label_array(own["classes"])
    own["size"] = own["size"] and tuple(own["size"])
    return Evaluation(**own, **_BY_ROW)
