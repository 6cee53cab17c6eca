"""Input past a limit of docs/limits.md is refused before any long or large work."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fastmine as fm

ROWS = np.arange(12_000)
X = np.c_[ROWS, ROWS % 7].astype(float)
CLASSIFIERS = [
    fm.SSVTreeClassifier,
    fm.WeightedKNNClassifier,
    fm.IncNetClassifier,
    fm.FSMClassifier,
    fm.BootstrapCommittee,
    fm.Committee,
]


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_too_many_classes(model):
    with pytest.raises(fm.DataError, match="12,000 classes, and the limit is 10,000"):
        model().fit(X, ROWS)


@pytest.mark.parametrize("model", [*CLASSIFIERS, fm.MDS])
def test_too_many_rows(model):
    with pytest.raises(fm.DataError, match="2,147,483,648 rows, and the limit"):
        model().fit(np.broadcast_to(0.0, (2**31, 1)), None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.MDS(method="exact").fit(X), r"map of 12,000 rows needs 0\.3 GB.* sampled"),
        (lambda: fm.SSVTreeClassifier(pruning=None).fit(X, ROWS % 1000), "set max_leaf_nodes"),
        (lambda: fm.IncNetClassifier(max_units=999).fit(X, ROWS % 99), "lower max_units"),
        (
            lambda: fm.WeightedKNNRegressor(1, p=2).fit(X[:, :1], ROWS).kneighbors(X[:, :1], 9999),
            r"9,999 neighbours of 12,000 rows needs 1\.9 GB of memory, and 0\.1 GB is available",
        ),
        (
            lambda: fm.MDS(metric="cosine").fit(pd.DataFrame({"town": (ROWS // 3).astype(str)})),
            "over 4,000 numbers and levels",
        ),
    ],
)
def test_what_the_memory_cannot_hold(monkeypatch, call, message):
    monkeypatch.setattr("fastmine.limits.available_bytes", lambda: 10**8)
    with pytest.raises(fm.DataError, match=message):
        call()


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_a_cap_on_the_address_space_counts():
    program = (
        "import psutil, resource, fastmine.limits as limits\n"
        "resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**8, -1))\n"
        "print(limits.available_bytes())"
    )
    assert 10**7 < int(subprocess.check_output([sys.executable, "-c", program])) <= 10**8
