"""Other libraries' estimators among ours."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fastmine.data.columns import as_symbols, match
from fastmine.data.inputs import Coder
from fastmine.data.schema import Encoded, Kind, listed
from fastmine.errors import DataError
from fastmine.models.base import Classifier, Estimator
from fastmine.models.parameters import is_auto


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
        isinstance(each, readers) or "categorical_features" in each.get_params(deep=False)
        for each in parts_of(model)
    )


def would_refuse(model: Any, table: Encoded) -> bool:
    """Whether it is one of scikit-learn's, and the table has what it cannot read."""
    if not type(model).__module__.startswith("sklearn.") or needs_own_table(model):
        return False
    holes = table.holes.any() and not get_tags(model).input_tags.allow_nan
    return holes or not table.schema.mask(Kind.NUMBER).all()


def answers(
    model: Any, X: Any, classes: np.ndarray, with_probabilities: bool = True
) -> tuple[np.ndarray, np.ndarray | None]:
    """Any classifier's decisions, as indices of `classes`, and its probabilities by those."""
    if isinstance(X, Encoded) and isinstance(model, Classifier) and model.cost_matrix_ is None:
        own = model.predict_proba(X)  # it has every class, and its decision is the argmax
        return own.argmax(axis=1), own
    decisions, probabilities = _places_of(model.predict(X), classes), None
    if with_probabilities and hasattr(model, "predict_proba"):
        probabilities = np.zeros((len(decisions), len(classes)))
        probabilities[:, _places_of(model.classes_, classes)] = model.predict_proba(X)
    return decisions, probabilities


def _places_of(labels: Any, classes: np.ndarray) -> np.ndarray:
    """A model's labels as indices of the target's classes."""
    symbols = as_symbols(np.ravel(labels))
    found = match(symbols.levels, as_symbols(classes).levels)
    if None in found or symbols.codes.min(initial=0) < 0:
        raise DataError(
            f"the model predicts {listed(symbols.levels)}, but the classes of the target are "
            f"{listed(classes.tolist())}"
        )
    return symbols.translate(found, 0, np.intp)


def as_matrix(table: Encoded, coder: Coder, scaled: bool, keeps_holes: bool = False) -> np.ndarray:
    """Numbers, with the mean for a missing one, and a column of 0 and 1 for each common level."""
    inputs, schema = coder.code(table, None), table.schema
    numbers: np.ndarray = inputs.numbers
    if not scaled:
        numeric = schema.mask(Kind.NUMBER) | schema.mask(Kind.DATE)
        means = np.zeros(len(schema))
        means[coder.numbers] = coder.centre
        numbers = table.values[:, numeric]
        if table.holes.any() and not keeps_holes:
            numbers = np.where(np.isnan(numbers), means[numeric], numbers)
    if not len(coder.symbols):
        return numbers if numbers.shape[1] else np.zeros((len(table), 1))
    levels = np.zeros((len(table), len(coder.shares)), dtype=numbers.dtype)
    np.put_along_axis(levels, inputs.slots, 1, axis=1)
    return np.hstack([numbers, levels[:, coder.shares > 0]])


class Prepared(BaseEstimator):
    """An estimator that knows only numbers, behind the schema."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, table: Encoded, y: np.ndarray) -> Self:
        self.schema_ = table.schema
        self.coder_ = Coder.learn(table, "standard", None, n_spare=0)
        self.estimator_ = clone(self.estimator).fit(self._matrix(table), y)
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
            return own(self._matrix(self.schema_.encode(X)), *more)

        method.__name__ = name
        return method

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def _matrix(self, table: Encoded) -> np.ndarray:
        return as_matrix(table, self.coder_, False, get_tags(self.estimator).input_tags.allow_nan)
