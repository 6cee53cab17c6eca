"""What all estimators share: raw tables in, and decisions from probabilities and costs."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from fastmine.data.alignment import warn_of_other_orders
from fastmine.data.folds import with_groups
from fastmine.data.labels import cost_matrix, encode_labels, take_target
from fastmine.data.schema import Encoded, Kind, Schema, learn_schema
from fastmine.data.tables import as_table, take_rows
from fastmine.data.target import Labels
from fastmine.data.weights import weigh_rows
from fastmine.data.wording import listed
from fastmine.models.common.parameters import check_count
from fastmine.record import Fields, Record
from fastmine.rules.tokens import format_value

_PLAIN = (str, int, float, type(None))
_MAX_SCORED_ROWS = 10_000
_FIT_PARAMETERS = """
        Parameters
        ----------
        X : table
            A data frame, an array or a list of rows. It may hold text, dates and missing values.
        y : array-like of shape (n_rows,)
            A label or a number for each row.
        sample_weight : array-like of shape (n_rows,), default=None
            The counts of a frequency table, or relative weights. 0 removes a row.
        groups : array-like of shape (n_rows,), default=None
            Rows of one group stay together wherever the model holds rows out.

        Returns
        -------
        self
            The fitted estimator.
        """

# For one row: the columns that count, the strongest first, and further fields of its explanation.
Evidence = tuple[list[int], dict[str, Any]]
Fit = TypeVar("Fit", bound=Callable[..., Any])


class Sample(NamedTuple):
    """The rows that a model learns from, once the weights have been read."""

    table: Encoded  # with the rows' groups and times
    y: Any  # in the form that it was given in
    # By row: how many rows' worth of evidence it is; None if all are 1. Every sum of them is exact.
    weights: np.ndarray | None
    given: Any  # the same rows, in the container that they came in
    rows: np.ndarray | None  # their indices in that container; None if they are all of it


class Contributions(NamedTuple):
    """A row's values and its base add up to the model's answer on the `scale`."""

    values: np.ndarray  # by row and input
    base: np.ndarray  # by row
    scale: str  # "prediction", "probability", "log-odds", or for more than two classes "logit"


class Estimator(BaseEstimator):
    """An estimator that reads raw tables through a schema, and also takes them encoded.

    Studies, reports, `explain` and `save` know a model only through the methods of this class.
    """

    saved_as: ClassVar[str]  # its name in users' files, which never changes
    categorical_features: Any
    n_threads: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_clone__(self) -> Any:
        """Copy an unfitted model of plain parameters, since `clone` is as slow as a small fit."""
        own = vars(self)
        if all(isinstance(v, _PLAIN) and "_" not in (k[0], k[-1]) for k, v in own.items()):
            return copy(self)
        return super().__sklearn_clone__()

    def _learn_rows(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Sample:
        """The start of every supervised `fit`, which learns the schema from the rows that count.

        Rows of weight 0 are gone, and a frequency table has become its rows.
        """
        warn_of_other_orders(X=X, y=y, sample_weight=sample_weight, groups=groups)
        rows, weights = weigh_rows(X, y, sample_weight)
        if rows is not None:
            n_given = len(X) if isinstance(X, Encoded) else as_table(X).shape[0]
            X = X.take(rows) if isinstance(X, Encoded) else take_rows(X, rows)
            y = take_target(y, n_given, rows)
        table = self._learn_table(X)
        table = with_groups(table, groups, len(table) if rows is None else n_given, rows)
        return Sample(table, y, weights, X, rows)

    def _learn_table(self, X: Any) -> Encoded:
        check_count("n_threads", self.n_threads, optional=True)
        table = learn_schema(X, self.categorical_features, self.n_threads)
        # Nothing of an earlier fit may outlive this one, cached properties included.
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self._adopt_schema(table.schema)
        return table

    def _adopt_schema(self, schema: Schema) -> None:
        self.schema_, self.n_features_in_ = schema, schema.n_inputs
        if schema.named:
            self.feature_names_in_ = np.array(schema.input_names, dtype=object)

    def _encode(self, X: Any) -> Encoded:
        self._check_fitted()
        return self.schema_.encode(X, self.n_threads, type(self).__name__)

    def for_training_score(self, table: Encoded) -> tuple[Encoded, np.ndarray]:
        """The training rows that a training score is measured on, and their indices."""
        if len(table) <= _MAX_SCORED_ROWS:
            return table, np.arange(len(table))
        rows = np.sort(np.random.default_rng(0).integers(len(table), size=_MAX_SCORED_ROWS))
        return table.take(rows), rows

    def takes_encoded(self) -> bool:
        """Whether an encoded table tells it all that the table itself would."""
        return True

    def size(self) -> tuple[int, str]:
        """How many parts the fitted model has, and what they are called."""
        raise NotImplementedError

    def summary(self, *, all_rules: bool = False, quick: bool = False) -> str:
        """The fitted model in a few lines, for the terminal and the report.

        With `all_rules`, no rule is left out. With `quick`, a part that would take longer than the
        fit may be left out.
        """
        return ""

    def evidence(self, X: Any, predictions: list[Any]) -> Iterator[Evidence]:
        """What each row's prediction rests on. By default that is all of the row's values."""
        used = used_columns(self.schema_)
        return ((used, {}) for _ in predictions)

    def columns_read(self) -> list[int]:
        """The columns of the schema that predictions may depend on."""
        return used_columns(self.schema_)

    def prediction_work(self) -> float:
        """Roughly the nanoseconds that predicting a row takes, for budgets that need no clock."""
        return 200 + len(self.schema_) * (10 + self.size()[0] / 12)

    def has_exact_contributions(self) -> bool:
        """Whether `exact_contributions` applies. Otherwise they are sampled."""
        return False

    def exact_contributions(self, table: Encoded, output: int) -> Contributions:
        """The Shapley values of the prediction, or of the class with the index `output`."""
        raise NotImplementedError

    def _contributions(self, values: np.ndarray, base: Any, of_classes: str) -> Contributions:
        """With a base for each row, and the name of the scale that a classifier has them on."""
        n_classes = len(getattr(self, "classes_", ()))
        scale = "log-odds" if (of_classes, n_classes) == ("logit", 2) else of_classes
        return Contributions(
            values, np.full(len(values), base), scale if n_classes else "prediction"
        )

    def complexity_grid(self, n_rows: int) -> tuple[dict[str, Any], str, list[Any]]:
        """Parameters to hold fixed, the one to vary, and its values from simple to complex."""
        raise ValueError(
            f"give the parameter that sets the complexity of {type(self).__name__}, and its values"
        )

    def holds_rows(self) -> bool:
        """Whether the fitted model contains training rows, which its file then gives away."""
        return False

    def write_fields(self) -> Fields:
        """What a file must hold of the fitted model, besides its parameters, schema and classes."""
        raise NotImplementedError

    def read_fields(self, record: Record) -> None:
        """The reverse of `write_fields`, with checks. The schema and classes are set already."""
        raise NotImplementedError

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")

    def __sklearn_is_fitted__(self) -> bool:
        """Whether the attribute that `fit` sets last is there."""
        raise NotImplementedError


class Classifier(ClassifierMixin, Estimator):
    """An estimator of classes, which decides by `costs` if it has any."""

    costs: Any

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the accuracy of `predict(X)`.

        Parameters
        ----------
        X : table
            Rows with the columns of the training table.
        y : array-like of shape (n_rows,)
            Their true labels.
        sample_weight : array-like of shape (n_rows,), default=None
            What each row counts for.

        Returns
        -------
        float
            The score, which is 1 at best.
        """
        warn_of_other_orders(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def _learn_labels(self, y: Any, n_rows: int) -> Labels:
        labels = encode_labels(y, n_rows)
        self.classes_ = labels.classes
        self.cost_matrix_ = cost_matrix(self.costs, labels.classes)
        return labels


class Regressor(RegressorMixin, Estimator):
    """An estimator of numbers."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the coefficient of determination, R squared, of `predict(X)`.

        Parameters
        ----------
        X : table
            Rows with the columns of the training table.
        y : array-like of shape (n_rows,)
            Their true numbers.
        sample_weight : array-like of shape (n_rows,), default=None
            What each row counts for.

        Returns
        -------
        float
            The score, which is 1 at best.
        """
        warn_of_other_orders(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)


def documented_fit(fit: Fit) -> Fit:
    """Add the parameters that every supervised `fit` has to its one-line docstring."""
    fit.__doc__ = f"{fit.__doc__}\n{_FIT_PARAMETERS}"
    return fit


def used_columns(schema: Schema) -> list[int]:
    return np.flatnonzero(~schema.mask(Kind.IGNORED)).tolist()


def geometric_steps(last: float) -> list[int]:
    """Up to ten whole numbers from 1 to `last`, for a complexity grid."""
    return np.unique(np.geomspace(1, max(last, 2), 10).round().astype(int)).tolist()


def heaviest_columns(weights: np.ndarray, schema: Schema) -> str:
    """The greatest of some weights or importances by input, for a summary."""
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    items = [f"{format_value(schema.names[j])} {weights[j]:.2f}" for j in order]
    summary = "equal" if len(items) > 1 and not np.ptp(weights[order]) else listed(items, 5, str)
    return summary + f"; {len(weights) - len(order)} unused" * (len(order) < len(weights))


def decide(probabilities: np.ndarray, costs: np.ndarray | None) -> np.ndarray:
    """The index of each row's most probable class, or of the one with the least expected cost."""
    if costs is None:
        return probabilities.argmax(axis=1)
    # Not through BLAS, whose rounding depends on the number of rows.
    return np.einsum("rt,tp->rp", probabilities, costs).argmin(axis=1)
