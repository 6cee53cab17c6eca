"""What the tree's estimators share: they grow, prune and simplify a tree."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from fastmine._core.ssv import Grower
from fastmine._core.table.presort import SortedColumns, fits_in_keys
from fastmine._core.threads import usable_threads
from fastmine._core.tree.nodes import Kind as Test
from fastmine.data.folds import Fold, as_generator, inner_folds, ordering_times, parting_groups
from fastmine.data.preprocessing.bins import typical_values
from fastmine.data.schema import Encoded, Kind
from fastmine.data.weights import design_effect
from fastmine.errors import DataError
from fastmine.models.base import Contributions, Sample, geometric_steps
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
from fastmine.models.tree.beam import BeamOptions
from fastmine.models.tree.contributions import of_tree
from fastmine.models.tree.cv_pruning import PathGrower
from fastmine.models.tree.fitted import RuleList, Tree
from fastmine.models.tree.objective import believable_rows
from fastmine.models.tree.outcomes import Outcomes
from fastmine.models.tree.training import Training
from fastmine.rules.routing import Router
from fastmine.rules.ruleset import RuleSet

# Tells what the leaves of a router predict, given whether it is a tree or a list.
Describe = Callable[[Training, Router, bool], Outcomes]


class BaseTree(RuleModel):
    """A tree for classes or for numbers."""

    write_fields, read_fields = codec.write, codec.read
    criterion: str
    search: str
    beam_width: int
    pruning: str | None
    splits: str
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    max_features: int | float | str | None
    cv: Any
    simplify: bool
    max_rules: int | None
    random_state: Any
    verbose: bool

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
        """Each column's share of what the model's tests gain in entropy or squared error."""
        self._check_fitted()
        return self.tree_.importances(self._splits)

    @property
    def feature_ranking_(self) -> list[str]:
        """The names of the columns that the model uses, the most important first."""
        importances = self.feature_importances_
        order = np.argsort(-importances, kind="stable")[: np.count_nonzero(importances)]
        return [self.schema_.names[j] for j in order]

    def size(self) -> tuple[int, str]:
        return len(self.partition_), "rules" if self._simplifies else "leaves"

    def columns_read(self) -> list[int]:
        return list(map(self.schema_.names.index, self.partition_.columns))

    def prediction_work(self) -> float:
        return 100

    def has_exact_contributions(self) -> bool:
        is_oblique = self.tree_.router.nodes["kind"] == Test.OBLIQUE
        return self.partition_ is self.tree_ and not is_oblique.any()

    def exact_contributions(self, table: Encoded, output: int) -> Contributions:
        values, base = of_tree(self.tree_, table, output, self.n_threads)
        return self._contributions(values, base, "probability")

    def complexity_grid(self, n_rows: int) -> tuple[dict[str, Any], str, list[Any]]:
        return {"pruning": None}, "max_leaf_nodes", geometric_steps(n_rows / 4)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "partition_")

    @property
    def _simplifies(self) -> bool:
        return self.simplify or self.max_rules is not None

    def _check_parameters(self) -> None:
        check_choice("search", self.search, ("best_first", "beam"))
        check_choice("pruning", self.pruning, ("leaves", "degree", None))
        check_choice("splits", self.splits, ("axis", "oblique"))
        check_choice("simplify", self.simplify, (False, True))
        for name in ("beam_width", "min_samples_leaf"):
            check_count(name, getattr(self, name))
        for name in ("max_leaf_nodes", "max_depth", "max_rules"):
            check_count(name, getattr(self, name), optional=True)
        check_share("min_weight_fraction_leaf", self.min_weight_fraction_leaf)
        check_cv(self.cv)

    def _training(self, sample: Sample, strata: np.ndarray, **fields: Any) -> Training:
        """Rows that are alike in their `strata`, by group or in time, count as fewer."""
        table = sample.table
        unit = design_effect(strata, sample.weights, parting_groups(table), ordering_times(table))
        n_threads = usable_threads(self.n_threads, 10 * table.values.size)
        training = Training(table, n_threads=n_threads, unit=unit, **fields)
        if not fits_in_keys(len(table), training.n_classes):
            raise DataError(
                f"{len(table):,} rows in {training.n_classes:,} classes are too many for a tree: "
                "rows x rows x classes must stay below 2^61"
            )
        return training

    def _folds(self, sample: Sample, labels: np.ndarray) -> list[Fold]:
        if not self.pruning:
            return []
        cv, rows = self.cv, sample.rows
        if rows is not None and not is_count(cv) and not hasattr(cv, "split"):
            # The user's indices count the rows as they were given.
            cv = [[np.isin(rows, _indices(part)) for part in fold] for fold in cv]
        return inner_folds(sample.table, labels, cv, self.random_state, self.n_threads)

    def _grow(self, training: Training, folds: list[Fold], describe: Describe) -> None:
        table = training.table
        if _has_copies(training):
            by_weights = design_effect(training.labels, training.weights)
            training = training._replace(unit=max(training.unit / by_weights, 1))
        folds = [fold for fold in folds if len(fold.train) and len(fold.test)]
        columns = SortedColumns.sort(
            table.values, training.labels, training.n_classes, training.n_threads
        )
        fills = typical_values(columns, table)
        router, others, alpha = self._search(columns, training, folds)
        del columns
        self.tree_, *self._alternatives = (
            Tree(each, table.schema, fills, describe(training, each, True))
            for each in (router, *others)
        )
        self.n_leaves_, self._splits = len(self.tree_), None
        partition: Tree | RuleList = self.tree_
        if self._simplifies:
            premises, self._splits = simplify.shorten(self.tree_, training, alpha, self.max_rules)
            partition = RuleList(
                premises, table.schema, fills, lambda own: describe(training, own, False)
            )
        self.partition_ = partition

    def _search(
        self, columns: SortedColumns, training: Training, folds: list[Fold]
    ) -> tuple[Router, list[Router], float]:
        """Return the tree, the beam's alternatives to it, and the alpha that pruning chose."""
        n_rows = len(training.labels)
        max_leaves = min(self.max_leaf_nodes or n_rows, n_rows)
        if self._simplifies:
            max_leaves = min(max_leaves, simplify.most_leaves(training.objective, self.max_rules))
        self.pruning_curve_ = None
        draws = self.max_features is not None or self.search == "beam"
        seed = int(as_generator(self.random_state).integers(2**63)) if draws else 0
        make_grower = partial(self._grower, columns, seed)
        if not folds and max_leaves == n_rows and self.search == "best_first":
            return Router(*make_grower(training).grow(columns)), [], 0

        beam = None
        if self.search == "beam":
            is_oblique, limits = self.splits == "oblique", self._limits(training)
            beam = BeamOptions(self.beam_width, max_leaves, is_oblique, seed, **limits)
        grower = PathGrower(columns, training, folds, make_grower, self.pruning, beam)
        fold_costs, path = grower.grow(self.verbose)
        n_leaves = min(len(path), max_leaves)
        if not folds:
            return path.tree(n_leaves), path.alternatives(n_leaves), 0
        tested = sum(training.weight_of(fold.test).sum() for fold in folds)
        keep_small = self.max_leaf_nodes is None and self.max_rules is None
        n_leaves, self.pruning_curve_ = pruning.choose_size(
            path, fold_costs, max_leaves, training, tested, keep_small
        )
        tree = path.tree(n_leaves)
        if training.objective == "errors":
            tree = pruning.without_idle_splits(tree)
        # If the user's limit decided the size, cross-validation has not chosen an alpha.
        alpha = self.pruning_curve_.level[n_leaves - 1] if 1 < n_leaves < max_leaves else 0
        return tree, path.alternatives(n_leaves), alpha

    def _grower(self, columns: SortedColumns, seed: int, training: Training) -> Grower:
        schema = training.table.schema
        by_entropy = (self.criterion, training.objective) == ("auto", "probability")
        summable = None
        if self.splits == "oblique":
            summable = schema.mask(Kind.NUMBER) & ~training.table.has_missing
        return Grower(
            columns,
            schema.mask(Kind.CATEGORICAL),
            weights=training.weights,
            amounts=training.amounts,
            costs=training.costs,
            is_date=schema.mask(Kind.DATE),
            summable=summable,
            criterion="entropy" if by_entropy else self.criterion,
            seed=seed,
            n_threads=training.n_threads,
            **self._limits(training),
        )

    def _limits(self, training: Training) -> dict[str, Any]:
        """The limits on growth. A leaf that estimates needs enough rows to be believed."""
        n_rows = len(training.labels)
        rows, share = self.min_samples_leaf, self.min_weight_fraction_leaf
        if training.objective == "probability" or (training.amounts is not None and self.pruning):
            least = believable_rows(n_rows)
            if _has_copies(training):
                total = training.weight_of().sum()
                share = max(share, (believable_rows(int(total)) - 0.5) / total)
                least //= 4
            rows = max(rows, least)
        return {
            "min_leaf": min(rows, n_rows),
            "min_share": share,
            "max_depth": min(self.max_depth or n_rows, n_rows),
            "max_features": count_features(self.max_features, len(training.table.schema)),
        }


def _has_copies(training: Training) -> bool:
    """Whether numbers have whole weights, which count for as many rows, as in scikit-learn.

    Those of classes never do, since a risk's interval would claim rows that are not there.
    """
    weights = training.weights
    return training.amounts is not None and weights is not None and not (weights % 1).any()


def _indices(rows: Any) -> np.ndarray:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows
