"""The output columns that hold a model's answers: predictions, probabilities, ranges, reasons."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine.data.columns import Factor, spelling
from fastmine.data.schema import Encoded
from fastmine.data.target import rows_by_class
from fastmine.evaluation.contributions import attribute
from fastmine.models.base import decide
from fastmine.project.scoring.formats import Parquet, Text
from fastmine.project.scoring.request import Request

_REASON_PARTS = {"": pa.string(), "_value": pa.string(), "_contribution": pa.float64()}


class Answers:
    """Makes the columns of `fields` for a batch, on any thread."""

    def __init__(self, model: Any, request: Request, output: Text | Parquet) -> None:
        self._model, self._request, self._output = model, request, output
        classes, names = getattr(model, "classes_", np.empty(0)), model.schema_.input_names
        self._labels = output.labels(classes) if len(classes) else None
        self._names = output.texts(pa.array(names, pa.string()))
        self._n_reasons = min(request.reasons or 0, len(names))
        numbers = [f"probability_{spelling(label)}" for label in classes.tolist()]
        numbers += ["prediction_low", "prediction_high"] * (request.interval is not None)
        self.fields = [("prediction", pa.float64() if self._labels is None else self._labels.type)]
        self.fields += [(name, pa.float64()) for name in numbers]
        for rank in range(1, self._n_reasons + 1):
            self.fields += [(f"reason_{rank}{part}", kind) for part, kind in _REASON_PARTS.items()]

    def __call__(self, values: np.ndarray, cells: Sequence[pa.Array]) -> tuple[list[pa.Array], int]:
        """The columns, and how many rows reach the threshold. `cells` are the inputs as written."""
        if not len(values):
            return [pa.array([], kind) for _, kind in self.fields], 0
        model, request, chosen, n_flagged = self._model, self._request, None, 0
        table = Encoded(model.schema_, values, np.isnan(values).any(axis=0))
        if self._labels is None:
            columns = _as_columns(model.predict(table)[:, None])
            if request.interval is not None:
                columns += _as_columns(model.predict_interval(table, request.interval))
        else:
            # Every classifier decides from its probabilities, so one pass gives both.
            probabilities = model.predict_proba(table)
            chosen, n_flagged = _choose(probabilities, model.cost_matrix_, request)
            columns = [self._labels.take(chosen), *_as_columns(probabilities)]
        if self._n_reasons:
            explained = chosen if request.positive is None else request.positive
            columns += self._reasons(attribute(model, table, explained).values, cells)
        return columns, n_flagged

    def _reasons(self, amounts: np.ndarray, cells: Sequence[pa.Array]) -> list[pa.Array]:
        """By rank: the column's name, its cell and its contribution; or nulls, if that is 0."""
        sizes, rows, columns = np.abs(amounts, order="C"), np.arange(len(amounts)), []
        for _ in range(self._n_reasons):
            strongest = sizes.argmax(axis=1)
            blank = sizes[rows, strongest] == 0
            sizes[rows, strongest] = 0
            columns += [
                self._names.take(pa.array(strongest, mask=blank)),
                self._picked(cells, np.where(blank, -1, strongest)),
                pa.array(amounts[rows, strongest], pa.float64(), mask=blank),
            ]
        return columns

    def _picked(self, cells: Sequence[pa.Array], chosen: np.ndarray) -> pa.Array:
        """As text, each row's cell in the column that is chosen for it, or null for -1."""
        pieces, places, n_placed = [pa.nulls(1, pa.string())], np.zeros(len(chosen), np.intp), 1
        for column, rows in zip(cells, rows_by_class(Factor(chosen, list(cells))), strict=True):
            if len(rows):
                pieces.append(self._output.texts(column.take(rows)))
                places[rows] = n_placed + np.arange(len(rows))
                n_placed += len(rows)
        return pa.concat_arrays(pieces).take(places)


def _choose(
    probabilities: np.ndarray, costs: np.ndarray | None, request: Request
) -> tuple[np.ndarray, int]:
    """Each row's class, and the number of rows that reach the threshold."""
    if request.threshold is None or request.positive is None:
        return decide(probabilities, costs), 0
    others = np.delete(np.arange(probabilities.shape[1]), request.positive)
    if costs is None:
        best = decide(probabilities[:, others], None)
    else:
        best = decide(probabilities, costs[:, others])
    flagged = probabilities[:, request.positive] >= request.threshold
    return np.where(flagged, request.positive, others[best]), int(flagged.sum())


def _as_columns(matrix: np.ndarray) -> list[pa.Array]:
    return list(map(pa.array, np.ascontiguousarray(matrix.T, np.float64)))
