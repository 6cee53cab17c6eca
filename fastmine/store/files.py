"""Saving and loading."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import fastmine
from fastmine.errors import DataError, DataWarning
from fastmine.models.common.sklearn_adapter import contains_rows
from fastmine.record import Record
from fastmine.store import archive
from fastmine.store.models import Writer, read_model
from fastmine.store.values import from_json, to_json

# What values of the wrong type or size raise, wherever no check names them first.
_SYMPTOMS = (ValueError, TypeError, LookupError, ArithmeticError, RecursionError)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, which replaces an existing one only when it is whole.

    A `DataWarning` tells if the file holds training rows, or leaves a parameter out.
    """
    writer, arrays = Writer(), list[np.ndarray]()
    record = writer.fitted(model, f"the {type(model).__name__}")
    document = to_json(record, arrays)
    with _refusing("the model cannot be saved, since it would not load"):
        read_model(Record(record, "model", rehearsal=True))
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
    try:
        document, arrays = archive.read(Path(path).expanduser())
        verdict, release = f"{path} is damaged", document.get("written_by")
        if release != fastmine.__version__:  # a later one may have more models and parameters
            verdict += f", or needs the fastmine that wrote it, {release!s:.20}"
        with _refusing(verdict):
            return read_model(Record(from_json(document.get("model"), arrays), "model"))
    except MemoryError:
        raise DataError(f"{path} needs more memory to load than this process may have") from None


@contextmanager
def _refusing(verdict: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except _SYMPTOMS as error:
        cause = error if isinstance(error, DataError) else f"a value does not fit ({error!r:.200})"
        raise DataError(f"{verdict}: {cause}") from None
