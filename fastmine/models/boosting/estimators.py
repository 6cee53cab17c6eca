"""The estimators of boosted trees."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import exprel

from fastmine.data.folds import as_generator
from fastmine.data.labels import encode_targets
from fastmine.data.schema import Encoded, Kind
from fastmine.limits import require_memory
from fastmine.models.base import (
    Contributions,
    Estimator,
    documented_fit,
    geometric_steps,
    heaviest_columns,
)
from fastmine.models.boosting import settings
from fastmine.models.boosting.contributions import of_ensemble
from fastmine.models.boosting.ensemble import MAX_LEAVES, NODE, Ensemble
from fastmine.models.boosting.objective import Objective
from fastmine.models.boosting.training import Fitted, Trainer
from fastmine.models.common.holdout import Answers
from fastmine.models.common.logits import LogitClassifier
from fastmine.models.common.monotonic import monotonic_signs
from fastmine.models.common.parameters import check_choice, check_count, is_auto, is_count
from fastmine.models.common.resampling import in_canonical_order
from fastmine.models.intervals.regressor import IntervalRegressor
from fastmine.record import Fields, Record

LOSSES = ("squared", "absolute", "poisson")

_DESCRIPTION = """
    By default it is the mean of two models, one of shallow trees and one of deep trees with random
    cuts. Each grows until its held-out rows stop improving, and then learns from those rows too.

    Parameters
    ----------
    n_estimators : int or "auto", default="auto"
        The number of trees. A number gives one plain fit to all rows, with none held out.
    learning_rate : float or "auto", default="auto"
        The share of each tree's step that is taken, above 0 and at most 1. "auto" follows the size
        of the table, or else a given `n_estimators`.
    max_leaf_nodes : int or "auto", default="auto"
        The most leaves in a tree, from 2 to 256.
    n_repeats : int, default=1
        How many such means are averaged, each with its own draws. 3 lowers the loss a little, and
        triples the time to fit and to predict. It is ignored with a number of trees.
    monotonic : dict, default=None
        By a column's name or position: 1 if {output} may only rise with it, or -1 if it
        may only fall.{own}
    categorical_features : "auto", list of str or int, or mask, default="auto"
        Numeric columns to treat as categorical. Text, categories and booleans always are.
    random_state : int, Generator or None, default=0
        Draws each tree's rows, columns and random cuts.
    n_threads : int, default=None
        None uses all usable cores. The model does not depend on it.

    Attributes
    ----------
    n_estimators_ : int
        The number of trees.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share of the splits' gains on the training rows.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_columns,)
        The names of those columns, if they had names.{classes}

    References
    ----------
    J. H. Friedman, "Greedy function approximation: a gradient boosting machine", Annals of
    Statistics 29, 2001.
"""


class _BoostedTrees(Estimator):
    n_estimators: int | str
    learning_rate: float | str
    max_leaf_nodes: int | str
    n_repeats: int
    monotonic: Any
    random_state: Any

    @property
    def n_estimators_(self) -> int:
        """The number of trees."""
        self._check_fitted()
        return len(self.ensemble_.trees.sizes)

    def size(self) -> tuple[int, str]:
        return self.n_estimators_, "trees"

    def summary(self, *, all_rules: bool = False, quick: bool = False) -> str:
        return f"Importances: {heaviest_columns(self.feature_importances_, self.schema_)}"

    def columns_read(self) -> list[int]:
        return np.unique(self.ensemble_.features.sources).tolist()

    def prediction_work(self) -> float:
        trees = self.ensemble_.trees
        return len(trees.nodes) / 20 + len(trees.sizes) * self._n_outputs()

    def has_exact_contributions(self) -> bool:
        return True

    def exact_contributions(self, table: Encoded, output: int) -> Contributions:
        output = min(output, self._n_outputs() - 1)
        values, base = of_ensemble(self.ensemble_, table, output, self.n_threads)
        if getattr(self, "is_logarithmic_", False):  # by the slope from the base to the prediction
            base = np.exp(base)
            values *= base * exprel(values.sum(axis=1, keepdims=True))
        return self._contributions(values, base, "logit")

    def complexity_grid(self, n_rows: int) -> tuple[dict[str, Any], str, list[Any]]:
        return {"learning_rate": 0.1}, "n_estimators", geometric_steps(500)

    def write_fields(self) -> Fields:
        return self.ensemble_.fields() | {"importances": self.feature_importances_}

    def read_fields(self, record: Record) -> None:
        self.feature_importances_ = record.floats("importances", self.n_features_in_, least=0)
        self.ensemble_ = Ensemble.read(
            record, self.schema_.mask(Kind.CATEGORICAL), self._n_outputs()
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def _n_outputs(self) -> int:
        return 1

    def _sizes(self) -> tuple[Any, Any, Any]:
        """The number of trees, the rate and the number of leaves, checked, with None for "auto"."""
        given = self.n_estimators, self.learning_rate, self.max_leaf_nodes
        n_trees, rate, n_leaves = (None if is_auto(each) else each for each in given)
        if not (is_auto(given[0]) or is_count(n_trees)):
            raise ValueError(
                f"n_estimators must be 'auto' or a whole number from 1 up; got {n_trees!r}"
            )
        if not (is_auto(given[1]) or (isinstance(rate, Real) and 0 < float(rate) <= 1)):
            raise ValueError(
                f"learning_rate must be 'auto', or above 0 and at most 1; got {rate!r}"
            )
        if not (is_auto(given[2]) or (is_count(n_leaves, 2) and int(given[2]) <= MAX_LEAVES)):
            raise ValueError(
                f"max_leaf_nodes must be 'auto' or a whole number from 2 to {MAX_LEAVES}; "
                f"got {n_leaves!r}"
            )
        return n_trees, rate, n_leaves

    def _boost(
        self, table: Encoded, objective: Objective, weights: np.ndarray | None
    ) -> Answers | None:
        """Set `ensemble_`, and return the answers for held-out rows unless the fit is plain."""
        (n_trees, rate, n_leaves), n_rows = self._sizes(), len(table)
        check_count("n_repeats", self.n_repeats)
        signs = monotonic_signs(self.monotonic, table.schema, objective.n_classes or 0)
        n_outputs, generator = len(objective.origins), as_generator(self.random_state)
        require_memory(8 * n_outputs * (n_rows + (n_trees or 1000) * (n_leaves or 40)), "boosting")
        members = [] if n_trees else settings.members(n_rows, n_leaves) * self.n_repeats
        trainer = Trainer.of(
            table, objective, weights, signs, len(members), generator, self.n_threads
        )
        features, seed = trainer.rows.features, int(generator.integers(2**62))
        if n_trees:
            rate = rate or settings.plain_rate(n_trees)
            fits = [trainer.fit_plain(settings.plain(n_rows, n_leaves), n_trees, rate, seed)]
            answers = None
        else:
            found = trainer.fit_members(members, rate, seed)
            fits, answers = [each.fitted for each in found], trainer.answers(found)
        trees, gains = Fitted.joined(fits)
        trees = trees._replace(values=trees.values / len(fits))
        columns = features.sources[trees.nodes.view(NODE)["column"]]
        gains = table.schema.by_input(np.bincount(columns, gains, len(table.schema)))
        self.feature_importances_ = gains / (gains.sum() or 1)
        ensemble = Ensemble.of(features, trees, objective.offsets, objective.unit)
        self.ensemble_ = ensemble.covering(table.values, weights)
        return answers

    def _sql_outputs(self, program: Any) -> list[str]:
        from fastmine.models.boosting import sql  # which imports Arrow

        return sql.outputs(self.ensemble_, program)

    def _outputs(self, X: Any) -> np.ndarray:
        values = self._encode(X).values
        return self.ensemble_.outputs(values, self.n_threads)


class BoostedTreesClassifier(LogitClassifier, _BoostedTrees):
    __doc__ = (
        "Gradient-boosted trees for classes, which size themselves.\n"
        + _DESCRIPTION.format(
            output="the probability of the second of two classes",
            own="""
    costs : dict, default=None
        The cost of each error, as `{(true, predicted): cost}`. An error that is not listed costs 1.
        `predict` then chooses the class with the least expected cost.""",
            classes="""
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.""",
        )
        + """
    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastmine import BoostedTreesClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> BoostedTreesClassifier().fit(X, y).predict(X[[0, 50, 100]]).tolist()
    [0, 1, 2]
    """
    )
    saved_as = "boosted_classifier"

    def __init__(
        self,
        n_estimators: int | str = "auto",
        *,
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str = "auto",
        n_repeats: int = 1,
        monotonic: Mapping[Any, int] | None = None,
        costs: Any = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.n_repeats = n_repeats
        self.monotonic = monotonic
        self.costs = costs
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_threads = n_threads

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the trees that lower the log loss."""
        table, y, weights, *_ = self._learn_rows(X, y, sample_weight, groups)
        codes = self._learn_labels(y, len(table)).codes
        table, codes, weights = in_canonical_order(table, codes, weights)
        self._boost(table, Objective.of_classes(codes, len(self.classes_), weights), weights)
        return self


class BoostedTreesRegressor(_BoostedTrees, IntervalRegressor):
    __doc__ = (
        "Gradient-boosted trees for numbers, which size themselves.\n"
        + _DESCRIPTION.format(
            output="the prediction",
            own="""
    loss : {"squared", "absolute", "poisson"}, default="squared"
        "squared" predicts the mean, and "absolute" the median, which wild targets hardly move.
        "poisson" predicts the mean of counts or amounts from 0 up, and is always positive.""",
            classes="",
        )
        + """
    Examples
    --------
    >>> import numpy as np
    >>> from fastmine import BoostedTreesRegressor
    >>> X = np.random.default_rng(0).uniform(size=(2000, 2))
    >>> y = 10 * X[:, 0] + 5 * (X[:, 1] > 0.5)
    >>> model = BoostedTreesRegressor(monotonic={0: 1}).fit(X, y)
    >>> model.predict([[0.2, 0.1], [0.7, 0.9]]).round().tolist()
    [2.0, 12.0]
    """
    )
    saved_as = "boosted_regressor"

    def __init__(
        self,
        n_estimators: int | str = "auto",
        *,
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str = "auto",
        n_repeats: int = 1,
        monotonic: Mapping[Any, int] | None = None,
        loss: str = "squared",
        categorical_features: Any = "auto",
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.n_repeats = n_repeats
        self.monotonic = monotonic
        self.loss = loss
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_threads = n_threads

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the trees that lower the loss."""
        check_choice("loss", self.loss, LOSSES)
        table, y, weights, *_ = self._learn_rows(X, y, sample_weight, groups)
        table, y, weights = in_canonical_order(table, encode_targets(y, len(table)), weights)
        self.is_logarithmic_ = self.loss == "poisson"
        if answers := self._boost(table, Objective.of_numbers(y, self.loss, weights), weights):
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
            The mean, or under the absolute loss the median.
        """
        outputs = self._outputs(X)[0]
        return np.exp(outputs) if self.is_logarithmic_ else outputs

    def _sql_outputs(self, program: Any) -> list[str]:
        (output,) = super()._sql_outputs(program)
        return [f"EXP({output})" if self.is_logarithmic_ else output]

    def write_fields(self) -> Fields:
        return super().write_fields() | {"logarithmic": self.is_logarithmic_}

    def read_fields(self, record: Record) -> None:
        self.is_logarithmic_ = record.flag("logarithmic")
        super().read_fields(record)
