"""Inputs of timed jobs: training rows and held-out rows, with classes from 0 or with floats."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_friedman1, make_regression

from benchmarks import datasets


class Split(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray

    def accuracy(self, model):
        """A fitted model's held-out accuracy, as a figure to record."""
        return {"accuracy": 100 * float(np.mean(model.predict(self.X_test) == self.y_test))}

    def squared_error(self, model):
        return {"mse": float(np.mean((model.predict(self.X_test) - self.y_test) ** 2))}


@dataclass(frozen=True)
class Case:
    name: str
    n_classes: int  # 0 for a numeric target
    make: Callable[[], Split]

    def __str__(self):
        return self.name


@lru_cache(maxsize=1)
def load(case):
    return case.make()


def real(name):
    """The first fold of a numeric set in data/, as float64."""
    X, labels = datasets.load(name)
    classes, y = np.unique(labels, return_inverse=True)

    def make():
        train, test = datasets.folds(y)[0]
        values = X.to_numpy(np.float64)
        return Split(values[train], y[train], values[test], y[test])

    return Case(name, len(classes), make)


def synthetic(name, n_rows, n_features=20, n_classes=2, n_test=20_000, recode=None):
    """`make_classification` with 12 informative features; `recode` alters the whole matrix."""

    def make():
        X, y = make_classification(
            n_rows + n_test, n_features, n_informative=12, n_classes=n_classes, random_state=0
        )
        X = recode(X) if recode else np.ascontiguousarray(X)
        return Split(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])

    return Case(f"{name} {n_rows:,} x {n_features:,}", n_classes, make)


def regression(name, n_rows, n_features=20, n_test=20_000):
    """Friedman's first function, or a noisy linear function of all features."""
    generate = {
        "Friedman": partial(make_friedman1, noise=1),
        "linear": partial(make_regression, n_informative=n_features, noise=200),
    }[name]

    def make():
        X, y = generate(n_rows + n_test, n_features, random_state=0)
        X = np.ascontiguousarray(X)
        return Split(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])

    return Case(f"{name} {n_rows:,} x {n_features:,}", 0, make)


def few_values(X):
    """Each column cut into eight equally filled levels."""
    return np.column_stack([pd.qcut(column, 8, labels=False) for column in X.T]).astype(np.float64)


def categorical(X):
    """Those levels as categories in a random order, with a tenth of the cells missing."""
    rng = np.random.default_rng(0)
    codes = rng.permutation(8)[few_values(X).astype(int)]
    codes[rng.random(X.shape) < 0.1] = -1
    to_categories = partial(pd.Categorical.from_codes, categories=list("abcdefgh"))
    return pd.DataFrame({f"x{i}": to_categories(column) for i, column in enumerate(codes.T)})


def _first(n_rows, case):
    def make():
        X, y, X_test, y_test = case.make()
        return Split(X[:n_rows], y[:n_rows], X_test, y_test)

    return Case(f"{n_rows:,} x 20", case.n_classes, make)


# Ever more rows of one problem, with the same test rows.
GROWING = [_first(n, synthetic("", 1_000_000, n_test=100_000)) for n in (100_000, 1_000_000)]
