"""The one way to split rows into folds, for estimates and for a model's own choices."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastmine._core.table.scan import factorize_records, hash_rows
from fastmine._core.threads import usable_threads
from fastmine.data.columns import MISSING, as_factor
from fastmine.data.schema import Encoded
from fastmine.data.tables import as_column
from fastmine.errors import DataError


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


class Grouping(NamedTuple):
    """An encoded table's groups and times, as the `groups` of a model that gets the raw table."""

    groups: np.ndarray | None
    times: np.ndarray | None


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
    times: np.ndarray | None = None,
    repeats: int = 1,
    random_state: Any = 0,
) -> list[Fold]:
    """Folds from their number, a scikit-learn splitter, or pairs of row indices.

    Given a number, each fold gets its share of every stratum, and a group stays in one fold. There
    are no more folds than groups, and none at all for a single group.

    With `times`, a number cuts the rows into one more block than that, in order of time, and each
    fold tests on a block after learning from those before it. See `forward_folds`. Such folds are
    not repeated.
    """
    if not isinstance(cv, Integral):
        pairs: Iterable[Any] = cv.split(values, strata, groups) if hasattr(cv, "split") else cv
        rows = np.arange(len(strata))
        return [Fold(rows[train], rows[test]) for train, test in pairs]
    generator = as_generator(random_state)
    if times is not None:
        return forward_folds(times, np.arange(1, int(cv) + 1) / (int(cv) + 1), groups, generator)
    n_folds = min(int(cv), len(strata) if groups is None else groups.max() + 1)
    folds = []
    for _ in range(repeats if n_folds > 1 else 0):
        fold_of_row = _deal(strata, groups, n_folds, generator)
        for fold in range(n_folds):
            tested = fold_of_row == fold
            folds.append(Fold((~tested).nonzero()[0], tested.nonzero()[0]))
    return folds


def forward_folds(
    times: np.ndarray, starts: np.ndarray, groups: np.ndarray | None, generator: np.random.Generator
) -> list[Fold]:
    """Folds that test only on rows later than all that they learn from.

    The test blocks begin at the shares `starts` of the rows, or at the nearest change of time, so a
    single time gives no folds. A row whose time is missing is in no fold. No group is on both sides
    of a fold: the tested groups' earlier rows are not learnt, and where those are most of the
    earlier rows, only some of the groups are tested.
    """
    ordered = np.sort(times[~np.isnan(times)])
    changes = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if not len(changes):
        return []
    nearest = ((changes[1:] + changes[:-1]) / 2).searchsorted(starts * len(ordered))
    edges, folds = np.r_[ordered[np.unique(changes[nearest])], np.inf], []
    for start, stop in pairwise(edges):
        fold = Fold(
            np.flatnonzero(times < start), np.flatnonzero((start <= times) & (times < stop))
        )
        folds.append(fold if groups is None else _without_shared_groups(fold, groups, generator))
    return [fold for fold in folds if len(fold.train) and len(fold.test)]


def inner_folds(
    table: Encoded, strata: np.ndarray, cv: Any, random_state: Any, n_threads: int | None
) -> list[Fold]:
    """The folds for a model's own choices, which honour the table's groups, times and copies."""
    times = ordering_times(table)
    by_number = isinstance(cv, Integral) and times is None
    groups = rows_together(table, n_threads) if by_number else parting_groups(table)
    return make_folds(
        cv, table.values, strata, groups=groups, times=times, random_state=random_state
    )


def parting_groups(table: Encoded) -> np.ndarray | None:
    """The table's groups, unless there is only one, which would leave no rows to judge by."""
    return table.groups if table.groups is not None and table.groups.any() else None


def ordering_times(table: Encoded) -> np.ndarray | None:
    """The table's times, unless they are all the same and so put no row after another."""
    times = table.times
    return times if times is not None and np.fmin.reduce(times) < np.fmax.reduce(times) else None


def rows_together(table: Encoded, n_threads: int | None = None) -> np.ndarray | None:
    """Codes for the rows that must share a fold: the groups, merged where they share a row."""
    groups, copies = parting_groups(table), find_copies(table.values, n_threads)
    if groups is None or copies is None:
        return copies if groups is None else groups
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    # Each row links its group to that of one chosen copy of it.
    n_groups, chosen = groups.max() + 1, np.empty(copies.max() + 1, groups.dtype)
    chosen[copies] = groups
    links = coo_array((np.ones(len(groups)), (groups, chosen[copies])), (n_groups, n_groups))
    joined = connected_components(links, directed=False)[1][groups]
    # A row that turns up in most groups, such as a blank one, would leave nothing to hold out.
    return groups if np.bincount(joined).max() > len(groups) / 2 else joined


def with_groups(table: Encoded, groups: Any, n_given: int, rows: np.ndarray | None) -> Encoded:
    """The table, which is `rows` of those given, with their `groups` unless it has its own."""
    if isinstance(groups, Grouping):
        groups, times = groups
        if times is not None and table.times is None:
            table = replace(table, times=times if rows is None else times[rows])
    if groups is None or table.groups is not None:
        return table
    return replace(table, groups=encode_groups(groups, n_given, rows))


def encode_groups(groups: Any, n_rows: int, rows: np.ndarray | None = None) -> np.ndarray:
    """Whole numbers from 0, for all rows or for those named."""
    if isinstance(groups, str):
        raise DataError(f"groups takes a value for each row, such as X[{groups!r}], not a name")
    codes = as_factor(as_column(groups)).in_order().codes
    if len(codes) != n_rows:
        raise DataError(f"groups has {len(codes)} entries for {n_rows} rows")
    codes = codes if rows is None else codes[rows]
    if codes.min() == MISSING:
        first = codes.argmin()
        raise DataError.about_row("groups is missing at ", first if rows is None else rows[first])
    return codes if rows is None else np.unique(codes, return_inverse=True)[1]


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


def _without_shared_groups(fold: Fold, groups: np.ndarray, generator: np.random.Generator) -> Fold:
    train, test = fold
    tested = np.zeros(groups.max() + 1, dtype=bool)
    tested[groups[test]] = True
    if tested[groups[train]].mean() > 0.5:
        shared = generator.permutation(np.unique(groups[train][tested[groups[train]]]))
        tested[shared[round(len(shared) / 3) :]] = False
    return Fold(train[~tested[groups[train]]], test[tested[groups[test]]])


def _deal(
    strata: np.ndarray, groups: np.ndarray | None, n_folds: int, generator: np.random.Generator
) -> np.ndarray:
    """Assign each row a fold: shuffle the rows, sort them by stratum, and go round the folds."""
    if groups is None:
        order = generator.permutation(len(strata))
        narrow = strata.astype(np.min_scalar_type(strata.max()))  # NumPy radix-sorts short keys
        order = order[np.argsort(narrow[order], kind="stable")]
        fold_of_row = np.empty(len(strata), dtype=np.min_scalar_type(n_folds))
        fold_of_row[order] = np.arange(len(strata)) % n_folds
        return fold_of_row
    # Within a stratum the large groups come first, and every second lap over the folds runs
    # backwards, which evens out their sizes.
    sizes = np.bincount(groups)
    mean_stratum = np.bincount(groups, strata) / sizes
    order = np.lexsort((generator.random(len(sizes)), -sizes, mean_stratum))
    # Each stratum starts a new lap, at the fold after the one where the last stratum ended.
    kinds = mean_stratum[order].round()
    starts = kinds.searchsorted(kinds)
    lap, offset = np.divmod(np.arange(len(sizes)) - starts, n_folds)
    fold_of_group = np.empty(len(sizes), dtype=np.min_scalar_type(n_folds))
    fold_of_group[order] = (starts + np.where(lap % 2, n_folds - 1 - offset, offset)) % n_folds
    return fold_of_group[groups]
