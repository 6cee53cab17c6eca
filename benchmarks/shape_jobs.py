"""Each estimator and its peers. A peer gets no more preparation than the table needs."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import manifold
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastmine as fm

LIBRARIES = ["sklearn", *["sklearnex"] * bool(find_spec("sklearnex"))]


class Job(NamedTuple):
    name: str
    ours: Callable
    peers: list[Callable]  # each takes the table and the number of threads
    most_rows: int | None = None

    def __str__(self):
        return self.name


def _is_text(X):
    return isinstance(X, pd.DataFrame) and X.select_dtypes("number").empty


def _on_codes(X, model):
    if not _is_text(X):
        return model
    return make_pipeline(OrdinalEncoder(encoded_missing_value=-1), model)


def _on_standard_scores(X, model):
    if _is_text(X):
        return make_pipeline(OneHotEncoder(sparse_output=False), model)
    has_missing = np.isnan(np.asarray(X)).any()
    return make_pipeline(*[SimpleImputer()] * int(has_missing), StandardScaler(), model)


def _tree(X, n_threads):
    return _on_codes(X, DecisionTreeClassifier(random_state=0))


def _forest(library, X, n_threads, **settings):
    forest = import_module(f"{library}.ensemble").RandomForestClassifier
    return _on_codes(X, forest(n_jobs=n_threads, random_state=0, **settings))


def _neighbours(library, X, n_threads):
    neighbours = import_module(f"{library}.neighbors").KNeighborsClassifier
    return _on_standard_scores(X, neighbours(algorithm="brute", n_jobs=n_threads))


def _tuned_neighbours(X, n_threads):
    settings = {"n_neighbors": [1, 3, 5, 7, 11, 15, 21], "p": [1, 2]}
    folds = KFold(3, shuffle=True, random_state=0)
    return _on_standard_scores(X, GridSearchCV(KNeighborsClassifier(), settings, cv=folds))


def _scaled(model):
    return lambda X, n_threads: _on_standard_scores(X, model())


_TREES = [
    _tree,
    *(
        partial(_forest, library, n_estimators=1, bootstrap=False, max_features=None)
        for library in LIBRARIES[1:]
    ),
]
_MLP = _scaled(partial(MLPClassifier, random_state=0))

JOBS = [
    Job("tree", partial(fm.SSVTreeClassifier, pruning=None), _TREES),
    Job("Gini tree", partial(fm.SSVTreeClassifier, criterion="gini", pruning=None), _TREES),
    Job(
        "five neighbours",
        partial(fm.WeightedKNNClassifier, 5, p=2, feature_weights=None),
        [partial(_neighbours, library) for library in LIBRARIES],
    ),
    Job("tuned neighbours", fm.WeightedKNNClassifier, [_tuned_neighbours]),
    Job("forest", fm.BootstrapCommittee, [partial(_forest, library) for library in LIBRARIES]),
    Job("IncNet", fm.IncNetClassifier, [_MLP]),
    Job("IncNet regressor", fm.IncNetRegressor, [_scaled(partial(MLPRegressor, random_state=0))]),
    Job("FSM", fm.FSMClassifier, [_MLP]),
    Job(
        "map",
        partial(fm.MDS, stress="global"),
        [_scaled(partial(manifold.MDS, init="classical_mds", n_init=1))],
        most_rows=800,
    ),
]
