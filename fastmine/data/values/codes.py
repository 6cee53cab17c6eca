"""Numbers such as -9999 that stand for a missing value."""

import warnings

import numpy as np

from fastmine.data.wording import count, listed
from fastmine.errors import DataWarning

_NINES = [10**n - 1 + tail for n in range(2, 11) for tail in (0, 0.9, 0.99)]
# A code is among these, or just inside one, as 997 and 998 are. The last are those of well logs
# and of 16-bit and 32-bit integers.
_SUSPECTS = frozenset([*_NINES, *(-each for each in _NINES), -999.25, -32767, -32768, -(2**31)])
_NEIGHBOURS = 3
_SAMPLE = 40


def suspects(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> list[int]:
    """The columns of a matrix whose least or greatest value could be a code."""
    found: set[int] = set()
    for ends, far in ((low, low <= -99), (high, high >= 99)):
        if _SUSPECTS.isdisjoint(ends[far].tolist()):
            continue
        own = np.flatnonzero(far)[[end in _SUSPECTS for end in ends[far].tolist()]]
        # A column that simply runs up to 99 has values on the way, which a few rows show.
        gaps = np.abs(values[:: 1 + len(values) // _SAMPLE, own] - ends[own])
        on_the_way = (gaps > _NEIGHBOURS) & (gaps < 0.6 * np.abs(ends[own]))
        found.update(own[~on_the_way.any(axis=0)].tolist())
    return sorted(found)


def find_codes(values: np.ndarray, name: str, is_money: bool = False) -> tuple[float, ...]:
    """The codes in a column, of which the user is told: suspects that lie far from all the rest.

    An amount of money such as $999 is a price.
    """
    codes: list[float] = []
    rest = values[~np.isnan(values)]
    n_present = len(rest)
    for sign in (-1,) if is_money else (-1, 1):
        # Codes of several lengths hide each other, so each is judged by what lies inside it.
        peeled, inner = [], rest
        while len(inner) and (end := float(inner.max() if sign > 0 else inner.min())) in _SUSPECTS:
            near = np.abs(inner - end) <= _NEIGHBOURS
            own, inner = inner[near], inner[~near]
            if sign * end < 0 or (own % 1 != end % 1).any() or not len(inner):
                break
            peeled += np.unique(own).tolist()
            if _stands_apart(end, len(own), inner):
                codes, peeled, rest = codes + peeled, [], inner
    if codes:
        warnings.warn(
            f"column {name!r} has {listed(codes, spell='{:.12g}'.format)} in "
            f"{count(n_present - len(rest), 'row')}, far from all its other values: that is taken "
            "for a code of missing values",
            DataWarning,
            stacklevel=2,
        )
    return tuple(codes)


def _stands_apart(code: float, n_rows: int, others: np.ndarray) -> bool:
    """Whether a suspect lies too far from the column's other values to be one of them."""
    low, high = float(others.min()), float(others.max())
    if low == high:
        return False
    if code < 0:
        return low >= 0 or low - code > (high - low) * (1 if n_rows > 1 else 3)
    if code - high <= 3 * (high - low):
        return False
    values = np.unique(others[others != 0])
    if 2 * np.count_nonzero((values % 10 == 9) | (values % 1 > 0.89)) > len(values):
        return False  # prices end in nines
    # A few scattered values, such as the sizes of packs, say little about the next.
    is_scale = len(values) >= 10 or high - low <= 2 * len(values)
    return (n_rows > 1 and is_scale) or code - high > 10 * (high - low)
