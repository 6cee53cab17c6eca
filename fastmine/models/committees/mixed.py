"""Committees of different models, for classes and for numbers."""

from typing import Any

import numpy as np

from fastmine.data.target import Target
from fastmine.models.committees.base import NumberCommittee
from fastmine.models.committees.members import Rows, member_output
from fastmine.models.committees.named import WEIGHTED, NamedCommittee
from fastmine.models.committees.pooling import Pool
from fastmine.models.committees.voting import VotingCommittee
from fastmine.models.intervals.regressor import IntervalRegressor


class Committee(NamedCommittee, VotingCommittee):
    """Different classifiers that learn from the same rows, each with the weight that it earns.

    Parameters
    ----------
    estimators : list of (str, classifier), default=None
        The members and their names: any of fastmine's or scikit-learn's classifiers, committees
        included. One that is wrapped in `FrozenEstimator` is not fitted again, and should not have
        seen the rows. None is boosted trees, a forest, IncNet, FSM and nearest neighbours.
    voting : {"weighted", "soft", "majority"}, default="weighted"
        "weighted" pools the members' probabilities with weights that are fitted to their answers
        on held-out rows, and drops members that add nothing. With "soft", the mean probability of
        all decides. With "majority", the most votes do, and that mean breaks ties.
    costs : dict, default=None
        The cost of each error, as `{(true, predicted): cost}`. An error that is not listed costs 1.
        `predict` then chooses the class with the least expected cost.
    categorical_features : "auto", list of str or int, or mask, default="auto"
        Numeric columns to treat as categorical. Text, categories and booleans always are.
    random_state : int, Generator or None, default=0
        The seed of the folds and of the default members. Members that you give keep their own.
    verbose : bool, default=False
        Whether to show the progress of `fit`.
    n_threads : int, default=None
        None uses all usable cores, and 1 fits the members one after another. The model does not
        depend on it.

    Attributes
    ----------
    weights_ : Series
        Each member's share of the vote by name, which is 0 for one that was dropped.
    estimators_ : list
        The fitted members, without those that were dropped.
    named_estimators_ : dict
        The same by name.
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_columns,)
        The names of those columns, if they had names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from fastmine import Committee
    >>> X, y = load_iris(return_X_y=True)
    >>> Committee().fit(X, y).predict(X[[0, 50, 100]]).tolist()
    [0, 1, 2]
    >>> members = [("bayes", GaussianNB()), ("guess", DummyClassifier())]
    >>> Committee(members).fit(X, y).weights_.to_dict()
    {'bayes': 1.0, 'guess': 0.0}
    """

    saved_as = "committee"

    def __init__(
        self,
        estimators: Any = None,
        *,
        voting: str = WEIGHTED,
        costs: Any = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.voting = voting
        self.costs = costs
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    def _learn_target(self, y: Any, n_rows: int) -> Target:
        return self._learn_labels(y, n_rows)

    def _probabilities(self, rows: Rows) -> np.ndarray:
        if self.voting != WEIGHTED:
            return super()._probabilities(rows)
        return self.pool_.combine(member_output(own, rows, self.classes_) for own in self.members_)


class CommitteeRegressor(NamedCommittee, NumberCommittee):
    """Different regressors that learn from the same rows, each with the weight that it earns.

    Parameters
    ----------
    estimators : list of (str, regressor), default=None
        The members and their names: any of fastmine's or scikit-learn's regressors, committees
        included. One that is wrapped in `FrozenEstimator` is not fitted again, and should not have
        seen the rows. None is boosted trees, a forest, IncNet and nearest neighbours.
    voting : {"weighted", "soft", "majority"}, default="weighted"
        "weighted" averages the members' predictions with weights that are fitted to their answers
        on held-out rows, and drops members that add nothing. "soft" is the plain mean of all, and
        "majority" their median.
    categorical_features : "auto", list of str or int, or mask, default="auto"
        Numeric columns to treat as categorical. Text, categories and booleans always are.
    random_state : int, Generator or None, default=0
        The seed of the folds and of the default members. Members that you give keep their own.
    verbose : bool, default=False
        Whether to show the progress of `fit`.
    n_threads : int, default=None
        None uses all usable cores, and 1 fits the members one after another. The model does not
        depend on it.

    Attributes
    ----------
    weights_ : Series
        Each member's share of the vote by name, which is 0 for one that was dropped.
    estimators_ : list
        The fitted members, without those that were dropped.
    named_estimators_ : dict
        The same by name.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_columns,)
        The names of those columns, if they had names.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastmine import CommitteeRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> committee = CommitteeRegressor().fit(X[:300], y[:300])
    >>> committee.score(X[300:], y[300:]) > 0.4
    True
    >>> print(committee.weights_.sum().round(6))
    1.0
    """

    saved_as = "committee_regressor"

    def __init__(
        self,
        estimators: Any = None,
        *,
        voting: str = WEIGHTED,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.voting = voting
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    def _predictions(self, rows: Rows) -> np.ndarray:
        outputs = [member_output(own, rows, None) for own in self.members_]
        if self.voting == "majority":
            return np.quantile(outputs, 0.5, axis=0)  # which, unlike `median`, cannot overflow
        return (self.pool_ if self.voting == WEIGHTED else Pool.even(len(outputs))).combine(outputs)

    def _uncalibrated_intervals(self, X: Any, level: float) -> np.ndarray:
        """Without folds of its own, it is taken to err as much as its members do on average."""
        ours = (own for own in self.members_ if isinstance(own, IntervalRegressor))
        known = [(own.errors_, own._encode(X)) for own in ours if own.errors_]
        if not known:
            return super()._uncalibrated_intervals(X, level)
        predictions = self.predict(X)
        found = (own.intervals(table, predictions, level, self.n_threads) for own, table in known)
        return Pool.even(len(known)).combine(own.ravel() for own in found).reshape(-1, 2)
