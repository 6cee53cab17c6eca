"""The record of a baseline."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastmine.data.codec import read_coder, write_coder
from fastmine.data.preprocessing.codec import read_encoding, write_encoding
from fastmine.data.schema import Encoded
from fastmine.models.common.sklearn_adapter import as_matrix
from fastmine.record import Fields, Record


def write(model: Any) -> Fields:
    encoding = write_encoding(model.encoding_) if len(model.weights_) else {}
    return encoding | {
        "coder": write_coder(model.coder_) if len(model.weights_) else None,
        "weights": model.weights_,
        "intercepts": model.intercepts_,
    }


def read(model: Any, record: Record) -> None:
    schema, width = model.schema_, 0
    if record.has("coder"):
        n_classes = len(model.classes_) if is_classifier(model) else None
        model.encoding_ = read_encoding(record, schema, n_classes)
        schema = model.encoding_.schema
        model.coder_ = read_coder(record.record("coder"), schema)
        blank = Encoded(schema, np.full((1, len(schema)), np.nan), np.ones(len(schema), bool))
        width = as_matrix(blank, model.coder_, scaled=True).shape[1]
    n_outputs = len(model.classes_) if is_classifier(model) else 1
    weights = record.weights if is_classifier(model) else record.floats  # in the target's unit
    model.weights_ = weights("weights", width, n_outputs)
    model.intercepts_ = record.floats("intercepts", n_outputs)
