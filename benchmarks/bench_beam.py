"""Beam search beside CART at 16 leaves, and beside ConTree's optimal trees of depth 3."""

from functools import partial
from statistics import fmean

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fastmine as fm
from benchmarks import datasets, field
from benchmarks.bench_boosting import answers, timed
from benchmarks.harness.contender import Contender, grid

NUMERIC = [name for name in datasets.NAMES if name not in ("credit-g", "soybean", "vote")]


def beam(is_numeric, **options):
    make = fm.SSVTreeRegressor
    if not is_numeric:
        make = partial(fm.SSVTreeClassifier, objective="probability")
    return make(search="beam", max_leaf_nodes=16, **options)


def cart(is_numeric):
    encoder = TargetEncoder(
        target_type="continuous" if is_numeric else "auto",
        cv=KFold(5, shuffle=True, random_state=0),
    )
    levels = make_column_selector(dtype_include="category")
    tree = DecisionTreeRegressor if is_numeric else DecisionTreeClassifier
    return make_pipeline(
        make_column_transformer((encoder, levels), remainder="passthrough"),
        tree(max_leaf_nodes=16, min_samples_leaf=20, random_state=0),
    )


def contree():
    from pycontree import ConTree

    return ConTree(max_depth=3, time_limit=600)


SIXTEEN_LEAVES = [
    Contender("fastmine", beam),
    Contender("fastmine unpruned", partial(beam, pruning=None)),
    Contender("CART", cart, "scikit-learn"),
]
DEPTH_3 = [
    Contender("fastmine", partial(fm.SSVTreeClassifier, search="beam", max_depth=3, pruning=None)),
    Contender("ConTree", contree, "pycontree"),
]


@grid(field.TABLES, SIXTEEN_LEAVES)
def bench_beam_field(record, case, contender):
    """The loss is on held-out rows."""
    (X, y), figures = field.load(case), []
    for train, test in field.folds(case):
        model, seconds = timed(
            partial(contender.make(case.is_numeric).fit, X.iloc[train], y[train])
        )
        figures.append((field.loss(y[test], answers(model, X.iloc[test])), seconds))
    loss, seconds = map(fmean, zip(*figures, strict=True))
    record(loss=loss, seconds=seconds)


@grid(NUMERIC, DEPTH_3)
def bench_beam_optimal(record, case, contender):
    """The accuracy is on the training rows. Medians fill missing values, which ConTree refuses."""
    X, y = datasets.load(case)
    X, y = X.fillna(X.median()).to_numpy(float), np.unique(y, return_inverse=True)[1]
    contender.make().fit(X[:: len(X) // 20], y[:: len(X) // 20] % 2)  # loads the modules
    model, seconds = timed(partial(contender.make().fit, X, y))
    record(accuracy=100 * float(np.mean(model.predict(X) == y)), seconds=seconds)
