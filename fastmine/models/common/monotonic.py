"""Checking a user's monotonic constraints."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fastmine.data.lookup import find_column
from fastmine.data.schema import Kind, Schema
from fastmine.errors import DataError


def monotonic_signs(monotonic: Any, schema: Schema, n_classes: int = 0) -> np.ndarray:
    """By column of the schema: 1, -1, or 0 if it has no constraint."""
    signs = np.zeros(len(schema), np.int8)
    if not isinstance(monotonic, Mapping | None):
        raise ValueError(f"monotonic must be a dict from columns to 1 or -1; got {monotonic!r}")
    for column, sign in (monotonic or {}).items():
        j = schema.names.index(find_column(column, schema.input_names, "monotonic column"))
        if not isinstance(sign, Real) or sign not in (1, 0, -1):
            raise ValueError(f"monotonic must give {column!r} 1 or -1; got {sign!r}")
        if sign and schema.kinds[j] is Kind.CATEGORICAL:
            raise DataError(
                f"monotonic names {column!r}, whose levels have no order: make it a number or an "
                "ordered categorical"
            )
        signs[j] = int(float(sign))
    if n_classes > 2 and signs.any():
        raise DataError(f"monotonic is for two classes, and there are {n_classes}")
    return signs
