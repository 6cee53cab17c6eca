"""Finds target leakage: columns that alone predict the target almost perfectly, as a copy would.

One cheap pass over a small sample ranks all columns, and only the first few are measured closely.
"""

import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from fastmine.data.association import explained_variance, relative_ranks
from fastmine.data.folds import as_generator
from fastmine.data.schema import Encoded, Kind
from fastmine.data.target import Labels
from fastmine.data.wording import listed
from fastmine.errors import DataWarning
from fastmine.project.problem import Problem

_SCREENED_CELLS = 2**21
_MAX_SUSPECTS = 16
_MAX_CLASSES = 40  # the commonest
_MIN_ROWS, _MAX_ROWS = 4000, 200_000  # measured closely: more where a class is rare
_MIN_CASES = 20  # fewer prove nothing
_MAX_BINS = 32

# Shares of a constant's errors, or of the variance of a numeric target's ranks, that are removed.
_ALMOST_ALL, _MOST, _GOOD = 0.97, 0.9, 0.5


class _Coded(NamedTuple):
    """A column as indices among its sorted distinct values, with missing values last."""

    codes: np.ndarray
    counts: np.ndarray  # by distinct value
    present: np.ndarray  # by row
    ordered: bool

    @property
    def flags(self) -> list[np.ndarray]:
        """Where it has a value at all, and where it differs from its usual one, such as 0."""
        return [self.present, self.codes != self.counts.argmax()]


class _Strength(NamedTuple):
    share: float  # of the errors that the column removes
    discrete: bool  # a category, or numbers with hardly more values than there are classes
    marks_a_class: bool  # whether it gives away one class, if not all

    def threshold(self, alone: bool) -> float:
        """The least `share` of a leak: lower if discrete, or if no other such column is good."""
        if self.discrete:
            return 0.78 if alone else 0.92
        return _MOST if alone else _ALMOST_ALL


def warn_of_leakage(problem: Problem) -> str | None:
    """Warn of leaking columns, whether or not a model uses them. Returns the warning."""
    if problem.table.schema.n_inputs < 2:
        return None
    if isinstance(problem.y, Labels):
        whole, partial = _leaks_of_classes(problem.table, problem.y.codes)
    else:
        whole, partial = _leaks_of_numbers(problem.table, problem.y.values), []
    # A date's cycles are reported by the name of the date.
    schema, findings = problem.table.schema, []
    time = problem.data.time  # which is known for every new row
    known = set(time.columns if time and time.is_learnt else ())
    of_all, of_one = (set(schema.sources[own].tolist()) - known for own in (whole, partial))
    for columns, what in ((of_all, "the target"), (of_one - of_all, "one of the classes")):
        if names := [schema.names[j] for j in sorted(columns)]:
            subject = "column {} alone predicts" if len(names) == 1 else "columns {} each predict"
            findings.append(f"{subject.format(listed(names))} {what} almost perfectly")
    if not findings:
        return None
    advice = "leave out with --ignore what will not be known for new rows"
    message = f"{', and '.join(findings)}: {advice}"
    warnings.warn(message, DataWarning, stacklevel=2)
    return f"The {message}."


def _leaks_of_classes(table: Encoded, y: np.ndarray) -> tuple[list[int], list[int]]:
    """The columns that give away all classes, and those that give away one."""
    sizes = np.bincount(y)
    classes = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MAX_CLASSES)]
    rows = _shuffled(len(y), _MAX_ROWS)
    labels, each = y[rows], max(_n_screened(table) // len(classes), _MIN_CASES)
    # Every class gets the same room in the screen, so that a rare one shows.
    screened = rows[np.sort(np.concatenate([np.flatnonzero(labels == c)[:each] for c in classes]))]
    suspects = _suspects(table, as_generator(0).permutation(screened), y, classes)

    rows = rows[: max(_MIN_ROWS, 10 * _MIN_CASES * len(y) // sizes[classes[-1]])]
    members = [own for c in classes if 0 < (own := y[rows] == c).sum() < len(rows)]
    found = {
        j: _strength(_coded(table, j, rows), members, len(table.schema))
        for j in suspects
        if members
    }
    honest = (own for own in found.values() if _GOOD < own.share < own.threshold(alone=False))
    good = Counter(own.discrete for own in honest)
    whole = [j for j, own in found.items() if own.share >= own.threshold(good[own.discrete] < 2)]
    return whole, [j for j, each in found.items() if each.marks_a_class and j not in whole]


def _strength(column: _Coded, members: list[np.ndarray], n_columns: int) -> _Strength:
    """How well a column separates the classes. `members` has a mask of the rows of each."""
    n_rows = len(column.codes)
    sizes = np.array([own.sum() for own in members])
    errors = np.array([_errors(column, own) for own in members])
    if len(members) == 2:  # an interval for either class also sets the other apart
        errors[:] = errors.min()
    by_constant = np.minimum(sizes, n_rows - sizes)
    # Among many columns of few rows, some part a class by luck.
    luck = _log_binomial(n_rows, errors) + np.log(10 * n_rows * n_columns)
    errors = np.where(_log_binomial(n_rows, sizes) > luck, errors, by_constant)
    shares = 1 - errors / by_constant

    discrete = not column.ordered or len(column.counts) <= len(members) + 1
    marks = False
    for own, size, share in zip(members, sizes, shares, strict=True):
        if size >= _MIN_CASES / 2 and share >= _MOST and len(members) > 2:
            # An honest measurement that sets one class apart also says much about the others.
            marks |= _is_uninformative(column, ~own, members)
        if share >= _GOOD:
            marks |= any(_only_within(flag, own) for flag in (*column.flags, ~column.present))
    return _Strength(1 - errors.sum() / by_constant.sum(), discrete, marks)


def _errors(column: _Coded, own: np.ndarray) -> int:
    """The errors of the best interval or set of values for one class against the rest."""
    inside = np.bincount(column.codes[own], minlength=len(column.counts))
    gains, size = 2 * inside - column.counts, int(inside.sum())
    # Each row is left out of the vote on its own value, or unique values would all be right.
    best = inside[gains > 1].sum() - (column.counts - inside)[gains > -1].sum()
    if column.ordered:
        n_values = len(gains) - (not column.present.all())
        sums = np.r_[0, gains[:n_values].cumsum()]
        by_interval = (sums - np.minimum.accumulate(sums)).max()
        best = max(best, by_interval + gains[n_values:].clip(0).sum())
    return size - max(int(best), 0)


def _is_uninformative(column: _Coded, rows: np.ndarray, members: list[np.ndarray]) -> bool:
    """Whether the classes of those rows have about the same values."""
    classes = sum(c * own[rows] for c, own in enumerate(members))
    return explained_variance(np.asarray(classes), relative_ranks(column.codes[rows])) < 0.2


def _only_within(flag: np.ndarray, own: np.ndarray) -> bool:
    """Whether the flag is raised for many rows of a class, and next to never for another."""
    hits, strays = np.count_nonzero(flag & own), np.count_nonzero(flag & ~own)
    return bool(hits >= max(_MIN_CASES, own.sum() / 2) and 200 * strays <= min(hits, (~own).sum()))


def _leaks_of_numbers(table: Encoded, y: np.ndarray) -> list[int]:
    rows = _shuffled(len(y), _MIN_ROWS)
    suspects = _suspects(table, rows[: _n_screened(table)], y, None)
    rows = rows[np.argsort(y[rows], kind="stable")]
    return [j for j in suspects if _copies(_coded(table, j, rows), y[rows])]


def _copies(column: _Coded, y: np.ndarray) -> bool:
    """Whether the column follows from the target, or the reverse. `y` is sorted."""
    codes, y = column.codes[column.present], y[column.present]
    if any(map(_comes_in_runs, (codes, *column.flags))):
        return True
    if len(y) < _MIN_CASES:
        return False
    ranks, n_bins = relative_ranks(y), min(max(len(y) // 6, 10), len(y) // 3, _MAX_BINS)
    bins = (relative_ranks(codes) * n_bins).astype(np.intp) if column.ordered else codes
    if explained_variance(bins, ranks) >= _ALMOST_ALL:
        return True
    # A copy that is spoilt in some rows still has most at the very middle of their bin's targets.
    order, sizes = np.argsort(bins, kind="stable"), np.bincount(bins)
    middles = ranks[order[sizes.cumsum() - sizes // 2 - 1]][bins]
    near = (abs(ranks - middles) <= 1 / max(n_bins, 20)) & (sizes[bins] > 4)
    return near.mean() >= 0.75 and np.unique(y, return_counts=True)[1].max() < len(y) / 8


def _comes_in_runs(codes: np.ndarray) -> bool:
    """Whether equal values are next to each other, as the bins of a sorted target are."""
    counts = np.bincount(codes)
    fewest = np.count_nonzero(counts) - 1
    by_chance = len(codes) - (counts**2).sum() / max(len(codes), 1) - fewest
    changes = np.count_nonzero(codes[1:] != codes[:-1]) - fewest
    return bool(len(codes) > 3 * fewest and by_chance >= max(_MIN_CASES, changes / 0.06))


def _suspects(
    table: Encoded, rows: np.ndarray, y: np.ndarray, classes: np.ndarray | None
) -> list[int]:
    """The columns that, once sorted by, bring like targets together best. `rows` are shuffled."""
    schema, y, scores = table.schema, y[rows], []
    if classes is None:
        y = relative_ranks(y).astype(np.float32)
    step = _SCREENED_CELLS // len(rows) + 1
    for start in range(0, len(schema), step):
        in_order = y[np.ascontiguousarray(table.values[rows, start : start + step].T).argsort()]
        if classes is None:
            steps = abs(np.diff(in_order)).sum(axis=1)
            scores.append(1 - steps / max(abs(np.diff(y)).sum(), 1))
            continue
        repeated = np.where(in_order[:, 1:] == in_order[:, :-1], in_order[:, 1:], -1)
        shares = {c: (y == c).mean() for c in classes.tolist()}
        excess = [
            ((repeated == c).sum(axis=1) - len(y) * p**2) / max(len(y) * p * (1 - p), 5)
            for c, p in shares.items()
        ]
        scores.append(np.max(excess, axis=0))
    score = np.concatenate(scores)
    for j, levels in schema.levels.items():  # a small sample repeats few of many levels
        score[j] += min(len(levels) / len(rows), 0.5)
    score[schema.mask(Kind.IGNORED)] = 0
    return [
        j for j in np.argsort(-score, kind="stable")[:_MAX_SUSPECTS].tolist() if score[j] > 0.02
    ]


def _coded(table: Encoded, j: int, rows: np.ndarray) -> _Coded:
    values = table.values[rows, j]
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return _Coded(codes, counts, ~np.isnan(values), table.schema.kinds[j] is not Kind.CATEGORICAL)


def _shuffled(n_rows: int, most: int) -> np.ndarray:
    return as_generator(0).choice(n_rows, min(n_rows, most), replace=False)


def _n_screened(table: Encoded) -> int:
    return int(np.clip(_SCREENED_CELLS // len(table.schema), 200, 1000))


def _log_binomial(n: int, k: np.ndarray) -> np.ndarray:
    return -np.log(n + 1) - betaln(n - k + 1, k + 1)
