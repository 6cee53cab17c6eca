"""Fits and queries any scikit-learn estimator in the same way as one of fastmine's own."""

from collections.abc import Iterator, Mapping
from inspect import signature
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fastmine.data.columns import as_factor, match
from fastmine.data.folds import Grouping
from fastmine.data.labels import about_classes, encode_labels
from fastmine.data.preprocessing.coder import Coder
from fastmine.data.preprocessing.target_encoding import MAX_LEVELS, TargetEncoding
from fastmine.data.schema import Encoded, Kind
from fastmine.data.target import Amounts, Labels, Target
from fastmine.data.weights import Weights
from fastmine.data.wording import listed
from fastmine.errors import DataError
from fastmine.models.base import Classifier, Estimator
from fastmine.models.common.parameters import is_auto


def parts_of(model: Any) -> Iterator[Any]:
    """The model and the estimators inside it, in its parameters' lists and dicts too."""
    if hasattr(model, "get_params") and not isinstance(model, type):
        yield model
        model = model.get_params(deep=False)
    if isinstance(model, dict | list | tuple):
        for each in model.values() if isinstance(model, dict) else model:
            yield from parts_of(each)


def is_frozen(model: Any) -> bool:
    if takes_encoded(model):  # a frozen member would need the table as it was given
        return False
    return any(isinstance(each, FrozenEstimator) for each in parts_of(model))


def contains_rows(model: Any) -> bool:
    """Tell whether a fitted model holds training rows, which anyone who has its file can read.

    Parameters
    ----------
    model : estimator
        A fitted model.

    Returns
    -------
    bool
        True for nearest neighbours, most maps, an IncNet early in a stream, and a committee with
        such a member. False for other models, and for those of other libraries, which cannot be
        saved.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastmine as fm
    >>> from fastmine.store import contains_rows
    >>> X, y = load_iris(return_X_y=True)
    >>> contains_rows(fm.WeightedKNNClassifier().fit(X, y))
    True
    >>> contains_rows(fm.SSVTreeClassifier().fit(X, y))
    False
    """
    model = model.estimator if isinstance(model, FrozenEstimator) else model
    return isinstance(model, Estimator) and model.holds_rows()


def takes_encoded(model: Any) -> bool:
    return isinstance(model, Estimator) and model.takes_encoded()


def needs_own_table(model: Any) -> bool:
    """Whether it must get the table as the user gave it, since it reads columns in its own way."""
    if isinstance(model, Estimator):
        return not model.takes_encoded() or not is_auto(model.categorical_features)
    if isinstance(model, Prepared):
        return False
    readers = (FrozenEstimator, Pipeline, ColumnTransformer, Estimator)
    return any(
        isinstance(each, readers)
        or not (_categorical_features(each) is None or _reads_categories(each))
        for each in parts_of(model)
    )


def would_refuse(model: Any, table: Encoded, X: Any) -> bool:
    """Whether it is one of scikit-learn's, and `X`, which is `table`, has what it cannot read."""
    unread = ~table.schema.mask(Kind.NUMBER)
    if not (unread.any() or table.has_missing.any()):
        return False
    if not type(model).__module__.startswith("sklearn.") or needs_own_table(model):
        return False
    if table.schema.named and any(map(_reads_categories, parts_of(model))):
        types = nw.from_native(X).collect_schema().dtypes()
        unread &= [each not in (nw.Categorical, nw.Enum) for each in types]
    return bool(unread.any() or (table.has_missing.any() and not _allows_nan(model)))


def _allows_nan(model: Any) -> bool:
    return get_tags(model).input_tags.allow_nan


def _categorical_features(model: Any) -> Any:
    return vars(model).get("categorical_features")


def _reads_categories(model: Any) -> bool:
    """As histogram gradient boosting does by default: a frame's categories, but not its text."""
    return isinstance(features := _categorical_features(model), str) and features == "from_dtype"


def fit_model(
    model: Any,
    X: Any,
    target: Target,
    sample_weight: np.ndarray | None = None,
    grouping: Grouping | None = None,
) -> Any:
    """Fit any estimator to classes or numbers, with weights whose meaning is settled.

    An encoded table carries its groups and times. For any other, `grouping` brings them to our own
    model, also at the end of a pipeline. A model that cannot take the weights is refused.
    """
    weights = None if sample_weight is None else Weights(sample_weight)
    if isinstance(model, Estimator):
        return model.fit(X, target, **_fit_parameters(model, weights, grouping))
    _forget_absent_classes(model, target)
    if not (parameters := _fit_parameters(model, weights, grouping)):
        return model.fit(X, target.given)
    with config_context(enable_metadata_routing=False):  # the names say where each one goes
        return model.fit(X, target.given, **parameters)


def _fit_parameters(
    model: Any, weights: Weights | None, grouping: Grouping | None, sliced: bool = False
) -> dict[str, Any]:
    """The keywords for `fit`. A search takes folds of them, which needs plain arrays."""
    if isinstance(model, FrozenEstimator):
        return {}
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        own = _fit_parameters(last, weights, grouping, sliced)
        return {f"{name}__{key}": value for key, value in own.items()}
    if isinstance(model, Prepared):
        return _fit_parameters(model.estimator, weights, grouping, sliced)
    if isinstance(model, Estimator) and not sliced:
        given = {"sample_weight": weights, "groups": grouping}
        return {key: value for key, value in given.items() if value is not None}
    if weights is None:
        return {}
    if has_fit_parameter(model, "sample_weight"):
        return {"sample_weight": weights.values}
    inner = getattr(model, "estimator", getattr(model, "regressor", None))
    if any(each.kind is each.VAR_KEYWORD for each in signature(model.fit).parameters.values()):
        # It hands its keywords on to the models inside it.
        if inner is None:
            return {"sample_weight": weights.values}
        return _fit_parameters(inner, weights, None, sliced=True)
    raise DataError(
        f"{type(model).__name__} takes no sample_weight: leave the weights out, or choose a model "
        "that takes them"
    )


def _forget_absent_classes(model: Any, target: Target) -> None:
    """Drop the costs and weights of classes that these rows lack, which would be refused.

    Our own models need no such help, since they get every class so that probabilities line up.
    """
    if (classes := target.classes) is None or all(sizes := list(target.class_sizes.values())):
        return
    for part in parts_of(model):
        for name in ("costs", "class_weight"):
            if isinstance(given := vars(part).get(name), Mapping):
                kept = about_classes(given, classes[np.flatnonzero(sizes)])
                absent = about_classes(given, classes).keys() - kept
                setattr(part, name, {key: given[key] for key in given if key not in absent})


def task_of(model: Any) -> str:
    return Amounts.task if is_regressor(model) else Labels.task


def answers(
    model: Any, X: Any, classes: np.ndarray | None, with_probabilities: bool = True
) -> tuple[np.ndarray, np.ndarray | None]:
    """Any model's predictions, encoded like a target with these `classes`, and probabilities."""
    if classes is None:
        return np.ravel(model.predict(X)), None
    if isinstance(X, Encoded) and isinstance(model, Classifier) and model.cost_matrix_ is None:
        own = model.predict_proba(X)  # it has every class, and its decision is the argmax
        return own.argmax(axis=1), own
    if isinstance(model, Prepared):
        model, X = model.estimator_, model.matrix(X)
    decisions = _places_of(model.predict(X), classes)
    return decisions, probabilities_of(model, X, classes) if with_probabilities else None


def probabilities_of(model: Any, X: Any, classes: np.ndarray | None) -> np.ndarray | None:
    """A column for each of `classes`, or None if the model has no probabilities."""
    if classes is None or not hasattr(model, "predict_proba"):
        return None
    own = model.predict_proba(X)
    if np.array_equal(model.classes_, classes):
        return np.asarray(own, dtype=np.float64)
    probabilities = np.zeros((len(own), len(classes)))
    probabilities[:, _places_of(model.classes_, classes)] = own
    return probabilities


def _places_of(labels: Any, classes: np.ndarray) -> np.ndarray:
    """A model's labels as indices of the target's classes."""
    factor = as_factor(np.ravel(labels))
    found = match(factor.levels, as_factor(classes).levels)
    if None in found or factor.codes.min(initial=0) < 0:
        raise DataError(
            f"the model predicts {listed(factor.levels)}, but the classes of the target are "
            f"{listed(classes.tolist())}"
        )
    return factor.translate(found, 0, np.intp)


def as_matrix(
    table: Encoded, coder: Coder, scaled: bool, keeps_missing: bool = False
) -> np.ndarray:
    """Numbers, with the mean for a missing one, and a column of 0 and 1 for each common level."""
    schema = table.schema
    if not (scaled or len(coder.categoricals) or table.has_missing.any()) and len(coder.numbers):
        return table.values[:, coder.numbers]
    inputs = coder.code(table, None)
    numbers: np.ndarray = inputs.numbers
    if not scaled:
        numeric = schema.mask(Kind.NUMBER) | schema.mask(Kind.DATE)
        means = np.zeros(len(schema))
        means[coder.numbers] = coder.centre
        numbers = table.values[:, numeric]
        if table.has_missing.any() and not keeps_missing:
            numbers = np.where(np.isnan(numbers), means[numeric], numbers)
    if not len(coder.categoricals):
        return numbers if numbers.shape[1] else np.zeros((len(table), 1))
    levels = np.zeros((len(table), len(coder.shares)), dtype=numbers.dtype)
    np.put_along_axis(levels, inputs.slots, 1, axis=1)
    return np.hstack([numbers, levels[:, coder.shares > 0]])


class Prepared(BaseEstimator):
    """Wraps an estimator that takes only numeric matrices, so that it reads raw tables."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, table: Encoded, y: np.ndarray, **parameters: Any) -> Self:
        self.schema_ = table.schema
        self.encoding_ = TargetEncoding(table.schema)
        if any(len(levels) > MAX_LEVELS for levels in table.schema.levels.values()):
            self.encoding_, table = self._learn_encoding(table, y, parameters)
        self.coder_ = Coder.learn(table, None, None, n_spare=0)
        self.estimator_ = clone(self.estimator).fit(self._matrix(table), y, **parameters)
        return self

    def __getattr__(self, name: str) -> Any:
        """The estimator's fitted attributes, and its methods of prediction for tables."""
        fitted = name.endswith("_") and not name.startswith("_") and "estimator_" in vars(self)
        if not fitted and name not in ("predict", "predict_proba", "decision_function", "score"):
            raise AttributeError(name)
        own = getattr(vars(self).get("estimator_", self.estimator), name)
        if fitted:
            return own

        def method(X: Any, *more: Any) -> Any:
            return own(self.matrix(X), *more)

        method.__name__ = name
        return method

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def matrix(self, X: Any) -> np.ndarray:
        return self._matrix(self.encoding_.transform(self.schema_.encode(X)))

    def _learn_encoding(
        self, table: Encoded, y: np.ndarray, parameters: dict[str, Any]
    ) -> tuple[TargetEncoding, Encoded]:
        given = (each for name, each in parameters.items() if name.endswith("sample_weight"))
        weights = next((each for each in given if isinstance(each, np.ndarray)), None)
        if is_regressor(self.estimator):
            return TargetEncoding.learn(table, y, None, weights)
        labels = encode_labels(y, len(table))
        return TargetEncoding.learn(table, labels.codes, len(labels.classes), weights)

    def _matrix(self, table: Encoded) -> np.ndarray:
        keeps_missing = bool(table.has_missing.any()) and _allows_nan(self.estimator)
        return as_matrix(table, self.coder_, False, keeps_missing)
