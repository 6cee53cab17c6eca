"""Permutation importance: how much worse a model does on new rows when a column is shuffled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit
from sklearn.utils.validation import check_is_fitted

from fastmine.data.alignment import warn_of_other_orders
from fastmine.data.folds import as_generator
from fastmine.data.labels import encode_known_labels, encode_targets
from fastmine.data.metrics import row_log_losses
from fastmine.data.schema import Encoded
from fastmine.data.splicing import splice
from fastmine.data.tables import as_table
from fastmine.data.target import Amounts, Target
from fastmine.data.weights import weigh_rows
from fastmine.errors import DataError
from fastmine.models.common.parameters import check_count
from fastmine.models.common.probing import Probe
from fastmine.models.common.sklearn_adapter import answers, probabilities_of

# Budgets for all predictions, in the unit of `Estimator.prediction_work`.
STUDY_WORK, _WORK = 4e8, 3e9
_MAX_PREDICTIONS = 2e-3  # by unit of work, since the loss of a prediction has its own cost
_MIN_ROWS, _MAX_REPEATS = 200, 5
_MIN_COLUMNS = 32  # so many are measured, whatever the budget
_SCREENING_ROWS = 50
_FALSE_ALARMS = 0.005  # the chance that any column of noise passes as important
_LEAST_LOSS = 1e-3  # as a share of the greatest rise


@dataclass(frozen=True, eq=False)
class Importances:
    """The arrays are by input column. They hold 0 for a column that was not worth shuffling."""

    names: tuple[Any, ...]
    title: str  # of the loss
    loss: float  # the model's own
    rises: np.ndarray
    errors: np.ndarray  # the standard errors of the rises
    matters: np.ndarray  # whether a rise is beyond chance

    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        """The rises and their errors as shares of the model's loss, which may be 0."""
        loss = max(self.loss, _LEAST_LOSS * self.rises.max()) or 1.0
        return self.rises / loss, self.errors / loss


def importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    n_repeats: int | None = None,
    details: bool = False,
    random_state: Any = 0,
) -> Any:
    """Measure how much a model's loss rises when each column is shuffled.

    The loss is log loss for classes, or the error rate if the model has no probabilities, and RMSE
    for numbers.

    Parameters
    ----------
    model : estimator
        A fitted classifier or regressor, of fastmine or scikit-learn.
    X : table
        Rows that the model has not seen. On its training rows, a column of noise looks important.
    y : array-like of shape (n_rows,)
        Their labels or numbers.
    sample_weight : array-like of shape (n_rows,), default=None
        The counts of a frequency table, or relative weights. 0 removes a row.
    n_repeats : int, default=None
        How often each column is shuffled, on all rows. By default the rows, the repeats and the
        columns of a very wide table are limited so that the call takes a few seconds at most.
    details : bool, default=False
        Whether to return a frame of each `importance`, its standard `error`, and whether it
        `matters`: whether it is beyond chance, allowing for the number of columns.
    random_state : int, Generator or None, default=0
        Draws the rows and the shuffles.

    Returns
    -------
    Series or DataFrame
        The rise of the loss by column, largest first.

    References
    ----------
    L. Breiman, "Random forests", Machine Learning 45, 2001.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import fastmine as fm
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)), columns=list("abc"))
    >>> y = X.a + 3 * X.c
    >>> model = fm.BoostedTreesRegressor().fit(X[:1000], y[:1000])
    >>> fm.importance(model, X[1000:], y[1000:]).round().abs().to_dict()
    {'c': 4.0, 'a': 1.0, 'b': 0.0}
    >>> fm.importance(model, X[1000:], y[1000:], details=True).matters.tolist()
    [True, True, False]
    """
    import pandas as pd

    check_count("n_repeats", n_repeats, optional=True)
    if not hasattr(model, "predict"):
        raise TypeError(f"importance takes a classifier or regressor; got {type(model).__name__}")
    check_is_fitted(model)
    warn_of_other_orders(X=X, y=y, sample_weight=sample_weight)
    n_rows = len(X) if isinstance(X, Encoded) else as_table(X).shape[0]
    if n_rows < 2:
        raise DataError(f"shuffling a column takes at least 2 rows; got {n_rows}")
    classes = getattr(model, "classes_", None)
    target: Target = (
        Amounts(encode_targets(y, n_rows))
        if classes is None
        else encode_known_labels(y, n_rows, np.asarray(classes))
    )
    rows, weights = weigh_rows(X, y, sample_weight)
    if rows is not None:
        X, target = Probe(model, X).take(rows), target.take(rows)
    found = measure(model, X, target, weights, random_state, _WORK, n_repeats)
    columns = {"importance": found.rises, "error": found.errors, "matters": found.matters}
    frame = pd.DataFrame(columns, pd.Index(found.names, tupleize_cols=False))
    frame = frame.sort_values("importance", ascending=False, kind="stable")
    return frame if details else frame["importance"]


def measure(
    model: Any,
    X: Any,
    target: Target,
    weights: np.ndarray | None,
    seed: Any,
    work: float = STUDY_WORK,
    n_repeats: int | None = None,
    together: Sequence[Sequence[int]] = (),
) -> Importances:
    """The importances within a budget of `work`, or else from `n_repeats` shuffles of all rows.

    Each set of inputs in `together` is shuffled as one, and its first has the result.
    """
    probe = Probe(model, X)
    shuffler = _Shuffler(probe, target, weights, as_generator(seed))
    columns = probe.inputs_read
    n_candidates, n_rows = max(len(columns), 1), len(target)
    if n_repeats is None:
        n_predictions = int(min(work / probe.work, work * _MAX_PREDICTIONS))
        if len(columns) > (n_affordable := max(n_predictions // _MIN_ROWS, _MIN_COLUMNS)):
            columns = shuffler.screen(columns, max(n_affordable // 2, _MIN_COLUMNS))
        each = max(n_predictions // (len(columns) + 1), _MIN_ROWS)
        n_rows, n_repeats = min(each, n_rows), int(np.clip(each // n_rows, 1, _MAX_REPEATS))
    firsts = np.arange(len(probe.names))
    for inputs in together:
        firsts[list(inputs)] = inputs[0]
    columns = np.unique(firsts[columns])
    sets = [np.flatnonzero(firsts == column) for column in columns]
    rows, shares = shuffler.sample(n_rows)
    own = shuffler.losses(probe.take(rows), rows)[0]
    sums, squares = np.zeros((2, len(columns), len(rows)))
    for _ in range(n_repeats if len(columns) else 0):
        changes = shuffler.shuffled_losses(rows, sets) - own
        sums += changes
        squares += changes**2

    rises, errors, matters = (np.zeros(len(probe.names), kind) for kind in (float, float, bool))
    groups = probe.X.groups if isinstance(probe.X, Encoded) else None
    changes, groups = sums / n_repeats, None if groups is None else groups[rows]
    means, spreads, freedom = _mean_and_error(changes, shares, groups)
    # If a column is noise, a row's own loss is just one more draw beside its shuffled ones. That
    # gives a second error, which holds where the first is too small because large changes are rare.
    variances = (squares - sums**2 / (n_repeats + 1)) * (n_repeats + 1) / n_repeats**2
    chance = np.maximum(spreads, np.sqrt((variances.clip(0) * shares**2).sum(axis=1)))
    matters[columns] = means > chance * stdtrit(freedom, 1 - _FALSE_ALARMS / n_candidates)
    loss = float((own * shares).sum())
    if target.classes is None:  # from squared errors to their root
        loss, roots = loss**0.5, np.sqrt((loss + means).clip(0))
        slopes = 0.5 / np.where(roots, roots, 1)[:, None]
        influences = (own + changes) * slopes - own * (0.5 / (loss or 1))
        means, spreads = roots - loss, _mean_and_error(influences, shares, groups)[1]
    rises[columns], errors[columns] = means * shuffler.unit, spreads * shuffler.unit
    return Importances(probe.names, shuffler.title, loss * shuffler.unit, rises, errors, matters)


class _Shuffler:
    """Draws rows, shuffles their columns and scores the model's answers."""

    def __init__(
        self,
        probe: Probe,
        target: Target,
        weights: np.ndarray | None,
        generator: np.random.Generator,
    ) -> None:
        self.probe, self.target, self.generator = probe, target, generator
        self.weights = np.ones(len(target)) if weights is None else weights
        self.title = "log loss" if hasattr(probe.model, "predict_proba") else "error rate"
        self.unit = 1.0
        if target.classes is None:  # in this unit, the squares stay finite
            self.title, self.unit = "RMSE", float(abs(target.values).max()) or 1.0

    def sample(self, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """About so many rows, with enough of each rare class, and each one's share of the loss."""
        rates = self.target.sampling_rates(n_rows).clip(max=1)
        order = np.lexsort((self.generator.random(len(rates)), self.target.strata))
        rows = np.unique(order[self._draw(rates[order], int(np.ceil(rates.sum() - 1e-6)))])
        weights = self.weights[rows] / rates[rows]
        return rows, weights / weights.sum()

    def screen(self, columns: np.ndarray, n_kept: int) -> np.ndarray:
        """The columns that change the losses most, found by shuffling ever smaller sets of them."""
        rows, _ = self.sample(_SCREENING_ROWS)
        own = self.losses(self.probe.take(rows), rows)
        columns = self.generator.permutation(columns)
        while len(columns) > n_kept:
            sets = np.array_split(columns, min(2 * n_kept, len(columns)))
            changes = abs(self.shuffled_losses(rows, sets) - own).sum(axis=1)
            kept = [sets[i] for i in np.argsort(-changes, kind="stable")[:n_kept]]
            columns = self.generator.permutation(np.concatenate(kept))
        return np.sort(columns)

    def shuffled_losses(self, rows: np.ndarray, sets: list[np.ndarray]) -> np.ndarray:
        """By set and row: the loss when that set of columns has another row's values."""
        donors = self.generator.permutation(self._draw(self.weights, len(rows)))
        masks = np.zeros((len(sets), len(self.probe.names)), bool)
        for mask, columns in zip(masks, sets, strict=True):
            mask[columns] = True
        step = max(self.probe.batch_rows // len(rows), 1)
        batches = (masks[start : start + step] for start in range(0, len(sets), step))
        tables = splice(self.probe.X, rows, donors, batches)
        return np.concatenate([self.losses(table, rows) for table in tables])

    def losses(self, copies: Any, rows: np.ndarray) -> np.ndarray:
        """By copy and row, for a table of copies of `rows`."""
        model, classes, truth = self.probe.model, self.target.classes, self.target.values[rows]
        if (shares := probabilities_of(model, copies, classes)) is not None:
            return row_log_losses(shares.reshape(-1, len(rows), shares.shape[1]), truth)
        predicted = answers(model, copies, classes)[0].reshape(-1, len(rows))
        if classes is None:
            return (predicted / self.unit - truth / self.unit) ** 2
        return (predicted != truth).astype(float)

    def _draw(self, weights: np.ndarray, n: int) -> np.ndarray:
        """A systematic sample in proportion to the weights. Of equal ones, all give each once."""
        ends = weights.cumsum()
        points = (np.arange(n) + self.generator.uniform(0.001, 0.999)) * (ends[-1] / n)
        return ends.searchsorted(points)


def _mean_and_error(
    values: np.ndarray, shares: np.ndarray, groups: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each line's weighted mean and its standard error, and the degrees of freedom of that."""
    means = (values * shares).sum(axis=1)
    terms = (values - means[:, None]) * shares
    if groups is not None and len(terms):  # the rows of a group are one piece of evidence
        codes = np.unique(groups, return_inverse=True)[1]
        terms = np.array([np.bincount(codes, line) for line in terms])
    freedom = max(terms.shape[1] - 1, 1)
    return means, np.sqrt((terms**2).sum(axis=1) * (1 + 1 / freedom)), freedom
