"""Saves and loads a map, with the anchors that new rows are placed among."""

from typing import Any

import numpy as np

from fastmine.data.codec import read_distance, read_points, write_distance, write_points
from fastmine.data.schema import Schema
from fastmine.models.mds.dissimilarity import (
    Dissimilarity,
    Items,
    MatrixRows,
    MetricDissimilarity,
    PrecomputedDissimilarity,
)
from fastmine.models.mds.pairs import POWERS, Anchors
from fastmine.models.neighbors.prefilter import Prefilter
from fastmine.record import Fields, Record, fields_of

_RESULTS = "embedding stress stress_is_estimate point_stress stress_history n_iter"


def write(model: Any) -> Fields:
    """The fields that a file holds of a fitted map."""
    dissimilarity, items = model.anchors_.dissimilarity, model.anchors_.items
    anchors = fields_of(model.anchors_, "masses power") | {"unit": dissimilarity.unit}
    if isinstance(dissimilarity, MetricDissimilarity):
        anchors["distance"] = write_distance(dissimilarity.distance)
        anchors["points"] = write_points(items)
        anchors |= fields_of(dissimilarity.prefilter, "centre zoom")
    else:
        anchors["columns"] = items.rows
    names = f"{_RESULTS} points keys point_of_key wild_rows".split()
    return {"anchors": anchors, **{name: getattr(model, f"{name}_") for name in names}}


def read(model: Any, record: Record) -> None:
    """Check the fields of a file, and set the model's fitted attributes from them."""
    model.points_ = points = record.floats("points", None, None)
    model.keys_ = record.array("keys", "u8", len(points))
    record.require(model.keys_[1:] > model.keys_[:-1], "keys", "are not in order")
    model.point_of_key_ = record.indices("point_of_key", len(points), below=len(points))

    own = record.record("anchors")
    dissimilarity, items = _read_dissimilarity(own, model.schema_)
    masses = own.floats("masses", len(items), least=1)
    own.require(len(items) <= len(points), "masses", "are more than the points")
    power = own.count("power", 0, max(POWERS.values()))
    model.anchors_ = Anchors(dissimilarity, items, points[: len(items)], masses, power)

    model.embedding_ = record.floats("embedding", None, points.shape[1])
    model.point_stress_ = record.floats("point_stress", len(model.embedding_))
    model.wild_rows_ = np.zeros(0, np.intp)
    if record.has("wild_rows"):
        n_wild = record.length("wild_rows")
        model.wild_rows_ = record.indices("wild_rows", n_wild, below=len(model.embedding_))
    model.stress_, model.n_iter_ = record.number("stress"), record.count("n_iter")
    model.stress_history_ = record.floats("stress_history", None)
    model.stress_is_estimate_ = record.flag("stress_is_estimate")


def _read_dissimilarity(record: Record, schema: Schema) -> tuple[Dissimilarity, Items]:
    unit = _read_power_of_two(record, "unit")
    if not record.has("distance"):
        columns = record.indices("columns", None, below=len(schema))
        return PrecomputedDissimilarity(unit), MatrixRows(np.empty((0, 0)), columns)
    distance = read_distance(record.record("distance"), schema)
    points = read_points(record.record("points"), distance)
    centre = record.floats("centre", len(distance.factors))
    zoom = _read_power_of_two(record, "zoom")
    prefilter = Prefilter(distance.form, distance.p, points.rows.shape[1], centre, zoom)
    return MetricDissimilarity(distance, prefilter, unit), points


def _read_power_of_two(record: Record, name: str) -> float:
    value = record.number(name)
    record.require(np.frexp(value)[0] == 0.5, name, "is not a power of 2")
    return value
