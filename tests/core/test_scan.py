import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmine._core.table.scan import (
    factorize_objects,
    factorize_records,
    find_nonfinite,
    hash_rows,
    profile_columns,
)

seeds = st.integers(0, 2**32)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("view", [np.ascontiguousarray, np.asfortranarray, lambda X: X[::-2, 1::2]])
@given(seed=seeds)
def test_missing_values_and_infinities_are_found_by_column(dtype, view, seed):
    rng = np.random.default_rng(seed)
    X = rng.choice([0, -1, np.finfo(dtype).max], (rng.integers(1, 700), 6)).astype(dtype)
    X.flat[rng.integers(X.size, size=3)] = rng.choice([np.nan, np.inf, -np.inf, 0], 3)
    missing, infinite = find_nonfinite(view(X), 2)
    assert missing.tolist() == np.isnan(view(X)).any(axis=0).tolist()
    assert infinite.tolist() == np.isinf(view(X)).any(axis=0).tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "view",
    [np.ascontiguousarray, np.asfortranarray, lambda X: X[::-2, 1::2], lambda X: X[::-1, 1:4]],
)
@given(seed=seeds, n_threads=st.integers(1, 3))
def test_ranges_and_shares_of_missing_values_are_found_by_column(dtype, view, seed, n_threads):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.integers(1, 900), 6)).astype(dtype)
    X[rng.random(X.shape) < [0, 1, 0.5, 0.99, 0.01, 0]] = np.nan
    X.flat[rng.integers(X.size, size=2)] = rng.choice([np.inf, -np.inf, 0], 2)
    X = view(X)
    expected = np.fmin.reduce(X), np.fmax.reduce(X), np.isnan(X).mean(axis=0)
    np.testing.assert_array_equal(profile_columns(X, n_threads), expected)


def test_rows_hash_alike_exactly_when_they_are_equal():
    X = np.random.default_rng(0).choice([0.0, -0.0, 1, -1, 2, np.nan, -np.nan], (3000, 4))
    rows = np.unique(np.nan_to_num(X, nan=9) + 0, axis=0, return_inverse=True)[1].ravel()
    hashes = hash_rows(X, 2)
    assert len(set(zip(rows, hashes, strict=True))) == len(set(rows)) == len(set(hashes))


@given(seed=seeds, n_values=st.integers(1, 60))
def test_records_and_objects_are_numbered_in_order_of_appearance(seed, n_values):
    records = np.random.default_rng(seed).integers(n_values, size=(2000, 2), dtype=np.uint32)
    items = list(map(tuple, records.tolist()))
    number = {item: code for code, item in enumerate(dict.fromkeys(items))}
    codes, first = factorize_records(records)
    assert codes.tolist() == factorize_objects(items)[0].tolist() == [number[i] for i in items]
    assert [items[row] for row in first] == factorize_objects(items)[1] == list(number)
