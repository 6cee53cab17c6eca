"""Trees and rules beside CART with 16 leaves, and beam search beside ConTree's optimal trees."""

from functools import partial
from statistics import fmean

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fastmine as fm
from benchmarks import datasets, field
from benchmarks.bench_boosting import answers, timed
from benchmarks.harness.contender import Contender, grid

NUMERIC = [name for name in datasets.NAMES if name not in ("credit-g", "soybean", "vote")]


def tree(is_numeric, **options):
    return (fm.SSVTreeRegressor if is_numeric else fm.SSVTreeClassifier)(**options)


def beam(is_numeric, **options):
    objective = {} if is_numeric else {"objective": "probability"}
    return tree(is_numeric, search="beam", max_leaf_nodes=16, **objective, **options)


def rectangles(is_numeric, **options):
    return fm.FSMClassifier(membership="rectangular", **options)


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

    return ConTree(max_depth=3, time_limit=30)


READABLE = [
    Contender("tree", tree),
    Contender("tree, ten rules", partial(tree, max_rules=10)),
    Contender("beam", beam),
    Contender("beam, unpruned", partial(beam, pruning=None)),
    Contender("FSM", rectangles),
    Contender("FSM, ten rules", partial(rectangles, max_rules=10)),
    Contender("CART", cart, "scikit-learn"),
]
DEPTH_3 = [
    Contender("fastmine", partial(fm.SSVTreeClassifier, search="beam", max_depth=3, pruning=None)),
    Contender("ConTree", contree, "pycontree"),
]


@grid(field.TABLES, READABLE, lambda case, own: not (case.is_numeric and "FSM" in own.name))
def bench_readable_field(record, case, contender):
    (X, y), folds = field.load(case), []
    for train, test in field.folds(case):
        model = contender.make(case.is_numeric)
        _, seconds = timed(partial(model.fit, X.iloc[train], y[train]))
        found = answers(model, X.iloc[test])
        size = model[-1].get_n_leaves() if contender.is_peer else model.size()[0]
        folds.append({"loss": field.loss(y[test], found), "size": size, "seconds": seconds})
        if not case.is_numeric:
            scores = found[:, 1] if found.shape[1] == 2 else found
            folds[-1]["auc"] = roc_auc_score(y[test], scores, multi_class="ovr")
    record(**{key: fmean(fold[key] for fold in folds) for key in folds[0]})


@grid(NUMERIC, DEPTH_3)
def bench_beam_optimal(record, case, contender):
    """The accuracy is on the training rows. Medians fill missing values, which ConTree refuses."""
    X, y = datasets.load(case)
    X, y = X.fillna(X.median()).to_numpy(float), np.unique(y, return_inverse=True)[1]
    contender.make().fit(X[:: len(X) // 20], y[:: len(X) // 20] % 2)  # loads the modules
    model, seconds = timed(partial(contender.make().fit, X, y))
    record(accuracy=100 * float(np.mean(model.predict(X) == y)), seconds=seconds)
