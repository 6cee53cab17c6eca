"""What fastmine raises and warns about the user's data."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, SupportsIndex


class DataError(ValueError):
    """The data cannot be used. The message is one line that names the place and the cause.

    It is a `ValueError`.

    Attributes
    ----------
    row : int or None
        The index of the row that the message names, if it names one.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmine as fm
    >>> try:
    ...     fm.Scaler().fit([[1.0], [np.inf]])
    ... except fm.DataError as error:
    ...     print(error.row, error)
    1 column 'x0' holds infinity, first at row index 1: use a number or leave it missing
    """

    row: int | None = None  # the index of the row that the message names
    _around_row = ("", "")

    @classmethod
    def about_row(cls, before: str, row: SupportsIndex, after: str = "") -> Self:
        """Make an error that names a row, so that a caller can renumber it.

        Parameters
        ----------
        before : str
            The start of the message, which "row index N" follows.
        row : int
            The row's index in the table that was given.
        after : str, default=""
            The end of the message.

        Returns
        -------
        DataError
        """
        error = cls()
        error._around_row = before, after
        error._renumber(row)
        return error

    def _renumber(self, row: SupportsIndex) -> None:
        before, after = self._around_row
        self.row, self.args = int(row), (f"{before}row index {row}{after}",)

    def _on_line(self, line: int) -> str | None:
        """The message with a file's line in place of "at row index N", if it has that form."""
        before, after = self._around_row
        return f"{before[:-3]}on line {line}{after}" if before.endswith("at ") else None


@contextmanager
def numbering_as_given(rows: Any) -> Iterator[None]:
    """For work on some `rows`, or None for all: an error names its row in the whole table."""
    try:
        yield
    except DataError as error:
        if rows is not None and error.row is not None:
            error._renumber(rows[error.row])
        raise


class ForeignModelError(DataError):
    """The model, or a member of it, is not one of fastmine's own, so no file can hold it."""


class DataWarning(UserWarning):
    """The data was used, but something in it deserves a look.

    It is a `UserWarning`, so Python's `warnings` filters can silence it or make it an error.

    Examples
    --------
    >>> import warnings
    >>> import pandas as pd
    >>> import fastmine as fm
    >>> X = pd.DataFrame({"town": ["Oslo", "Lima"] * 10})
    >>> tree = fm.SSVTreeClassifier().fit(X, ["cold", "warm"] * 10)
    >>> with warnings.catch_warnings(record=True, action="always", category=fm.DataWarning) as seen:
    ...     labels = tree.predict(pd.DataFrame({"town": ["Oslo", "Pune"]}))
    >>> print(seen[0].message)
    column 'town' has a level that training never saw in 1 of 2 rows: 'Pune'
    """
