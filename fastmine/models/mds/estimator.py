"""The scikit-learn transformer for multidimensional scaling, exact or from a sample of the rows."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from fastmine._core.threads import serial_blas
from fastmine.data.folds import as_generator
from fastmine.data.schema import Encoded
from fastmine.errors import DataError, DataWarning
from fastmine.models.base import Estimator
from fastmine.models.common.parameters import check_choice, check_count, check_share, is_auto
from fastmine.models.mds import codec, descent
from fastmine.models.mds.dissimilarity import (
    BATCH_ROWS,
    Dissimilarity,
    Items,
    MetricDissimilarity,
    as_square,
    learn_dissimilarity,
    learn_matrix,
    learn_table,
    row_keys,
)
from fastmine.models.mds.exact import Optimiser, random_start, typical_distance
from fastmine.models.mds.pairs import POWERS, Pairs
from fastmine.models.mds.scoring import estimate_shares
from fastmine.progress import track

_MAX_AUTO_EXACT = 10_000
_N_LANDMARKS = 4096
_MAX_PCA_COLUMNS = 200
_MAX_REACH = 1e8  # in widths of the map; kernels cut distances off at ten times that


class MDS(TransformerMixin, Estimator):
    """A map of the rows that keeps their distances, by multidimensional scaling.

    Parameters
    ----------
    n_components : int, default=2
        The number of the map's dimensions.
    stress : {"sammon", "global", "local"}, default="sammon"
        A pair's squared error is weighted by 1 / R, 1 or 1 / R^2, where R is its distance.
    metric : {"minkowski", "chebyshev", "canberra", "cosine", "precomputed"}, default="minkowski"
        The distance between rows. With "precomputed", X is a square or a condensed matrix.
    p : float, default=2
        The power of the Minkowski distance.
    feature_weights : array-like, dict or None, default=None
        A weight for each column in the distance. None weighs them equally.
    init : {"auto", "pca", "classical", "random"} or array-like, default="auto"
        The first map, or its points. "auto" is PCA where distances are Euclidean, and classical
        scaling elsewhere. From 600 rows up it also tries starts from maps of samples.
    n_init : int, default=1
        The number of starts, of which all but the first are random. The best map is kept.
    method : {"auto", "exact", "sampled"}, default="auto"
        "sampled" maps 4,096 rows and places the others, in linear time and memory. "auto" takes
        it above 10,000 rows.
    scale : {"standard", "range", "trimmed"} or None, default="standard"
        How numeric columns are scaled before distances are taken.
    tol : float, default=1e-5
        A descent stops when a step gains less than this share of the stress.
    max_iter : int, default=300
        The most steps in one descent.
    categorical_features : "auto" or array-like, default="auto"
        The names, positions or mask of the columns to treat as categorical. "auto" goes by
        their types.
    random_state : int, numpy.random.Generator or None, default=0
        Seeds the order of the rows, the samples and the random starts.
    verbose : bool, default=False
        Whether to show progress.
    n_threads : int or None, default=None
        None uses all usable cores. The model does not depend on it.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
        A point for each row, in the units of the distances.
    stress_ : float
        The stress of `embedding_`.
    stress_is_estimate_ : bool
        True for the sampled method, which looks at about 500 pairs for each row.
    point_stress_ : ndarray of shape (n_rows,)
        Each row's share of `stress_`. The greatest are the rows that the map shows worst.
    wild_rows_ : ndarray of int
        The rows with a wild value, which are placed as if it were missing.
    outliers_ : ndarray of int
        The wild rows, and then those whose share is far above the others', worst first.
    stress_history_ : ndarray
        The least stress so far, at each step that lowered it; of the sample, if there is one.
    n_iter_ : int
        The number of those steps.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_columns,)
        Their names, if the table had any.

    References
    ----------
    J. W. Sammon, "A nonlinear mapping for data structure analysis", IEEE Transactions on
    Computers C-18(5), 1969.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fastmine import MDS
    >>> X = load_wine(as_frame=True).data
    >>> model = MDS().fit(X)
    >>> model.embedding_.shape, round(model.stress_, 2)
    ((178, 2), 0.06)
    >>> model.transform(X[:5] * 1.01).shape
    (5, 2)
    """

    saved_as = "mds"
    write_fields, read_fields = codec.write, codec.read

    def __init__(
        self,
        n_components: int = 2,
        *,
        stress: str = "sammon",
        metric: str = "minkowski",
        p: float = 2,
        feature_weights: Any = None,
        init: Any = "auto",
        n_init: int = 1,
        method: str = "auto",
        scale: str | None = "standard",
        tol: float = 1e-5,
        max_iter: int = 300,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.stress = stress
        self.metric = metric
        self.p = p
        self.feature_weights = feature_weights
        self.init = init
        self.n_init = n_init
        self.method = method
        self.scale = scale
        self.tol = tol
        self.max_iter = max_iter
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Compute the map.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The table, or its distances if they are precomputed.
        y : None, default=None
            Ignored.

        Returns
        -------
        self
            The fitted map.
        """
        self._check_parameters()
        table = self._learn_table(
            learn_table(X, self.metric, self.categorical_features, self.n_threads)
        )
        dissimilarity = learn_dissimilarity(
            table, self.metric, self.p, self.feature_weights, self.scale, self.n_threads
        )
        limit = {"auto": _MAX_AUTO_EXACT, "exact": len(table), "sampled": _N_LANDMARKS}[self.method]
        self.stress_is_estimate_ = len(table) > limit
        generator = as_generator(self.random_state)
        order = generator.permutation(len(table))
        rows = order[:_N_LANDMARKS] if self.stress_is_estimate_ else order
        points, shares = self._map(dissimilarity, table, rows, generator)
        if self.stress_is_estimate_:
            embedding = self._place(table)
            points = embedding / dissimilarity.unit
            shares = estimate_shares(self.anchors_, table, points, generator, self.n_threads)
        else:
            inverse = np.argsort(order)
            embedding, shares = dissimilarity.unit * points[inverse], shares[inverse]
        self.stress_, self.point_stress_ = float(shares.sum()), shares
        self.wild_rows_ = np.zeros(0, np.intp)
        if isinstance(dissimilarity, MetricDissimilarity):
            wild = dissimilarity.distance.limits.wild(table.values)
            self.wild_rows_ = np.flatnonzero(wild.any(axis=1))
        self.embedding_ = embedding
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Compute the map, and return its points.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The table, or its distances if they are precomputed.
        y : None, default=None
            Ignored.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            A copy of `embedding_`.
        """
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Place each row independently on the fitted map. A training row gets its own point.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows; or if distances are precomputed, those from each to every training row.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            A point for each row.
        """
        return self._place(self._encode(X))

    @property
    def outliers_(self) -> np.ndarray:
        """The indices of the rows that the map shows badly, worst first."""
        self._check_fitted()
        shares = self.point_stress_
        low, middle, high = np.quantile(shares, [0.25, 0.5, 0.75])
        rows = np.flatnonzero(
            shares > max(high + 1.5 * (high - low), 1.5 * middle, 1e-6 / len(shares))
        )
        rows = rows[np.argsort(-shares[rows], kind="stable")]
        return np.concatenate([self.wild_rows_, rows[~np.isin(rows, self.wild_rows_)]])

    def sample_distances(self, X: Any, n_pairs: int) -> tuple[np.ndarray, np.ndarray]:
        """Compare distances in the table with those on the map, for a Shepard diagram.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows, or the whole matrix if distances are precomputed.
        n_pairs : int
            If there are more pairs than this, about so many are drawn at random.

        Returns
        -------
        original : ndarray
            The distance between the rows of each pair.
        mapped : ndarray
            The distance between their points.
        """
        table, generator = self._encode(as_square(X, self.metric)), as_generator(0)
        if self.metric == "precomputed":
            learn_matrix(table)  # refuses all but a whole matrix
        elif len(table) > _MAX_AUTO_EXACT:
            table = table.take(generator.choice(len(table), _MAX_AUTO_EXACT, replace=False))
        n, dissimilarity = len(table), self.anchors_.dissimilarity
        few = n * (n - 1) // 2 <= n_pairs
        a, b = np.array(np.triu_indices(n, 1)) if few else generator.integers(n, size=(2, n_pairs))
        items: Items = dissimilarity.embed(table, slice(None), self.n_threads)
        points, keys = self._place(table), row_keys(dissimilarity, table, slice(None))
        distances = dissimilarity.between(items, a, b) * (keys[a] != keys[b])
        return distances[a != b], np.linalg.norm(points[a] - points[b], axis=1)[a != b]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the map's dimensions.

        Parameters
        ----------
        input_features : array-like or None, default=None
            Ignored.

        Returns
        -------
        ndarray of shape (n_components,)
            The names "mds0", "mds1" and so on.
        """
        self._check_fitted()
        return np.array([f"mds{k}" for k in range(self.embedding_.shape[1])], dtype=object)

    def holds_rows(self) -> bool:
        return isinstance(self.anchors_.dissimilarity, MetricDissimilarity)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "embedding_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric != "precomputed"
        return tags

    def _encode(self, X: Any) -> Encoded:
        return super()._encode(X.without_cycles() if isinstance(X, Encoded) else X)

    def _check_parameters(self) -> None:
        check_count("n_threads", self.n_threads, optional=True)
        check_choice("stress", self.stress, POWERS)
        check_choice("method", self.method, ("auto", "exact", "sampled"))
        if isinstance(self.init, str | None):
            check_choice("init", self.init, ("auto", "pca", "classical", "random"))
        for name in ("n_components", "n_init", "max_iter"):
            check_count(name, getattr(self, name))
        check_share("tol", self.tol)

    def _map(
        self,
        dissimilarity: Dissimilarity,
        table: Encoded,
        rows: np.ndarray,
        generator: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The exact map of some shuffled rows, and their shares of its stress."""
        items = dissimilarity.embed(table, rows, self.n_threads)
        # Identical rows become one heavier point.
        keys = row_keys(dissimilarity, table, rows)
        self.keys_, first, point_of_row, masses = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        shuffled = np.argsort(first)
        self.point_of_key_ = np.argsort(shuffled)
        first, masses = first[shuffled], masses[shuffled]
        point_of_row = self.point_of_key_[point_of_row]
        power = POWERS[self.stress]
        pairs = Pairs(dissimilarity, items.take(first), masses.astype(float), power, self.n_threads)

        points, history = np.zeros((len(pairs), self.n_components)), [0.0]
        if pairs.norm:
            with serial_blas():
                points, history = self._optimise(pairs, rows[first], len(table), generator)
        representatives = pairs.representatives()
        n_merged = np.count_nonzero(representatives != np.arange(len(pairs)))
        if n_merged > len(pairs) / 4:
            warnings.warn(
                f"{n_merged} different rows share points with others, since the map is a million "
                "times wider than their distances: look for extreme values",
                DataWarning,
                stacklevel=3,
            )
        # The kernels see float32, so only such points have exactly the stress that they report.
        self.points_ = points = points[representatives].astype(np.float32).astype(np.float64)
        self.stress_history_, self.n_iter_ = np.array(history), max(len(history) - 1, 1)
        anchors = pairs.as_anchors(points)
        self.anchors_ = anchors._replace(items=dissimilarity.stored(anchors.items))
        shares, norm, _ = pairs.score(points)
        return points[point_of_row], (shares / masses / (norm or 1))[point_of_row]

    def _optimise(
        self, pairs: Pairs, rows: np.ndarray, n_rows: int, generator: np.random.Generator
    ) -> tuple[np.ndarray, list[float]]:
        optimiser = Optimiser(pairs, self.tol, self.max_iter, self.n_threads)
        n_dims, best, history = self.n_components, np.empty(0), [np.inf]
        for attempt in range(self.n_init):
            start, alternatives = random_start(pairs, n_dims, generator), []
            if not attempt and not (isinstance(self.init, str) and self.init == "random"):
                # If points coincide or lie in one plane, no gradient leads out of it.
                start = self._first_start(pairs, rows, n_rows) + 1e-4 * start
                if is_auto(self.init):
                    alternatives = optimiser.starts_from_samples(n_dims, generator)
            stresses = []
            for step in track(optimiser.run(start, alternatives), "Mapping", self.verbose):
                stresses.append(step.stress)
            if stresses[-1] < history[-1]:
                best, history = step.points, stresses
        if isinstance(self.init, str):  # a start that the user gave keeps its orientation
            best = descent.principal_components(best, n_dims)
        return best, history

    def _first_start(self, pairs: Pairs, rows: np.ndarray, n_rows: int) -> np.ndarray:
        dissimilarity, items, n_dims = pairs.dissimilarity, pairs.items, self.n_components
        if not isinstance(self.init, str):
            given = np.asarray(self.init, dtype=np.float64)
            if given.shape != (n_rows, n_dims) or not np.isfinite(given).all():
                raise DataError(f"init must be finite numbers of shape {(n_rows, n_dims)}")
            given = (given[rows] - given.mean(axis=0)) / dissimilarity.unit
            # A start in other units, such as another method's map, is brought to size first.
            ratio = np.sqrt(2 * given.var(axis=0).sum()) / typical_distance(pairs)
            return given if 0.1 < ratio < 10 or not ratio else given / ratio
        if isinstance(dissimilarity, MetricDissimilarity):
            distance, centre = dissimilarity.distance, dissimilarity.prefilter.centre
            euclidean = (self.metric, self.p) == ("minkowski", 2)
            suits = self.init == "auto" and euclidean and min(items.rows.shape) <= _MAX_PCA_COLUMNS
            if not len(distance.categoricals) and (self.init == "pca" or suits):
                scaled = (items.rows - centre) * distance.factors / dissimilarity.unit
                return descent.principal_components(scaled, n_dims)
        if self.init == "pca":
            raise ValueError("init='pca' needs numeric columns: use 'classical'")
        return descent.classical(pairs, n_dims)

    def _place(self, table: Encoded) -> np.ndarray:
        dissimilarity = self.anchors_.dissimilarity
        embedding = np.empty((len(table), self.points_.shape[1]))
        for start in track(range(0, len(table), BATCH_ROWS), "Placing", self.verbose):
            batch = slice(start, start + BATCH_ROWS)
            items = dissimilarity.embed(table, batch, self.n_threads)
            keys = row_keys(dissimilarity, table, batch)
            nearest = self.keys_.searchsorted(keys).clip(max=len(self.keys_) - 1)
            points = self.points_[self.point_of_key_[nearest]]
            new = np.flatnonzero(self.keys_[nearest] != keys)
            points[new] = self.anchors_.place(items.take(new), self.n_threads)
            if np.abs(points).max() > _MAX_REACH:
                row = start + np.abs(points).max(axis=1).argmax()
                raise DataError.about_row("", row, " is too far from the map to be placed on it")
            embedding[batch] = dissimilarity.unit * points
        return embedding
