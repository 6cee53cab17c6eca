"""`SSVTreeClassifier` and `SSVTreeRegressor`."""

from functools import partial
from typing import Any, Self

import numpy as np

from fastmine.data.folds import Fold
from fastmine.data.labels import encode_targets, in_cheapest_mistakes
from fastmine.data.weights import with_class_weights
from fastmine.models.base import Classifier, Regressor, documented_fit
from fastmine.models.common.parameters import check_choice
from fastmine.models.tree.base import BaseTree
from fastmine.models.tree.objective import OBJECTIVES, choose_objective
from fastmine.models.tree.outcomes import Risks, classes_in, values_in
from fastmine.models.tree.pruning import PruningCurve
from fastmine.models.tree.training import Scale, Training


class SSVTreeClassifier(Classifier, BaseTree):
    """A decision tree on the separability of split values (SSV), which reads as rules.

    The tree is grown in full, and pruned to the size that cross-validation chooses.

    Parameters
    ----------
    objective : "auto", "errors" or "probability", default="auto"
        What the tree is grown, pruned and simplified for: few errors, or low log loss. Rules for
        probabilities state a risk, with the highest on top. "auto" takes probabilities where
        decisions alone would leave much of the signal unused, as with a rare class. It counts
        errors if `class_weight` is given or `pruning` is not "leaves".
    criterion : "auto", "ssv" or "gini", default="auto"
        "ssv" separates the most pairs of rows from different classes. "auto" takes each column's
        SSV cut, unless another is clearly more informative, and ranks columns by information gain.
        For probabilities it takes the most informative cut.
    search : "best_first" or "beam", default="best_first"
        Beam search improves whole trees, and comes close to the best one of up to 32 leaves.
    beam_width : int, default=20
        The number of trees that beam search starts with and keeps. Its time is in proportion.
    pruning : "leaves", "degree" or None, default="leaves"
        What the inner cross-validation chooses: the number of leaves, or how many errors a split
        must remove. None grows the tree until it fits all training rows.
    splits : "axis" or "oblique", default="axis"
        Oblique tests cut a weighted sum of up to eight numeric columns.
    max_leaf_nodes : int or None, default=None
        The greatest number of leaves. Pruning may leave fewer.
    max_depth : int or None, default=None
        The greatest number of tests between the root and a leaf.
    min_samples_leaf : int, default=1
        The least number of training rows in a leaf. For probabilities it is at least 5 to 20.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the training weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None, default=None
        How many columns, or what share of them, each node draws at random to choose from.
    class_weight : dict, "balanced" or None, default=None
        Multiplies each row's weight by that of its class. "balanced" makes their totals equal.
    costs : dict or None, default=None
        The cost of each mistake, as `{(true, predicted): cost}`. One that is not listed costs 1.
        Leaves predict the class of least cost, and pruning minimises the cost.
    cv : int, splitter or list of (train, test) indices, default=5
        The folds for pruning.
    simplify : bool, default=False
        Whether to drop the premises and rules that save too little, and to predict by the
        ordered list of rules that is left.
    max_rules : int or None, default=None
        Simplify down to this many rules, the default rule included.
    categorical_features : "auto", or a list of names, positions or booleans, default="auto"
        Numeric columns to treat as categorical, as text, categories and booleans always are.
    random_state : int, Generator or None, default=0
        Draws the folds for pruning, and the columns for `max_features`.
    verbose : bool, default=False
        Whether to show the progress of pruning.
    n_threads : int or None, default=None
        None uses all usable cores. The model does not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    objective_ : str
        "errors" or "probability".
    rules_ : RuleSet
        The model itself, as rules.
    alternatives_ : list of RuleSet
        The beam's other trees of the same size, best first.
    tree_ : Tree
        The pruned tree, which prints as indented text.
    n_leaves_ : int
        The number of its leaves.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share of the information that the model's tests gain.
    feature_ranking_ : list of str
        The columns that the model uses, the most important first.
    pruning_curve_ : PruningCurve or None
        The arrays `n_leaves`, `level` (alpha, or the degree), `train_error` and `cv_error`, with
        an entry for each size. None if nothing was cross-validated.
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of str
        Their names, if the table had any.

    References
    ----------
    K. Grabczewski and W. Duch, "The separability of split value criterion", Proceedings of the
    5th Conference on Neural Networks and Their Applications, Zakopane, 2000.

    L. Breiman, J. Friedman, R. Olshen and C. Stone, "Classification and Regression Trees",
    Wadsworth, 1984.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastmine import SSVTreeClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> tree = SSVTreeClassifier(max_leaf_nodes=3).fit(X, y)
    >>> tree.n_leaves_, round(tree.score(X, y), 2)
    (3, 0.96)
    >>> print(tree.rules_[0])
    if 0.8 < "petal width (cm)" <= 1.65 then 1   (48/52, 0.906)
    """

    saved_as = "ssv_tree"

    def __init__(
        self,
        *,
        objective: str = "auto",
        criterion: str = "auto",
        search: str = "best_first",
        beam_width: int = 20,
        pruning: str | None = "leaves",
        splits: str = "axis",
        max_leaf_nodes: int | None = None,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        class_weight: Any = None,
        costs: Any = None,
        cv: Any = 5,
        simplify: bool = False,
        max_rules: int | None = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.objective = objective
        self.criterion = criterion
        self.search = search
        self.beam_width = beam_width
        self.pruning = pruning
        self.splits = splits
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.class_weight = class_weight
        self.costs = costs
        self.cv = cv
        self.simplify = simplify
        self.max_rules = max_rules
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the tree, and prune it."""
        check_choice("objective", self.objective, OBJECTIVES)
        check_choice("criterion", self.criterion, ("auto", "ssv", "gini"))
        if not hasattr(self.class_weight, "items"):
            check_choice("class_weight", self.class_weight, ("balanced", None))
        self._check_parameters()
        sample = self._learn_rows(X, y, sample_weight, groups)
        labels = self._learn_labels(sample.y, len(sample.table))
        training = self._training(
            sample,
            labels.codes,
            labels=labels.codes,
            n_classes=len(labels.classes),
            weights=with_class_weights(sample.weights, labels, self.class_weight),
            costs=in_cheapest_mistakes(self.cost_matrix_),
        )
        training, folds = _without_weightless_rows(training, self._folds(sample, labels.codes))
        if self.objective != "auto" or (self.pruning == "leaves" and self.class_weight is None):
            training = training._replace(objective=choose_objective(self.objective, training))
        self._grow(training, folds, partial(classes_in, self.classes_))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of each row.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows,)
            The class of the row's leaf, or of its simplified rule.
        """
        table = self._encode(X)
        return self.partition_.predict(table, self.n_threads)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class for each row.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Those of the row's leaf or rule, in the order of `classes_`.
        """
        leaves = self.apply(X)
        return self.partition_.outcomes.probabilities.take(leaves, axis=0)

    @property
    def objective_(self) -> str:
        """What the model was fitted for: "errors" or "probability"."""
        self._check_fitted()
        return "probability" if isinstance(self.partition_.outcomes, Risks) else "errors"


class SSVTreeRegressor(Regressor, BaseTree):
    """A regression tree, which reads as rules that each give a number.

    The tree is grown in full, and pruned to the size that cross-validation chooses. Each leaf's
    value is then shrunk towards those of the nodes above it.

    Parameters
    ----------
    criterion : "auto" or "variance", default="auto"
        Both take the test that lowers the squared error most. Under "auto" a set of levels must
        also earn its size.
    search : "best_first" or "beam", default="best_first"
        Beam search improves whole trees, and comes close to the best one of up to 32 leaves.
    beam_width : int, default=20
        The number of trees that beam search starts with and keeps. Its time is in proportion.
    pruning : "leaves", "degree" or None, default="leaves"
        What the inner cross-validation chooses: the number of leaves, or how much error a split
        must remove. None grows the tree until it fits all training rows, and its leaves predict
        their plain means.
    splits : "axis" or "oblique", default="axis"
        Oblique tests cut a weighted sum of up to eight numeric columns.
    max_leaf_nodes : int or None, default=None
        The greatest number of leaves. Pruning may leave fewer.
    max_depth : int or None, default=None
        The greatest number of tests between the root and a leaf.
    min_samples_leaf : int, default=1
        The least number of training rows in a leaf. With pruning it is at least 5 to 20.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the training weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None, default=None
        How many columns, or what share of them, each node draws at random to choose from.
    cv : int, splitter or list of (train, test) indices, default=5
        The folds for pruning.
    simplify : bool, default=False
        Whether to drop the premises and rules that save too little, and to predict by the
        ordered list of rules that is left.
    max_rules : int or None, default=None
        Simplify down to this many rules, the default rule included.
    categorical_features : "auto", or a list of names, positions or booleans, default="auto"
        Numeric columns to treat as categorical, as text, categories and booleans always are.
    random_state : int, Generator or None, default=0
        Draws the folds for pruning, and the columns for `max_features`.
    verbose : bool, default=False
        Whether to show the progress of pruning.
    n_threads : int or None, default=None
        None uses all usable cores. The model does not depend on it.

    Attributes
    ----------
    rules_ : RuleSet
        The model itself, as rules.
    alternatives_ : list of RuleSet
        The beam's other trees of the same size, best first.
    tree_ : Tree
        The pruned tree, which prints as indented text.
    n_leaves_ : int
        The number of its leaves.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share of the squared error that the model's tests remove.
    feature_ranking_ : list of str
        The columns that the model uses, the most important first.
    pruning_curve_ : PruningCurve or None
        The arrays `n_leaves`, `level` (alpha, or the degree), `train_error` and `cv_error`, with
        an entry for each size. The errors are mean squared errors. None if nothing was
        cross-validated.
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of str
        Their names, if the table had any.

    References
    ----------
    L. Breiman, J. Friedman, R. Olshen and C. Stone, "Classification and Regression Trees",
    Wadsworth, 1984.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastmine import SSVTreeRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> tree = SSVTreeRegressor(max_leaf_nodes=2).fit(X, y)
    >>> print(tree.rules_[0])
    if s5 > 4.6002 then 189.1   (224 rows, sd 71.7)
    """

    saved_as = "ssv_tree_regressor"

    def __init__(
        self,
        *,
        criterion: str = "auto",
        search: str = "best_first",
        beam_width: int = 20,
        pruning: str | None = "leaves",
        splits: str = "axis",
        max_leaf_nodes: int | None = None,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        cv: Any = 5,
        simplify: bool = False,
        max_rules: int | None = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.search = search
        self.beam_width = beam_width
        self.pruning = pruning
        self.splits = splits
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.cv = cv
        self.simplify = simplify
        self.max_rules = max_rules
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the tree, and prune it."""
        check_choice("criterion", self.criterion, ("auto", "variance"))
        self._check_parameters()
        sample = self._learn_rows(X, y, sample_weight, groups)
        y = encode_targets(sample.y, len(sample.table))
        scale, one_class = Scale.of(y), np.zeros(len(y), np.int32)
        training = self._training(
            sample,
            (y > scale.origin).astype(np.int32),
            labels=one_class,
            n_classes=1,
            weights=sample.weights,
            costs=None,
            objective="squared",
            amounts=scale.encode(y),
        )
        describe = partial(values_in, y, scale, bool(self.pruning))
        self._grow(training, self._folds(sample, one_class), describe)
        if curve := self.pruning_curve_:
            with np.errstate(over="ignore"):
                in_units = (each * scale.step * scale.step for each in curve[1:])
                self.pruning_curve_ = PruningCurve(curve.n_leaves, *in_units)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the number for each row.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows,)
            The value of the row's leaf, or of its simplified rule.
        """
        table = self._encode(X)
        return self.partition_.predict(table, self.n_threads)


def _without_weightless_rows(training: Training, folds: list[Fold]) -> tuple[Training, list[Fold]]:
    """Leave out the rows of a class whose weight is 0."""
    if training.weights is None or (kept := training.weights > 0).all():
        return training, folds
    place = kept.cumsum() - 1
    folds = [Fold(*(place[rows[kept[rows]]] for rows in fold)) for fold in folds]
    table, labels = training.table.take(kept), training.labels[kept]
    return training._replace(table=table, labels=labels, weights=training.weights[kept]), folds
