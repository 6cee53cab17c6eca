"""What is asked for besides the plain predictions, and whether it suits the model."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.labels import find_classes
from fastmine.data.schema import Encoded
from fastmine.data.wording import listed
from fastmine.errors import DataError
from fastmine.evaluation.contributions import attribute
from fastmine.models.common.parameters import check_count

_RARE = 1 / 3  # of the rows, for one of two classes


class Request(NamedTuple):
    """The options of `predict_file` that shape the answers."""

    threshold: float | None
    interval: float | None
    reasons: int | None
    positive: int | None  # the index of the class of interest
    scale: str | None  # of the reasons' contributions


def check_request(model: Any, threshold: Any, label: Any, interval: Any, reasons: Any) -> Request:
    """Refuse options that do not suit, and settle the class of interest."""
    classes, name = getattr(model, "classes_", np.empty(0)), type(model).__name__
    check_count("reasons", reasons, optional=True)
    if interval is not None:
        if not hasattr(model, "predict_interval"):
            able = "a boosted, additive, IncNet or committee model of numbers"
            raise DataError(f"--interval needs {able}, and this is a {name}")
        if not (isinstance(interval, Real) and 0 < float(interval) < 1):
            raise DataError(f"--interval must be between 0 and 1, such as 0.9; got {interval!r}")
        model.predict_interval(_any_row(model), interval)  # refuses if it never held rows out
    if threshold is not None:
        if len(classes) < 2:
            raise DataError(f"--threshold chooses between classes, which this {name} does not")
        if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
            raise DataError(f"--threshold must be a probability from 0 to 1; got {threshold!r}")
        if len(classes) > 2 and label is None:
            raise DataError(f"--threshold needs --positive, one of {listed(classes.tolist())}")

    positive, has_use = None, threshold is not None or reasons is not None
    if label is not None:
        if not len(classes):
            raise DataError(f"--positive names a class, but this {name} predicts numbers")
        if not has_use:
            raise DataError("--positive has no effect without --threshold or --reasons")
        (positive,) = find_classes([label], classes, "--positive")
    elif has_use and len(classes) == 2:
        positive = _class_of_interest(model)
    scale = attribute(model, _any_row(model), positive).scale if reasons else None
    return Request(threshold, interval, reasons, positive, scale)


def _class_of_interest(model: Any) -> int:
    """Of two: the one that costs more to miss, or else a rare one, or else the second."""
    if (costs := model.cost_matrix_) is not None and costs[0].sum() != costs[1].sum():
        return int(costs.sum(axis=1).argmax())
    if not model.has_exact_contributions() and model.schema_.quantiles is None:
        return 1  # an old file, which knows no typical row
    # The base of the contributions is the model's usual answer.
    _, (base,), scale = attribute(model, _any_row(model), 0)
    return int(base >= (_RARE if scale == "probability" else np.log(_RARE / (1 - _RARE))))


def _any_row(model: Any) -> Encoded:
    n_columns = len(model.schema_)
    return Encoded(model.schema_, np.zeros((1, n_columns)), np.zeros(n_columns, bool))
