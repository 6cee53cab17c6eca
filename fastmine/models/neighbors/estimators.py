"""`WeightedKNNClassifier` and `WeightedKNNRegressor`, which predict from the nearest rows."""

from typing import Any

import numpy as np

from fastmine.data.labels import encode_targets
from fastmine.models.base import Classifier, Regressor, decide
from fastmine.models.neighbors.base import NeighboursModel
from fastmine.models.neighbors.votes import ClassOutcomes, NumericOutcomes, Outcomes


class WeightedKNNClassifier(NeighboursModel, Classifier):
    """Classify by exact nearest neighbours, with k, p and feature weights learnt.

    A class's probability is its share of the neighbours' votes.

    Parameters
    ----------
    n_neighbors : "auto" or int, default="auto"
        The number of neighbours, k. "auto" chooses it by leave-one-out.
    metric : "minkowski", "chebyshev", "canberra" or "cosine", default="minkowski"
        The distance between two rows of scaled and weighted columns.
    p : "auto" or float, default="auto"
        The Minkowski power, above 0 and up to 1,000, or infinite. "auto" chooses between 1 and 2.
    feature_weights : "auto", None, array-like or dict, default="auto"
        Multipliers of the scaled columns. "auto" searches for them, and None makes them equal.
        A dict goes by column name, and columns that it does not list weigh 1.
    weights : "uniform" or "distance", default="uniform"
        Whether a neighbour's vote counts as 1 or as 1 / distance.
    scale : "standard", "range", "trimmed" or None, default="standard"
        Scales each numeric column by its standard deviation, by its range, by the range from its
        5th to its 95th percentile, or not at all.
    costs : dict or None, default=None
        The cost of each mistake, as `{(true, predicted): cost}`. One that is not listed costs 1.
        `predict` then chooses the class of least expected cost.
    categorical_features : "auto", or a list of names, positions or booleans, default="auto"
        Numeric columns to treat as categorical, as text, categories and booleans always are.
    random_state : int, Generator or None, default=0
        Draws the rows that the search sees of a large table, and shuffles repeated rows.
    verbose : bool, default=False
        Whether to show the progress of the search for feature weights.
    n_threads : int or None, default=None
        None uses all usable cores. The model does not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    n_neighbors_ : int
        The number of neighbours that predictions use.
    p_ : float
        The power of the distance.
    feature_weights_ : ndarray of shape (n_columns,)
        0 for a dropped column. That of a date is the greatest among it and its cycles.
    loo_score_ : float
        The leave-one-out accuracy. After a search it is optimistic, unlike `evaluate`.
        With groups, a row's whole group is left out.
    loo_curve_ : ndarray
        That score for k = 1, 2, ...
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of str
        Their names, if the table had any.

    References
    ----------
    T. Cover and P. Hart, "Nearest neighbor pattern classification", IEEE Transactions on
    Information Theory 13(1), 1967.

    J. Goldberger, S. Roweis, G. Hinton and R. Salakhutdinov, "Neighbourhood components analysis",
    Advances in Neural Information Processing Systems 17, 2004.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastmine import WeightedKNNClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> knn = WeightedKNNClassifier().fit(X[::2], y[::2])
    >>> knn.predict(X[[1, 51, 101]]).tolist()
    [0, 1, 2]
    >>> knn.score(X[1::2], y[1::2]) > 0.9
    True
    """

    saved_as = "knn_classifier"

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        metric: str = "minkowski",
        p: float | str = "auto",
        feature_weights: Any = "auto",
        weights: str = "uniform",
        scale: str | None = "standard",
        costs: Any = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(
            n_neighbors,
            metric=metric,
            p=p,
            feature_weights=feature_weights,
            weights=weights,
            scale=scale,
            categorical_features=categorical_features,
            random_state=random_state,
            verbose=verbose,
            n_threads=n_threads,
        )
        self.costs = costs

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of each row.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows,)
            The class with the most votes, or with `costs` the one of least expected cost.
        """
        decisions = [decide(votes, self.cost_matrix_) for votes in self._votes(X)]
        return self.classes_[np.concatenate(decisions)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class for each row.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The shares of the neighbours' votes, in the order of `classes_`.
        """
        return np.concatenate(list(self._votes(X)))

    def _learn_target(self, y: Any, n_rows: int) -> Outcomes:
        labels = self._learn_labels(y, n_rows)
        return ClassOutcomes(labels.codes, len(labels.classes), self.cost_matrix_)


class WeightedKNNRegressor(NeighboursModel, Regressor):
    """Predict the mean of exact nearest neighbours, with k, p and weights learnt.

    Parameters
    ----------
    n_neighbors : "auto" or int, default="auto"
        The number of neighbours, k. "auto" chooses it by leave-one-out.
    metric : "minkowski", "chebyshev", "canberra" or "cosine", default="minkowski"
        The distance between two rows of scaled and weighted columns.
    p : "auto" or float, default="auto"
        The Minkowski power, above 0 and up to 1,000, or infinite. "auto" chooses between 1 and 2.
    feature_weights : "auto", None, array-like or dict, default="auto"
        Multipliers of the scaled columns. "auto" searches for them, and None makes them equal.
        A dict goes by column name, and columns that it does not list weigh 1.
    weights : "uniform" or "distance", default="uniform"
        Whether a neighbour's vote counts as 1 or as 1 / distance.
    scale : "standard", "range", "trimmed" or None, default="standard"
        Scales each numeric column by its standard deviation, by its range, by the range from its
        5th to its 95th percentile, or not at all.
    categorical_features : "auto", or a list of names, positions or booleans, default="auto"
        Numeric columns to treat as categorical, as text, categories and booleans always are.
    random_state : int, Generator or None, default=0
        Draws the rows that the search sees of a large table, and shuffles repeated rows.
    verbose : bool, default=False
        Whether to show the progress of the search for feature weights.
    n_threads : int or None, default=None
        None uses all usable cores. The model does not depend on it.

    Attributes
    ----------
    n_neighbors_ : int
        The number of neighbours that predictions use.
    p_ : float
        The power of the distance.
    feature_weights_ : ndarray of shape (n_columns,)
        0 for a dropped column. That of a date is the greatest among it and its cycles.
    loo_score_ : float
        The leave-one-out R^2. After a search it is optimistic, unlike `evaluate`.
        With groups, a row's whole group is left out.
    loo_curve_ : ndarray
        That score for k = 1, 2, ...
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of str
        Their names, if the table had any.

    References
    ----------
    T. Cover and P. Hart, "Nearest neighbor pattern classification", IEEE Transactions on
    Information Theory 13(1), 1967.

    J. Goldberger, S. Roweis, G. Hinton and R. Salakhutdinov, "Neighbourhood components analysis",
    Advances in Neural Information Processing Systems 17, 2004.

    Examples
    --------
    >>> from fastmine import WeightedKNNRegressor
    >>> knn = WeightedKNNRegressor(n_neighbors=2).fit([[0], [1], [2], [3]], [0, 10, 20, 30])
    >>> knn.predict([[1.4]]).tolist()
    [15.0]
    >>> knn.kneighbors([[1.4]], return_distance=False).tolist()
    [[1, 2]]
    """

    saved_as = "knn_regressor"

    def predict(self, X: Any) -> np.ndarray:
        """Predict the target of each row.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows,)
            The weighted mean of the neighbours' targets.
        """
        return np.concatenate(list(self._votes(X)))

    def _learn_target(self, y: Any, n_rows: int) -> Outcomes:
        return NumericOutcomes(encode_targets(y, n_rows).copy())
