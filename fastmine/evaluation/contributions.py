"""What each column adds to a model's answer for a row."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastmine.data.labels import find_classes
from fastmine.data.schema import Encoded
from fastmine.errors import DataError, DataWarning
from fastmine.models.base import Contributions, Estimator
from fastmine.models.common.probing import Probe
from fastmine.models.common.sampled_shap import n_orders, sample_contributions, typical_rows
from fastmine.models.common.sklearn_adapter import answers, probabilities_of

BASE = "base"


def contributions(model: Any, X: Any, label: Any = None, *, background: Any = None) -> Any:
    """Split each row's prediction into a base and a Shapley value for each column.

    They are exact for trees, forests, and boosted, additive and linear models, and sampled for
    others. A row sums to a regressor's prediction. For boosted, additive and linear classifiers it
    sums to the log-odds of the class, or of more than two classes to its logit. For all other
    classifiers it sums to the probability.

    Parameters
    ----------
    model : estimator
        A fitted classifier or regressor, of fastmine or scikit-learn.
    X : table
        The rows to explain.
    label : label, default=None
        The class to explain. By default it is the second of two, or of more each row's prediction.
    background : table, default=None
        For sampling: rows to compare with, of which up to 100 are used. fastmine's models default
        to the quantiles of their training columns. For other models `X` stands in, with a warning.

    Returns
    -------
    DataFrame
        A column for each input, and `base`. An input of that name becomes `base (column)`.

    References
    ----------
    S. M. Lundberg and others, "From local explanations to global understanding with explainable AI
    for trees", Nature Machine Intelligence 2, 2020.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastmine as fm
    >>> X = pd.DataFrame({"rooms": [2, 2, 4, 4] * 25, "garden": ["no", "yes"] * 50})
    >>> price = 50 * X.rooms + 20 * (X.garden == "yes")
    >>> fm.contributions(fm.SSVTreeRegressor().fit(X, price), X[:3]).round()
       rooms  garden   base
    0  -50.0   -10.0  160.0
    1  -50.0    10.0  160.0
    2   50.0   -10.0  160.0
    """
    import pandas as pd

    if not hasattr(model, "predict"):
        raise TypeError(
            f"contributions takes a classifier or regressor; got {type(model).__name__}"
        )
    check_is_fitted(model)
    probe, classes, wanted = Probe(model, X), getattr(model, "classes_", None), None
    if label is not None:
        if classes is None:
            raise ValueError(f"label picks a class, but {type(model).__name__} predicts numbers")
        (wanted,) = find_classes([label], np.asarray(classes), "label")
    found = attribute(model, probe.X, wanted, background)
    names = list(probe.names)
    if BASE in names:
        name = f"{BASE} (column)"
        while name in names:
            name += "'"
        names[names.index(BASE)] = name
    cells = np.column_stack([found.values, found.base])
    return pd.DataFrame(cells, X.index if hasattr(X, "iloc") else None, [*names, BASE], copy=False)


def attribute(model: Any, X: Any, classes: Any = None, background: Any = None) -> Contributions:
    """`contributions` as arrays, for any table or an encoded one.

    `classes` is an index into `classes_`, or one for each row.
    """
    probe, known = Probe(model, X), getattr(model, "classes_", None)
    if classes is None and known is not None and len(known) > 2 and probe.n_rows:
        classes = answers(model, probe.X, np.asarray(known), False)[0]
    elif classes is None:
        classes = int(known is not None and len(known) == 2)
    classes = np.broadcast_to(classes, probe.n_rows)
    is_own = isinstance(model, Estimator) and isinstance(probe.X, Encoded)
    if is_own and model.has_exact_contributions():
        if background is not None:
            raise ValueError(
                f"{type(model).__name__} has exact contributions, which take no background"
            )
        return _exact(model, probe.X, classes)

    def answer(copies: Any, rows: np.ndarray) -> np.ndarray:
        if (shares := probabilities_of(model, copies, known)) is not None:
            by_copy = shares.reshape(-1, len(rows), shares.shape[1])
            return by_copy[:, np.arange(len(rows)), classes[rows]]
        predicted = answers(model, copies, known)[0].reshape(-1, len(rows))
        return predicted if known is None else predicted == classes[rows]

    values, base = sample_contributions(probe, _background(probe, background), answer)
    return Contributions(values, base, "prediction" if known is None else "probability")


def _exact(model: Any, table: Encoded, classes: np.ndarray) -> Contributions:
    if len(getattr(model, "classes_", ())) == 2:  # one class is the other's complement
        values, base, scale = model.exact_contributions(table, 1)
        first = classes == 0
        values[first], base[first] = 0 - values[first], (scale == "probability") - base[first]
        return Contributions(values, base, scale)
    if len(outputs := np.unique(classes).tolist() or [0]) == 1:
        return model.exact_contributions(table, *outputs)
    values, base = np.empty((len(table), table.schema.n_inputs)), np.empty(len(table))
    for output in outputs:
        rows = np.flatnonzero(classes == output)
        values[rows], base[rows], scale = model.exact_contributions(table.take(rows), output)
    return Contributions(values, base, scale)


def _background(probe: Probe, given: Any) -> Any:
    if given is None and isinstance(probe.X, Encoded):
        return typical_rows(probe.X.schema, n_orders(probe))
    if given is None:
        problem = f"{type(probe.model).__name__} needs rows to compare with"
        if probe.n_rows < 2:
            raise DataError(f"{problem}: pass some training rows as background")
        message = f"{problem}, so those of X are taken: pass some training rows as background"
        warnings.warn(message, DataWarning, stacklevel=4)
        return probe.X
    own = Probe(probe.model, given)
    if not own.n_rows:
        raise DataError("background has no rows")
    if own.names != probe.names or type(own.X) is not type(probe.X):
        raise DataError("background must be the same kind of table as X, with the same columns")
    return own.X
