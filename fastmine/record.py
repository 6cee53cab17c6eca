"""Checked access to the fields of a saved model, by type, shape and range."""

from collections.abc import Collection, Iterable
from math import inf, isfinite
from typing import Any

import numpy as np

from fastmine.errors import DataError

Fields = dict[str, Any]
Shape = tuple[int | None, ...]  # None is any length but 0
_MAX_COUNT = 2**62
_MAX_DEPTH = 32


def fields_of(owner: Any, names: str) -> Fields:
    """The attributes with these space-separated names, as fields of the same names."""
    return {name: getattr(owner, name) for name in names.split()}


def columns_of(records: np.ndarray, names: Iterable[str] | None = None) -> Fields:
    """A record array field by field, so that a file does not depend on the layout of a struct."""
    return {name: records[name] for name in names or records.dtype.names or ()}


class Record:
    """The fields of one part of a saved model.

    Each accessor raises a `DataError` that names the field, unless its value is as required. With
    `check_only` the model will be discarded, so readers may skip work that cannot fail.
    """

    def __init__(self, fields: Any, place: str, check_only: bool = False) -> None:
        if not isinstance(fields, dict):
            raise DataError(f"{place} is not a record")
        if place.count(".") > _MAX_DEPTH:
            raise DataError(f"its records are nested more than {_MAX_DEPTH} deep")
        self.fields, self._place, self.check_only = fields, place, check_only

    def require(self, holds: Any, name: str, problem: str = "is out of range") -> None:
        """Raise a `DataError` about a field unless `holds` is true, or an all-true array."""
        if not (holds.all() if isinstance(holds, np.ndarray) else holds):
            raise DataError(f"{self._place}.{name} {problem}")

    def has(self, name: str) -> bool:
        return self.fields.get(name) is not None

    def get(self, name: str, kind: Any = object) -> Any:
        self.require(name in self.fields, name, "is missing")
        self.require(isinstance(self.fields[name], kind), name, "is of the wrong type")
        return self.fields[name]

    def record(self, name: str) -> "Record":
        return Record(self.get(name), f"{self._place}.{name}", self.check_only)

    def records(self, name: str) -> list["Record"]:
        items = enumerate(self.get(name, list))
        return [Record(each, f"{self._place}.{name}[{i}]", self.check_only) for i, each in items]

    def texts(self, name: str) -> list[str]:
        """A list of distinct strings."""
        texts = self.get(name, list)
        self.require(all(isinstance(each, str) for each in texts), name, "is not text")
        self.require(len(set(texts)) == len(texts), name, "repeats a name")
        return texts

    def choice(self, name: str, choices: Collection[str]) -> str:
        value = self.get(name, str)
        self.require(value in choices, name, f"is {value!r:.40}, which is unknown")
        return value

    def flag(self, name: str) -> bool:
        return bool(self.get(name, bool | np.bool_))

    def count(self, name: str, least: int = 0, most: int = _MAX_COUNT) -> int:
        value = int(self.get(name, int | np.integer))
        self.require(least <= value <= most, name)
        return value

    def number(self, name: str, least: float = -inf, *, finite: bool = True) -> float:
        value = float(self.get(name, int | float | np.number))
        self.require(not value < least and (isfinite(value) or not finite), name)
        return value

    def array(self, name: str, dtypes: str, *shape: int | None) -> np.ndarray:
        """An array of this shape and one of these types, such as "f4 f8", with any values."""
        array = self.get(name, np.ndarray)
        self.require(array.dtype.str[1:] in dtypes.split(), name, "is of the wrong type")
        fits = array.ndim == len(shape) and all(
            own > 0 if wanted is None else own == wanted
            for own, wanted in zip(array.shape, shape, strict=True)
        )
        self.require(fits, name, f"has the wrong shape {array.shape}")
        return np.ascontiguousarray(array)

    def length(self, name: str) -> int:
        """The length of an array, which may be empty."""
        return len(self.get(name, np.ndarray))

    def floats(
        self, name: str, *shape: int | None, dtypes: str = "f8", least: float = -inf
    ) -> np.ndarray:
        """An array of finite floats that are at least `least`."""
        array = self.array(name, dtypes, *shape)
        self.require(np.isfinite(array) & (array >= least), name)
        return array

    def shares(self, name: str, *shape: int) -> np.ndarray:
        """An array of probabilities that add up to 1 along its last axis."""
        array = self.floats(name, *shape, least=0)
        self.require(np.abs(array.sum(axis=-1) - 1) < 1e-6, name, "do not add up to 1")
        return array

    def weights(self, name: str, *shape: int) -> np.ndarray:
        """An array of coefficients small enough that sums over scaled inputs stay finite."""
        array = self.floats(name, *shape)
        self.require(np.abs(array) < 1e150, name)
        return array

    def indices(
        self, name: str, *shape: int | None, below: int = _MAX_COUNT, dtypes: str = "i8"
    ) -> np.ndarray:
        array = self.array(name, dtypes, *shape)
        self.require((array >= 0) & (array < below), name)
        return array

    def floats_or_number(self, name: str, *shape: int) -> Any:
        """An array of floats, or one number in a model that has not yet seen rows for it."""
        if isinstance(self.get(name), np.ndarray):
            return self.array(name, "f4 f8", *shape)
        return self.number(name, finite=False)

    def table(self, name: str, dtype: np.dtype, *shape: int) -> np.ndarray:
        """A structured array that `columns_of` wrote, by default as long as its first field."""
        own, names = self.record(name), dtype.names or ()
        shape = shape or (own.length(names[0]),)
        columns = [own.array(each, dtype[each].str[1:], *shape) for each in names]
        table = np.zeros(shape, dtype)
        for each, column in zip(names, columns, strict=True):
            table[each] = column
        return table
