"""The estimators of additive models."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from fastmine.data.folds import as_generator
from fastmine.data.labels import encode_targets
from fastmine.data.schema import Encoded
from fastmine.models.additive.terms import Term
from fastmine.models.additive.text import format_terms
from fastmine.models.additive.training import fit_terms
from fastmine.models.base import Contributions, Estimator, Evidence, documented_fit
from fastmine.models.boosting.objective import Objective
from fastmine.models.common.holdout import Answers
from fastmine.models.common.logits import LogitClassifier
from fastmine.models.common.monotonic import monotonic_signs
from fastmine.models.common.parameters import is_auto, is_count
from fastmine.models.common.resampling import in_canonical_order
from fastmine.models.intervals.regressor import IntervalRegressor
from fastmine.record import Fields, Record

_DESCRIPTION = """
    {output} is the intercept plus one effect from each of `terms_`, so the tables are the whole
    model. `summary` prints them, and `fastmine.plot.term` draws one.

    Parameters
    ----------
    interactions : int or "auto", default="auto"
        The most pairs of columns that get a table. "auto" allows up to 30, by the table's size.
    monotonic : dict, default=None
        By a column's name or position: 1 if its effect may only rise, or -1 if it may only fall.
        Such a column is in no pair.{own}
    categorical_features : "auto", list of str or int, or mask, default="auto"
        Numeric columns to treat as categorical. Text, categories and booleans always are.
    random_state : int, Generator or None, default=0
        Draws the rows, columns and cuts of the trees that the tables are learnt by.
    n_threads : int, default=None
        None uses all usable cores. The model does not depend on it.

    Attributes
    ----------
    terms_ : dict
        By a column's name, or a pair of names, a pandas frame with a row for each level or
        interval: its `effect`, the standard error of that as `spread`, and its `share` of the
        training rows. The most important term comes first.
    intercept_ : float or ndarray of shape (n_classes,)
        What the effects are added to. Each term's mean over the training rows is 0.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share of the terms' mean absolute effects. A pair's is split between the two.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_columns,)
        The names of those columns, if they had names.{classes}

    References
    ----------
    Y. Lou, R. Caruana, J. Gehrke and G. Hooker, "Accurate intelligible models with pairwise
    interactions", KDD 2013.
"""


class _Additive(Estimator):
    interactions: int | str
    monotonic: Any
    random_state: Any

    @property
    def terms_(self) -> dict[Any, Any]:
        """By a column's name or a pair of names, the frame of its effects."""
        self._check_fitted()
        schema, classes = self.schema_, getattr(self, "classes_", None)
        return {term.name(schema): term.frame(schema, classes) for term in self.tables_}

    @property
    def intercept_(self) -> Any:
        """What the effects are added to."""
        self._check_fitted()
        return self.intercepts_ if len(self.intercepts_) > 1 else self.intercepts_.item()

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the terms' mean absolute effects."""
        self._check_fitted()
        sizes = self._by_column(np.array([term.importance for term in self.tables_]))
        return self.schema_.by_input(sizes / (sizes.sum() or 1))

    def size(self) -> tuple[int, str]:
        return len(self.tables_), "terms"

    def prediction_work(self) -> float:
        return 50 * len(self.tables_)

    def summary(self, *, all_rules: bool = False, quick: bool = False) -> str:
        classes = getattr(self, "classes_", None)
        return format_terms(self.tables_, self.intercepts_, self.schema_, classes, all_rules)

    def evidence(self, X: Any, predictions: list[Any]) -> Iterator[Evidence]:
        values = self._encode(X).values
        by_term = [abs(term.of_rows(values)).mean(axis=1) for term in self.tables_]
        for row in np.reshape(by_term, (-1, len(values))).T:
            sizes = self._by_column(row)
            yield np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist(), {}

    def has_exact_contributions(self) -> bool:
        return True

    def exact_contributions(self, table: Encoded, output: int) -> Contributions:
        output, sources = min(output, self._n_outputs() - 1), self.schema_.sources
        found = np.zeros((self.n_features_in_, len(table)))
        for term in self.tables_:
            for axis, own in zip(term.axes, term.contributions(table.values, output), strict=True):
                found[sources[axis.column]] += own
        base = self.intercepts_[output] + sum(term.mean[output] for term in self.tables_)
        return self._contributions(found.T, base, "logit")

    def complexity_grid(self, n_rows: int) -> tuple[dict[str, Any], str, list[Any]]:
        return {}, "interactions", [0, 1, 2, 5, 10, 20]

    def write_fields(self) -> Fields:
        return {"terms": [term.fields() for term in self.tables_], "intercepts": self.intercepts_}

    def read_fields(self, record: Record) -> None:
        self.intercepts_ = record.floats("intercepts", n := self._n_outputs())
        self.tables_ = [Term.read(each, self.schema_, n) for each in record.records("terms")]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tables_")

    def _n_outputs(self) -> int:
        return 1

    def _by_column(self, by_term: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(self.schema_))
        for term, size in zip(self.tables_, by_term.tolist(), strict=True):
            sums[[axis.column for axis in term.axes]] += size / len(term.axes)
        return sums

    def _learn_terms(
        self, table: Encoded, objective: Objective, weights: np.ndarray | None
    ) -> Answers:
        n_pairs: Any = None if is_auto(self.interactions) else self.interactions
        if not (is_auto(self.interactions) or is_count(n_pairs, 0)):
            raise ValueError(f"interactions must be 'auto' or a whole number; got {n_pairs!r}")
        signs = monotonic_signs(self.monotonic, table.schema, objective.n_classes or 0)
        generator = as_generator(self.random_state)
        self.intercepts_, self.tables_, answers = fit_terms(
            table, objective, weights, signs, n_pairs, generator, self.n_threads
        )
        return answers

    def _sql_outputs(self, program: Any) -> list[str]:
        from fastmine.models.additive import sql  # which imports Arrow

        return sql.outputs(self.tables_, self.intercepts_, program)

    def _outputs(self, X: Any) -> np.ndarray:
        values = self._encode(X).values
        sums = np.tile(self.intercepts_, (len(values), 1))
        for term in self.tables_:
            sums += term.of_rows(values)
        return sums.T


class AdditiveClassifier(LogitClassifier, _Additive):
    __doc__ = (
        "A classifier that adds up one curve or table for each column, and for a few pairs.\n"
        + _DESCRIPTION.format(
            output="A row's logit",
            own="""
    costs : dict, default=None
        The cost of each error, as `{(true, predicted): cost}`. An error that is not listed costs 1.
        `predict` then chooses the class with the least expected cost.""",
            classes="""
    classes_ : ndarray of shape (n_classes,)
        The class labels. Of two, the effects are on the log-odds of the second.""",
        )
        + """
    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastmine import AdditiveClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = AdditiveClassifier(interactions=0).fit(X, y == 2)
    >>> sorted(list(model.terms_)[:2])
    ['petal length (cm)', 'petal width (cm)']
    """
    )
    saved_as = "additive_classifier"

    def __init__(
        self,
        interactions: int | str = "auto",
        *,
        monotonic: Mapping[Any, int] | None = None,
        costs: Any = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.interactions = interactions
        self.monotonic = monotonic
        self.costs = costs
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_threads = n_threads

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the terms that lower the log loss."""
        table, y, weights, *_ = self._learn_rows(X, y, sample_weight, groups)
        table, y, weights = in_canonical_order(
            table, self._learn_labels(y, len(table)).codes, weights
        )
        self._learn_terms(table, Objective.of_classes(y, len(self.classes_), weights), weights)
        return self


class AdditiveRegressor(_Additive, IntervalRegressor):
    __doc__ = (
        "A regressor that adds up one curve or table for each column, and for a few pairs.\n"
        + _DESCRIPTION.format(output="A row's prediction", own="", classes="")
        + """
    Examples
    --------
    >>> import pandas as pd
    >>> from fastmine import AdditiveRegressor
    >>> X = pd.DataFrame({"garden": ["no", "yes"] * 300, "floor": range(600)})
    >>> model = AdditiveRegressor().fit(X, 100 + 20 * (X.garden == "yes"))
    >>> round(model.intercept_), model.terms_["garden"].effect[["no", "yes"]].round().tolist()
    (110, [-10.0, 10.0])
    """
    )
    saved_as = "additive_regressor"

    def __init__(
        self,
        interactions: int | str = "auto",
        *,
        monotonic: Mapping[Any, int] | None = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.interactions = interactions
        self.monotonic = monotonic
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_threads = n_threads

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the terms that lower the squared error."""
        table, y, weights, *_ = self._learn_rows(X, y, sample_weight, groups)
        table, y, weights = in_canonical_order(table, encode_targets(y, len(table)), weights)
        answers = self._learn_terms(table, Objective.of_numbers(y, "squared", weights), weights)
        self._learn_errors_before_refit(table, y, weights, answers)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's number.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (n_rows,)
            The intercept plus the row's effect in each term.
        """
        return self._outputs(X)[0]
