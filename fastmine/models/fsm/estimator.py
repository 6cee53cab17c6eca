"""The scikit-learn classifier for Feature Space Mapping, with crisp or fuzzy nodes."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastmine.data.folds import as_generator
from fastmine.data.schema import Encoded
from fastmine.errors import DataWarning
from fastmine.models.base import Classifier, decide, documented_fit
from fastmine.models.common.parameters import check_choice, check_count, check_share, is_auto
from fastmine.models.common.resampling import in_canonical_order
from fastmine.models.common.rule_models import RuleModel
from fastmine.models.fsm import codec, priors
from fastmine.models.fsm.fit import FSMFit
from fastmine.models.fsm.fuzzy_rules import read_nodes
from fastmine.models.fsm.nodes import MEMBERSHIPS, Densities
from fastmine.models.tree.fitted import RuleList
from fastmine.models.tree.objective import OBJECTIVES
from fastmine.models.tree.outcomes import Classes, Risks
from fastmine.rules.conditions import names_in
from fastmine.rules.fuzzy import FuzzyRuleSet
from fastmine.rules.ruleset import RuleSet


class FSMClassifier(Classifier, RuleModel):
    """Feature Space Mapping: nodes that describe the density of each class, and read as rules.

    A node is a product of one membership function for each column. The model chooses the number
    of its nodes on held-out rows.

    Parameters
    ----------
    membership : {"gaussian", "triangular", "trapezoidal", "rectangular"}, default="gaussian"
        The shape of the nodes. Rectangles are crisp rules, and the others fuzzy ones.
    objective : {"auto", "errors", "probability"}, default="auto"
        What rectangles are searched for: the fewest or cheapest errors, or the least log loss.
        "auto" takes probabilities where counting errors would leave the signal unused. Fuzzy nodes
        are always fitted for their probabilities.
    max_rules : int or None, default=None
        The most rectangles, of which the default rule is one. Fuzzy nodes take no limit.
    rotation : bool or "auto", default=False
        Whether Gaussians may rotate away from the axes. "auto" fits both, and keeps the better.
    prior_rules : str, RuleSet or None, default=None
        Rules that are known beforehand. The rows refine them, and may overrule them.
    target_accuracy : "auto" or float, default="auto"
        The training accuracy, from 0 to 1, at which the model stops growing. "auto" stops when
        held-out rows no longer gain.
    costs : dict or None, default=None
        Maps `(true, predicted)` to the cost of that mistake, which is 1 if it is not listed.
        `predict` then gives the class of least expected cost.
    categorical_features : "auto" or array-like, default="auto"
        The names, positions or mask of the columns to treat as categorical. "auto" goes by
        their types.
    random_state : int, numpy.random.Generator or None, default=0
        Seeds the order of the rows, the first clusters and the hold-out.
    verbose : bool, default=False
        Whether to show progress.
    n_threads : int or None, default=None
        None uses all usable cores. The model does not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of `predict_proba`.
    rules_ : RuleSet or FuzzyRuleSet
        A rule for each node: crisp for rectangles, and otherwise fuzzy.
    n_nodes_ : int
        The number of nodes.
    objective_ : {"errors", "probability"}
        What the nodes were fitted for.
    rotation_ : bool
        Whether the nodes are rotated.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share of the nodes' divergence from the overall density; for rectangles,
        of the rows that the rules get right.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_columns,)
        Their names, if the table had any.

    References
    ----------
    W. Duch and G. H. F. Diercksen, "Feature space mapping as a universal adaptive system",
    Computer Physics Communications 87, 1995.

    Examples
    --------
    >>> import pandas as pd
    >>> from fastmine import FSMClassifier
    >>> X = pd.DataFrame({"age": [*range(20, 40), *range(50, 70)]})
    >>> y = ["young"] * 20 + ["old"] * 20
    >>> model = FSMClassifier().fit(X, y)
    >>> new = pd.DataFrame({"age": [25, 60, 95]})
    >>> model.predict(new).tolist()
    ['young', 'old', 'old']
    >>> int(model.score_samples(new).argmin())  # the strangest row
    2
    >>> FSMClassifier(membership="rectangular").fit(X, y).n_nodes_
    2
    """

    saved_as = "fsm"
    write_fields, read_fields = codec.write, codec.read

    def __init__(
        self,
        *,
        membership: str = "gaussian",
        objective: str = "auto",
        max_rules: int | None = None,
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
        self.objective = objective
        self.max_rules = max_rules
        self.rotation = rotation
        self.prior_rules = prior_rules
        self.target_accuracy = target_accuracy
        self.costs = costs
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the nodes, and how many of them there should be."""
        self._check_parameters()
        table, y, weights, *_ = self._learn_rows(X, y, sample_weight, groups)
        labels = self._learn_labels(y, len(table)).codes
        table, labels, weights = in_canonical_order(table, labels, weights)
        given = priors.bind(self.prior_rules, table.schema, self.classes_)
        target = None if is_auto(self.target_accuracy) else max(float(self.target_accuracy), 1e-9)
        fit = FSMFit(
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
        self.encoding_, self.coder_ = fit.encoding, fit.coder
        self.partition_: RuleList[Classes] | None = None
        if self.membership == "rectangular":
            self.partition_ = fit.rectangles(self.classes_, self.objective, self.max_rules)
            self.nodes_, self.tiled_ = fit.boxes_around(self.partition_)
        else:
            rotations = (False, True) if is_auto(self.rotation) else (bool(self.rotation),)
            self.nodes_, (*_, self.tiled_), _ = fit.fuzzy_nodes(self.membership, rotations)
            self._count(table, labels)
        self.rotation_ = self.nodes_.spec.rotated
        if target and (accuracy := self._accuracy(table, labels, weights)) < target - 1e-6:
            warnings.warn(
                f"target_accuracy is {target:g}, but the model reached only {accuracy:.4g}",
                DataWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class, or with `costs` the one of least expected cost.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows,)
            A label for each row.
        """
        table = self._encode(X)
        if self.partition_:
            return self.partition_.predict(table, self.n_threads)
        parts = [decide(part.probabilities, self.cost_matrix_) for part in self._evaluate(table)]
        return self.classes_[np.concatenate(parts)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        table = self._encode(X)
        if self.partition_:
            return self.partition_.outcomes.probabilities.take(self.apply(table), axis=0)
        return np.concatenate([part.probabilities for part in self._evaluate(table)])

    def apply(self, X: Any) -> np.ndarray:
        """Find the rule that fires for each row, or for fuzzy nodes the most active one.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows,)
            Indices into `rules_`.
        """
        table = self._encode(X)
        if self.partition_:
            return self.partition_.find_leaves(table, self.n_threads)
        places = np.lexsort((-self.counts_[:, 0], self.nodes_.labels)).argsort()
        return places[np.concatenate([part.winners for part in self._evaluate(table)])]

    def score_samples(self, X: Any) -> np.ndarray:
        """Compute the log density of each row, which is low for rows unlike any in training.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows,)
            log p(x), in the data's own units.
        """
        table, coder = self._encode(X), self.coder_
        logs = np.concatenate([part.log_densities for part in self._evaluate(table)])
        table = coder.limits.apply(self.encoding_.transform(table))
        log_factors, has_missing = np.log(coder.factor), table.has_missing[coder.numbers]
        missing = np.isnan(table.values[:, coder.numbers[has_missing]])
        return logs + (log_factors.sum() - (missing * log_factors[has_missing]).sum(axis=1))

    def joint_density(self, X: Any) -> np.ndarray:
        """Compute the joint density of each row with each class.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            p(x, C). With many columns it may underflow or overflow.
        """
        table = self._encode(X)
        with np.errstate(over="ignore", divide="ignore"):
            return np.exp(self.score_samples(table)[:, None] + np.log(self.predict_proba(table)))

    @cached_property
    def rules_(self) -> RuleSet | FuzzyRuleSet:
        """A rule for each node: crisp for rectangles, and otherwise fuzzy."""
        self._check_fitted()
        if self.partition_:
            return self.partition_.rules
        return read_nodes(
            self.nodes_, self.tiled_, self.counts_, self.classes_, self.coder_, self.encoding_
        )

    @property
    def n_nodes_(self) -> int:
        """The number of nodes."""
        self._check_fitted()
        return len(self.partition_ or self.nodes_.labels)

    @property
    def objective_(self) -> str:
        """What the nodes were fitted for."""
        self._check_fitted()
        counted = self.partition_ and not isinstance(self.partition_.outcomes, Risks)
        return "errors" if counted else "probability"

    @cached_property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of what the nodes say."""
        self._check_fitted()
        shares = np.zeros(len(self.schema_))
        if self.partition_:
            for rule in self.rules_:
                names = [name for each in rule.conditions for name in names_in(each)]
                columns = list(map(self.schema_.names.index, names))
                np.add.at(shares, columns, rule.correct / max(len(names), 1))
        else:
            sources = self.encoding_.sources[np.r_[self.coder_.numbers, self.coder_.categoricals]]
            np.add.at(shares, sources, self.nodes_.masses @ self.nodes_.divergences.clip(0))
        return self.schema_.by_input(shares) / (shares.sum() or 1)

    def size(self) -> tuple[int, str]:
        return self.n_nodes_, "rules"

    def complexity_grid(self, n_rows: int) -> tuple[dict[str, Any], str, list[Any]]:
        if (self.membership, self.objective) == ("rectangular", "probability"):
            return {}, "max_rules", [1, 2, 3, 4, 6, 8, 12, 16]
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
        check_choice("objective", self.objective, OBJECTIVES)
        check_count("max_rules", self.max_rules, optional=True)
        if self.membership != "rectangular":
            if self.max_rules is not None:
                raise ValueError(
                    f"max_rules needs membership='rectangular', but it is {self.membership!r}"
                )
        elif self.objective == "probability" and not is_auto(self.target_accuracy):
            raise ValueError(
                "target_accuracy counts errors, but objective is 'probability': set max_rules"
            )

    def _accuracy(self, table: Encoded, labels: np.ndarray, weights: np.ndarray | None) -> float:
        return float(np.average(self.predict(table) == self.classes_[labels], weights=weights))

    def _count(self, table: Encoded, labels: np.ndarray) -> None:
        """Count the training rows that each fuzzy node wins, and those that it gets right."""
        winners = np.concatenate([part.winners for part in self._evaluate(table)])
        right, n_nodes = self.nodes_.labels[winners] == labels, len(self.nodes_.labels)
        self.counts_ = np.column_stack(
            [np.bincount(w, minlength=n_nodes) for w in (winners, winners[right])]
        )

    def _evaluate(self, table: Encoded) -> Iterator[Densities]:
        for part in table.batches(len(self.classes_) + self.tiled_.tiles.size // 1000):
            inputs = self.coder_.code(self.encoding_.transform(part), self.n_threads, np.nan)
            yield self.tiled_.evaluate(inputs, self.n_threads)
