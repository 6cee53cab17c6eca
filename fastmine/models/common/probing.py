"""What is needed to ask any model about many altered copies of some rows."""

from typing import Any

import numpy as np

from fastmine.data.schema import Encoded
from fastmine.data.tables import as_array, as_table, take_rows
from fastmine.models.base import Estimator
from fastmine.models.common.sklearn_adapter import Prepared, parts_of, takes_encoded

_BATCH_CELLS = 2**20
_FOREIGN_WORK = 20_000  # as for scikit-learn's forests and boosted trees
_CELL_WORK = 4  # of copying a value


class Probe:
    """A model, and a table in the form that it answers most quickly."""

    def __init__(self, model: Any, X: Any) -> None:
        self.model, self.names = model, tuple[Any, ...]()
        if takes_encoded(model) or isinstance(model, Prepared):
            X = model.schema_.encode(X, None, type(model).__name__)
        if isinstance(X, Encoded):
            self.names, self.n_rows = X.schema.input_names, len(X)
        else:
            table = as_table(X)
            self.n_rows = table.shape[0]
            self.names = tuple(table.names or (f"x{j}" for j in range(table.shape[1])))
            X = X if table.names or hasattr(X, "iloc") else as_array(X)
        self.X = X

    @property
    def inputs_read(self) -> np.ndarray:
        """The positions of the inputs that may change the model's answers."""
        if isinstance(self.X, Encoded) and isinstance(self.model, Estimator):
            return np.unique(self.X.schema.sources[self.model.columns_read()])
        return np.arange(len(self.names))

    @property
    def work(self) -> float:
        """That of one altered row, in the unit of `Estimator.prediction_work`."""
        return prediction_work(self.model) + _CELL_WORK * len(self.names)

    @property
    def batch_rows(self) -> int:
        """How many rows to ask about at once."""
        return _BATCH_CELLS // (len(self.names) + len(getattr(self.model, "classes_", ()))) + 1

    def take(self, rows: np.ndarray) -> Any:
        return self.X.take(rows) if isinstance(self.X, Encoded) else take_rows(self.X, rows)


def prediction_work(model: Any) -> float:
    """`Estimator.prediction_work`, or a guess at it for a model of another library."""
    if isinstance(model, Estimator):
        return model.prediction_work()
    # Neighbours and support vector machines compare a row with all that they have kept.
    kept = (
        getattr(each, "n_samples_fit_", len(getattr(each, "support_", ())))
        * getattr(each, "n_features_in_", 1)
        for each in parts_of(model)
    )
    return max(_FOREIGN_WORK, max(kept, default=0) / 2)
