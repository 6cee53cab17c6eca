"""The estimator."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastmine.data.folds import as_generator
from fastmine.data.schema import Encoded
from fastmine.errors import DataWarning
from fastmine.models.base import Classifier, decide
from fastmine.models.common.parameters import check_choice, check_share, is_auto
from fastmine.models.common.resampling import in_settled_order
from fastmine.models.common.rule_models import RuleModel
from fastmine.models.fsm import codec, priors
from fastmine.models.fsm.fit import Lesson
from fastmine.models.fsm.fuzzy_rules import read_nodes
from fastmine.models.fsm.nodes import MEMBERSHIPS
from fastmine.models.fsm.rectangles import Rectangles
from fastmine.rules.conditions import names_in
from fastmine.rules.fuzzy import FuzzyRuleSet
from fastmine.rules.ruleset import RuleSet


class FSMClassifier(Classifier, RuleModel):
    """Feature Space Mapping: nodes that describe the density of each class, and read as rules.

    Parameters
    ----------
    membership : "gaussian", "triangular", "trapezoidal" or "rectangular"
        Rectangles are crisp rules, and the others fuzzy ones.
    rotation : False, True or "auto"
        Whether Gaussians may turn away from the axes. "auto" fits both, and keeps the better.
    prior_rules : str, RuleSet or None
        What is known beforehand. The rows refine it, and overrule it if they speak against it.
    target_accuracy : "auto" or float
        The training accuracy, from 0 to 1, at which the model stops growing. "auto" stops when
        held-out rows no longer gain.
    costs : {(true, predicted): cost} or None
        The decision is the one of least expected cost. A mistake that is not listed costs 1.
    categorical_features : "auto", or names, positions or a mask
    random_state : int, generator or None
    n_threads : int or None
        None uses all usable cores. The model does not depend on it.

    Attributes
    ----------
    rules_ : RuleSet for rectangles, else FuzzyRuleSet
    n_nodes_ : int
    rotation_ : bool
    feature_importances_ : ndarray
        Each column's share of what the nodes say.
    """

    saved_as = "fsm"
    write_fields, read_fields = codec.write, codec.read

    def __init__(
        self,
        *,
        membership: str = "gaussian",
        rotation: bool | str = False,
        prior_rules: Any = None,
        target_accuracy: float | str = "auto",
        costs: Any = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.membership = membership
        self.rotation = rotation
        self.prior_rules = prior_rules
        self.target_accuracy = target_accuracy
        self.costs = costs
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the nodes.

        Parameters
        ----------
        X : table
        y : a label for each row
        sample_weight : a number for each row, or None
            The counts of a frequency table, or relative weights. 0 removes a row.
        groups : a value for each row, or None
            Rows of one group are held out together when the model's size is chosen.
        """
        self._check_parameters()
        table, y, weights, *_ = self._learn_rows(X, y, sample_weight, groups)
        labels = self._learn_labels(y, len(table)).codes
        table, labels, weights = in_settled_order(table, labels, weights)
        given = priors.bind(self.prior_rules, table.schema, self.classes_)
        target = None if is_auto(self.target_accuracy) else max(float(self.target_accuracy), 1e-9)
        lesson = Lesson(
            table,
            labels,
            len(self.classes_),
            weights,
            self.cost_matrix_,
            given,
            target,
            as_generator(self.random_state),
            self.n_threads,
            self.verbose,
        )
        self.encoding_, self.coder_ = lesson.encoding, lesson.coder
        self.partition_: Rectangles | None = None
        if self.membership == "rectangular":
            self.partition_ = lesson.rectangles(self.classes_)
            self.nodes_, self.tiled_ = lesson.boxes_around(self.partition_)
        else:
            rotations = (False, True) if is_auto(self.rotation) else (bool(self.rotation),)
            self.nodes_, (*_, self.tiled_), _ = lesson.fuzzy_nodes(self.membership, rotations)
            self._count(table, labels)
        self.rotation_ = self.nodes_.form.rotated
        if target and (accuracy := self._accuracy(table, labels, weights)) < target - 1e-6:
            warnings.warn(
                f"target_accuracy is {target:g}, but the model reached only {accuracy:.4g}",
                DataWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: Any) -> np.ndarray:
        table = self._encode(X)
        if self.partition_:
            return self.partition_.predict(table, self.n_threads)
        parts = [decide(found[0], self.cost_matrix_) for found in self._evaluate(table)]
        return self.classes_[np.concatenate(parts)]

    def predict_proba(self, X: Any) -> np.ndarray:
        table = self._encode(X)
        if self.partition_:
            return self.partition_.probabilities.take(self.apply(table), axis=0)
        return np.concatenate([found[0] for found in self._evaluate(table)])

    def apply(self, X: Any) -> np.ndarray:
        """Each row's index in `rules_`: of the rule that fires, or of the most active one."""
        table = self._encode(X)
        if self.partition_:
            return self.partition_.find_leaves(table, self.n_threads)
        places = np.lexsort((-self.counts_[:, 0], self.nodes_.labels)).argsort()
        return places[np.concatenate([found[2] for found in self._evaluate(table)])]

    def score_samples(self, X: Any) -> np.ndarray:
        """log p(x), in the data's own units. It is low for rows unlike any in training."""
        table, coder = self._encode(X), self.coder_
        logs = np.concatenate([found[1] for found in self._evaluate(table)])
        table = coder.limits.apply(self.encoding_.transform(table))
        log_factors, gappy = np.log(coder.factor), table.has_missing[coder.numbers]
        holes = np.isnan(table.values[:, coder.numbers[gappy]])
        return logs + (log_factors.sum() - (holes * log_factors[gappy]).sum(axis=1))

    def joint_density(self, X: Any) -> np.ndarray:
        """p(x, C) by row and class. With many columns it leaves the range of floats."""
        table = self._encode(X)
        with np.errstate(over="ignore", divide="ignore"):
            return np.exp(self.score_samples(table)[:, None] + np.log(self.predict_proba(table)))

    @cached_property
    def rules_(self) -> RuleSet | FuzzyRuleSet:
        self._check_fitted()
        if self.partition_:
            return self.partition_.rules
        return read_nodes(
            self.nodes_, self.tiled_, self.counts_, self.classes_, self.coder_, self.encoding_
        )

    @property
    def n_nodes_(self) -> int:
        self._check_fitted()
        return len(self.partition_ or self.nodes_.labels)

    @cached_property
    def feature_importances_(self) -> np.ndarray:
        self._check_fitted()
        shares = np.zeros(len(self.schema_))
        if self.partition_:
            for rule in self.rules_:
                names = [name for each in rule.conditions for name in names_in(each)]
                np.add.at(
                    shares,
                    list(map(self.schema_.names.index, names)),
                    rule.correct / max(len(names), 1),
                )
        else:
            columns = np.concatenate([self.coder_.numbers, self.coder_.categoricals])
            columns = self.encoding_.sources[columns]
            np.add.at(shares, columns, self.nodes_.masses @ self.nodes_.divergences.clip(0))
        return self.schema_.by_input(shares) / (shares.sum() or 1)

    def size(self) -> tuple[int, str]:
        return self.n_nodes_, "rules"

    def complexity_grid(self, n_rows: int) -> tuple[dict[str, Any], str, list[Any]]:
        return {}, "target_accuracy", [0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 1.0]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rotation_")

    def _check_parameters(self) -> None:
        check_choice("membership", self.membership, MEMBERSHIPS)
        check_choice("rotation", self.rotation, (False, True, "auto"))
        if self.rotation and not is_auto(self.rotation) and self.membership != "gaussian":
            raise ValueError(f"only Gaussians rotate, but membership is {self.membership!r}")
        if not is_auto(self.target_accuracy):
            check_share("target_accuracy", self.target_accuracy)

    def _accuracy(self, table: Encoded, labels: np.ndarray, weights: np.ndarray | None) -> float:
        return float(np.average(self.predict(table) == self.classes_[labels], weights=weights))

    def _count(self, table: Encoded, labels: np.ndarray) -> None:
        """Note each fuzzy node's covered and correct training rows."""
        winners = np.concatenate([found[2] for found in self._evaluate(table)])
        right, n_nodes = self.nodes_.labels[winners] == labels, len(self.nodes_.labels)
        self.counts_ = np.column_stack(
            [np.bincount(w, minlength=n_nodes) for w in (winners, winners[right])]
        )

    def _evaluate(self, table: Encoded) -> Iterator[tuple[np.ndarray, ...]]:
        for part in table.batches(len(self.classes_) + self.tiled_.tiles.size // 1000):
            inputs = self.coder_.code(self.encoding_.transform(part), self.n_threads, np.nan)
            yield self.tiled_.evaluate(inputs, self.n_threads)
