"""Awkward tables, drawn with another seed and other settings than those of any other job."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn.datasets import make_classification

from benchmarks import cases


def shape(name, n_rows=4000, n_features=30, n_classes=3, weights=None, recode=None, order=None):
    """`recode` alters the matrix, and `order(X, y)` sorts the training rows."""

    def make():
        n_test = max(n_rows, 1000)
        X, y = make_classification(
            n_rows + n_test,
            n_features,
            n_informative=10,
            n_classes=n_classes,
            weights=weights,
            class_sep=1.5,
            random_state=9,
        )
        if order:
            rows = np.append(order(X[:n_rows], y[:n_rows]), np.arange(n_rows, len(X)))
            X, y = X[rows], y[rows]
        X = recode(X) if recode else np.ascontiguousarray(X)
        return cases.Split(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])

    return cases.Case(name, n_classes, make)


def mostly_constant(X):
    return np.hstack([X, np.full((len(X), 2 * X.shape[1]), 14.62)])


def duplicated(X):
    """Each column holds three values, and is there three times."""
    return np.tile(np.digitize(X, [-1.5, 1.5]).astype(float), 3)


def with_missing(X):
    return np.where(np.random.default_rng(9).random(X.shape) < 0.3, np.nan, X)


def as_text(X):
    return cases.categorical(X).astype("str")


def frame(X, library):
    return library.DataFrame({f"x{i}": column for i, column in enumerate(X.T)})


SHAPES = [
    shape("4,000 x 30"),
    shape("50 rows", n_rows=50),
    shape("500 x 5,000", n_rows=500, n_features=5000),
    shape("200 classes", n_classes=200),
    shape("99:1 classes", n_classes=2, weights=[0.99]),
    shape("sorted", order=lambda X, y: np.lexsort((X[:, 0], y))),
    shape("constant columns", recode=mostly_constant),
    shape("duplicated columns", recode=duplicated),
    shape("all categorical", recode=as_text),
    shape("30% missing", recode=with_missing),
    shape("float32", recode=lambda X: np.ascontiguousarray(X, np.float32)),
    shape("pandas", recode=partial(frame, library=pd)),
    shape("polars", recode=partial(frame, library=pl)),
]
