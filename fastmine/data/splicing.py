"""Rows that take some of their values from other rows, to see what a model makes of a column."""

from collections.abc import Iterable, Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fastmine.data.schema import Encoded


def splice(
    X: Any, rows: np.ndarray, donors: np.ndarray, batches: Iterable[np.ndarray]
) -> Iterator[Any]:
    """Yield a table like `X` for each batch of masks, with a copy of `rows` for each mask.

    In a copy, the masked inputs have the values of `donors`. A date's cycles go with the date.
    """
    if isinstance(X, Encoded):
        own, donated = X.values[rows], X.values[donors]
        for masks in batches:
            yield Encoded(
                X.schema, _of_matrices(own, donated, masks[:, X.schema.sources]), X.has_missing
            )
    elif isinstance(X, np.ndarray):
        own, donated = X[rows], X[donors]
        yield from (_of_matrices(own, donated, masks) for masks in batches)
    else:
        yield from (_of_frame(X, rows, donors, masks) for masks in batches)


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


def _of_matrices(own: np.ndarray, donated: np.ndarray, masks: np.ndarray) -> np.ndarray:
    copies = np.tile(own, (len(masks), 1, 1))
    for copy, mask in zip(copies, masks, strict=True):
        copy[:, mask] = donated[:, mask]
    return copies.reshape(-1, own.shape[1])


def _of_frame(X: Any, rows: np.ndarray, donors: np.ndarray, masks: np.ndarray) -> Any:
    sources = (np.where(mask[:, None], donors, rows).ravel() for mask in masks.T)
    if hasattr(X, "iloc"):  # narwhals would refuse repeated names
        import pandas as pd

        columns = [X.iloc[own, j].reset_index(drop=True) for j, own in enumerate(sources)]
        frame = pd.concat(columns, axis=1).set_axis(X.columns, axis=1)
        frame.attrs = X.attrs
        return frame
    frame = nw.from_native(X)
    parts = [frame[:, [j]][own] for j, own in enumerate(sources)]
    return nw.concat(parts, how="horizontal").to_native()
