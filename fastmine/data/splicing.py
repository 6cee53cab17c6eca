"""Rows that take some of their values from other rows, to see what a model makes of a column."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fastmine.data.schema import Encoded
from fastmine.data.tables import as_array


def splice(X: Any, rows: np.ndarray, donors: np.ndarray, masks: np.ndarray) -> Any:
    """For each mask, a copy of `rows` in which the masked inputs have the values of `donors`.

    The copies follow each other, in the container of `X`. A date's cycles go with the date.
    """
    if isinstance(X, Encoded):
        values = _spliced(X.values, rows, donors, masks[:, X.schema.sources])
        return Encoded(X.schema, values, X.has_missing)
    sources = (np.where(mask[:, None], donors, rows).ravel() for mask in masks.T)
    if hasattr(X, "iloc"):  # narwhals would refuse repeated names
        import pandas as pd

        columns = [X.iloc[own, j].reset_index(drop=True) for j, own in enumerate(sources)]
        frame = pd.concat(columns, axis=1).set_axis(X.columns, axis=1)
        frame.attrs = X.attrs
        return frame
    if isinstance(nw.from_native(X, pass_through=True), nw.DataFrame):
        frame = nw.from_native(X)
        parts = [frame[:, [j]][own] for j, own in enumerate(sources)]
        return nw.concat(parts, how="horizontal").to_native()
    return _spliced(as_array(X), rows, donors, masks)


def stack(first: Any, second: Any) -> Any:
    """The rows of two tables of one kind, with the same columns."""
    if isinstance(first, Encoded):
        values = np.concatenate([first.values, second.values])
        return Encoded(first.schema, values, first.has_missing | second.has_missing)
    if hasattr(first, "iloc"):
        import pandas as pd

        return pd.concat([first, second])
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])
    return nw.concat([nw.from_native(first), nw.from_native(second)]).to_native()


def _spliced(
    values: np.ndarray, rows: np.ndarray, donors: np.ndarray, masks: np.ndarray
) -> np.ndarray:
    return np.where(masks[:, None], values[donors], values[rows]).reshape(-1, values.shape[1])
