"""Python values as JSON. What JSON lacks is an object of one key, a tag that starts with "$"."""

import re
import sys
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from importlib import import_module
from math import isfinite
from typing import Any
from uuid import UUID

import numpy as np

from fastmine.errors import DataError

_DTYPE = re.compile(r"[<|](b1|[iu][1248]|f[248]|[US][1-9]\d{0,6}|[mM]8\[[a-zA-Z]{1,2}\])")

# For each tag, the function that builds the value from its parts. Loading constructs nothing else.
_BUILDERS: dict[str, Callable[..., Any]] = {
    "$float": float,
    "$tuple": lambda *items: items,
    "$set": lambda *items: set(items),
    "$dict": lambda *pairs: dict(pairs),
    "$objects": lambda *items: np.fromiter(items, dtype=object),
    "$scalar": lambda array: array[0],
    "$bytes": bytes.fromhex,
    "$decimal": lambda text: Decimal(str(text)),
    "$uuid": lambda text: UUID(str(text)),
    "$date": date.fromisoformat,
    "$time": time.fromisoformat,
    "$datetime": datetime.fromisoformat,
    "$timedelta": timedelta,
    "$timestamp": lambda text: import_module("pandas").Timestamp(str(text)),
    "$interval": lambda *parts: import_module("pandas").Interval(*parts),
    "$period": lambda text, unit: import_module("pandas").Period(str(text), str(unit)),
}


def to_json(value: Any, arrays: list[np.ndarray]) -> Any:
    """Arrays are appended to `arrays`, and the JSON refers to them by position."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufUS":
        value = value.item()
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value) is float and isfinite(value):
        return value
    if isinstance(value, list):
        return [to_json(each, arrays) for each in value]
    if isinstance(value, Mapping) and all(type(k) is str and k[:1] != "$" for k in value):
        return {key: to_json(each, arrays) for key, each in value.items()}
    if isinstance(value, np.ndarray):
        dtype = value.dtype.newbyteorder("<") if value.dtype.kind not in "OT" else value.dtype
        if _DTYPE.fullmatch(dtype.str):
            arrays.append(np.ascontiguousarray(value, dtype))
            return {"$array": [len(arrays) - 1, dtype.str, list(value.shape)]}
    tag, parts = _take_apart(value)
    return {tag: [to_json(each, arrays) for each in parts]}


def from_json(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Each array is taken out of `arrays`, so that no file can multiply one in memory."""
    if isinstance(value, list):
        return [from_json(each, arrays) for each in value]
    if not isinstance(value, dict):
        return value
    if not any(key.startswith("$") for key in value):
        return {key: from_json(each, arrays) for key, each in value.items()}
    ((tag, parts),) = value.items()
    if tag == "$array":
        position, dtype, shape = parts
        return _array(arrays.pop(f"arrays/{position}", None), dtype, shape)
    if tag not in _BUILDERS or not isinstance(parts, list):
        raise DataError(f"{tag[:40]!r} is no known kind of value")
    return _BUILDERS[tag](*from_json(parts, arrays))


def _take_apart(value: Any) -> tuple[str, Any]:
    if pandas := sys.modules.get("pandas"):  # without pandas, no value can be of its types
        match value:
            case pandas.Timestamp():
                return "$timestamp", [value.isoformat()]
            case pandas.Interval():
                return "$interval", [value.left, value.right, value.closed]
            case pandas.Period():
                return "$period", [str(value), value.freqstr]
    match value:
        case Enum():
            pass
        case float():
            return "$float", [repr(float(value))]
        case tuple():
            return "$tuple", value
        case set():
            return "$set", sorted(value, key=repr)
        case Mapping():
            return "$dict", map(list, value.items())
        case np.ndarray() if value.ndim == 1 and value.dtype.kind in "OT":
            return "$objects", value.tolist()
        case np.datetime64() | np.timedelta64():
            return "$scalar", [np.array([value])]
        case bytes():
            return "$bytes", [value.hex()]
        case Decimal():
            return "$decimal", [str(value)]
        case UUID():
            return "$uuid", [str(value)]
        case datetime():
            return "$datetime", [value.isoformat()]
        case date():
            return "$date", [value.isoformat()]
        case time():
            return "$time", [value.isoformat()]
        case timedelta():
            return "$timedelta", [value.days, value.seconds, value.microseconds]
    raise DataError(
        f"a file cannot hold {value!r:.60}, which is a {type(value).__name__}: "
        "use text, numbers or dates as labels and levels"
    )


def _array(data: np.ndarray | None, dtype: str, shape: list[int]) -> np.ndarray:
    if not _DTYPE.fullmatch(dtype) or min(shape, default=0) < 0:
        raise DataError("an array has an impossible type or shape")
    if data is None:
        raise DataError("an array is missing")
    array = data.view(dtype).reshape(shape)
    codes, limit = (data.view("<u4"), sys.maxunicode) if array.dtype.kind == "U" else (data, 1)
    if array.dtype.kind in "Ub" and codes.max(initial=0) > limit:
        raise DataError("an array holds what is neither text nor a truth value")
    return array.astype(array.dtype.newbyteorder("="), copy=False)
