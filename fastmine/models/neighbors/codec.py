"""The record of nearest neighbours: the rows and their targets. The index is built again."""

from typing import Any

from sklearn.base import is_classifier

from fastmine.data.codec import read_distance, read_points, write_distance, write_points
from fastmine.data.preprocessing.codec import read_encoding, write_encoding
from fastmine.models.neighbors.index import Index
from fastmine.models.neighbors.leaving_out import LeaveOut
from fastmine.models.neighbors.votes import ClassOutcomes, NumericOutcomes
from fastmine.record import Fields, Record


def write(model: Any) -> Fields:
    return {
        **write_encoding(model.encoding_),
        "distance": write_distance(model.index_.distance),
        "points": write_points(model.index_.points),
        "targets": model.target_.y,
        "n_neighbors": model.n_neighbors_,
        "row_weights": model.target_.row_weights,
        "given_rows": model.given_rows_,
        **model.leave_out_._asdict(),
    }


def read(model: Any, record: Record) -> None:
    n_classes = len(model.classes_) if is_classifier(model) else None
    model.encoding_ = read_encoding(record, model.schema_, n_classes)
    distance = read_distance(record.record("distance"), model.encoding_.schema)
    points = read_points(record.record("points"), distance)
    n, weights = len(points), None
    if record.has("row_weights"):
        weights = record.weights("row_weights", n)
        record.require(weights > 1e-150, "row_weights")
    if n_classes:
        codes = record.indices("targets", n, below=n_classes, dtypes="i4 i8")
        model.target_ = ClassOutcomes(codes, n_classes, model.cost_matrix_, weights)
    else:
        model.target_ = NumericOutcomes(record.floats("targets", n), weights)
    model.given_rows_ = record.indices("given_rows", n) if record.has("given_rows") else None
    model.leave_out_ = LeaveOut(
        record.indices("groups", n, below=n, dtypes="i4") if record.has("groups") else None,
        record.array("judged", "b1", n) if record.has("judged") else None,
    )
    model.n_neighbors_ = record.count("n_neighbors", 1, n)
    model.p_, model.feature_weights_ = distance.p, model._by_column(distance.weights)
    if not record.check_only:
        model.index_ = Index(distance, points, model.n_neighbors_, model.n_threads)
