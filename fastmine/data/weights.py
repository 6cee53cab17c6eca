"""What the rows' weights mean: the counts of a frequency table, or only relative importance."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

from fastmine._core.table.scan import factorize_records
from fastmine.data.columns import Column, as_factor, as_numbers
from fastmine.data.labels import about_classes, check_amounts, find_classes, target_column
from fastmine.data.schema import Encoded
from fastmine.data.tables import as_array, as_column, as_table
from fastmine.data.target import Labels, Target
from fastmine.errors import DataError

# Larger weights, such as a survey's, would pass for far more evidence than there is.
_MAX_MEAN_COPIES = 4
_MAX_EXPANDED_ROWS = 100_000
_FEW_ROWS = 20  # a table of at most so many rows with whole weights is taken for counts
_CHANCE_REPEATS = 10  # if so many repeated rows are expected, none occur once in 20,000 samples


class Weights(NamedTuple):
    """Weights that `weigh_rows` has interpreted already, and so passes through unchanged."""

    values: np.ndarray  # by row, positive: how many rows' worth of evidence it is

    def take(self, rows: np.ndarray) -> "Weights":
        return Weights(self.values[rows])


def weigh_rows(X: Any, y: Any, sample_weight: Any) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The rows to learn from, or None for all, and the weight of each, or None if all are 1.

    Rows of weight 0 are left out. A frequency table is expanded: each row is repeated by its count,
    and where that gives over 100,000 rows, the copies of the commonest rows weigh more than 1
    instead. Other weights are relative, so a common factor changes nothing.
    """
    if sample_weight is None:
        return None, None
    if isinstance(sample_weight, Weights):
        return None, _unless_all_one(sample_weight.values)
    table = X if isinstance(X, Encoded) else as_table(X)
    n_rows = len(table) if isinstance(table, Encoded) else table.shape[0]
    given = encode_weights(sample_weight, n_rows)
    rows = np.flatnonzero(given)
    weights = given[rows]
    is_whole = (weights == np.floor(weights)).all() and weights.max() < 2**53
    might_count = is_whole and weights.max() > (1 if len(rows) <= _FEW_ROWS else weights.min())
    if might_count and (len(rows) <= _FEW_ROWS or _is_frequency_table(table, y, n_rows, rows)):
        copies = _bounded_copies(weights)
        return rows.repeat(copies), _summable((weights / copies).repeat(copies))
    return None if len(rows) == n_rows else rows, _relative(weights)


def encode_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """The weights as they were given, checked, as float64."""
    if isinstance(sample_weight, str):
        raise DataError(
            f"sample_weight takes a number for each row, such as X[{sample_weight!r}], not a name"
        )
    array = as_array(sample_weight)
    if array.shape not in ((), (n_rows,)):
        raise DataError(f"sample_weight has shape {array.shape} for {n_rows} rows")
    if array.dtype.kind not in "biuf":
        array = as_numbers(as_column(array.reshape(-1)), "sample_weight")
    weights = check_amounts(np.broadcast_to(array, n_rows).astype(np.float64), "sample_weight")
    if not weights.any():
        raise DataError("every row has a weight of zero" if n_rows else "the table has no rows")
    return weights


def with_class_weights(
    weights: np.ndarray | None, labels: Labels, class_weight: Any
) -> np.ndarray | None:
    """Each row's weight times that of its class, which may be 0; or None if all are 1."""
    if class_weight is None:
        return weights
    codes = labels.codes
    if isinstance(class_weight, Mapping):
        by_class = np.ones(len(labels.classes))
        known = about_classes(class_weight, labels.classes)
        class_weight = known if len(known) == len(by_class) else class_weight
        by_class[find_classes(class_weight, labels.classes, "class_weight")] = check_amounts(
            np.array(list(class_weight.values()), dtype=np.float64), "class_weight"
        )
    else:
        totals = np.bincount(codes, weights)
        by_class = 1 / np.where(totals > 0, totals, 1)
    product = by_class[codes] * (1 if weights is None else weights)
    if not (kept := product > 0).any():
        raise DataError("every row has a weight of zero")
    if weights is None and isinstance(class_weight, Mapping):
        scaled = _relative(product[kept])
    else:
        scaled = _summable(
            _with_mean(product[kept], 1 if weights is None else weights[kept].mean())
        )
    product[kept] = 1 if scaled is None else scaled
    return _unless_all_one(product)


def are_large_counts(weights: np.ndarray) -> bool:
    """Whether settled weights are those of a frequency table that was too large to expand fully."""
    return bool(weights.mean() > _MAX_MEAN_COPIES + 1e-6)


def design_effect(
    labels: np.ndarray,
    weights: np.ndarray | None,
    groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
    power: int = 2,
) -> float:
    """The weight that is worth one independent row (L. Kish, "Survey Sampling", 1965).

    Uneven weights raise it, and so do rows that share their class with their group or with their
    neighbours in time. That correlation counts by its square, because a little of it leaves plenty
    to learn from single rows. For the variance of a share it counts in full, with a `power` of 1.
    """
    if weights is None and groups is None and times is None:
        return 1.0
    weights = np.ones(len(labels)) if weights is None else weights
    total, squares = weights.sum(), np.square(weights).sum()
    effect = 1.0 if are_large_counts(weights) else squares / total
    by_group = by_time = 0.0
    if groups is not None and groups.max() + 1 < len(groups):
        pairs = max(np.square(np.bincount(groups, weights)).sum() - squares, 1e-300)
        alike = np.square(np.bincount(_combined(groups, labels), weights)).sum() - squares
        within = _correlation(alike / pairs, np.bincount(labels, weights))
        by_group = pairs / total * within**power
    if times is not None:
        shuffled = np.random.default_rng(0).permutation(len(times))  # equal times have no order
        series = labels[shuffled[times[shuffled].argsort(kind="stable")]]
        serial = _correlation(np.mean(series[1:] == series[:-1]), np.bincount(labels))
        # In a first-order Markov chain, the correlations of one row sum to 2 r / (1 - r).
        by_time = effect * 2 * serial / max(1 - serial, 1e-9) * serial**power
    return float(np.clip(effect + max(by_group, by_time), 1, max(total / _FEW_ROWS, 1)))


def _correlation(agreement: float, class_sizes: np.ndarray) -> float:
    """How far the share of pairs with one class exceeds chance, from 0 to 1."""
    chance = np.square(class_sizes / class_sizes.sum()).sum()
    return float(np.clip((agreement - chance) / max(1 - chance, 1e-9), 0, 1))


def _relative(weights: np.ndarray) -> np.ndarray | None:
    """Small whole multiples of the least weight are copies. Other weights get a mean of 1."""
    weights = _with_mean(weights, 1)
    if weights.min() > 1 / (_MAX_MEAN_COPIES + 1e-9):
        multiples = weights / weights.min()
        if np.abs(multiples - np.rint(multiples)).max() < 1e-6:
            return _unless_all_one(np.rint(multiples))
    # Single precision forgets the rounding errors that a common factor has left.
    return _summable(weights.astype(np.float32).astype(np.float64))


def _with_mean(weights: np.ndarray, mean: float) -> np.ndarray:
    weights = weights / weights.max()  # or their sum might overflow
    return weights * (mean / weights.mean())


def _summable(weights: np.ndarray) -> np.ndarray | None:
    """Rounded in their last bits, so that every sum of them is exact, in any order."""
    step = 2.0 ** (round(weights.sum()).bit_length() - 52)
    return _unless_all_one(np.maximum(np.rint(weights / step), 1) * step)


def _unless_all_one(weights: np.ndarray) -> np.ndarray | None:
    return None if (weights == 1).all() else weights


def _bounded_copies(counts: np.ndarray) -> np.ndarray:
    """The counts, with the largest cut down to one limit so that their sum is bounded."""
    budget, ordered = max(_MAX_EXPANDED_ROWS, _MAX_MEAN_COPIES * len(counts)), np.sort(counts)
    # The limit that would spend the budget if just the counts from each one on were cut.
    limits = (budget - (ordered.cumsum() - ordered)) / np.arange(len(counts), 0, -1)
    return np.minimum(counts, limits.max()).astype(np.intp)


def _is_frequency_table(table: Any, y: Any, n_rows: int, rows: np.ndarray) -> bool:
    """Whether `rows` list combinations of values evenly, where a sample would repeat some.

    A frequency table lists nearly each once, or each equally often if a column was left out.
    """
    target = y.values if isinstance(y, Target) else target_column(y, n_rows)
    labels, cells, columns = _codes(target, rows), np.zeros(len(rows), np.int32), []
    for column in _columns(table):
        columns.append(_codes(column, rows))
        if not _agreement(columns[-1]):  # no value repeats, so this is a measurement
            return False
        cells = _combined(cells, columns[-1])
    _, distinct, listings = np.unique(_combined(cells, labels), True, return_counts=True)
    if (n := len(distinct)) < 2:
        return False
    # Columns that depend on each other agree more often than the product says.
    by_chance = prod(_agreement(codes[distinct]) for codes in columns)
    agreement = max(by_chance, _agreement(cells[distinct])) * _agreement(labels[distinct])
    expected = n * (n - 1) / 2 * agreement
    is_even = np.mean(listings == listings.max()) > 0.5 or len(rows) - n < expected / 20
    return bool(is_even and expected >= min(n / 6, _CHANCE_REPEATS))


def _columns(table: Any) -> Iterator[Column]:
    if isinstance(table, Encoded):
        return iter(table.values.T)
    return map(table.column, range(table.shape[1]))


def _codes(column: Column, rows: np.ndarray) -> np.ndarray:
    return as_factor(column).codes[rows].astype(np.int32) + 1  # a missing value is one more


def _combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return factorize_records(np.column_stack([first, second]).astype(np.uint32))[0]


def _agreement(codes: np.ndarray) -> float:
    """The share of all pairs of rows that have the same code."""
    sizes = np.bincount(codes)
    return float((sizes * (sizes - 1)).sum() / (len(codes) * (len(codes) - 1)))
