"""Evaluations as JSON, and back."""

import base64
import zlib
from dataclasses import fields
from typing import Any

import numpy as np

from fastmine.data.columns import as_label_array
from fastmine.evaluation.result import Evaluation
from fastmine.project.jsonable import as_jsonable

_BY_ROW: dict[str, Any] = {
    "predictions": np.empty(0),
    "probabilities": None,
    "partitions": [],
    "row_errors": None,
}
_ARRAYS = {
    "fold_scores": float,
    "fold_train_scores": float,
    "period_scores": float,
    "fold_costs": float,
    "part_merits": float,
    "fold_log_losses": float,
    "fold_sizes": int,
    "fold_totals": float,
    "confusion": None,  # counts or weights
    "cost_matrix": float,
}
# With more rows, the bound that the accuracies give is enough for a sign test.
_MAX_MARKED_ROWS = 100_000


def as_record(evaluation: Evaluation, marks_mistakes: bool = False) -> dict[str, Any]:
    """Without what it says about single rows, except if asked which of them it got wrong."""
    derived = ["score", "train_score", "cost", "constant_cost"]
    derived += ["balanced_accuracy", "recall", "precision"] * (evaluation.confusion is not None)
    names = derived + [each.name for each in fields(evaluation) if each.name not in _BY_ROW]
    record = {name: getattr(evaluation, name) for name in names}
    record["interval"], wrong = evaluation.interval(), evaluation.row_errors
    if (
        marks_mistakes
        and wrong is not None
        and wrong.dtype == bool
        and len(wrong) <= _MAX_MARKED_ROWS
    ):
        bits = base64.b64encode(zlib.compress(np.packbits(wrong).tobytes())).decode()
        record["mistakes"] = {"rows": len(wrong), "bits": bits}
    return as_jsonable(record)


def as_evaluation(record: dict[str, Any]) -> Evaluation:
    """A field that an earlier version did not record gets its default."""
    own = {each.name: record[each.name] for each in fields(Evaluation) if each.name in record}
    own |= {
        name: np.array(own[name], kind)
        for name, kind in _ARRAYS.items()
        if own.get(name) is not None
    }
    if own["classes"] is not None:
        own["classes"] = as_label_array(own["classes"])
    own["size"] = own["size"] and tuple(own["size"])
    own |= _BY_ROW
    if mistakes := record.get("mistakes"):
        packed = np.frombuffer(zlib.decompress(base64.b64decode(mistakes["bits"])), np.uint8)
        own["row_errors"] = np.unpackbits(packed, count=mistakes["rows"]).view(bool)
    return Evaluation(**own)
