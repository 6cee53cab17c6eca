"""Exact neighbours from each peer: `make(p)` gives a function of (references, labels, queries).

It fits and queries, from float64 input, and returns the indices of the five nearest. A peer that
offers several exact methods appears once for each.
"""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from benchmarks.harness.contender import Contender

K = 5


def estimator(module, p, algorithm, dtype=np.float64):
    model = import_module(f"{module}.neighbors").NearestNeighbors(
        n_neighbors=K, p=p, algorithm=algorithm, n_jobs=-1
    )
    return lambda X, y, queries: model.fit(X.astype(dtype, copy=False)).kneighbors(
        queries.astype(dtype, copy=False)
    )[1]


def faiss(p):
    import faiss

    metric = {1: faiss.METRIC_L1, 2: faiss.METRIC_L2, np.inf: faiss.METRIC_Linf}[p]
    return lambda X, y, queries: faiss.knn(
        queries.astype(np.float32), X.astype(np.float32), K, metric
    )[1]


def pykdtree(p):
    from pykdtree.kdtree import KDTree

    return lambda X, y, queries: KDTree(X).query(queries, K)[1]


PEERS = [
    Contender(name, make, distribution, tags)
    for name, make, distribution, tags in [
        (
            "scikit-learn",
            partial(estimator, "sklearn", algorithm="brute"),
            "scikit-learn",
            ("scikit-learn",),
        ),
        (
            "scikit-learn tree",
            partial(estimator, "sklearn", algorithm="kd_tree"),
            "scikit-learn",
            ("scikit-learn", "tree"),
        ),
        (
            "intelex",
            partial(estimator, "sklearnex", algorithm="brute", dtype=np.float32),
            "scikit-learn-intelex",
            (),
        ),
        (
            "intelex tree",
            partial(estimator, "sklearnex", algorithm="kd_tree"),
            "scikit-learn-intelex",
            ("tree", "p = 2"),
        ),
        ("faiss", faiss, "faiss-cpu", ("p = 1, 2, inf",)),
        ("pykdtree", pykdtree, "pykdtree", ("tree", "p = 2")),
    ]
    if "intelex" not in name or find_spec("sklearnex")
]


def takes(case, contender):
    """Trees are left out above 16 columns, where they are several times slower than a scan."""
    tags = contender.tags
    return not (
        ("tree" in tags and case.n_columns > 16)
        or ("p = 2" in tags and case.p != 2)
        or ("p = 1, 2, inf" in tags and case.p not in (1, 2, np.inf))
    )
