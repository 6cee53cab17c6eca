"""Saving and loading."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fastmine.errors import DataError, DataWarning
from fastmine.store import archive
from fastmine.store.models import Writer, contains_rows, read_model
from fastmine.store.record import Record
from fastmine.store.values import from_json, to_json

# What values of the wrong type or size raise, wherever no check names them first.
_SYMPTOMS = (ValueError, TypeError, LookupError, ArithmeticError, RecursionError, MemoryError)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, which replaces an existing one only when it is whole.

    A `DataWarning` tells if the file holds training rows, or leaves a parameter out.
    """
    writer, arrays = Writer(), list[np.ndarray]()
    record = writer.fitted(model, f"the {type(model).__name__}")
    document = to_json(record, arrays)
    with _refusing("the model cannot be saved, since it would not load"):
        read_model(Record(record, "model"))
    for note in dict.fromkeys(writer.notes):
        warnings.warn(note, DataWarning, stacklevel=2)
    if contains_rows(model):
        warnings.warn(
            f"{path} contains training rows: share it only with those who may see the data",
            DataWarning,
            stacklevel=2,
        )
    archive.write(Path(path).expanduser(), document, arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """The model in a file that `save` wrote. Nothing in the file is run, and all is checked."""
    document, arrays = archive.read(Path(path).expanduser())
    with _refusing(f"{path} is damaged"):
        return read_model(Record(from_json(document, arrays), "model"))


@contextmanager
def _refusing(verdict: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except _SYMPTOMS as error:
        cause = error if isinstance(error, DataError) else f"a value does not fit ({error!r:.200})"
        raise DataError(f"{verdict}: {cause}") from None
