"""The weights of a stream's rows, which keep their meaning from batch to batch."""

from typing import Any, NamedTuple

import numpy as np

from fastmine.data.labels import take_target
from fastmine.data.schema import Encoded
from fastmine.data.tables import as_table, take_rows
from fastmine.data.weights import Weights, encode_weights

_MAX_SHARE = 50  # how many times over a batch is learnt, at most


class StreamWeights(NamedTuple):
    """The running mean that weights are divided by. A row that comes without one weighs 1."""

    mean: float
    n_rows: int  # the number of rows in that mean
    kept: np.ndarray | None = None  # the weights of the rows of a warm-up, if any had one

    @classmethod
    def after_fit(
        cls, given: Any, n_given: int, n_learnt: int, kept: Any = None
    ) -> "StreamWeights":
        """The state after a fit. A frequency table expands to more rows than were given."""
        if given is None:
            return cls(1.0, n_learnt)
        own = given.values if isinstance(given, Weights) else encode_weights(given, n_given)
        return cls(float((own / n_learnt).sum()), n_learnt, kept)

    def joined(self, given: np.ndarray | None, n: int) -> tuple["StreamWeights", np.ndarray | None]:
        """The state after a batch of `n` rows, and their relative weights, or None if all are 1."""
        n_rows = self.n_rows + n
        if given is None and self.mean == 1:
            return self._replace(n_rows=n_rows), None
        given = np.ones(n) if given is None else given
        own = float((given / n).sum())
        mean = self.mean + (own - self.mean) * (n / n_rows)
        return self._replace(mean=mean, n_rows=n_rows), given / max(mean, own / _MAX_SHARE)

    def keeping(self, given: np.ndarray | None, n_kept: int, n: int) -> "StreamWeights":
        """The state with the weights of `n` more rows of a warm-up appended."""
        if given is None and self.kept is None:
            return self
        parts = zip((self.kept, given), (n_kept, n), strict=True)
        return self._replace(
            kept=np.concatenate([np.ones(k) if w is None else w for w, k in parts])
        )


def count_rows(X: Any) -> int:
    return len(X) if isinstance(X, Encoded) else as_table(X).shape[0]


def weighted_batch(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, np.ndarray | None]:
    """The batch without its rows of weight 0, and the weights of the others."""
    if sample_weight is None:
        return X, y, None
    given = encode_weights(sample_weight, count_rows(X))
    if given.all():
        return X, y, given
    rows = np.flatnonzero(given)
    X = X.take(rows) if isinstance(X, Encoded) else take_rows(X, rows)
    return X, take_target(y, len(given), rows), given[rows]
