import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import rankdata

from fastmine._core.table.presort import SortedColumns


def unpack(columns, n_rows, n_classes):
    row_bits, class_bits = n_rows.bit_length(), (n_classes - 1).bit_length()
    keys = columns.keys
    labels = (keys >> row_bits) % 2**class_bits
    return keys >> (row_bits + class_bits), labels, (keys % 2**row_bits).astype(int)


def check_sorted(X, y, n_classes):
    columns = SortedColumns.sort(X, y, n_classes, 2)
    for x, ranks, labels, rows in zip(X.T, *unpack(columns, len(X), n_classes), strict=True):
        assert rows.tolist() == np.lexsort((y, x + 0.0)).tolist()
        assert (labels == y[rows]).all()
        present = ~np.isnan(x[rows])
        assert ranks[present].tolist() == (rankdata(x[rows][present], "dense") - 1).tolist()
        assert (ranks[~present] > len(X)).all()


@given(arrays(float, (25, 2), elements=st.floats(allow_infinity=False)))
def test_any_floats_are_ranked(X):
    check_sorted(X, np.arange(25, dtype=np.int32) % 3, 3)


def test_values_that_differ_only_in_their_last_bits_are_ranked():
    rng = np.random.default_rng(0)
    steps = rng.integers(300, size=(5000, 3))
    X = np.array([1e15, -1, 1e-300]) * (1 + steps * 2.0**-52)
    check_sorted(X, rng.integers(2**20, size=5000, dtype=np.int32), 2**20)


def test_a_subset_keeps_the_order_and_medians_skip_columns_with_missing_values():
    rng = np.random.default_rng(0)
    X, keep = rng.normal(size=(301, 3)), rng.random(301) < 0.7
    X[5, 2] = np.nan
    columns = SortedColumns.sort(X, np.zeros(301, np.int32), 1, 1)
    rows = unpack(columns.subset(keep, 2), 301, 1)[2]
    assert (np.flatnonzero(keep)[X[keep].argsort(axis=0)] == rows.T).all()
    np.testing.assert_array_equal(columns.medians(), np.median(X, axis=0))
