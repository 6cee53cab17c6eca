"""The one way to split rows into folds, for estimates and for a model's own choices."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastmine._core.cells import factorize_records, hash_rows
from fastmine._core.threads import usable_threads
from fastmine.data.columns import MISSING, as_symbols
from fastmine.data.tables import as_column
from fastmine.errors import DataError


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def as_generator(random_state: Any) -> np.random.Generator:
    """A generator from any of scikit-learn's forms of `random_state`."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def make_folds(
    cv: Any,
    values: np.ndarray,
    strata: np.ndarray,
    *,
    groups: np.ndarray | None = None,
    repeats: int = 1,
    random_state: Any = 0,
) -> list[Fold]:
    """Folds from their number, a scikit-learn splitter, or pairs of row indices.

    Given a number, each fold gets its share of every stratum, and a group stays in one fold. There
    are no more folds than groups, and none at all for a single group.
    """
    if not isinstance(cv, Integral):
        pairs: Iterable[Any] = cv.split(values, strata, groups) if hasattr(cv, "split") else cv
        rows = np.arange(len(strata))
        return [Fold(rows[train], rows[test]) for train, test in pairs]
    generator = as_generator(random_state)
    n_folds = min(int(cv), len(strata) if groups is None else groups.max() + 1)
    folds = []
    for _ in range(repeats if n_folds > 1 else 0):
        fold_of_row = _deal(strata, groups, n_folds, generator)
        for fold in range(n_folds):
            tested = fold_of_row == fold
            folds.append(Fold((~tested).nonzero()[0], tested.nonzero()[0]))
    return folds


def encode_groups(groups: Any, n_rows: int) -> np.ndarray:
    if isinstance(groups, str):
        raise DataError(f"groups takes a value for each row, such as X[{groups!r}], not a name")
    codes = as_symbols(as_column(groups)).in_order().codes
    if len(codes) != n_rows:
        raise DataError(f"groups has {len(codes)} entries for {n_rows} rows")
    if codes.min() == MISSING:
        raise DataError(f"groups is missing at row index {codes.argmin()}")
    return codes


def find_copies(values: np.ndarray, n_threads: int | None = None) -> np.ndarray | None:
    """A group for each set of identical rows, or None if those are no more than chance gives.

    A copy of a test row among the training rows rewards learning by heart. But in a table of a few
    coarse columns new rows repeat old ones too, and keeping them apart would be the mistake.
    """
    n_rows = len(values)
    hashes = hash_rows(values, usable_threads(n_threads, values.size))
    ordered = np.sort(hashes)
    n_copies = np.count_nonzero(ordered[1:] == ordered[:-1])
    # A hundredth of the rows cannot move an accuracy by more than that. And a handful of different
    # rows means coarse columns, even if they depend on each other so much as to look varied.
    if not 0.01 * n_rows < n_copies <= n_rows - 20:
        return None
    first, second = np.random.default_rng(0).integers(n_rows, size=(2, min(4 * n_rows, 1000)))
    a, b = values[first[first != second]], values[second[first != second]]
    agreement = (((a == b) | (np.isnan(a) & np.isnan(b))).sum(axis=0) + 1) / (len(a) + 1)
    if n_rows**2 / 2 * agreement.prod() > n_copies / 10:
        return None
    return factorize_records(hashes.view(np.uint32).reshape(-1, 2))[0]


def _deal(
    strata: np.ndarray, groups: np.ndarray | None, n_folds: int, generator: np.random.Generator
) -> np.ndarray:
    """Each row's fold: shuffle, line up by stratum, and deal like cards."""
    if groups is None:
        order = generator.permutation(len(strata))
        narrow = strata.astype(np.min_scalar_type(strata.max()))  # NumPy radix-sorts short keys
        order = order[np.argsort(narrow[order], kind="stable")]
        fold_of_row = np.empty(len(strata), dtype=np.min_scalar_type(n_folds))
        fold_of_row[order] = np.arange(len(strata)) % n_folds
        return fold_of_row
    # Within a stratum the large groups come first, and dealing to and fro evens out their sizes.
    sizes = np.bincount(groups)
    mean_stratum = np.bincount(groups, strata) / sizes
    order = np.lexsort((generator.random(len(sizes)), -sizes, mean_stratum))
    # Each stratum starts a lap of its own, where the last one would have gone on.
    kinds = mean_stratum[order].round()
    starts = kinds.searchsorted(kinds)
    lap, seat = np.divmod(np.arange(len(sizes)) - starts, n_folds)
    fold_of_group = np.empty(len(sizes), dtype=np.min_scalar_type(n_folds))
    fold_of_group[order] = (starts + np.where(lap % 2, n_folds - 1 - seat, seat)) % n_folds
    return fold_of_group[groups]
