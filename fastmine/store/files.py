"""The public `save` and `load`, which turn any failed check into one `DataError`."""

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

# A value of the wrong type or size raises one of these, unless a check has caught it before.
_VALUE_ERRORS = (ValueError, TypeError, LookupError, ArithmeticError, RecursionError)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, without pickle.

    Parameters
    ----------
    model : estimator
        Any fitted model of fastmine's own.
    path : str or path-like
        The file to write. An existing one is replaced only once the new one is whole.

    Raises
    ------
    DataError
        If the model is not fitted, has a member from another library, or has labels or levels
        that a file cannot hold.

    Warns
    -----
    DataWarning
        If the file contains training rows, or leaves out a parameter such as a splitter.

    See Also
    --------
    load : Reads the file.
    fastmine.store.contains_rows : Tells beforehand whether the file would contain training rows.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> from sklearn.datasets import load_iris
    >>> import fastmine as fm
    >>> X, y = load_iris(return_X_y=True)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "tree.fastmine")
    ...     fm.save(fm.SSVTreeClassifier().fit(X, y), path)
    ...     print(path.is_file())
    True
    """
    writer, arrays = Writer(), list[np.ndarray]()
    record = writer.fitted(model, f"the {type(model).__name__}")
    document = to_json(record, arrays)
    with _as_data_error("the model cannot be saved, since it would not load"):
        read_model(Record(record, "model", check_only=True))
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
    """Read a model that `save` wrote.

    No code in the file is run, and every value is checked before a kernel sees it.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    estimator
        The fitted model, with the parameters, attributes and predictions that it was saved with.

    Raises
    ------
    DataError
        If the file cannot be opened, is no model, is damaged, has a newer format or does not fit
        in memory.

    See Also
    --------
    save : Writes the file.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> from sklearn.datasets import load_iris
    >>> import fastmine as fm
    >>> X, y = load_iris(return_X_y=True)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "tree.fastmine")
    ...     fm.save(fm.SSVTreeClassifier().fit(X, y), path)
    ...     model = fm.load(path)
    >>> model.predict(X[::50])
    array([0, 1, 2])
    """
    try:
        document, arrays = archive.read(Path(path).expanduser())
        prefix, release = f"{path} is damaged", document.get("written_by")
        if release != fastmine.__version__:  # a later one may have more models and parameters
            prefix += f", or needs the fastmine that wrote it, {release!s:.20}"
        with _as_data_error(prefix):
            return read_model(Record(from_json(document.get("model"), arrays), "model"))
    except MemoryError:
        raise DataError(f"{path} needs more memory to load than this process may have") from None


@contextmanager
def _as_data_error(prefix: str) -> Iterator[None]:
    """Turn any error that a malformed value causes into a `DataError` with this prefix."""
    try:
        with np.errstate(all="ignore"):
            yield
    except _VALUE_ERRORS as error:
        cause = error if isinstance(error, DataError) else f"a value does not fit ({error!r:.200})"
        raise DataError(f"{prefix}: {cause}") from None
