"""Saving and loading committees. The store handles their members, and reads those first."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from fastmine.models.committees.forest_codec import read_forest, write_forest
from fastmine.models.committees.pooling import SHARPNESS_RANGE, Pool
from fastmine.record import Fields, Record


def write_mixed(model: Any) -> Fields:
    """Return the fields to save: the names of all members, dropped or not, and their weights."""
    return {"names": model.candidates_, "pool": model.pool_._asdict()}


def read_mixed(model: Any, record: Record) -> None:
    """Check and restore the members' names and weights, which are equal if the file has none."""
    model.candidates_ = names = record.texts("names")
    record.require(bool(names), "names", "are too few")
    model.pool_ = Pool.even(len(names))
    if record.has("pool"):
        own = record.record("pool")
        model.pool_ = Pool(own.shares("weights", len(names)), own.number("sharpness"))
        own.require(SHARPNESS_RANGE[0] <= model.pool_.sharpness <= SHARPNESS_RANGE[1], "sharpness")
    _check_members(record, model, len(model.names_), len(getattr(model, "classes_", ())))


def write_bootstrap(model: Any) -> Fields:
    """Return the fields to save: the forest, if there is one, and the out-of-bag score."""
    return {
        "forest": model.forest_ and write_forest(model.forest_),
        "oob_score": getattr(model, "oob_score_", None),  # one tree of a forest has none
    }


def read_bootstrap(model: Any, record: Record) -> None:
    """Check and restore the forest, if there is one, and the out-of-bag score."""
    model.forest_, n_classes = None, len(getattr(model, "classes_", ()))
    if record.has("forest"):
        model.forest_ = read_forest(record.record("forest"), model.schema_, n_classes)
    else:
        _check_members(record, model, len(model.members_), n_classes)
    if record.has("oob_score"):
        model.oob_score_ = record.number("oob_score", finite=False)
        if model.forest_:
            model.feature_importances_ = model.schema_.by_input(model.forest_.importances)


def write_by_class(model: Any) -> Fields:
    """Return the fields to save: the classes' priors."""
    return {"priors": model.priors_}


def read_by_class(model: Any, record: Record) -> None:
    """Check and restore the classes' priors."""
    model.priors_ = record.shares("priors", len(model.classes_))
    _check_members(record, model, int(np.count_nonzero(model.priors_)), 2)


def _check_members(record: Record, model: Any, n_members: int, n_classes: int) -> None:
    record.require(0 < len(model.members_) == n_members, "members", "are too few or too many")
    for member in model.members_:
        n_own = len(getattr(member, "classes_", ()))
        may_differ = isinstance(member, FrozenEstimator) and n_classes > 0
        fits = n_own > 0 if may_differ else n_own == n_classes
        record.require(fits, "members", "have other classes than their committee")
        record.require(hasattr(member, "predict"), "members", "do not predict")
