"""The record of the public scaler."""

from fastmine.models.scaler import Scaler
from fastmine.store.record import Fields, Record
from fastmine.store.tables import read_scaling, write_scaling


def write(model: Scaler) -> Fields:
    return {"scaling": write_scaling(model.scaling_)}


def read(record: Record, model: Scaler) -> None:
    model.scaling_ = read_scaling(record.record("scaling"), len(model.schema_))
