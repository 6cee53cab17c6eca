"""The record of nearest neighbours: the rows and their targets. The index is built again."""

from typing import Any

from sklearn.base import is_classifier

from fastmine.models.neighbors.index import Index
from fastmine.models.neighbors.votes import Classes, Numbers
from fastmine.store.record import Fields, Record
from fastmine.store.tables import read_distance, read_points, write_distance, write_points


def write(model: Any) -> Fields:
    return {
        "distance": write_distance(model.index_.distance),
        "points": write_points(model.index_.points),
        "targets": model.target_.y,
        "n_neighbors": model.n_neighbors_,
    }


def read(record: Record, model: Any) -> None:
    distance = read_distance(record.record("distance"), model.schema_)
    points = read_points(record.record("points"), distance)
    if is_classifier(model):
        n_classes = len(model.classes_)
        codes = record.indices("targets", len(points), below=n_classes, dtypes="i4 i8")
        model.target_ = Classes(codes, n_classes, model.cost_matrix_)
    else:
        model.target_ = Numbers(record.floats("targets", len(points)))
    model.n_neighbors_ = record.count("n_neighbors", 1, len(points))
    model.p_, model.feature_weights_ = distance.p, distance.weights.copy()
    if not record.rehearsal:
        model.index_ = Index(distance, points, model.n_neighbors_, model.n_threads)
