"""Values as strict JSON holds them."""

import math
from typing import Any

import numpy as np


def as_jsonable(value: Any) -> Any:
    """Lists for arrays, null for NaN, and text for a date or a path."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biu":
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): as_jsonable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_jsonable(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
