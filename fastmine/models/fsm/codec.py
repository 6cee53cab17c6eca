"""Saves and loads FSM: its nodes, and for rectangles its rules. Tiles are derived again."""

from typing import Any

import numpy as np

from fastmine._core import dispatch
from fastmine.data.codec import read_coder, write_coder
from fastmine.data.preprocessing.codec import read_encoding, write_encoding
from fastmine.data.preprocessing.coder import CodedRows, Coder
from fastmine.models.fsm.nodes import MEMBERSHIPS, MixtureSpec, Nodes, slot_arrays
from fastmine.models.tree.codec import read_list, write_list
from fastmine.record import Fields, Record, fields_of


def write(model: Any) -> Fields:
    """The fields that a file holds of a fitted FSM."""
    return {
        **write_encoding(model.encoding_),
        "coder": write_coder(model.coder_),
        "form": fields_of(model.nodes_.spec, "membership rotated priors sharpest fixed"),
        "nodes": fields_of(model.nodes_, "parameters labels used"),
        "rule_list": model.partition_ and write_list(model.partition_),
        "counts": None if model.partition_ else model.counts_,
    }


def read(model: Any, record: Record) -> None:
    """Check the fields of a file, and set the model's fitted attributes from them."""
    model.encoding_ = encoding = read_encoding(record, model.schema_, len(model.classes_), np.nan)
    model.coder_ = coder = read_coder(record.record("coder"), encoding.schema)
    record.require(coder.factor > 0, "coder.factor")
    n_classes, own = len(model.classes_), record.record("nodes")
    spec = _read_spec(record.record("form"), coder, n_classes, encoding.is_score)
    labels = own.indices("labels", None, below=n_classes, dtypes="i4")
    own.require(np.diff(labels) >= 0, "labels", "are not in order")
    parameters = own.floats("parameters", len(labels), len(spec.column_of_parameter), dtypes="f4")
    used = own.array("used", "b1", len(labels), spec.n_columns + 1)
    model.nodes_, model.partition_ = Nodes(spec, parameters, labels, used), None
    model.tiled_ = model.nodes_.tiled()
    no_rows = CodedRows(
        np.empty((0, len(coder.numbers)), "f4"), np.empty((0, len(coder.categoricals)), "i4")
    )
    dispatch.density.derive_tiles(model.tiled_, no_rows)
    own.require(np.isfinite(model.tiled_.tiles), "parameters")
    if spec.membership == "rectangular":
        model.partition_ = read_list(record.record("rule_list"), model)
        if not record.record("parameters").has("objective"):
            model.objective = "errors"  # as all lists were, before there was a choice
    else:
        model.counts_ = record.indices("counts", len(labels), 2)
    model.rotation_ = spec.rotated


def _read_spec(record: Record, coder: Coder, n_classes: int, scores: np.ndarray) -> MixtureSpec:
    shares, bounds = slot_arrays(coder)
    in_order = bounds[0] == 0 and (np.diff(bounds) > 0).all()
    record.require(in_order, "bounds", "of the coder's categorical columns are not in order")
    return MixtureSpec(
        membership=record.choice("membership", MEMBERSHIPS),
        rotated=record.flag("rotated"),
        priors=record.shares("priors", n_classes),
        sharpest=record.floats("sharpest", len(coder.numbers) + 1, dtypes="f4"),
        shares=shares,
        fixed=record.floats("fixed", len(shares), dtypes="f4"),
        bounds=bounds,
        is_score=scores[coder.numbers],
    )
