"""Writes and reads the fields of a `Scaler` in a saved file."""

from typing import Any

from fastmine.data.codec import read_scaling, write_scaling
from fastmine.record import Fields, Record


def write(model: Any) -> Fields:
    return {"scaling": write_scaling(model.scaling_)}


def read(model: Any, record: Record) -> None:
    model.scaling_ = read_scaling(record.record("scaling"), len(model.schema_))
