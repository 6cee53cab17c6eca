"""Cross-validated accuracy of any model, on the folds of the peers' stored results."""

import time
from statistics import fmean

from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score, log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import datasets
from benchmarks.harness.contender import Contender
from benchmarks.harness.timing import wait_until_idle


def cross_validate(model, name, size=None, relabel=None, timed=False):
    """The figures of a model on a set, as means over its folds.

    They are the accuracy, `size(fitted model)` if given, and with `timed` the seconds of a fit and
    the log loss. `relabel` alters each fold's training labels, but not those that it is scored on.
    """
    X, y = datasets.load(name)
    folds = []
    if timed:
        wait_until_idle()
    for train, test in datasets.folds(y):
        rows, labels = X.iloc[train], relabel(y[train]) if relabel else y[train]
        fitted, start = clone(model), time.perf_counter()
        fitted.fit(rows, labels)
        seconds = time.perf_counter() - start
        figures = {"accuracy": 100 * accuracy_score(y[test], fitted.predict(X.iloc[test]))}
        if size:
            figures["size"] = size(fitted)
        if timed:
            loss = log_loss(y[test], fitted.predict_proba(X.iloc[test]), labels=fitted.classes_)
            figures |= {"log_loss": loss, "seconds": seconds}
        folds.append(figures)
    return {key: fmean(fold[key] for fold in folds) for key in folds[0]}


def prepared(model):
    """A scikit-learn model behind the imputation, scaling and one-hot encoding of peers.tsv."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=categories
    )
    return make_pipeline(columns, model)


MLP = Contender("MLP", lambda: prepared(MLPClassifier(random_state=0)), "scikit-learn")
