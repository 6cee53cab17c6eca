"""One unpruned tree from each peer, on all cores, at the fastest settings that we found.

`make(X, y)` is not timed, and returns a model with `fit` and `predict`. Peers are imported
there, so that a run of fastmine alone loads none of them. Quoted times are for 200,000 x 20.
"""

from functools import partial
from importlib.util import find_spec

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.harness.contender import Contender


def _is_regression(y):
    return y.dtype.kind == "f"


def scikit_learn(X, y):
    tree = DecisionTreeRegressor if _is_regression(y) else DecisionTreeClassifier
    return _on_codes(tree(random_state=0), X)


def intelex(X, y, exact):
    from sklearnex.ensemble import RandomForestClassifier, RandomForestRegressor

    forest = (RandomForestRegressor if _is_regression(y) else RandomForestClassifier)(
        n_estimators=1,
        bootstrap=False,
        max_features=None,
        max_bins=len(X) if exact else 256,
        n_jobs=-1,
        random_state=0,
    )
    return _on_codes(forest, X)


def xgboost_exact(X, y):
    # This method refuses an unlimited depth.
    return _on_codes(_xgboost(y, tree_method="exact", max_depth=1000), X)


def xgboost_hist(X, y):
    many_classes = not _is_regression(y) and y.max() > 1
    return _xgboost(
        y,
        tree_method="hist",
        max_depth=0,
        multi_strategy="multi_output_tree" if many_classes else "one_output_per_tree",
        enable_categorical=True,
        max_cached_hist_node=16,  # 0.74 s, against 2.2 s with the default cache
    )


def lightgbm(X, y):
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(
        n_estimators=1,
        num_leaves=16,
        learning_rate=1,
        boost_from_average=False,
        min_child_samples=1,
        min_child_weight=0,
        min_split_gain=1e-9,
        min_data_per_group=1,
        force_col_wise=True,
        histogram_pool_size=128,  # about as fast as no limit, which takes 1.4 GB
        n_jobs=joblib.cpu_count(),
        verbose=-1,
    )
    # It pays for the leaves allowed, used or not: 16 s at the highest limit, 0.85 s at a snug one.
    while model.fit(X, y).feature_importances_.sum() + 1 == model.num_leaves:
        model.set_params(num_leaves=2 * model.num_leaves)
    return clone(model)


class YDFTree:
    """A forest of one tree that sorts in each node: 1.1 s; 1.4 s presorted; `CartLearner` 1.6 s."""

    def __init__(self, X, y):
        import ydf

        self.learner = ydf.RandomForestLearner(
            label="label",
            task=ydf.Task.REGRESSION if _is_regression(y) else ydf.Task.CLASSIFICATION,
            num_trees=1,
            bootstrap_training_dataset=False,
            num_candidate_attributes=-1,
            max_depth=-1,
            min_examples=1,
            compute_oob_performances=False,
            sorting_strategy="IN_NODE",
            num_threads=joblib.cpu_count(),
        )

    def fit(self, X, y):
        self.model = self.learner.train(self._columns(X) | {"label": y}, verbose=0)
        self.classes = None
        if not _is_regression(y):
            self.classes = np.array(self.model.label_classes()).astype(y.dtype)
        return self

    def predict(self, X):
        # `predict_class` would spend its time on making strings.
        proba = self.model.predict(self._columns(X))
        if self.classes is None:
            return proba
        return self.classes[proba.argmax(axis=1) if proba.ndim == 2 else (proba > 0.5).astype(int)]

    @staticmethod
    def _columns(X):
        if not isinstance(X, pd.DataFrame):
            return {"x": X}
        # Code -1 picks the last entry, the empty string, which YDF reads as missing.
        return {
            name: np.array([*column.cat.categories, ""], dtype="S")[column.cat.codes]
            for name, column in X.items()
        }


def _xgboost(y, **params):
    from xgboost import XGBClassifier, XGBRegressor

    return (XGBRegressor if _is_regression(y) else XGBClassifier)(
        n_estimators=1, learning_rate=1, base_score=0.5, reg_lambda=0, min_child_weight=0, **params
    )


def _on_codes(model, X):
    """Give a peer without categories the levels' codes, which are cheaper than one-hot columns."""
    if not isinstance(X, pd.DataFrame):
        return model
    return make_pipeline(FunctionTransformer(_codes), model)


def _codes(X):
    return np.array([column.cat.codes for _, column in X.items()], dtype=np.float32).T


def takes(case, contender):
    """Whether the contender can do the case with one tree."""
    if not case.n_classes:  # LightGBM allows 131,072 leaves, and the tree needs one for each row.
        return contender.name != "LightGBM"
    most_classes = {
        "XGBoost exact": 2,
        "LightGBM": 2,
        "XGBoost hist": 26,  # With 100 classes, its benchmark ran for over 90 s.
    }
    return case.n_classes <= most_classes.get(contender.name, case.n_classes)


PEERS = [
    Contender("scikit-learn", scikit_learn, "scikit-learn"),
    Contender("YDF", YDFTree, "ydf"),
    Contender("XGBoost exact", xgboost_exact, "xgboost-cpu"),
    Contender("XGBoost hist", xgboost_hist, "xgboost-cpu"),
    Contender("LightGBM", lightgbm, "lightgbm"),
]
if find_spec("sklearnex"):  # x86-64 only
    PEERS += [
        Contender(f"intelex {kind}", partial(intelex, exact=exact), "scikit-learn-intelex")
        for kind, exact in [("exact", True), ("binned", False)]
    ]
