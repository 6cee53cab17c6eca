"""`SSVTreeClassifier`: checks the parameters, then grows, prunes and simplifies the tree."""

from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from fastmine._core.ssv import CRITERIA, Grower
from fastmine._core.table.presort import SortedColumns, fits_in_keys
from fastmine._core.threads import usable_threads
from fastmine.data.folds import Fold, as_generator, inner_folds, ordering_times, parting_groups
from fastmine.data.labels import in_cheapest_mistakes
from fastmine.data.preprocessing.bins import typical_values
from fastmine.data.schema import Kind
from fastmine.data.weights import design_effect, with_class_weights
from fastmine.errors import DataError
from fastmine.models.base import Classifier, Sample, documented_fit, geometric_steps
from fastmine.models.common.parameters import (
    check_choice,
    check_count,
    check_cv,
    check_share,
    count_features,
    is_count,
)
from fastmine.models.common.rule_models import RuleModel
from fastmine.models.tree import codec, pruning, simplify
from fastmine.models.tree.cv_pruning import PathGrower
from fastmine.models.tree.fitted import Tree
from fastmine.models.tree.training import Training
from fastmine.rules.routing import Router
from fastmine.rules.ruleset import RuleSet


class SSVTreeClassifier(Classifier, RuleModel):
    """A decision tree on the separability of split values (SSV), which reads as rules.

    The tree is grown in full, and pruned to the size that cross-validation chooses.

    Parameters
    ----------
    criterion : "auto", "ssv" or "gini", default="auto"
        "ssv" separates the most pairs of rows from different classes. "auto" takes each column's
        SSV cut, unless another is clearly more informative, and ranks columns by information gain.
    search : "best_first" or "beam", default="best_first"
        Beam search keeps `beam_width` whole trees, and finds smaller ones for the same errors.
    beam_width : int, default=20
        The number of trees that beam search keeps.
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
        The least number of training rows in a leaf.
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
        Whether to drop the premises and rules that save too few errors, and to predict by the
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
    write_fields, read_fields = codec.write, codec.read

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
        self._check_parameters()
        training, folds, unit = self._prepare(self._learn_rows(X, y, sample_weight, groups))
        columns = SortedColumns.sort(
            training.table.values, training.labels, training.n_classes, training.n_threads
        )
        fills = typical_values(columns, training.table)
        router, others, alpha = self._search(columns, training, folds, unit)
        del columns
        self.tree_, *self._alternatives = (
            Tree(each, training, self.classes_, fills) for each in (router, *others)
        )
        self.n_leaves_ = len(self.tree_)
        self.partition_: Tree | simplify.RuleList = (
            simplify.RuleList(self.tree_, training, alpha, self.max_rules)
            if self._simplifies
            else self.tree_
        )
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
            The classes' shares of the training weight in the row's leaf or rule, in the order of
            `classes_`.
        """
        leaves = self.apply(X)
        return self.partition_.probabilities.take(leaves, axis=0)

    def apply(self, X: Any) -> np.ndarray:
        """Find the leaf that each row ends in, or its rule if the model is simplified.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows,)
            The index of the leaf, counted from the top of the printed tree, or of the rule.
        """
        table = self._encode(X)
        return self.partition_.find_leaves(table, self.n_threads)

    @property
    def rules_(self) -> RuleSet:
        """The model as a `RuleSet`, which predicts exactly as the model does."""
        self._check_fitted()
        return self.partition_.rules

    @property
    def alternatives_(self) -> list[RuleSet]:
        """The beam's other trees of the same size as rule sets, best first."""
        self._check_fitted()
        return [tree.rules for tree in self._alternatives]

    @cached_property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the information that the model's tests gain."""
        self._check_fitted()
        return self.tree_.importances(getattr(self.partition_, "splits", None))

    @property
    def feature_ranking_(self) -> list[str]:
        """The names of the columns that the model uses, the most important first."""
        importances = self.feature_importances_
        order = np.argsort(-importances, kind="stable")[: np.count_nonzero(importances)]
        return [self.schema_.names[j] for j in order]

    def size(self) -> tuple[int, str]:
        return len(self.partition_), "rules" if self._simplifies else "leaves"

    def complexity_grid(self, n_rows: int) -> tuple[dict[str, Any], str, list[Any]]:
        return {"pruning": None}, "max_leaf_nodes", geometric_steps(n_rows / 4)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "partition_")

    @property
    def _simplifies(self) -> bool:
        return self.simplify or self.max_rules is not None

    def _check_parameters(self) -> None:
        check_choice("criterion", self.criterion, CRITERIA)
        check_choice("search", self.search, ("best_first", "beam"))
        check_choice("pruning", self.pruning, ("leaves", "degree", None))
        check_choice("splits", self.splits, ("axis", "oblique"))
        check_choice("simplify", self.simplify, (False, True))
        if not hasattr(self.class_weight, "items"):
            check_choice("class_weight", self.class_weight, ("balanced", None))
        for name in ("beam_width", "min_samples_leaf"):
            check_count(name, getattr(self, name))
        for name in ("max_leaf_nodes", "max_depth", "max_rules"):
            check_count(name, getattr(self, name), optional=True)
        check_share("min_weight_fraction_leaf", self.min_weight_fraction_leaf)
        check_cv(self.cv)

    def _prepare(self, sample: Sample) -> tuple[Training, list[Fold], float]:
        """The rows, the folds for pruning, and the weight of one independent row."""
        table = sample.table
        labels = self._learn_labels(sample.y, len(table))
        if not fits_in_keys(len(table), len(labels.classes)):
            raise DataError(
                f"{len(table):,} rows in {len(labels.classes):,} classes are too many for a tree: "
                "rows x rows x classes must stay below 2^61"
            )
        weights = with_class_weights(sample.weights, labels, self.class_weight)
        unit = design_effect(
            labels.codes, sample.weights, parting_groups(table), ordering_times(table)
        )
        folds = self._folds(sample, labels.codes) if self.pruning else []
        if weights is not None and not weights.all():
            kept = weights > 0
            place = kept.cumsum() - 1
            folds = [Fold(*(place[rows[kept[rows]]] for rows in fold)) for fold in folds]
            table, labels, weights = table.take(kept), labels.take(kept), weights[kept]
        costs = in_cheapest_mistakes(self.cost_matrix_)
        n_threads = usable_threads(self.n_threads, 10 * table.values.size)
        training = Training(table, labels.codes, len(labels.classes), weights, costs, n_threads)
        folds = [fold for fold in folds if len(fold.train) and len(fold.test)]
        return training, folds, unit

    def _folds(self, sample: Sample, labels: np.ndarray) -> list[Fold]:
        cv, rows = self.cv, sample.rows
        if rows is not None and not is_count(cv) and not hasattr(cv, "split"):
            # The user's indices count the rows as they were given.
            cv = [[np.isin(rows, _indices(part)) for part in fold] for fold in cv]
        return inner_folds(sample.table, labels, cv, self.random_state, self.n_threads)

    def _search(
        self, columns: SortedColumns, training: Training, folds: list[Fold], unit: float
    ) -> tuple[Router, list[Router], float]:
        """Return the tree, the beam's alternatives to it, and the alpha that pruning chose."""
        n_rows = len(training.labels)
        max_leaves = min(self.max_leaf_nodes or n_rows, n_rows)
        if self._simplifies:
            max_leaves = min(max_leaves, simplify.MAX_LEAVES)
        self.pruning_curve_ = None
        draws = self.max_features is not None
        seed = int(as_generator(self.random_state).integers(2**63)) if draws else 0
        make_grower = partial(self._grower, columns, seed)
        if not folds and max_leaves == n_rows and self.search == "best_first":
            return Router(*make_grower(training).grow(columns)), [], 0

        beam = (self.beam_width, max_leaves) if self.search == "beam" else None
        grower = PathGrower(columns, training, folds, make_grower, self.pruning, beam)
        fold_costs, path = grower.grow(self.verbose)
        n_leaves = min(len(path), max_leaves)
        if not folds:
            return path.tree(n_leaves), path.alternatives(n_leaves), 0
        tested = sum(training.weight_of(fold.test).sum() for fold in folds)
        n_leaves, self.pruning_curve_ = pruning.choose_size(
            path, fold_costs, max_leaves, training.weight_of().sum(), tested, unit
        )
        tree = pruning.without_idle_splits(path.tree(n_leaves))
        # If the user's limit decided the size, cross-validation has not chosen an alpha.
        alpha = self.pruning_curve_.level[n_leaves - 1] if 1 < n_leaves < max_leaves else 0
        return tree, path.alternatives(n_leaves), alpha

    def _grower(self, columns: SortedColumns, seed: int, training: Training) -> Grower:
        schema, n_rows = training.table.schema, len(training.labels)
        summable = None
        if self.splits == "oblique":
            summable = schema.mask(Kind.NUMBER) & ~training.table.has_missing
        return Grower(
            columns,
            schema.mask(Kind.CATEGORICAL),
            weights=training.weights,
            costs=training.costs,
            is_date=schema.mask(Kind.DATE),
            summable=summable,
            criterion=self.criterion,
            min_leaf=min(self.min_samples_leaf, n_rows),
            min_share=self.min_weight_fraction_leaf,
            max_depth=min(self.max_depth or n_rows, n_rows),
            max_features=count_features(self.max_features, len(schema)),
            seed=seed,
            n_threads=training.n_threads,
        )


def _indices(rows: Any) -> np.ndarray:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows
